"""Match the groups' keys in the texts to those in the proportions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from dateutil import parser as date_parser

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.tables.table import NAMELESS_KEY, Table, folded, is_saved_index

Key = tuple[str, ...]

#: Columns of true labels, which are never a key unless the user names them.
LABEL_NAMES = re.compile(
    r"(true|gold|predicted)?[ _-]?(labels?|class|target)([ _-]\w+)?|y(_true)?|gold|(ground.)?truth"
)

NOTES = re.compile(r"notes?|remarks?")

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
_TIME = r"([ t]\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?(z|[+-]00:?00)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[ -]{_MONTH}[ ,-]+\d\d(\d\d)?|(\w+day, )?{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)
_TWO_WAY_DATE = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2\d\d(\d\d)?{_TIME}")
# A spreadsheet turns a typed month into its first day, and saves that as 'Feb-15'.
_MONTH_FORMS = ("%Y-%m", "%Y-%m-01", "%Y-%m-01 00:00:00", "%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y")


def key_columns(texts: Table, proportions: Table, text_columns: Sequence[str], named: Sequence[str]) -> list[str]:
    """The key's headers in ``proportions``: those named, or else the ones that both tables have."""
    if named:
        for name in named:
            texts.need(name, "group_column")
        return [proportions.need(name, "group_column") for name in named]
    shared = [h for h in proportions.header if not is_saved_index(h) and texts.find(h) not in (None, *text_columns)]
    columns = [header for header in shared if not LABEL_NAMES.fullmatch(folded(header))]
    if shared and not columns:
        raise InputError(
            f"{texts.name} and {proportions.name} share only {listed(shared)}, which looks like true labels. "
            f"If it names the groups, pass {option('group_column', shared[0])}."
        )
    if not columns:
        _refuse_transposed(texts, proportions)
    require(
        columns,
        f"{texts.name} ({listed(texts.header)}) and {proportions.name} ({listed(proportions.header)}) share no column. "
        "Give the column that names each group the same header in both.",
    )
    return [header for header in columns if not NOTES.fullmatch(folded(header))] or columns


def with_named_keys(table: Table, texts: Table, candidates: Sequence[str], any_column: bool) -> Table:
    """Give keys without a header, or ``any_column``, that of the one among ``candidates`` whose values they hold."""
    ours = [header for name in candidates if (header := texts.find(name)) and not LABEL_NAMES.fullmatch(folded(header))]
    nameless = [header for header in table.header if header.startswith(NAMELESS_KEY)]
    free = [header for header in table.header if (any_column or header in nameless) and not texts.find(header)]
    shared = [header for header in ours if table.find(header)]
    names = dict.fromkeys(nameless, "")
    if not shared or (any_column and len(shared) < len(ours)):
        values = {header: set(map(_simplified, set(texts.strings(header)))) for header in ours if header not in shared}
        overlaps = {
            (header, own): len(cells & found) / len(cells | found)
            for header, cells in ((header, set(map(_simplified, table.strings(header)))) for header in free)
            for own, found in values.items()
        }
        # A frame's index may only count its rows, so a real column wins a tie.
        for header, own in sorted(overlaps, key=lambda pair: (-overlaps[pair], pair[0] in nameless)):
            least = 0 if any_column and header in nameless else 0.5
            if overlaps[header, own] > least and not names.get(header) and own not in names.values():
                names[header] = own
    if any_column and ours and not shared and not any(names.values()):
        example = texts.strings(ours[0])[0]
        raise InputError(f"No column of {table.name} holds the groups' keys, such as {example!r}. Spell them alike.")
    kept = [place for place, header in enumerate(table.header) if names.get(header) != ""]
    rows: list[Any] = (
        table.rows if len(kept) == len(table.header) else [[row[place] for place in kept] for row in table.rows]
    )
    notes = table.notes + [f"keys matched to {own!r} by their values" for own in names.values() if own]
    return replace(table, header=[names.get(table.header[p], table.header[p]) for p in kept], rows=rows, notes=notes)


def _refuse_transposed(texts: Table, proportions: Table) -> None:
    headers = set(map(folded, proportions.header))
    cells = set(map(folded, proportions.strings(proportions.header[0])))
    for column in texts.header:
        values = {folded(cell) for cell in texts.strings(column)[:1000] if cell.strip()}
        require(
            len(values & headers) < 2 or values & cells or LABEL_NAMES.fullmatch(folded(column)),
            f"{proportions.name} has a column for each {column!r}. If those are the groups, transpose it: give each "
            f"a row, under the header {column!r}.",
        )


def check_shared_by_chance(texts: Table, proportions: Table, columns: Sequence[str], matched: int) -> None:
    """Refuse a key that finds few texts only because of one column, such as each table's own running id."""
    for column in columns if len(columns) > 1 and matched < len(texts) / 2 else ():
        rest = [other for other in columns if other != column]
        ours, theirs = (
            [tuple(map(_simplified, key)) for key in keys_of(table, rest)] for table in (texts, proportions)
        )
        known = set(theirs)
        require(
            len(known) < len(theirs) or sum(key in known for key in ours) <= 2 * matched,
            f"By {listed(columns)}, only {matched:,} of the texts in {texts.name} find a row in {proportions.name}, "
            f"and many more would without {column!r}. Name the columns of the groups with {option('group_column')}.",
        )


def keys_of(table: Table, columns: Sequence[str]) -> list[Key]:
    """Each row's key, as it is written."""
    return list(zip(*(table.strings(table.need(column, "group_column")) for column in columns), strict=True))


def shown(key: Key) -> str:
    return " / ".join(part for part in key if part.strip())


@dataclass(frozen=True)
class KeyMatch:
    """For each table, its keys as they are written, and the form by which they match."""

    in_texts: dict[Key, Key]
    in_proportions: dict[Key, Key]


def match_keys(texts: Table, proportions: Table, columns: Sequence[str]) -> KeyMatch:
    """Give keys that differ only in letter case, spaces, ``.0`` or a date's spelling the same form."""
    written = [dict.fromkeys(keys_of(table, columns)) for table in (texts, proportions)]
    forms: list[list[dict[str, str]]] = [[], []]
    for place, column in enumerate(columns):
        simple = [{key[place]: _simplified(key[place]) for key in keys} for keys in written]
        simple = _with_iso_months(simple)
        dates = [{value for value in side.values() if is_date(value)} for side in simple]
        if dates[0] and dates[1] and dates[0] != dates[1]:
            try:
                simple = [
                    _with_iso_dates(side, f"{t.name}, column {column!r}")
                    for side, t in zip(simple, (texts, proportions), strict=True)
                ]
            except InputError:
                # Dates that are spelled alike match without being read.
                if not dates[0] & dates[1]:
                    raise
        for side, mapping in zip(forms, simple, strict=True):
            side.append(mapping)
    in_texts, in_proportions = (
        {key: tuple(mapping[part] for mapping, part in zip(side, key, strict=True)) for key in keys}
        for side, keys in zip(forms, written, strict=True)
    )
    _keep_distinct(in_texts, in_proportions, texts, proportions)
    return KeyMatch(in_texts, in_proportions)


def first_spellings(keys: Iterable[Key]) -> dict[Key, Key]:
    """For each of one table's keys, the first that differs from it only as :func:`match_keys` allows."""
    written = list(dict.fromkeys(keys))
    columns = []
    for parts in zip(*written, strict=True):
        forms = {part: _simplified(part) for part in parts}
        with suppress(InputError):
            forms = _with_iso_dates(forms, "")
        columns.append(map(forms.__getitem__, parts))
    first: dict[Key, Key] = {}
    return {key: first.setdefault(tuple(form), key) for key, *form in zip(written, *columns, strict=True)}


def _keep_distinct(in_texts: dict[Key, Key], in_proportions: dict[Key, Key], texts: Table, proportions: Table) -> None:
    """Keys such as 'Heat' and 'HEAT' stay two groups if both tables tell them apart."""
    spellings = defaultdict(list)
    for key, form in in_proportions.items():
        spellings[form].append(key)
    distinct = {form for form, keys in spellings.items() if sum(key in in_texts for key in keys) > 1}
    for key, form in in_texts.items():
        if form in distinct and key not in in_proportions:
            raise InputError(
                f"{texts.name} has the group {shown(key)!r}, which could be any of "
                f"{listed(map(shown, spellings[form]))} in {proportions.name}. Spell it as one of them."
            )
    for mapping in (in_texts, in_proportions):
        mapping.update({key: key for key, form in mapping.items() if form in distinct})


def _simplified(value: str) -> str:
    value = folded(value)
    whole = _WHOLE_NUMBER.fullmatch(value)
    return whole[1] if whole else value


def is_date(value: str) -> bool:
    """Of a value in lower case."""
    return bool(_PLAIN_DATE.fullmatch(value) or _TWO_WAY_DATE.fullmatch(value))


def _with_iso_months(sides: list[dict[str, str]]) -> list[dict[str, str]]:
    """Only if both tables hold nothing but months: beside days, 'Feb-15' could be the fifteenth."""
    if set(sides[0].values()) >= set(sides[1].values()):
        return sides
    months = [{written: _month(value) for written, value in side.items()} for side in sides]
    if any(month is None and is_date(sides[n][written]) for n in (0, 1) for written, month in months[n].items()):
        return sides
    if not all(any(side.values()) for side in months):
        return sides
    return [
        {key: found[key] or value for key, value in side.items()} for side, found in zip(sides, months, strict=True)
    ]


def _month(value: str) -> str | None:
    for form in _MONTH_FORMS:
        with suppress(ValueError):
            return datetime.strptime(value, form).strftime("%Y-%m")
    return None


def _with_iso_dates(values: dict[str, str], place: str) -> dict[str, str]:
    two_way = [form for value in values.values() if (form := _TWO_WAY_DATE.fullmatch(value))]
    day_first = any(int(form[1]) > 12 or form[2] == "." for form in two_way)
    month_first = any(int(form[3]) > 12 for form in two_way)
    unclear = [form[0] for form in two_way if int(form[1]) != int(form[3])]
    if unclear and day_first == month_first:
        raise InputError(
            f"{place}: in {unclear[0]!r}, either the day or the month could come first. Write the dates as YYYY-MM-DD."
        )
    return {written: _iso(value, day_first) if is_date(value) else value for written, value in values.items()}


def _iso(value: str, day_first: bool) -> str:
    try:
        moment = date_parser.parse(value.upper(), dayfirst=day_first and bool(_TWO_WAY_DATE.fullmatch(value)))
    except (ValueError, OverflowError):
        return value
    return moment.replace(tzinfo=None).isoformat()
