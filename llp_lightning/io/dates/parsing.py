"""Dates and periods as people and exports spell them. Every value here is in lower case."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser as date_parser

from llp_lightning._utils.errors import InputError
from llp_lightning.io.dates.zones import zone_named

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ZONE = r"(utc|gmt)?(?P<offset>[+-]\d\d?(:?\d\d)?)( [a-z]+| ?\(.*\)|\[.*\])?|(?P<zone>z|[a-z]{2,5}|[a-z]+/[\w/+-]+)"
_TIME = rf"((,? at |[ t,:]+)(?P<time>\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m\b)?) ?({_ZONE})?)?"
_DAY = re.compile(
    rf"(?P<day>(?P<iso>\d{{4}}[-/.]\d\d?[-/.]\d\d?)"
    rf"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<last>\d\d(\d\d)?)"
    rf"|([a-z]+,? )?(\d\d?(\.|st|nd|rd|th)?[ /-]?{_MONTH}[ ,/-]*\d\d(\d\d)?"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})){_TIME}"
)
#: Other forms of a day, each with how ``_DAY`` would have it.
_REWRITES = {
    # Twitter, Java and C: Mon Jan 05 14:03:09 +0000 2026
    re.compile(r"([a-z]{3} [a-z]{3} \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})"): r"\1 \3 \2",
    # Calendars: 20260105T140309Z
    re.compile(r"(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)(.*)"): r"\1-\2-\3 \4:\5:\6\7",
    # Oracle: 05-Jan-26 02.03.09.000000 PM
    re.compile(r"(\S+ \d\d)\.(\d\d)\.(\d\d.*)"): r"\1:\2:\3",
    # Chinese, Japanese and Korean: 2026年1月5日
    re.compile(r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?(.+)?"): r"\1-\2-\3 \4",
}
# Seconds since 1970, from the year 2001 on, or their thousandths, millionths or billionths.
_EPOCH = re.compile(r"([12]\d{9})(\d{3}){0,3}([.,]\d+)?")
_AROUND_A_MONTH = re.compile(rf"(?P<first>\d\d)[ /-]?{_MONTH}[ /-]?(?P<last>\d\d)\b")
_QUARTER = re.compile(r"(\d{4})[ /-]?q([1-4])|q([1-4])[ /-]?(\d{4})")
_WEEK = re.compile(r"(\d{4})-?w(\d\d?)")
# A spreadsheet turns a typed month into its first day, and saves that as 'Feb-15'.
_MONTH_FORMS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y")
_MAYBE_MONTH = re.compile(rf"\d{{4}}[-/]\d\d|\d\d?[/.]\d{{4}}|{_MONTH}[ -]\d+")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_REWRITE = "Write the dates as YYYY-MM-DD."

#: Names the file, the row and the column in which a value stands, to start a message with.
Where = Callable[[str], str]


class Period(NamedTuple):
    """A stretch of time: a ``moment``, a ``day``, a ``month`` or another grain. Only a moment can have a ``zone``."""

    start: datetime
    grain: str
    zone: str = ""

    def moved_to(self, zone: tzinfo | None) -> "Period":
        """Return it as the clock of another zone shows it, or for None as it is written."""
        written_zone = zone_named(self.zone) if zone and self.zone else None
        # Databases write the first or the last day of all for "no date", which cannot be moved.
        if written_zone and MINYEAR < self.start.year < MAXYEAR:
            return Period(self.start.replace(tzinfo=written_zone).astimezone(zone).replace(tzinfo=None), self.grain)
        return Period(self.start, self.grain)


class AmbiguousDate(NamedTuple):
    """A date of three numbers that does not start with a year of four digits."""

    first: int
    second: int
    mark: str


def is_period(value: str) -> bool:
    """Tell whether a value is a date or a period. A plain number is not, though it may stand for one."""
    return bool(_written_day(value) or _QUARTER.fullmatch(value) or _WEEK.fullmatch(value) or _month(value))


def is_number_of_a_day(value: str) -> bool:
    """Tell whether a number could be seconds since 1970, or a day such as 20260105."""
    return bool(_EPOCH.fullmatch(value) or (len(value) == 8 and value.isdigit() and period_of(value, False)))


def without_time(value: str) -> str:
    """Return one spelling for all the times of a day. In a zone there are two, as UTC's midnight cuts that day.

    >>> without_time("2015-02-17 11:35:52"), without_time("42052.5"), without_time("feb-15")
    ('2015-02-17', '42052', 'feb-15')
    >>> without_time("2015-02-17 15:59:00 -0800"), without_time("2015-02-17 16:00:00 -0800")
    ('2015-02-17 00:00 -0800', '2015-02-17 23:59 -0800')
    """
    form = _day_form(value)
    if not form:
        return re.sub(r"(?<=^\d{5})[.,]\d+$", "", value)
    moment = (form["offset"] or form["zone"]) and (period_of(value, False) or period_of(value, True))
    if not moment:
        return form["day"]
    midnight = moment._replace(start=datetime.combine(moment.start, time.min))
    is_early = moment.moved_to(UTC).start.date() == midnight.moved_to(UTC).start.date()
    return f"{form['day']} {'00:00' if is_early else '23:59'} {moment.zone}"


def period_of(value: str, day_first: bool) -> Period | None:
    """Read a value, or return None if it is no date."""
    with suppress(ValueError, OverflowError):
        if form := _day_form(value):
            day = _parsed(form["day"], day_first and bool(form["first"]))
            if form["time"]:
                zone = form["offset"] or form["zone"] or ""
                return Period(datetime.combine(day, _time(form["time"])), "moment", zone)
            return Period(day, "day")
        if form := _QUARTER.fullmatch(value):
            return Period(datetime(int(form[1] or form[4]), 3 * int(form[2] or form[3]) - 2, 1), "quarter")
        if form := _WEEK.fullmatch(value):
            return Period(datetime.fromisocalendar(int(form[1]), int(form[2]), 1), "week")
        if re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", value):
            seconds = round(float(value.replace(",", ".")) * 86_400)
            return Period(_SPREADSHEET_EPOCH + timedelta(seconds=seconds), "day" if value.isdigit() else "moment")
        if re.fullmatch(r"(19|20)\d\d(\d\d){0,2}", value):
            return Period(
                datetime(int(value[:4]), int(value[4:6] or 1), int(value[6:] or 1)),
                ("year", "month", "day")[len(value) // 2 - 2],
            )
        return _month(value)
    return None


def shown_order(values: Collection[str]) -> bool | None:
    """Tell whether these dates have the day before the month. Return None if it matters and they do not show it."""
    forms = set(filter(None, map(ambiguous_date, values)))
    day_first, month_first = any(map(_has_day_first, forms)), any(form.second > 12 for form in forms)
    return None if day_first == month_first and any(form.first != form.second for form in forms) else day_first


def has_day_first(values: Collection[str], where: Where) -> bool:
    """Tell whether these dates have the day before the month. Refuse them if they disagree, or do not show it."""
    if (day_first := shown_order(values)) is not None:
        return day_first
    forms = {value: form for value in values if (form := ambiguous_date(value)) and form.first != form.second}
    if month_first := next((value for value, form in forms.items() if form.second > 12), None):
        other = next(value for value, form in forms.items() if _has_day_first(form))
        raise InputError(
            f"{where(other)} has the day first, in {other!r}, and {where(month_first)} has the month first, in "
            f"{month_first!r}. {_REWRITE}"
        )
    unclear = next(iter(forms))
    raise InputError(f"{where(unclear)}: in {unclear!r}, either the day or the month could come first. {_REWRITE}")


def check_year_is_last(values: Collection[str], where: Where, years: Collection[int] | None = None) -> None:
    """Refuse dates such as 26/01/15, unless they show that the year is last. It could be one of these ``years``."""
    _check_named_months(values, where)
    forms = {value: form for value in values if (form := _day_form(value)) and form["first"]}
    could_start_with_year = all(
        len(form["first"]) == len(form["last"]) == 2 and int(form["second"]) <= 12 and 1 <= int(form["last"]) <= 31
        for form in forms.values()
    )
    if not (forms and could_start_with_year):
        return
    firsts, lasts = ({int(form[part]) for form in forms.values()} for part in ("first", "last"))
    # Days run through a month, and a table spans few years. A table of months has the day 01 throughout.
    is_shown = max(firsts) - min(firsts) > 12 >= max(lasts) - min(lasts) and lasts != {1}
    if not is_shown and (years is None or any(2000 + first in years for first in firsts)):
        unclear = next(iter(forms))
        raise InputError(f"{where(unclear)}: in {unclear!r}, the year could come first or last. {_REWRITE}")


def _check_named_months(values: Collection[str], where: Where) -> None:
    """As a rule, 26-Jan-15 has its year last. That is in doubt if only the last numbers run through a month."""
    forms = {value: form for value in values if (form := _AROUND_A_MONTH.match(value))}
    firsts, lasts = ({int(form[part]) for form in forms.values()} for part in ("first", "last"))
    if firsts - {1} and max(firsts) - min(firsts) <= 2 and max(lasts) - min(lasts) > 12 and max(lasts) <= 31:
        unclear = next(iter(forms))
        raise InputError(f"{where(unclear)}: in {unclear!r}, the year could come first or last. {_REWRITE}")


def check_none_was_swapped(values: Collection[str], where: Where) -> None:
    """Refuse dates that a spreadsheet has read with day and month swapped. It left those past the 12th as text."""
    left = {value: form for value in values if (form := ambiguous_date(value))}
    if not left or any(max(form.first, form.second) <= 12 for form in left.values()):
        return
    others = {value: period_of(value, False) for value in values if value not in left}
    read = {value: period.start for value, period in others.items() if period and period.grain in ("day", "moment")}
    swapped = next((value for value, day in read.items() if day.day != day.month), None)
    if swapped and all(day.day <= 12 for day in read.values()):
        text = next(iter(left))
        raise InputError(
            f"{where(swapped)} has the date {swapped}, and {where(text)} has the text {text!r}. A spreadsheet seems to "
            "have taken the days up to the 12th for months. Import the original file again, with the order of day and "
            "month set, or as text."
        )


def _has_day_first(form: AmbiguousDate) -> bool:
    return form.first > 12 or form.mark == "."


def ambiguous_date(value: str) -> AmbiguousDate | None:
    """Return the parts of a date whose form leaves open if its day or its month comes first, and else None."""
    form = _written_day(value)
    return AmbiguousDate(int(form["first"]), int(form["second"]), form["mark"]) if form and form["first"] else None


def _day_form(value: str) -> re.Match[str] | None:
    """Match a day with any time and zone, also where it is given as seconds since 1970."""
    if epoch := _EPOCH.fullmatch(value):
        return _DAY.fullmatch(f"{datetime.fromtimestamp(int(epoch[1]), UTC):%Y-%m-%d %H:%M:%S}z")
    return _written_day(value)


def _written_day(value: str) -> re.Match[str] | None:
    rewritten = (form.expand(usual) for other, usual in _REWRITES.items() if (form := other.fullmatch(value)))
    return _DAY.fullmatch(value) or _DAY.fullmatch(next(rewritten, "").strip())


def _month(value: str) -> Period | None:
    if not _MAYBE_MONTH.fullmatch(value):
        return None
    for form in _MONTH_FORMS:
        with suppress(ValueError):
            return Period(datetime.strptime(value, form), "month")
    return None


def _time(written: str) -> time:
    # Times with milliseconds seldom recur, and dateutil takes a hundred times as long.
    with suppress(ValueError):
        return time.fromisoformat(written)
    return _parsed(written).time()


@lru_cache(100_000)
def _parsed(part: str, day_first: bool = False) -> datetime:
    """Parse a day or a time. They are parsed apart because each recurs often, and so comes from the cache."""
    return date_parser.parse(part.upper(), dayfirst=day_first)
