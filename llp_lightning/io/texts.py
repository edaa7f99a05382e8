"""The table of texts: which column holds them, and what they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import regex

from llp_lightning._utils.errors import InputError, counted, listed, option, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import Text, is_empty, joined, why_no_text
from llp_lightning.io.formats.grid import filled
from llp_lightning.io.formats.reading import open_table, read_table
from llp_lightning.io.limits import MAX_TEXT_CHARACTERS
from llp_lightning.io.table import Table, TableSource, TableStream, Uncomputed, is_saved_index, names_in
from llp_lightning.io.wording import names_texts

# The column of texts is chosen from this many rows.
_ROWS_SAMPLED = 1000
# A table is labelled this many rows at a time.
_ROWS_A_BLOCK = 4096
_WORD = regex.compile(r"\p{L}\S*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}]")
_DIGITS = regex.compile(r"^\d.*|\d[\d.,]*")

# A save in the wrong encoding replaces letters by question marks. People end a word in several of those,
# but start none with them, and put none between two letters.
_WITHIN_A_WORD = regex.compile(r"(?<![^\s(\"'])\p{L}*[?\ufffd]+\p{L}[\p{L}?\ufffd]*(?![\w=/&])")
_WHOLE_WORD = regex.compile(r"(?<![^\s(\"'])[?\ufffd]{2,}")
# Only an apostrophe has been lost there.
_CONTRACTION = regex.compile(r"(?i)(?<=\p{L})[?\ufffd](s|t|m|d|ll|re|ve)\b")
_FEWEST_LOST_WORDS = 3
# A sentence of a script without spaces is one word.
_FEWEST_IN_A_RUN = 8
_FEWEST_DOUBTFUL = 5
# Fewer than one such word in so many is a space that was left out after a question.
_WORDS_A_LOST_ONE = 25


@dataclass(frozen=True)
class TextTable:
    """A table, and the column of its texts or the two columns of its pairs."""

    table: Table
    columns: tuple[str, ...]
    #: How many texts each group has, for each key that a ``Join`` has counted by.
    group_sizes: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def texts(self) -> list[Text]:
        """A text for every row, empty ones included."""
        first, *second = map(self._checked, self.columns)
        return list(zip(first, second[0], strict=True)) if second else list(first)

    def _checked(self, column: str) -> list[str]:
        for row, cell in enumerate(self.table.column(column)):
            if fault := Uncomputed.FAULT if isinstance(cell, Uncomputed) else why_no_text(cell):
                raise InputError(f"{self.table.where(row, column)} {fault}")
            if isinstance(cell, str) and len(cell) > MAX_TEXT_CHARACTERS:
                raise InputError(
                    f"{self.table.where(row, column)} has over {MAX_TEXT_CHARACTERS:,} characters. Shorten it."
                )
        return self.table.strings(column)

    @cached_property
    def empty(self) -> list[bool]:
        return [is_empty(text) for text in self.texts]

    def describe(self) -> list[str]:
        """Return the lines that tell the user how the file was read."""
        place = " and ".join(map(repr, self.columns))
        lines = [f"{self.table.name}: {counted(len(self.table), 'text')} in column {place}{self.table.how_read}."]
        if any(self.empty):
            first = self.table.row_numbers[self.empty.index(True)]
            lines.append(f"  Not trained on: {counted(sum(self.empty), 'empty text')}, the first in row {first}.")
        if hidden := len(self.table.hidden.rows.intersection(self.table.row_numbers)):
            lines.append(f"  Hidden in the workbook, and read too: {counted(hidden, 'row')}.")
        return lines

    def lost_letters(self, rows: Iterable[int] | None = None) -> list[str]:
        """Return a sentence if the texts, or those in these rows, were saved in an encoding that lacks letters."""
        texts = {row: joined(self.texts[row]) for row in (range(len(self.table)) if rows is None else rows)}
        lost = [row for row, text in texts.items() if _may_have_lost_letters(text)]
        if len(lost) < max(_FEWEST_DOUBTFUL, len(texts) / 10):
            lost = [row for row in lost if _has_lost_letters(texts[row])]
        # One such text among many may be what its writer typed.
        if len(lost) < max(1, len(texts) / 100):
            return []
        more = f", as have {counted(len(lost) - 1, 'more text')}" if len(lost) > 1 else ""
        return [
            f"{self.table.where(lost[0], self.columns[0])} has question marks in place of its letters{more}. That "
            "comes from saving a file in an encoding that lacks them. Save the original as .xlsx or as CSV UTF-8, or "
            "delete those rows."
        ]


def read_texts(
    source: TableSource, text_column: str | None = None, pair_column: str | None = None, encoding: str | None = None
) -> TextTable:
    """Read a table of texts. A column named ``text_pair`` makes pairs of them, as ``pair_column`` does.

    >>> read_texts({"id": [1, 2], "review": ["A fine, funny film.", "Dull from the start."]}).texts
    ['A fine, funny film.', 'Dull from the start.']
    """
    return texts_in(read_table(source, "texts", ["text", *names_in(text_column)], encoding), text_column, pair_column)


def texts_in(table: Table, text_column: str | None = None, pair_column: str | None = None) -> TextTable:
    texts = TextTable(table, _text_columns(table, text_column, pair_column))
    require(
        not all(texts.empty),
        f"{table.name}: column {texts.columns[0]!r} is empty. Name another with {option('text_column')}.",
    )
    return texts


def stream_texts(
    source: TableSource,
    text_column: str | None,
    pair_column: str | None,
    usual: Sequence[str],
    pairs: bool | None,
    encoding: str | None,
) -> tuple[TableStream, Iterator[TextTable]]:
    """Read a table of texts for a trained model, a block of rows at a time.

    ``usual`` are the columns that the model was trained on. ``pairs`` says whether it needs pairs, or is None if that
    is not known.
    """
    stream = open_table(source, "texts", ["text", *names_in(text_column), *usual], encoding)
    first = stream.take(_ROWS_A_BLOCK)
    first.check_has_rows()
    known = [first.find(column) for column in usual] + [None, None]
    columns = _text_columns(first, known[0] if text_column is None else text_column, pair_column or known[1])
    named = option("pair_column")
    require(
        not pairs or len(columns) == 2,
        f"The model was trained on pairs. Name the second texts in {first.name} with {named}.",
    )
    require(pairs is not False or not pair_column, f"The model was trained on single texts. Remove {named}.")
    columns = columns[:1] if pairs is False else columns

    def chunks(table: Table) -> Iterator[TextTable]:
        lost: list[str] = []
        while table.rows:
            yield (block := TextTable(table, columns))
            lost = lost or block.lost_letters()
            table = stream.take(_ROWS_A_BLOCK)
        warn(*stream.warnings, *lost)

    return stream, chunks(first)


def _text_columns(table: Table, text_column: str | None, pair_column: str | None) -> tuple[str, ...]:
    pair = table.find("text_pair") if pair_column in (None, "") else table.need(pair_column, "pair_column")
    if text_column in (None, ""):
        text = table.find("text") or _prose_column(table, pair)
    else:
        text = table.need(text_column, "text_column")
    table.check_no_other_sheet_has([text])
    return (text, pair) if pair and pair != text else (text,)


def _prose_column(table: Table, pair: str | None) -> str:
    """Find the column of texts where nothing names it. It is taken only if no other column could be meant."""
    sample = replace(table, rows=table.rows[:_ROWS_SAMPLED])
    columns = {
        header: Counter(cell[:2000] for cell in filled(sample.column(header)))
        for place, header in enumerate(table.header)
        if not is_saved_index(header) and header != pair and place not in table.hidden.columns
    }
    wordy = [header for header, cells in columns.items() if cells and fmean(map(_word_count, cells.elements())) >= 3]
    # A film's title has several words too, but stands beside each of its reviews. Comments may be short but for a few.
    prose = [
        header
        for header, cells in columns.items()
        if (header in wordy and len(cells) > cells.total() / 2)
        or sum(count == 1 and _is_sentence(cell) for cell, count in cells.items()) > cells.total() / 50
    ] or wordy
    if len(prose) == 1 and not names_texts(prose[0]):
        # The texts may be a word or two each, and this an address or a product's name.
        is_unsure = not any(map(_is_sentence, columns[prose[0]]))
        prose = [
            h
            for h, cells in columns.items()
            if h in prose or names_texts(h) or (is_unsure and any(_word_count(cell) > 1 for cell in cells))
        ]
    if len(prose) == 1 or len(columns) == 1:
        text = next(iter(prose or columns))
        require(
            not table.header_is_guessed or _has_header(sample, text),
            f"{table.name} has no header, or none that can be told from a text: it starts with {text[:60]!r}. If that "
            f"is a text, add a first row of names, such as 'text'. If not, name it with {option('text_column')}.",
        )
        return text
    for header in columns:
        if not prose and (fault := why_no_text(table.column(header)[0])):
            raise InputError(f"{table.name} has no column of prose, and its {header!r} {fault}")
    found = "several columns that could hold the texts," if prose else "no column of prose among"
    raise InputError(
        f"{table.name} has {found} {listed(prose or table.header)}. Name the one to use with {option('text_column')}."
    )


def _has_header(table: Table, text_column: str) -> bool:
    """Tell whether anything shows that the first row is a header. If it were data, a text would be lost.

    A column of a few recurring values, or of numbers or dates, shows it if its first cell is none of those.
    """
    votes = 0
    for header, *cells in zip(table.header, *table.rows, strict=True):
        shapes = Counter(_DIGITS.sub("0", cell) for cell in filled(cells))
        if shapes and header != text_column:
            is_uniform = list(shapes.values()).count(1) <= shapes.total() / 10
            votes += -1 if _DIGITS.sub("0", header) in shapes else is_uniform
    # A survey's column is headed by its question. Any other sentence up there needs more to show for it.
    is_suspect = _is_sentence(text_column) and not text_column.endswith(("?", ":"))
    return names_texts(text_column) or votes > is_suspect


def _is_sentence(cell: str) -> bool:
    """Tell whether a cell has three words or more, most of them not capitalised as in a name or an address."""
    plain = _word_count(" ".join(word for word in cell.split() if not word.istitle()))
    return _word_count(cell) >= 3 and plain > _word_count(cell) / 2


def _word_count(cell: str) -> float:
    # Chinese, Japanese and Thai have no spaces; two characters stand for a word.
    return len(_WORD.findall(cell)) + len(_UNSPACED.findall(cell[:40])) / 2


def _has_lost_letters(text: str) -> bool:
    """Tell whether much of a text has been replaced. A lost emoji, or a person's own question marks, do not count.

    >>> [_has_lost_letters(text) for text in ("???? ?????? ???", "Za?ó?? g??l? ?le", "What??? Why???", "Nice ?? ??")]
    [True, True, False, False]
    """
    marks = text.count("?") + text.count("\ufffd")
    if marks < _FEWEST_LOST_WORDS:
        return False
    letters = sum(map(str.isalpha, text))
    whole_words = len(_WHOLE_WORD.findall(text))
    is_mostly_lost = marks > 2 * letters and (
        whole_words >= _FEWEST_LOST_WORDS or (whole_words and marks >= _FEWEST_IN_A_RUN)
    )
    return bool(is_mostly_lost) or len(_WITHIN_A_WORD.findall(text)) >= max(_FEWEST_LOST_WORDS, len(text.split()) / 10)


def _may_have_lost_letters(text: str) -> bool:
    """Tell whether a text has one such word, which in a short one is all that shows.

    >>> [_may_have_lost_letters("Is it Z?rich " + "or not " * count) for count in (1, 50)]
    [True, False]
    """
    if "?" not in text and "\ufffd" not in text:
        return False
    lost = sum(map(len, _WHOLE_WORD.findall(text)))
    within = len(_WITHIN_A_WORD.findall(_CONTRACTION.sub("", text)))
    return 2 * lost > sum(map(str.isalpha, text)) or within * _WORDS_A_LOST_ONE >= len(text.split())
