"""Keys that are dates: their spellings, and the period that holds a text's moment."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser as date_parser

from llp_lightning.common.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([ t,]+(?P<time>\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?) ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?)?"
_DAY = re.compile(
    rf"(?P<day>\d{{4}}[-/.]\d\d?[-/.]\d\d?|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)\d\d(\d\d)?"
    rf"|([a-z]+,? )?(\d\d?(\.|st|nd|rd|th)?[ /-]?{_MONTH}[ ,/-]*\d\d(\d\d)?"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})){_TIME}"
)
_QUARTER = re.compile(r"(\d{4})[ /-]?q([1-4])|q([1-4])[ /-]?(\d{4})")
_WEEK = re.compile(r"(\d{4})-?w(\d\d?)")
# A spreadsheet turns a typed month into its first day, and saves that as 'Feb-15'.
_MONTH_FORMS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y")
_MAYBE_MONTH = re.compile(rf"\d{{4}}[-/]\d\d|\d\d?[/.]\d{{4}}|{_MONTH}[ -]\d+")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)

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


class _Period(NamedTuple):
    start: datetime
    grain: str


def is_period(value: str) -> bool:
    """Tell whether a value in lower case is a date or a period. A plain number is not, though it may stand for one."""
    return any(form.fullmatch(value) for form in (_DAY, _QUARTER, _WEEK)) or _month(value) is not None


def without_time(value: str) -> str:
    """Return a date in lower case without its time of day, so that one day's texts share a key.

    >>> without_time("2015-02-17 11:35:52 -0800"), without_time("42052.5"), without_time("feb-15")
    ('2015-02-17', '42052', 'feb-15')
    """
    form = _DAY.fullmatch(value)
    return form["day"] if form else re.sub(r"(?<=^\d{5})[.,]\d+$", "", value)


def is_within(value: str, grain: str) -> bool:
    """Tell whether a value in lower case is a date, or a period that lies in one of this grain."""
    readings = (period for order in (False, True) for period in _periods([value], order).values())
    return any(_WIDTH(period.grain) <= _WIDTH(grain) for period in readings)


def first_days(values: Collection[str], grain: str, place: str) -> dict[str, date]:
    """Map dates in lower case to the first day of the period that holds each. ``place`` starts a message."""
    if short := next(filter(re.compile(r"\d\d-\d\d-\d\d").fullmatch, values), None):
        raise InputError(f"{place}: in {short!r}, the year could come first or last. Write the dates as YYYY-MM-DD.")
    periods = _periods(values, _order_of(values, _day_first(values), place))
    if unread := [value for value in values if value not in periods]:
        raise InputError(f"{place}: {unread[0]!r} is not written as the other dates are. Write all as YYYY-MM-DD.")
    return {value: _GRAINS[grain](period.start).date() for value, period in periods.items()}


def same_moments(values: Collection[str]) -> list[object]:
    """Return the values, with each date in a form that its other spellings share.

    Dates stay as they are if it is unclear whether the day or the month comes first.
    """
    day_first = _day_first(values)
    periods = {} if day_first is None else _periods(filter(is_period, values), day_first)
    return [periods.get(value, value) for value in values]


def shared_periods(
    in_texts: Collection[str], in_table: Collection[str], places: tuple[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Map the dates on both sides to the table's periods that hold them.

    A table whose dates are all the first of a month, and more than one, is taken for a table of months.

    Args:
        in_texts: The values of a column of the texts.
        in_table: Those of the table of proportions.
        places: For each side, how a message about it starts.

    Returns:
        A map for each side. Both are empty if the keys are no dates.
    """
    sides = (in_texts, in_table)
    if set(in_texts) - {""} <= set(in_table) or not any(is_period(value) for side in sides for value in side):
        return {}, {}
    orders = [_day_first(side) for side in sides]
    if None in orders and all(any(_two_way(value) for value in side) for side in sides):
        # Dates that are spelled alike are in the same order, whichever it is.
        orders = [any(orders)] * 2
    ours, theirs = (
        _periods(side, _order_of(side, order, place)) for side, order, place in zip(sides, orders, places, strict=True)
    )
    if not (ours and theirs):
        return {}, {}
    grain = max((period.grain for period in theirs.values()), key=_WIDTH)
    are_months = any(period.grain == "month" for period in ours.values()) or len(theirs) > 1
    for wider in ("hour", "day", "month") if are_months else ("hour", "day"):
        if _WIDTH(wider) > _WIDTH(grain) and all(_GRAINS[wider](start) == start for start, _ in theirs.values()):
            grain = wider

    def held(periods: dict[str, _Period], widest: str) -> dict[str, str]:
        within = ((value, start) for value, (start, own) in periods.items() if _WIDTH(own) <= _WIDTH(widest))
        return {value: f"{grain} {_GRAINS[grain](start)}" for value, start in within}

    # A date without its time is that day's first moment.
    return held(ours, max(grain, "day", key=_WIDTH)), held(theirs, "year")


def _order_of(values: Collection[str], day_first: bool | None, place: str) -> bool:
    """Return ``day_first``, or refuse the dates if it is not known."""
    if day_first is None:
        unclear = next(value for value in values if (form := _two_way(value)) and form[0] != form[1])
        raise InputError(
            f"{place}: in {unclear!r}, either the day or the month could come first. Write the dates as YYYY-MM-DD."
        )
    return day_first


def _two_way(value: str) -> tuple[int, int, str] | None:
    form = _DAY.fullmatch(value)
    return (int(form["first"]), int(form["second"]), form["mark"]) if form and form["first"] else None


def _day_first(values: Collection[str]) -> bool | None:
    """Tell whether these dates have the day before the month. Return None if it matters and nothing shows it."""
    forms = set(filter(None, map(_two_way, values)))
    day_first = any(a > 12 or mark == "." for a, _, mark in forms)
    month_first = any(b > 12 for _, b, _ in forms)
    return None if day_first == month_first and any(a != b for a, b, _ in forms) else day_first


def _periods(values: Iterable[str], day_first: bool) -> dict[str, _Period]:
    found = {}
    for value in values:
        with suppress(ValueError, OverflowError):
            if period := _period(value, day_first):
                found[value] = period
    return found


def _period(value: str, day_first: bool) -> _Period | None:
    if form := _DAY.fullmatch(value):
        day = _parsed(form["day"], day_first and bool(form["first"]))
        if form["time"]:
            return _Period(datetime.combine(day, _parsed(form["time"]).time()), "moment")
        return _Period(day, "day")
    if form := _QUARTER.fullmatch(value):
        return _Period(datetime(int(form[1] or form[4]), 3 * int(form[2] or form[3]) - 2, 1), "quarter")
    if form := _WEEK.fullmatch(value):
        return _Period(datetime.fromisocalendar(int(form[1]), int(form[2]), 1), "week")
    if re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", value):
        seconds = round(float(value.replace(",", ".")) * 86_400)
        return _Period(_SPREADSHEET_EPOCH + timedelta(seconds=seconds), "day" if value.isdigit() else "moment")
    if re.fullmatch(r"(19|20)\d\d(\d\d){0,2}", value):
        return _Period(
            datetime(int(value[:4]), int(value[4:6] or 1), int(value[6:] or 1)),
            ("year", "month", "day")[len(value) // 2 - 2],
        )
    return _month(value)


def _month(value: str) -> _Period | None:
    if not _MAYBE_MONTH.fullmatch(value):
        return None
    for form in _MONTH_FORMS:
        with suppress(ValueError):
            return _Period(datetime.strptime(value, form), "month")
    return None


@lru_cache(100_000)
def _parsed(part: str, day_first: bool = False) -> datetime:
    """Parse a day or a time. They are parsed apart because each recurs often, and so comes from the cache."""
    return date_parser.parse(part.upper(), dayfirst=day_first)
