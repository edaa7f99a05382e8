"""Which columns name the groups, and which of a table's rows each text belongs to."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.dates.parsing import Where, is_period
from llp_lightning.io.dates.periods import DateColumn, same_moments, shared_calendars
from llp_lightning.io.formats.shards import without_partitions
from llp_lightning.io.table import DICT_KEY, Table, folded, is_saved_index
from llp_lightning.io.wording import names_a_total, names_classes, names_labels, names_notes

Key = tuple[str, ...]

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
_BEFORE_KEYS = " Keys: "
_KEYS_SHOWN = 3
# Keys stand to the left of the numbers, or now and then at the right end.
_FIRST_COLUMNS = 5
_LAST_COLUMNS = 2


def keys_of(table: Table, columns: Sequence[str]) -> list[Key]:
    """Return each row's key, as it is written."""
    return list(zip(*(table.strings(table.need(column, "group_column")) for column in columns), strict=True))


def key_text(key: Key) -> str:
    return " / ".join(part for part in key if part.strip())


def with_keys(note: str, keys: Iterable[Key]) -> str:
    """End a note with some groups' keys. They may be people's addresses, so that is the only place for them.

    >>> note = with_keys("Row 2 has no texts.", [("Up", "May")])
    >>> note, without_keys(note)
    ("Row 2 has no texts. Keys: 'Up / May'.", 'Row 2 has no texts.')
    """
    return f"{note}{_BEFORE_KEYS}{listed((key_text(key)[:60] for key in keys), _KEYS_SHOWN)}."


def without_keys(note: str) -> str:
    """Return a note as a model's folder may keep it."""
    return without_partitions(note.partition(_BEFORE_KEYS)[0])


def possible_keys(
    table: Table, texts: Table, candidates: Sequence[str], are_named: bool
) -> Iterator[list[tuple[Table, list[str]]]]:
    """Yield the sets of columns that may name the groups, the likeliest first.

    The headers that both tables have come first. Then come columns that hold the same values under different headers.

    Args:
        table: The table of proportions.
        texts: The table of texts.
        candidates: The columns of ``texts`` that may be part of the key.
        are_named: Whether the user has said that all the candidates are.

    Returns:
        Lists of keys that are equally likely. Each is ``table``, with its columns headed as in ``texts``, and the
        headers of the key.
    """
    shared = [h for h in table.header if not is_saved_index(h) and texts.find(h) in candidates]
    if are_named:
        key = [header for name in candidates if (header := table.find(name))]
    else:
        key = [header for header in shared if not names_labels(header)]
        key = [header for header in key if not names_notes(header)] or key
    # A column such as 'sentiment' whose values recur may be a long table's classes, and in the texts true labels.
    has_rivals = not are_named and all(names_classes(h) and len(set(table.strings(h))) < len(table) for h in key)
    if key and not has_rivals and (len(key) == len(candidates) or not are_named):
        yield [(table, key)]
    free = [h for h in candidates if not table.find(h) and (are_named or not (names_classes(h) or is_saved_index(h)))]
    pairs = _pairs_by_values(table, texts, free, are_named)
    # Each alone, as two of the texts' columns may hold the same values; then as many as there are.
    together: dict[int, str] = {}
    for place, text_column in pairs:
        if place not in together and text_column not in together.values():
            together[place] = text_column
    alone = [dict([pair]) for pair in pairs]
    for choices in ([{}, *alone] if key and has_rivals else alone, [together] if len(together) > 1 else []):
        yield [
            (_renamed(table, names), [*key, *names.values()])
            for names in choices
            if not are_named or len(key) + len(names) == len(candidates)
        ]
    if not (key or pairs) or are_named:
        raise _no_key(table, texts, shared, free if are_named else [])


def _pairs_by_values(table: Table, texts: Table, free: Sequence[str], are_named: bool) -> list[tuple[int, str]]:
    """Find the table's columns that hold the values of one of the ``free`` columns of the texts.

    Returns:
        The place of each such column, and the header of the texts' column. The best match comes first.
    """
    places = list(range(len(table.header)))
    values = {text_column: set(map(simplified, set(texts.strings(text_column)))) - {""} for text_column in free}
    scores = {}
    for place in dict.fromkeys(places[:_FIRST_COLUMNS] + places[-_LAST_COLUMNS:]):
        header = table.header[place]
        cells = [simplified(cell_text(row[place])) for row in table.rows]
        table_values = {cell for cell in cells if cell and not names_a_total(cell)}
        if (header and texts.find(header)) or names_classes(header) or not table_values:
            continue
        counts_rows = is_saved_index(header) and cells[:2] in (["0", "1"], ["1", "2"])
        for text_column, text_values in values.items():
            try:
                text_form, table_form = shared_calendars(text_values, table_values, (str, str), text_column) or (
                    str,
                    str,
                )
            except InputError:
                continue
            in_texts = set(map(text_form, text_values))
            in_table = set(map(table_form, table_values))
            in_both = len(in_texts & in_table)
            # Small numbers meet by chance, and a row's number with any id.
            is_number = sum(value.isdigit() and len(value) < 4 for value in in_table) > len(in_table) / 2
            share = in_both / (len(in_texts | in_table) if is_number else min(len(in_texts), len(in_table)) or 1)
            could_be_chance = (
                in_both < min(2, len(in_table)) or counts_rows or (is_number and (in_both < 3 or place > 1))
            )
            is_surely_a_key = are_named or header.startswith(DICT_KEY)
            # The texts may be of only some groups, as in one fold of a cross-validation.
            has_row_for_each = is_surely_a_key and in_texts <= in_table and len(table_values) == len(cells)
            matches = in_texts == in_table if counts_rows else share > 0.5 or has_row_for_each
            if matches and (is_surely_a_key or not could_be_chance):
                require(
                    place or not (simplified(header) in text_values or is_period(header)),
                    f"{table.name} has no header: it starts with the group {header!r}. Add a first row of names.",
                )
                scores[place, text_column] = (not is_number, share)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _renamed(table: Table, names: dict[int, str]) -> Table:
    notes = [
        f"column {table.header[place] or place + 1!r} matched to {text_column!r} by values"
        for place, text_column in names.items()
    ]
    return replace(table, header=[names.get(p, h) for p, h in enumerate(table.header)], notes=table.notes + notes)


def _no_key(table: Table, texts: Table, shared: list[str], missing: list[str]) -> InputError:
    if missing:
        return InputError(
            f"{table.name} has no column {missing[0]!r}, and none that holds its keys, such as "
            f"{texts.strings(missing[0])[0]!r}. Spell the groups alike, or set {option('group_column')} to one of "
            f"{listed(table.header)}."
        )
    if shared:
        return InputError(
            f"{texts.name} and {table.name} share only {listed(shared)}, which looks like true labels. "
            f"If it names the groups, pass {option('group_column', shared[0])}."
        )
    headers = set(map(folded, table.header))
    for column in texts.header:
        if len(headers & set(map(folded, texts.strings(column)[:1000])) - {""}) > 1 and not names_classes(column):
            return InputError(
                f"{table.name} has a column for each {column!r}. If those are the groups, transpose it: give each a "
                f"row, under the header {column!r}."
            )
    return InputError(
        f"{texts.name} ({listed(texts.header)}) and {table.name} ({listed(table.header)}) share no column, by its "
        "header or by its values. Give the column that names each group the same header in both. For the shares of "
        "all the texts, give it one row of numbers under the classes."
    )


@dataclass(frozen=True)
class KeyMatch:
    """For each of the two tables, a map from its keys as they are written to the form in which they are compared.

    ``form_of`` also gives that form for a key of the texts' table which is not in their sample.
    """

    in_texts: dict[Key, Key]
    in_table: dict[Key, Key]
    form_of: Callable[[Key], Key]


def match_keys(texts: Table, table: Table, columns: Sequence[str]) -> KeyMatch:
    """Give keys that differ only in letter case, spaces or ``.0`` one form, and a text's date that of its period."""
    written = [dict.fromkeys(keys_of(side, columns)) for side in (texts, table)]
    by_column = [
        _spellers(texts, table, column, [[key[place] for key in keys] for keys in written])
        for place, column in enumerate(columns)
    ]

    def respelled(key: Key, side: int) -> Key:
        return tuple(spellers[side](part) for spellers, part in zip(by_column, key, strict=True))

    in_texts, in_table = ({key: respelled(key, side) for key in keys} for side, keys in enumerate(written))
    # Keys such as 'Heat' and 'HEAT' stay two groups if both tables tell them apart.
    spellings = defaultdict(list)
    for key, form in in_table.items():
        spellings[form].append(key)
    distinct = {form for form, keys in spellings.items() if sum(key in in_texts for key in keys) > 1}
    for key, form in in_texts.items():
        if form in distinct and key not in in_table:
            raise InputError(
                f"{texts.name} has the group {key_text(key)!r}, which could be any of "
                f"{listed(map(key_text, spellings[form]))} in {table.name}. Spell it as one of them."
            )
    for mapping in (in_texts, in_table):
        mapping.update({key: key for key, form in mapping.items() if form in distinct})
    return KeyMatch(in_texts, in_table, lambda key: key if (form := respelled(key, 0)) in distinct else form)


def _spellers(texts: Table, table: Table, column: str, values: list[list[str]]) -> list[Callable[[str], str]]:
    """Return, for each of the two tables, what gives a column's ``values`` the form in which they are compared."""

    def where_in(side: Table) -> Where:
        header = side.need(column, "group_column")
        return lambda value: side.where(list(map(simplified, side.strings(header))).index(value), header)

    in_texts, in_table = (dict.fromkeys(map(simplified, dict.fromkeys(written))) for written in values)
    calendars = shared_calendars(
        in_texts, in_table, (where_in(texts), where_in(table)), f"{texts.name}, column {column!r}"
    )
    if not calendars:
        return [simplified, simplified]
    for side in (texts, table):
        dates = DateColumn(side.need(column, "group_column"))
        dates.note(side)
        dates.check_files()
    return [lambda value: calendars[0](simplified(value)), lambda value: calendars[1](simplified(value))]


def first_spellings(keys: Iterable[Key], headers: Sequence[str]) -> dict[Key, Key]:
    """Map each of a table's keys to the first one that differs from it only in its spelling."""
    written = list(dict.fromkeys(keys))
    columns = [
        same_moments([simplified(key[place]) for key in written], f"Column {header!r}")
        for place, header in enumerate(headers)
    ]
    first: dict[object, Key] = {}
    return {key: first.setdefault(tuple(form), key) for key, *form in zip(written, *columns, strict=True)}


@lru_cache(100_000)
def simplified(value: str) -> str:
    value = folded(value)
    whole = _WHOLE_NUMBER.fullmatch(value)
    return whole[1] if whole else value
