"""What counts as a text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llp_lightning.errors import InputError

#: One string, or two for a task on pairs.
Text = str | tuple[str, str]


def is_empty(text: Text) -> bool:
    return not joined(text).strip()


def filled_rows(texts: Iterable[Text]) -> NDArray[np.int64]:
    """The places of the texts that are not empty."""
    return np.flatnonzero([not is_empty(text) for text in texts])


def joined(text: Text) -> str:
    """A pair as one string."""
    return text if isinstance(text, str) else "\n".join(text)


def as_texts(items: Iterable[Any]) -> list[Text]:
    """Check what a caller passed as texts. None and NaN, a DataFrame's blanks, are empty texts.

    >>> as_texts(["a", None, ["b", "c"]])
    ['a', '', ('b', 'c')]
    """
    if isinstance(items, str) or hasattr(items, "columns") or hasattr(items, "column_names"):
        raise InputError(f"Pass a list of texts or one column of a table, not a {type(items).__name__}.")
    texts: list[Text] = []
    for number, item in enumerate(items):
        if isinstance(item, str):
            texts.append(item)
        elif is_missing(item):
            texts.append("")
        elif isinstance(item, tuple | list) and len(item) == 2 and all(isinstance(part, str) for part in item):
            texts.append((item[0], item[1]))
        else:
            raise InputError(f"Text {number} is {item!r}. Pass a string, or two for a pair.")
    return texts


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    return (
        value is None or (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType")
    )
