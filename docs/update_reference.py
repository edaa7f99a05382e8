"""Write `python.md` from the docstrings, and the table of inputs in `reference.md` from their declarations.

Run it as `python docs/update_reference.py`.
"""

import re
from pathlib import Path

from llp_lightning.evidence.kinds import INPUTS

REFERENCE = Path(__file__).with_name("reference.md")


def with_inputs(page: str) -> str:
    """Return the page with a fresh table between its two marks."""
    lines = ["| flag | in Python | takes | meaning |", "|---|---|---|---|"]
    for name, option in INPUTS.items():
        link = f" [More]({option.page})" if option.page else ""
        lines.append(f"| `--{name.replace('_', '-')}` | `{name}` | {option.form.value} | {option.meaning}{link} |")
    table = "\n".join(lines)
    return re.sub(r"(?s)(?<=<!-- inputs -->\n).*(?=<!-- end of inputs -->)", lambda _: f"\n{table}\n\n", page)


if __name__ == "__main__":
    from python_page import python_page

    REFERENCE.write_text(with_inputs(REFERENCE.read_text(encoding="utf-8")), encoding="utf-8")
    REFERENCE.with_name("python.md").write_text(python_page(), encoding="utf-8")
