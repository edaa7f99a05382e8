"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula. We write it, and we read past it."""

import re

# A formula's first sign, unless it is that of a plain number. A text's own apostrophes before it get one more, so
# that every text reads back as it was.
_FORMULA = re.compile(r"'*\s*(?![+-]([\d.,]+([eE][+-]?\d+)?%?)?\s*\Z)[=+@-]")


def guarded(text: str) -> str:
    """The text, with an apostrophe before it if a spreadsheet would run it.

    >>> guarded("=1+1"), guarded("-3.5"), guarded("@home")
    ("'=1+1", '-3.5', "'@home")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """The inverse of :func:`guarded`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
