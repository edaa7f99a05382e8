"""Time zones as exports write them, and the clock that several of them are counted by."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from llp_lightning._utils.errors import InputError

#: Hours ahead of UTC. CST and PST are those of North America, as in e-mail. IST could be any of three, and is left out.
_ABBREVIATIONS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3},
    **{"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "akdt": -8, "akst": -9},
    **{"hst": -10, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")

#: A day, and the zone that a time of that day is written in.
ZonedDay = tuple[date, str]


@cache
def zone_named(mark: str) -> tzinfo | None:
    """Return the zone of an offset, an abbreviation or a place, in lower case. Return None if it is not known.

    >>> [str(zone_named(mark)) for mark in ("-0530", "est", "europe/paris", "ist")]
    ['UTC-05:30', 'UTC-05:00', 'Europe/Paris', 'None']
    """
    if offset := _OFFSET.fullmatch(mark):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead) if ahead < timedelta(days=1) else None
    if mark in _ABBREVIATIONS:
        return timezone(timedelta(hours=_ABBREVIATIONS[mark]))
    return next((ZoneInfo(name) for name in _places() if name.lower() == mark and "/" in mark), None)


def counting_zone(days: Collection[ZonedDay], place: str, preferred: Collection[ZonedDay] = ()) -> tzinfo | None:
    """Return the zone to move all times into, so that one instant has one date.

    Times that one place's clock has written, in summer and in winter, stay as they are: the result is then None.
    Otherwise it is the clock that has written the ``preferred`` ones, or else UTC. ``place`` starts a message.
    """
    marks = {mark for _, mark in days}
    if len(marks) < 2:
        return None
    if unknown := sorted(mark for mark in marks if not zone_named(mark)):
        raise InputError(
            f"{place} has times of several zones, and {unknown[0].upper()!r} is none that can be told for sure. Write "
            "it as an offset, such as +05:30."
        )
    if any(_clocks_of(days)):
        return None
    return next(_clocks_of(preferred), UTC) if preferred else UTC


def _clocks_of(days: Collection[ZonedDay]) -> Iterator[tzinfo]:
    """Yield the zones that had each of these offsets at some time of its day."""

    def offsets(zone: tzinfo | None, day: date) -> set[timedelta | None]:
        return {datetime.combine(day, at, zone).utcoffset() for at in (time.min, time.max)}

    first = zone_named(min(mark for _, mark in days))
    for zone in filter(None, (first, *map(ZoneInfo, _places()))):
        if all(offsets(zone, day) & offsets(zone_named(mark), day) for day, mark in days):
            yield zone


@cache
def _places() -> list[str]:
    return sorted(available_timezones())
