"""A table as plain rows, with the row numbers that its owner sees."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from llp_lightning.common.errors import InputError, listed, option
from llp_lightning.common.texts import cell_text, is_missing

#: A path, a ``pandas.DataFrame``, a ``datasets.Dataset``, a dict of columns, or a list of texts or of dicts.
TableSource = str | os.PathLike[str] | Any
NumberedRow = tuple[int, Sequence[Any]]

_SAVED_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|index|level_0|__index_level_\d+__")


class Percent(float):
    """A fraction that a workbook shows as a percentage."""


class Uncomputed(float):
    """A workbook's formula without a stored value. Where no number is needed, it passes for a blank."""

    FAULT = "is a formula without a stored value, not a blank. Open the workbook in Excel or Calc, and save it."

    def __new__(cls) -> "Uncomputed":
        return super().__new__(cls, "nan")


def names_in(given: Any) -> list[str]:
    """One name or several, as headers spell them.

    >>> names_in("film"), names_in([0, 1]), names_in(None)
    (['film'], ['0', '1'], [])
    """
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return [cell_text(name) for name in (given if many else [] if given in (None, "") else [given])]


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def folded(name: str) -> str:
    """A name without its letter case, Unicode form and spare spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_saved_index(name: str) -> bool:
    """Whether a header is what pandas and R write above their row numbers."""
    return bool(_SAVED_INDEX.fullmatch(folded(name)))


@dataclass(frozen=True)
class Table:
    """Rows under a header. ``name`` and ``row_numbers`` are for messages; the notes are on the file."""

    name: str
    header: list[str]
    rows: list[Sequence[Any]]
    row_numbers: list[int]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The header that spells ``name``, letter case and spaces aside."""
        return name if name in self.header else next((h for h in self.header if folded(h) == folded(name)), None)

    def need(self, name: str, setting: str) -> str:
        """Like :meth:`find`, for a column that the user named in the option ``setting``."""
        header = self.find(cell_text(name))
        if header is None:
            raise InputError(
                f"{self.name} has no column {name!r}. Set {option(setting)} to one of {listed(self.header)}."
            )
        return header

    def at(self, rows: Iterable[int]) -> "Table":
        """Only these rows."""
        places = list(rows)
        return replace(self, rows=[self.rows[p] for p in places], row_numbers=[self.row_numbers[p] for p in places])

    def column(self, header: str) -> list[Any]:
        place = self.header.index(header)
        return [row[place] for row in self.rows]

    def strings(self, header: str) -> list[str]:
        return [cell_text(cell) for cell in self.column(header)]

    def where(self, row: int, header: str | None = None) -> str:
        """The place of a row or a cell, to start a message with."""
        return f"{self.name}, row {self.row_numbers[row]}" + (f", column {header!r}" if header else "")


@dataclass(frozen=True)
class TableStream:
    """A table whose rows are read on demand, once. A grid has no ``header`` yet. ``schema`` is a Parquet file's own."""

    name: str
    header: list[str]
    rows: Iterator[NumberedRow]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    schema: Any = None

    def take(self, count: int | None = None) -> Table:
        """The next ``count`` rows, or all that are left."""
        numbered = list(islice(self.rows, count))
        return Table(
            self.name, self.header, [row for _, row in numbered], [n for n, _ in numbered], self.notes, self.warnings
        )
