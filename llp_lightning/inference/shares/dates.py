"""The column of dates by which texts are counted, or over which an audit is spread."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning.io.dates.parsing import is_number_of_a_day, is_period, period_of, shown_order
from llp_lightning.io.dates.periods import PERIODS, DateColumn, WrittenDay, is_within
from llp_lightning.io.formats.grid import filled
from llp_lightning.io.table import Table, folded
from llp_lightning.io.wording import names_moments

_ROWS_SAMPLED = 200


@dataclass(frozen=True)
class Dates:
    """A ``column`` of dates, which are counted by ``period``. ``place`` names the column in a message."""

    column: DateColumn
    period: str
    place: str

    @classmethod
    def find(cls, table: Table, period: str | None, column: str | None) -> "Dates | None":
        """Take the column that is named, or else the table's only column of dates. Without a period, there is none."""
        if period is None:
            require(column is None, f"{option('date_column')} needs {option('period')}. Add that, or remove it.")
            return None
        require(period in PERIODS, f"{option('period')} must be one of {listed(PERIODS)}, not {period!r}.")
        if column is None:
            found = _date_columns(table)
            if len(found) != 1:
                which = "several columns of dates," if found else "no column of dates among"
                raise InputError(
                    f"{table.name} has {which} {listed(found or table.header)}. Name the one to use with "
                    f"{option('date_column')}."
                )
            column = found[0]
        column = table.need(column, "date_column")
        return cls(DateColumn(column), period, f"{table.name}, column {column!r}")

    def days_in(self, table: Table) -> list[WrittenDay | None]:
        """Return each row's day as it is written, or None if it has none."""
        days = self.column.note(table)
        for row, (_, day) in enumerate(days):
            if day and not is_within(day, self.period):
                fault = f"is longer than a {self.period}" if is_within(day, "year") else "is no date"
                written = table.strings(self.column.header)[row]
                raise InputError(
                    f"{table.where(row, self.column.header)}: {written[:60]!r} {fault}. Write it as YYYY-MM-DD, or "
                    "leave it empty."
                )
        return [(file, day) if day else None for file, day in days]

    def first_days(self) -> dict[WrittenDay, date]:
        """Map each day that has been seen to the first one of its period."""
        return self.column.first_days(self.period, self.place)


class DayOrder:
    """Notes the days in a table's first column of dates, if any. Only their order matters, so none is refused."""

    def __init__(self) -> None:
        self._columns: list[DateColumn] | None = None
        self._numbers: dict[str, int] = {}
        self._days: list[int] = []

    def note(self, table: Table) -> None:
        if self._columns is None:
            self._columns = [DateColumn(header) for header in _date_columns(table)[:1]]
        for column in self._columns:
            self._days += [self._numbers.setdefault(day, len(self._numbers)) for _, day in column.note(table)]

    def ordinals(self) -> Integers:
        """Return the number of each row's day, or 0 if it has none. Without a column of dates, this is empty."""
        day_first = bool(shown_order(self._numbers))
        periods = (period_of(day, day_first) for day in self._numbers)
        return np.array([period.start.toordinal() if period else 0 for period in periods], np.int64)[self._days]


def _date_columns(table: Table) -> list[str]:
    # A plain number may as well be an id, so it takes a header that says otherwise.
    return _columns_of(table, is_period) or list(filter(names_moments, _columns_of(table, is_number_of_a_day)))


def _columns_of(table: Table, is_date: Callable[[str], bool]) -> list[str]:
    """Return the headers of the columns in which most of the first cells are dates."""
    sample = table.at(range(min(len(table), _ROWS_SAMPLED)))
    cells = {header: filled(sample.column(header)) for header in table.header}
    return [
        header for header, column in cells.items() if sum(is_date(folded(cell)) for cell in column) > len(column) / 2
    ]
