"""Any value as the text of a cell, and the apostrophe that keeps a spreadsheet from running it as a formula."""

import json
import re
from typing import Any

from llp_lightning._utils.texts import cell_text

# A formula's first sign, unless it is that of a plain number. A text's own apostrophes before it get one more, so
# that every text reads back as it was.
_FORMULA = re.compile(r"'*\s*(?![+-]([\d.,]+([eE][+-]?\d+)?%?)?\s*\Z)[=+@-]")


def flat(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell_text(cell)


def whole(text: str) -> str:
    """Spell out any half of an emoji, as no file can hold it."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def add_formula_guard(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula.

    >>> add_formula_guard("=1+1"), add_formula_guard("-3.5"), add_formula_guard("@home")
    ("'=1+1", '-3.5', "'@home")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def remove_formula_guard(text: str) -> str:
    """Remove the apostrophe that :func:`add_formula_guard` adds."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
