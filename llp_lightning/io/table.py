"""A table as plain rows, with the row numbers that its owner sees."""

import os
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import islice
from typing import Any

from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning._utils.texts import cell_text, is_missing

#: A path, a ``pandas.DataFrame``, a ``datasets.Dataset``, a dict of columns, or a list of texts or of dicts.
TableSource = str | os.PathLike[str] | Any
NumberedRow = tuple[int, Sequence[Any]]

#: The header of the column that a dict's keys become.
DICT_KEY = "dict key"
_SAVED_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|index|level_0|__index_level_\d+__")


class EmptyTableError(InputError):
    """A table has no rows. Among many files, that is no fault."""


class Percent(float):
    """A fraction that a workbook shows as a percentage. ``MARK`` becomes the ``mark`` of its ``Amount``."""

    MARK = "/"


class Percentage(Percent):
    """A number that a workbook shows as it is, with a percent sign after it."""

    MARK = "%"


class Uncomputed(float):
    """A workbook's formula without a stored value. Where no number is needed, it passes for a blank."""

    FAULT = "is a formula without a stored value, not a blank. Open the workbook in Excel or Calc, and save it."

    def __new__(cls) -> "Uncomputed":
        return super().__new__(cls, "nan")


def names_in(given: Any) -> list[str]:
    """Turn one name, several or None into a list of names, spelled as headers are.

    >>> names_in("film"), names_in([0, 1]), names_in(None)
    (['film'], ['0', '1'], [])
    """
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [cell_text(name) for name in given]
    return [] if given in (None, "") else [cell_text(given)]


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def folded(name: str) -> str:
    """Return a name in the form by which names are compared: in lower case, and without spare spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_saved_index(name: str) -> bool:
    """Tell whether a header is what pandas and R write above their row numbers."""
    return bool(_SAVED_INDEX.fullmatch(folded(name)))


@dataclass(frozen=True)
class Hidden:
    """The places of a sheet's hidden columns, from 0, and the numbers of its hidden rows, from 1."""

    columns: set[int] = field(default_factory=set)
    rows: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Heading:
    """All that is known of a table but its rows.

    Attributes:
        name: What a message calls the table.
        header: The columns' names. A grid of cells has none yet.
        notes: How the file was read.
        schema: The columns' types, if the file is Parquet.
        header_is_guessed: Whether the header is only the row that looked most like one, as in CSV.
        other_sheets: For each sheet that was not read, though the user named none, its top rows' folded cells.
        open_whole: If the rows are a sample, as the source has too many to keep, this reads all of them again.
        header_parts: For each name that was joined from two rows of a header, the upper part and the lower one.
        shard_starts: If it is many files, each one's name, after the number that its rows are counted on from.
    """

    name: str
    header: list[str]
    _: KW_ONLY
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    schema: Any = None
    header_is_guessed: bool = False
    hidden: Hidden = field(default_factory=Hidden)
    other_sheets: dict[str, list[set[str]]] = field(default_factory=dict)
    open_whole: "Callable[[], TableStream] | None" = None
    header_parts: dict[str, tuple[str, str]] = field(default_factory=dict)
    shard_starts: list[tuple[int, str]] = field(default_factory=list)

    @property
    def how_read(self) -> str:
        """The notes on how the file was read, in brackets, to end a sentence with."""
        return f" ({', '.join(self.notes)})" if self.notes else ""

    def check_no_other_sheet_has(self, columns: Sequence[str]) -> None:
        """Refuse to leave out a sheet that looks like more of this table."""
        for title, rows in self.other_sheets.items():
            require(
                not any(row.issuperset(map(folded, columns)) for row in rows),
                f"{self.name}{self.how_read} has {listed(columns)} in the sheet {title!r} too. Put the rows into one "
                f"sheet, or name the one to read, as in {self.name}#{title}.",
            )

    def find(self, name: str) -> str | None:
        """Return the header that spells ``name``, or None. Case does not count, and an underscore is a space."""
        for spelt in (str, folded, lambda text: folded(text.replace("_", " "))):
            if found := [header for header in self.header if spelt(header) == spelt(name)]:
                return found[0]
        return None

    def need(self, name: str, setting: str) -> str:
        """Return the header of a column that the user named in the option ``setting``, or refuse the name."""
        header = self.find(cell_text(name))
        if header is None:
            raise InputError(
                f"{self.name} has no column {name!r}. Set {option(setting)} to one of {listed(self.header)}."
            )
        return header


@dataclass(frozen=True)
class Table(Heading):
    """Rows under a header. The ``row_numbers`` are for messages."""

    rows: list[Sequence[Any]]
    row_numbers: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, rows: Iterable[int]) -> "Table":
        """Return a table of only these rows, counted from 0."""
        places = list(rows)
        return replace(self, rows=[self.rows[p] for p in places], row_numbers=[self.row_numbers[p] for p in places])

    def column(self, header: str) -> list[Any]:
        place = self.header.index(header)
        return [row[place] for row in self.rows]

    def strings(self, header: str) -> list[str]:
        return [cell_text(cell) for cell in self.column(header)]

    def where(self, row: int, header: str | None = None) -> str:
        """Name the file, the row and perhaps the column, to start a message with."""
        before, name = self._shard_of(row)
        return f"{name}, row {self.row_numbers[row] - before}" + (f", column {header!r}" if header else "")

    def file_of(self, row: int) -> str:
        return self._shard_of(row)[1]

    def _shard_of(self, row: int) -> tuple[int, str]:
        starts = self.shard_starts
        return starts[bisect_left(starts, (self.row_numbers[row], "")) - 1] if starts else (0, self.name)

    def check_has_rows(self) -> None:
        if not self.rows:
            raise EmptyTableError(f"{self.name} has no rows of data. Add some below its header.")


@dataclass(frozen=True)
class TableStream(Heading):
    """A table whose rows are read on demand, once."""

    rows: Iterator[NumberedRow]

    def take(self, count: int | None = None) -> Table:
        """Read the next ``count`` rows, or all that are left."""
        return self.table_of(list(islice(self.rows, count)))

    def table_of(self, numbered: Sequence[NumberedRow]) -> Table:
        """Return some of the rows that were read, as a table."""
        heading = {name: value for name, value in vars(self).items() if name != "rows"}
        return Table(rows=[row for _, row in numbered], row_numbers=[n for n, _ in numbered], **heading)


def without_clashes(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Rename the input's columns that have the name of an added one.

    >>> without_clashes(["text", "Confidence"], ["confidence"])
    ['text', 'input_Confidence']
    """
    reserved = set(map(folded, added))
    renamed = []
    for name in header:
        if folded(name) in reserved:
            while folded(name) in reserved or folded(name) in map(folded, header):
                name = f"input_{name}"
        renamed.append(name)
    return renamed
