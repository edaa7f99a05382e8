"""Write the table of inputs in `reference.md` from their declarations:  python docs/update_reference.py"""

import re
from pathlib import Path

from llp_lightning.evidence.kinds import INPUTS

REFERENCE = Path(__file__).with_name("reference.md")


def with_inputs(page: str) -> str:
    """Return the page with a fresh table between its two marks."""
    lines = ["| flag | in Python | takes | meaning |", "|---|---|---|---|"]
    for name, one in INPUTS.items():
        link = f" [More]({one.page})" if one.page else ""
        lines.append(f"| `--{name.replace('_', '-')}` | `{name}` | {one.form.value} | {one.meaning}{link} |")
    table = "\n".join(lines)
    return re.sub(r"(?s)(?<=<!-- inputs -->\n).*(?=<!-- end of inputs -->)", lambda _: f"\n{table}\n\n", page)


if __name__ == "__main__":
    REFERENCE.write_text(with_inputs(REFERENCE.read_text(encoding="utf-8")), encoding="utf-8")
