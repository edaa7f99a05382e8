"""Which columns name the groups, and which of a table's rows each text belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.periods import same_moments, shared_periods
from llp_lightning.tables.table import Table, folded, is_saved_index
from llp_lightning.tables.wording import CLASS_LIKE, LABEL_LIKE, NOTES, TOTAL_ROW, says

Key = tuple[str, ...]

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
# Keys stand to the left of the numbers, or now and then at the right end.
_FIRST_COLUMNS, _LAST_COLUMNS = 5, 2


def keys_of(table: Table, columns: Sequence[str]) -> list[Key]:
    """Each row's key, as it is written."""
    return list(zip(*(table.strings(table.need(column, "group_column")) for column in columns), strict=True))


def shown(key: Key) -> str:
    return " / ".join(part for part in key if part.strip())


def possible_keys(
    table: Table, texts: Table, candidates: Sequence[str], are_named: bool
) -> Iterator[list[tuple[Table, list[str]]]]:
    """The table with its key's headers: first by the headers that both have, then with columns found by their values.

    ``candidates`` are the texts' columns that may be keys. With ``are_named``, the user has said that all are.
    """
    shared = [h for h in table.header if not is_saved_index(h) and texts.find(h) in candidates]
    if are_named:
        key = [header for name in candidates if (header := table.find(name))]
    else:
        key = [header for header in shared if not says(LABEL_LIKE, header)]
        key = [header for header in key if not says(NOTES, header)] or key
    plain = [(table, key)] if key and (len(key) == len(candidates) or not are_named) else []
    # A column such as 'sentiment' whose values recur may be a long table's classes, and in the texts true labels.
    has_rivals = not are_named and all(says(CLASS_LIKE, h) and len(set(table.strings(h))) < len(table) for h in key)
    if plain and not has_rivals:
        yield plain
    free = [
        h for h in candidates if not table.find(h) and (are_named or not (says(CLASS_LIKE, h) or is_saved_index(h)))
    ]
    pairs = _pairs_by_values(table, texts, free, are_named)
    # Each alone, as two of the texts' columns may hold the same values; then as many as there are.
    together: dict[int, str] = {}
    for place, own in pairs:
        together |= {} if place in together or own in together.values() else {place: own}
    for rivals, choices in ((plain * has_rivals, [dict([p]) for p in pairs]), ([], [together] * (len(together) > 1))):
        choices = [names for names in choices if not are_named or len(key) + len(names) == len(candidates)]
        if keyed := rivals + [(_renamed(table, names), [*key, *names.values()]) for names in choices]:
            yield keyed
    if not (key or pairs) or are_named:
        raise _no_key(table, texts, shared, free if are_named else [])


def _pairs_by_values(table: Table, texts: Table, free: Sequence[str], are_named: bool) -> list[tuple[int, str]]:
    """The places of the table's columns, each with a column of the texts whose values it holds. The best come first."""
    places = list(range(len(table.header)))
    values, scores = {own: set(map(_simplified, set(texts.strings(own)))) - {""} for own in free}, {}
    for place in dict.fromkeys(places[:_FIRST_COLUMNS] + places[-_LAST_COLUMNS:]):
        header, cells = table.header[place], [_simplified(cell_text(row[place])) for row in table.rows]
        theirs = {cell for cell in cells if cell and not TOTAL_ROW.fullmatch(cell)}
        if (header and texts.find(header)) or says(CLASS_LIKE, header) or not theirs:
            continue
        digits = [cell for cell in cells if cell.isdigit()]
        if counts_rows := is_saved_index(header) and any(
            digits == [str(n + start) for n in range(max(len(digits), len(cells) // 2, 1))] for start in (0, 1)
        ):
            theirs = set(digits)
        for own, ours in values.items():
            with suppress(InputError):
                periods = shared_periods(ours, theirs, ("", ""), firsts_are_months=True)
                a, b = (
                    {forms.get(value, value) for value in side}
                    for forms, side in zip(periods, (ours, theirs), strict=True)
                )
                # Small numbers meet by chance, and a row's number with any id.
                is_number = sum(v.isdigit() for v in b) > len(b) / 2 and any(v.isdigit() and len(v) < 4 for v in b)
                share = len(a & b) / (len(a | b) if is_number else min(len(a), len(b)) or 1)
                if (
                    share > 0.5
                    and (are_named or len(a & b) >= (3 if is_number else min(2, len(b))))
                    and (not counts_rows or (are_named and a == b))
                    and (are_named or place < 2 or not is_number)
                ):
                    scores[place, own] = (not counts_rows, not is_number, share)
    best = max((score[:2] for score in scores.values()), default=(False, False))
    return sorted((pair for pair in scores if scores[pair][0] == best[0]), key=scores.__getitem__, reverse=True)


def _renamed(table: Table, names: dict[int, str]) -> Table:
    notes = [
        f"{repr(table.header[p]) if table.header[p] else 'the keys'} matched to {own!r} by values"
        for p, own in names.items()
    ]
    return replace(table, header=[names.get(p, h) for p, h in enumerate(table.header)], notes=table.notes + notes)


def _no_key(table: Table, texts: Table, shared: list[str], missing: list[str]) -> InputError:
    if missing:
        example = texts.strings(missing[0])[0]
        return InputError(
            f"{table.name} has no column {missing[0]!r}, and none that holds its keys, such as {example!r}. "
            f"Spell the groups alike, or set {option('group_column')} to one of {listed(table.header)}."
        )
    if shared:
        return InputError(
            f"{texts.name} and {table.name} share only {listed(shared)}, which looks like true labels. "
            f"If it names the groups, pass {option('group_column', shared[0])}."
        )
    headers = set(map(folded, table.header))
    for column in texts.header:
        if len(headers & set(map(folded, texts.strings(column)[:1000])) - {""}) > 1 and not says(CLASS_LIKE, column):
            return InputError(
                f"{table.name} has a column for each {column!r}. If those are the groups, transpose it: give each a "
                f"row, under the header {column!r}."
            )
    return InputError(
        f"{texts.name} ({listed(texts.header)}) and {table.name} ({listed(table.header)}) share no column, by its "
        "header or by its values. Give the column that names each group the same header in both."
        + " For the shares of all the texts, give it one row of numbers under the classes."
        * (len(table.rows) <= 2)
    )


@dataclass(frozen=True)
class KeyMatch:
    """For each table, its keys as they are written, and the form by which they match."""

    in_texts: dict[Key, Key]
    in_table: dict[Key, Key]


def possible_matches(texts: Table, table: Table, columns: Sequence[str]) -> Iterator[KeyMatch]:
    """Days that are all a month's first stand for their months, or else for themselves."""
    yield (match := _match_keys(texts, table, columns, firsts_are_months=True))
    if any(part.startswith("month ") for form in match.in_table.values() for part in form):
        yield _match_keys(texts, table, columns, firsts_are_months=False)


def _match_keys(texts: Table, table: Table, columns: Sequence[str], firsts_are_months: bool) -> KeyMatch:
    """Give keys that differ only in letter case, spaces or ``.0`` one form, and a text's date that of its period."""
    written = [dict.fromkeys(keys_of(side, columns)) for side in (texts, table)]
    forms: list[list[dict[str, str]]] = [[], []]
    for place, column in enumerate(columns):
        simple = [{part: _simplified(part) for part in dict.fromkeys(key[place] for key in keys)} for keys in written]
        places = (f"{texts.name}, column {column!r}", f"{table.name}, column {column!r}")
        ours, theirs = (dict.fromkeys(side.values()) for side in simple)
        for side, own, periods in zip(
            forms, simple, shared_periods(ours, theirs, places, firsts_are_months), strict=True
        ):
            side.append({part: periods.get(form, form) for part, form in own.items()})
    in_texts, in_table = (
        {key: tuple(mapping[part] for mapping, part in zip(side, key, strict=True)) for key in keys}
        for side, keys in zip(forms, written, strict=True)
    )
    # Keys such as 'Heat' and 'HEAT' stay two groups if both tables tell them apart.
    spellings = defaultdict(list)
    for key, form in in_table.items():
        spellings[form].append(key)
    distinct = {form for form, keys in spellings.items() if sum(key in in_texts for key in keys) > 1}
    for key, form in in_texts.items():
        if form in distinct and key not in in_table:
            raise InputError(
                f"{texts.name} has the group {shown(key)!r}, which could be any of "
                f"{listed(map(shown, spellings[form]))} in {table.name}. Spell it as one of them."
            )
    for mapping in (in_texts, in_table):
        mapping.update({key: key for key, form in mapping.items() if form in distinct})
    return KeyMatch(in_texts, in_table)


def check_shared_by_chance(texts: Table, table: Table, columns: Sequence[str], matched: int) -> None:
    """Refuse a key that finds few texts only because of one column, such as each table's own running id."""
    for column in columns if len(columns) > 1 and matched < len(texts) / 2 else ():
        rest = [other for other in columns if other != column]
        ours, theirs = ([tuple(map(_simplified, key)) for key in keys_of(side, rest)] for side in (texts, table))
        known = set(theirs)
        require(
            len(known) < len(theirs) or sum(key in known for key in ours) <= 2 * matched,
            f"By {listed(columns)}, only {matched:,} of the texts in {texts.name} find a row in {table.name}, and many "
            f"more would without {column!r}. Name the columns of the groups with {option('group_column')}.",
        )


def first_spellings(keys: Iterable[Key]) -> dict[Key, Key]:
    """For each of one table's keys, the first that differs from it only in its spelling."""
    written, columns = list(dict.fromkeys(keys)), []
    for parts in zip(*written, strict=True):
        simple = list(map(_simplified, parts))
        moments = same_moments(set(simple))
        columns.append([moments.get(form, form) for form in simple])
    first: dict[Key, Key] = {}
    return {key: first.setdefault(tuple(form), key) for key, *form in zip(written, *columns, strict=True)}


def _simplified(value: str) -> str:
    value = folded(value)
    whole = _WHOLE_NUMBER.fullmatch(value)
    return whole[1] if whole else value
