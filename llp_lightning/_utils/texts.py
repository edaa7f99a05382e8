"""What counts as a text."""

import datetime
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from llp_lightning._utils.errors import InputError, require

#: One string, or two for a task on pairs.
Text = str | tuple[str, str]
_CHARACTERS_A_TEXT = 1000


def is_empty(text: Text) -> bool:
    return not joined(text).strip()


def filled_rows(texts: Iterable[Text]) -> NDArray[np.int64]:
    """Return the places of the texts that are not empty."""
    return np.flatnonzero([not is_empty(text) for text in texts])


def content_keys(texts: Iterable[Text]) -> NDArray[np.uint64]:
    """Return a number for each text. Sorting by it shuffles texts by what they say, and not by where they stand."""
    encoded = ("\0".join(parts_of(text)).encode(errors="surrogatepass") for text in texts)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)


def in_blocks(texts: Sequence[Text], places: Iterable[int], most_texts: int) -> Iterator[list[int]]:
    """Yield the places in blocks of ``most_texts``. A long text counts as several, as it takes their memory.

    >>> list(in_blocks(["a", "b", "c" * 5000, "d"], range(4), 4))
    [[0, 1, 2], [3]]
    """
    block: list[int] = []
    used = 0
    for place in places:
        block.append(place)
        used += 1 + len(joined(texts[place])) // _CHARACTERS_A_TEXT
        if used >= most_texts:
            yield block
            block, used = [], 0
    if block:
        yield block


def joined(text: Text) -> str:
    """Return a text as one string, with a line break between the two parts of a pair."""
    return text if isinstance(text, str) else "\n".join(text)


def parts_of(text: Text) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else text


def are_pairs(texts: Iterable[Text]) -> bool | None:
    """Tell whether the texts are pairs. Return None for a mix of pairs and single texts."""
    kinds = {not isinstance(text, str) for text in texts}
    return kinds.pop() if len(kinds) == 1 else None


def single_texts(texts: Iterable[Text]) -> list[Text]:
    """Return the texts with each pair as two texts, one after the other."""
    return [part for text in texts for part in parts_of(text)]


def check_pairing(texts: Sequence[Text], takes_pairs: bool | None) -> None:
    require(not isinstance(texts, str), "Pass a list of texts, not one string.")
    require(
        takes_pairs is None or not len(texts) or are_pairs(texts) == takes_pairs,
        "The model was trained on pairs of texts, and was given single ones. Pass two strings for each."
        if takes_pairs
        else "The model was trained on single texts, and was given pairs. Pass one string for each.",
    )


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, or pandas' NA or NaT."""
    is_nan = isinstance(value, float | np.floating) and value != value
    return bool(value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"))


def cell_text(cell: Any) -> str:
    """Return a cell as a person would type it.

    >>> cell_text(7.0), cell_text(None), cell_text(datetime.datetime(2015, 2, 17))
    ('7', '', '2015-02-17')
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if is_missing(cell):
        return ""
    if isinstance(cell, bytes) and _is_utf8(cell):
        # Impala and older Spark write strings as binary.
        return cell.decode()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return cell.date().isoformat()
    return str(cell)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def why_no_text(value: Any) -> str | None:
    """Say what is wrong with a value that no person could have typed into a cell, to end a message. Else None."""
    if isinstance(value, str):
        return None
    if isinstance(value, bytes):
        return None if _is_utf8(value) else "holds bytes that are not UTF-8. Decode them, and save them as a string."
    if isinstance(value, os.PathLike):
        return "is a path, not a text. To label files, pass them to the model's label."
    is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    if is_sequence and all(isinstance(part, Number) or getattr(part, "ndim", None) == 0 for part in value):
        return "holds a vector, not a text. To learn from vectors, use llp.BagClassifier."
    is_container = is_sequence or isinstance(value, set | Mapping)
    return f"holds a {type(value).__name__}. Make it a string." if is_container else None


def as_texts(items: Iterable[Any]) -> list[Text]:
    """Read what a caller passed as texts, as the cells of a table are read. None and NaN are empty texts.

    >>> as_texts(["a", None, 7, ["b", "c"]])
    ['a', '', '7', ('b', 'c')]
    """
    is_table = any(hasattr(type(items), name) for name in ("columns", "column_names", "nnz"))
    if is_table or isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"Pass a list of texts or one column of a table, not a {type(items).__name__}.")
    texts: list[Text] = []
    for number, item in enumerate(items):
        is_pair = isinstance(item, tuple | list | np.ndarray) and len(item) == 2
        parts = item if is_pair and any(isinstance(part, str) or is_missing(part) for part in item) else [item]
        for part in parts:
            if fault := why_no_text(part):
                raise InputError(f"Item {number} of the texts {fault} A pair is two strings.")
        texts.append((cell_text(item[0]), cell_text(item[1])) if len(parts) == 2 else cell_text(item))
    return texts
