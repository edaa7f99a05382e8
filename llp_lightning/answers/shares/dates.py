"""The column of dates by which texts are counted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.tables.formats.grid import filled
from llp_lightning.tables.periods import PERIODS, first_days, is_period, is_within, without_time
from llp_lightning.tables.table import Table, folded

_ROWS_SAMPLED = 200
_is_within = lru_cache(10_000)(is_within)


@dataclass(frozen=True)
class Dates:
    """A ``column`` of dates, which are counted by ``period``. ``place`` names the column in a message."""

    column: str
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
            sample = table.at(range(min(len(table), _ROWS_SAMPLED)))
            cells = {header: filled(sample.column(header)) for header in table.header}
            found = [h for h, own in cells.items() if sum(is_period(folded(cell)) for cell in own) > len(own) / 2]
            if len(found) != 1:
                which = "several columns of dates," if found else "no column of dates among"
                raise InputError(
                    f"{table.name} has {which} {listed(found or table.header)}. Name the one to use with "
                    f"{option('date_column')}."
                )
            column = found[0]
        column = table.need(column, "date_column")
        return cls(column, period, f"{table.name}, column {column!r}")

    def days_in(self, table: Table) -> list[str]:
        """Return each row's day as it is written, or "" for none. Only all of them show whether it comes first."""
        written = table.strings(self.column)
        days = [without_time(folded(cell)) for cell in written]
        for row, day in enumerate(days):
            if day and not _is_within(day, self.period):
                fault = f"is longer than a {self.period}" if _is_within(day, "year") else "is no date"
                raise InputError(
                    f"{table.where(row, self.column)}: {written[row][:60]!r} {fault}. Write it as YYYY-MM-DD, or leave "
                    "it empty."
                )
        return days

    def first_days(self, days: Collection[str]) -> dict[str, date]:
        return first_days(days, self.period, self.place)
