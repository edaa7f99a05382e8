"""Proportions with a row for each group and class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.tables.keys import LABEL_NAMES, Key, is_date, keys_of, shown
from llp_lightning.tables.limits import MAX_CLASSES
from llp_lightning.tables.numbers import DECIMAL_MARKS, UNKNOWN, parse_amount
from llp_lightning.tables.table import Table, folded, is_blank, is_saved_index
from llp_lightning.tables.units import TEXT_NOUNS

_MAYBE_CLASS = re.compile(r"(.*[ _])?(sentiment|category|topic|polarity|outcome|rating|stars|score|type)")
_VALUE = re.compile(
    r"(.*[ _])?(count|share|proportion|fraction|percent(age)?|pct|value|freq(uency)?)|n|%|" + TEXT_NOUNS
)


def is_numeric(cells: Sequence[Any]) -> bool:
    """Whether most of a column's filled cells are numbers or ranges."""
    amounts = [parse_amount(cell, ".") or parse_amount(cell, ",") for cell in cells[:500] if not is_blank(cell)]
    return bool(amounts) and amounts.count(None) <= sum(amount not in (None, UNKNOWN) for amount in amounts)


def widen(table: Table, key: list[str], key_is_given: bool, texts: Table) -> tuple[Table, list[str]]:
    """Give a long table a column a class; a wide one is returned as it is. The key may lose its class column."""
    others = [header for header in table.header if header not in key and not is_saved_index(header)]
    numeric = [header for header in others if is_numeric(table.column(header))]
    class_column = _class_among_others(table, key, others, numeric)
    only_values = len(numeric) == 1 or all(_VALUE.fullmatch(folded(h)) or is_total(h) for h in numeric)
    if class_column is None and only_values and len(key) > 1 and not key_is_given:
        class_column = next(filter(None, (_class_within_key(table, key, value, texts) for value in numeric)), None)
    if class_column is None:
        return table, key
    if _holds_dates(table, class_column) or _rows_sum_up(table, [h for h in numeric if h != class_column]):
        start = f"{table.name} has a row for each {class_column!r}"
        require(texts.find(class_column) is None, f"{start} too. Add it to {option('group_column')}.")
        raise InputError(f"{start}, but {texts.name} has no such column. Give that column the same header in both.")
    key = [header for header in key if header != class_column]
    values = [header for header in numeric if header != class_column]
    named = [header for header in values if _VALUE.fullmatch(folded(header))]
    require(
        len(values) == 1 or named,
        f"{table.name} has a row for each group and class, and numbers in {listed(values)}. "
        "Name the column to use 'count' or 'share'.",
    )
    # A lone 'n' beside a share is the group's size.
    value_column = min(named or values, key=lambda header: folded(header) == "n")
    return _pivot(table, key, class_column, value_column, set(keys_of(texts, key))), key


def filled_down(table: Table, key: list[str]) -> Table:
    """Merged cells and pivot tables name a group once, beside the first of its rows."""
    words = [table.header.index(h) for h in table.header if h in key or (h and not is_numeric(table.column(h)))]
    rows, notes = [list(row) for row in table.rows], []
    for header in key:
        place = table.header.index(header)
        gaps = [n for n, row in enumerate(rows) if is_blank(row[place]) and not all(is_blank(row[w]) for w in words)]
        # One or two may be a note or a total; merged cells leave many.
        if len(gaps) >= max(2, len(rows) / 4) and gaps[0]:
            for number in gaps:
                rows[number][place] = rows[number - 1][place]
            notes.append(f"blanks in {header!r} filled from above")
    return replace(table, rows=list(rows), notes=[*table.notes, *notes])


def _holds_dates(table: Table, header: str) -> bool:
    return is_date(folded(table.strings(header)[0]))


def _rows_sum_up(table: Table, numeric: list[str]) -> bool:
    """Whether the numbers are those of a column a class, maybe beside a size. No other column names classes then."""
    if len(numeric) < 2:
        return False
    values = np.array([_least(table.column(header)[:500]) for header in numeric])

    def fill(parts: np.ndarray, whole: Any) -> bool:
        # A size of 100 beside a fraction sums to about 100 too, but does so alone.
        rates = [np.isclose(found, whole, rtol=0.02).mean() for found in (parts.sum(0), *parts)]
        return bool(rates[0] > 0.8 > max(rates[1:]))

    sizes = range(len(numeric)) if 2 < len(numeric) <= 50 else ()
    return any(fill(values, whole) for whole in (1, 100)) or any(
        fill(np.delete(values, size, 0), whole) for size in sizes for whole in (1, 100, values[size])
    )


def _least(cells: Sequence[Any]) -> list[float]:
    amounts = (parse_amount(cell, DECIMAL_MARKS[0]) or parse_amount(cell, DECIMAL_MARKS[1]) for cell in cells)
    return [amount.least if amount else 0.0 for amount in amounts]


def _class_among_others(table: Table, key: list[str], others: list[str], numeric: list[str]) -> str | None:
    keys = keys_of(table, key)
    repeats = len(set(keys)) < len(keys)
    candidates = []
    for header in others:
        names = table.strings(header)
        blanks = sum(not name.strip() and not any(map(is_total, k)) for name, k in zip(names, keys, strict=True))
        if not set(numeric) - {header} or blanks > len(names) / 4:
            continue
        is_named = LABEL_NAMES.fullmatch(folded(header)) or _MAYBE_CLASS.fullmatch(folded(header))
        has_value = any(_VALUE.fullmatch(folded(other)) for other in numeric if other != header)
        if len(set(zip(keys, names, strict=True))) > len(set(keys)) or (not repeats and len(others) == 2 and has_value):
            if is_named and (has_value or len(others) == 2) and (repeats or header not in numeric):
                return header
            if (
                repeats
                and header not in numeric
                and (len(numeric) == 1 or has_value)
                and len(set(keys)) < 0.8 * len(keys)
            ):
                candidates.append(header)
    return min(candidates, key=lambda header: len(set(table.strings(header))), default=None)


def _class_within_key(table: Table, key: list[str], value_column: str, texts: Table) -> str | None:
    """The texts may have a column of true labels under the same name as the long table's classes."""
    values = _least(table.column(value_column))
    candidates = []
    for header in key:
        sums: dict[Key, float] = defaultdict(float)
        for rest, value in zip(keys_of(table, [other for other in key if other != header]), values, strict=True):
            sums[rest] += value
        if (
            len(sums) < len(table)
            and not _holds_dates(table, header)
            and any(all(abs(s / whole - 1) < 0.025 for s in sums.values()) for whole in (1, 100))
        ):
            candidates.append(header)
    sizes = Counter(keys_of(texts, key))
    if all(sizes[row] == value for row, value in zip(keys_of(table, key), values, strict=True)):
        candidates = key
    named = [header for header in candidates or key if _MAYBE_CLASS.fullmatch(folded(header))]
    if len(named) == 1 and (candidates or re.fullmatch(f"count|n|{TEXT_NOUNS}", folded(value_column))):
        return named[0]
    if len(candidates) > 1:
        raise InputError(
            f"{table.name}: one of {listed(candidates)} seems to name classes. Pass the rest as "
            f"{option('group_column')}."
        )
    return candidates[0] if candidates else None


def _pivot(table: Table, key: list[str], class_column: str, value_column: str, in_texts: set[Key]) -> Table:
    classes: dict[str, str] = {}
    groups: dict[Key, dict[str, int]] = defaultdict(dict)
    values = table.column(value_column)
    spellings: dict[Key, Key] = {}
    for row, (written, name) in enumerate(zip(keys_of(table, key), table.strings(class_column), strict=True)):
        # Two spellings are one group, unless the texts tell them apart.
        group = written if written in in_texts else spellings.setdefault(tuple(map(folded, written)), written)
        spellings.setdefault(tuple(map(folded, written)), group)
        name = classes.setdefault(folded(name), name.strip()) if name.strip() else ""
        first = groups[group].setdefault(name, row)
        if values[first] != values[row]:
            raise InputError(
                f"{table.name}, rows {table.row_numbers[first]} and {table.row_numbers[row]} give different numbers "
                f"for {name!r} in {shown(group)!r}. Remove one."
            )
        if not name and not is_blank(values[row]) and not any(map(is_total, group)):
            raise InputError(f"{table.where(row, class_column)} is blank. Fill in the class.")
    require(
        len(classes) <= MAX_CLASSES, f"{table.name} has over {MAX_CLASSES:,} classes in {class_column!r}. Merge some."
    )
    rows: list[Sequence[Any]] = [
        [*group, *(values[found[name]] if name in found else 0 for name in classes.values())]
        for group, found in groups.items()
    ]
    return replace(
        table,
        header=[*key, *classes.values()],
        rows=rows,
        row_numbers=[table.row_numbers[min(found.values())] for found in groups.values()],
        notes=[*table.notes, f"classes in column {class_column!r}, numbers in {value_column!r}"],
    )


def is_total(name: str) -> bool:
    """Whether a key reads like that of a row of totals."""
    return bool(
        re.fullmatch(r"(.* )?(sub)?totals?( .*|:)?|all( .*)?|sum|overall|average|mean|gesamt|summe", folded(name))
    )
