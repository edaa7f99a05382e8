"""Any value as the text of a cell."""

import json
from typing import Any

from llp_lightning._utils.texts import cell_text


def flat(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell_text(cell)


def whole(text: str) -> str:
    """Spell out any half of an emoji, as no file can hold it."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
