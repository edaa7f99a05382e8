"""Columns of dates, and the period that holds each: to count texts by, or to join them to a table of periods."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from llp_lightning._utils.errors import InputError
from llp_lightning._utils.messages import say
from llp_lightning.io.dates.parsing import (
    Period,
    Where,
    ambiguous_date,
    check_none_was_swapped,
    check_year_is_last,
    has_day_first,
    is_period,
    period_of,
    shown_order,
    without_time,
)
from llp_lightning.io.dates.zones import ZonedDay, counting_zone
from llp_lightning.io.table import Table, folded

#: From the finest to the widest, each with the start of the one that holds a moment.
_GRAINS: dict[str, Callable[[datetime], datetime]] = {
    "moment": lambda at: at,
    "hour": lambda at: datetime(at.year, at.month, at.day, at.hour),
    "day": lambda at: datetime(at.year, at.month, at.day),
    "week": lambda at: datetime(at.year, at.month, at.day) - timedelta(at.weekday()),
    "month": lambda at: datetime(at.year, at.month, 1),
    "quarter": lambda at: datetime(at.year, at.month - (at.month - 1) % 3, 1),
    "year": lambda at: datetime(at.year, 1, 1),
}
_WIDTH = list(_GRAINS).index
#: Those that texts can be counted by.
PERIODS = tuple(_GRAINS)[_WIDTH("day") :]

#: A file's name, and a day as that file writes it.
WrittenDay = tuple[str, str]


@lru_cache(10_000)
def is_within(value: str, grain: str) -> bool:
    """Tell whether a value in lower case is a date, or a period that lies in one of this grain."""
    readings = filter(None, (period_of(value, day_first) for day_first in (False, True)))
    return any(_WIDTH(period.grain) <= _WIDTH(grain) for period in readings)


class DateColumn:
    """The days of one column, noted as its rows go by. Only all of a file's show how it writes them."""

    def __init__(self, header: str) -> None:
        self.header = header
        self._places: dict[str, dict[str, str]] = defaultdict(dict)

    def note(self, table: Table) -> list[WrittenDay]:
        """Return each row's file and day. The day is empty where the cell is."""
        days = [(table.file_of(row), without_time(folded(cell))) for row, cell in enumerate(table.strings(self.header))]
        for row, (file, day) in enumerate(days):
            if day and day not in self._places[file]:
                self._places[file][day] = table.where(row, self.header)
        return days

    def check_files(self) -> None:
        """Refuse dates that are half swapped, or that only another file shows the order of day and month for."""
        for places in self._places.values():
            check_none_was_swapped(places, places.__getitem__)
            if len(self._places) > 1:
                has_day_first(places, places.__getitem__)

    def first_days(self, grain: str, name: str) -> dict[WrittenDay, date]:
        """Map each day to the first one of the period that holds it. ``name`` is what a message calls the column."""
        self.check_files()
        periods = {}
        for file, places in self._places.items():
            check_year_is_last(places, places.__getitem__)
            day_first = has_day_first(places, places.__getitem__)
            for day, place in places.items():
                if not (period := period_of(day, day_first)):
                    raise InputError(
                        f"{place}: {day!r} is not written as the other dates are. Write all as YYYY-MM-DD."
                    )
                periods[file, day] = period
        if zone := counting_zone(_zoned_days(periods.values()), name):
            say(f"{name} has times of several zones, so all are counted in {zone}.")
        return {day: _GRAINS[grain](period.moved_to(zone).start).date() for day, period in periods.items()}


def same_moments(values: Collection[str], name: str) -> list[object]:
    """Return the values, with each date in a form that its other spellings share.

    Dates stay as they are if it is unclear whether the day or the month comes first.
    """
    day_first = shown_order(values)
    dates = [] if day_first is None else list(filter(is_period, values))
    periods = {value: period for value in dates if (period := period_of(value, bool(day_first)))}
    zone = counting_zone(_zoned_days(periods.values()), name)
    return [periods[value].moved_to(zone) if value in periods else value for value in values]


@dataclass(frozen=True)
class Calendar:
    """Names the period of one ``grain`` that holds a date. Any other value, or one wider than ``widest``, stays."""

    day_first: bool
    zone: tzinfo | None
    grain: str
    widest: str

    def __call__(self, value: str) -> str:
        period = period_of(value, self.day_first)
        if not period or _WIDTH(period.grain) > _WIDTH(self.widest):
            return value
        return f"{self.grain} {_GRAINS[self.grain](period.moved_to(self.zone).start)}"


def shared_calendars(
    in_texts: Collection[str], in_table: Collection[str], wheres: tuple[Where, Where], name: str
) -> tuple[Calendar, Calendar] | None:
    """Find how to map the dates on both sides to the table's periods that hold them.

    A table whose dates are all the first of a month, and more than one, is taken for a table of months.

    Args:
        in_texts: The values of a column of the texts, in lower case.
        in_table: Those of the table of proportions.
        wheres: For each side, what names a value's place in a message.
        name: What a message calls the texts' column.

    Returns:
        A calendar for each side, or None if the keys are no dates or are spelled alike.
    """
    sides = (in_texts, in_table)
    if set(in_texts) - {""} <= set(in_table) or not any(is_period(value) for side in sides for value in side):
        return None
    shown = [shown_order(side) for side in sides]
    # Dates that are spelled alike are in the same order, whichever it is.
    are_alike = None in shown and all(any(map(ambiguous_date, side)) for side in sides)
    orders = [any(shown)] * 2 if are_alike else list(map(has_day_first, sides, wheres))
    text_periods, table_periods = (
        [period for value in side if (period := period_of(value, order))]
        for side, order in zip(sides, orders, strict=True)
    )
    if not (text_periods and table_periods):
        return None
    for side, where, others in zip(sides, wheres, (table_periods, text_periods), strict=True):
        check_year_is_last(side, where, {period.start.year for period in others})
    zone = counting_zone(_zoned_days(text_periods + table_periods), name, preferred=_zoned_days(table_periods))
    grain = max((period.grain for period in table_periods), key=_WIDTH)
    starts = [period.moved_to(zone).start for period in table_periods]
    are_months = any(period.grain == "month" for period in text_periods) or len(table_periods) > 1
    for wider in ("hour", "day", "month") if are_months else ("hour", "day"):
        if _WIDTH(wider) > _WIDTH(grain) and all(_GRAINS[wider](start) == start for start in starts):
            grain = wider
    # A date without its time is that day's first moment.
    return Calendar(orders[0], zone, grain, max(grain, "day", key=_WIDTH)), Calendar(orders[1], zone, grain, "year")


def _zoned_days(periods: Iterable[Period]) -> set[ZonedDay]:
    return {(period.start.date(), period.zone) for period in periods if period.zone}
