"""Texts whose letters a save in the wrong encoding has replaced, most often by question marks."""

from collections.abc import Mapping

import regex

from llp_lightning._utils.errors import counted
from llp_lightning._utils.texts import Text, joined
from llp_lightning.io.table import Table

# People end a word in several question marks, but start none with them, and put none between two letters.
_WITHIN_A_WORD = regex.compile(r"(?<![^\s(\"'])\p{L}*[?\ufffd]+\p{L}[\p{L}?\ufffd]*(?![\w=/&])")
_WHOLE_WORD = regex.compile(r"(?<![^\s(\"'])[?\ufffd]{2,}")
# Only an apostrophe has been lost there.
_CONTRACTION = regex.compile(r"(?i)(?<=\p{L})[?\ufffd](s|t|m|d|ll|re|ve)\b")
_FEWEST_WORDS = 3
# A sentence of a script without spaces is one word.
_FEWEST_IN_A_RUN = 8
_FEWEST_DOUBTFUL = 5


def has_lost_letters(text: str) -> bool:
    """Tell whether much of a text has been replaced. A lost emoji, or a person's own question marks, do not count.

    >>> [has_lost_letters(text) for text in ("???? ?????? ???", "Za?ó?? g??l? ?le", "What??? Why???", "Nice ?? ??")]
    [True, True, False, False]
    """
    marks = text.count("?") + text.count("\ufffd")
    if marks < _FEWEST_WORDS:
        return False
    letters = sum(map(str.isalpha, text))
    whole_words = len(_WHOLE_WORD.findall(text))
    is_mostly_lost = marks > 2 * letters and (
        whole_words >= _FEWEST_WORDS or (whole_words and marks >= _FEWEST_IN_A_RUN)
    )
    return bool(is_mostly_lost) or len(_WITHIN_A_WORD.findall(text)) >= max(_FEWEST_WORDS, len(text.split()) / 10)


def _may_have_lost_letters(text: str) -> bool:
    """Tell whether a text has one such word, which in a short one is all that shows."""
    if "?" not in text and "\ufffd" not in text:
        return False
    lost = sum(map(len, _WHOLE_WORD.findall(text)))
    return 2 * lost > sum(map(str.isalpha, text)) or bool(_WITHIN_A_WORD.search(_CONTRACTION.sub("", text)))


def lost_letters(table: Table, column: str, texts: Mapping[int, Text]) -> list[str]:
    """Say so if some of these texts, by the places of their rows, have lost their letters."""
    rows = [row for row, text in texts.items() if _may_have_lost_letters(joined(text))]
    if len(rows) < max(_FEWEST_DOUBTFUL, len(texts) / 10):
        rows = [row for row in rows if has_lost_letters(joined(texts[row]))]
    # One such text among many may be what its writer typed.
    if len(rows) < max(1, len(texts) / 100):
        return []
    more = f", as have {counted(len(rows) - 1, 'more text')}" if len(rows) > 1 else ""
    return [
        f"{table.where(rows[0], column)} has question marks in place of its letters{more}. That comes from saving a "
        "file in an encoding that lacks them. Save the original as .xlsx or as CSV UTF-8, or delete those rows."
    ]
