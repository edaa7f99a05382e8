"""A table as plain rows, with the row numbers that its owner sees."""

import datetime
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from llp_lightning.errors import InputError, listed
from llp_lightning.texts import is_missing

#: A path, a ``pandas.DataFrame``, a ``datasets.Dataset``, a dict of columns, or a list of texts or of dicts.
TableSource = str | os.PathLike[str] | Any
NumberedRow = tuple[int, Sequence[Any]]

_SAVED_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|index|level_0|__index_level_\d+__")


def cell_text(cell: Any) -> str:
    """A cell as a person would type it.

    >>> cell_text(7.0), cell_text(None), cell_text(datetime.datetime(2015, 2, 17))
    ('7', '', '2015-02-17')
    """
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell)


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
    """Rows under a header. ``name`` and ``row_numbers`` are for messages; ``notes`` say how the file was read."""

    name: str
    header: list[str]
    rows: list[Sequence[Any]]
    row_numbers: list[int]
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The header that spells ``name``, letter case and spaces aside."""
        return name if name in self.header else next((h for h in self.header if folded(h) == folded(name)), None)

    def need(self, name: str, flag: str) -> str:
        """Like :meth:`find`, for a column that the user named with ``flag``."""
        header = self.find(name)
        if header is None:
            raise InputError(f"{self.name} has no column {name!r}. Set {flag} to one of {listed(self.header)}.")
        return header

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
    """A table whose rows are read on demand, once. ``schema`` is a Parquet file's own."""

    name: str
    header: list[str]
    rows: Iterator[NumberedRow]
    notes: list[str] = field(default_factory=list)
    schema: Any = None

    def take(self, count: int | None = None) -> Table:
        """The next ``count`` rows, or all that are left."""
        numbered = list(islice(self.rows, count))
        return Table(self.name, self.header, [row for _, row in numbered], [n for n, _ in numbered], self.notes)
