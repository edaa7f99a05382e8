"""The table of texts: which column holds them, and what they are."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from llp_lightning.common.errors import InputError, counted, listed, option, require
from llp_lightning.common.messages import warn
from llp_lightning.common.texts import Text, is_empty, why_no_text
from llp_lightning.tables.formats.reading import open_table, read_table
from llp_lightning.tables.limits import MAX_TEXT_CHARACTERS
from llp_lightning.tables.table import Table, TableSource, TableStream, Uncomputed, is_saved_index, names_in

_ROWS_SAMPLED, _ROWS_A_BLOCK = 1000, 4096


@dataclass(frozen=True)
class TextTable:
    """A table, and the column of its texts or the two columns of its pairs."""

    table: Table
    columns: tuple[str, ...]

    @cached_property
    def texts(self) -> list[Text]:
        """A text for every row, empty ones included."""
        parts = [self._checked(column) for column in self.columns]
        return list(parts[0]) if len(parts) == 1 else list(zip(parts[0], parts[1], strict=True))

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
        """How the file was read."""
        how = f" ({', '.join(self.table.notes)})" if self.table.notes else ""
        place = " and ".join(map(repr, self.columns))
        lines = [f"{self.table.name}: {counted(len(self.table), 'text')} in column {place}{how}."]
        if any(self.empty):
            first = self.table.row_numbers[self.empty.index(True)]
            lines.append(f"  Not trained on: {counted(sum(self.empty), 'empty text')}, the first in row {first}.")
        return lines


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
    """Read a table a block at a time, for a model that was trained on the ``usual`` columns, and maybe on ``pairs``."""
    stream = open_table(source, "texts", ["text", *names_in(text_column), *usual], encoding)
    first = stream.take(_ROWS_A_BLOCK)
    require(first.rows, f"{first.name} has no rows of data. Add some below its header.")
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
        told = 0
        while table.rows:
            warn(*table.warnings[told:])
            told = len(table.warnings)
            yield TextTable(table, columns)
            table = stream.take(_ROWS_A_BLOCK)

    return stream, chunks(first)


def _text_columns(table: Table, text_column: str | None, pair_column: str | None) -> tuple[str, ...]:
    pair = table.find("text_pair") if pair_column in (None, "") else table.need(pair_column, "pair_column")
    if text_column in (None, ""):
        text = table.find("text") or _prose_column(table, pair)
    else:
        text = table.need(text_column, "text_column")
    return (text, pair) if pair and pair != text else (text,)


def _prose_column(table: Table, pair: str | None) -> str:
    candidates = [header for header in table.header if not is_saved_index(header) and header != pair]
    sample = Table(table.name, table.header, table.rows[:_ROWS_SAMPLED], table.row_numbers)
    wordy = [header for header in candidates if _is_wordy(sample.strings(header))]
    # A film's title has several words too, but stands beside each of its reviews.
    prose = [header for header in wordy if _is_varied(sample.strings(header))] or wordy
    # A survey's column is headed by its question.
    if len(candidates) == 1 and _is_wordy(candidates, words=6) and not candidates[0].endswith(("?", ":")):
        raise InputError(f"{table.name} has no header: it starts with {candidates[0][:60]!r}. Add a first row, 'text'.")
    repeated = [header for header in candidates if header and header in sample.strings(header)]
    if len(prose) == 1 and repeated and _is_wordy(prose):
        raise InputError(f"{table.name} has no header: it starts with {prose[0][:60]!r}. Add a first row of names.")
    if len(prose) == 1 and _is_wordy(prose, words=4) and not prose[0].endswith(("?", ":")):
        table.warnings.append(f"{table.name}: {prose[0][:60]!r} is taken for a header. If it is a text, add a header.")
    if len(prose) == 1 or len(candidates) == 1:
        return (prose or candidates)[0]
    for header in () if prose else candidates:
        if fault := why_no_text(table.column(header)[0]):
            raise InputError(f"{table.name} has no column of prose, and its {header!r} {fault}")
    found = (
        f"several columns of prose, {listed(prose)}" if prose else f"no column of prose among {listed(table.header)}"
    )
    raise InputError(f"{table.name} has {found}. Name the one to use with {option('text_column')}.")


def _is_wordy(cells: list[str], words: float = 3) -> bool:
    filled = [cell[:2000] for cell in cells if cell.strip()]
    return bool(filled) and sum(map(_word_count, filled)) >= words * len(filled)


def _is_varied(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return len(set(filled)) > len(filled) / 2


def _word_count(cell: str) -> float:
    spaced = sum(any(character.isalpha() for character in word) for word in cell.split())
    # Chinese, Japanese and Thai have no spaces; two characters stand for a word.
    unspaced = sum(unicodedata.east_asian_width(c) == "W" or "\u0e00" <= c <= "\u0eff" for c in cell[:40])
    return spaced + unspaced / 2
