"""Join a table of proportions to its texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from llp_lightning.common.errors import InputError, counted, listed, option, require
from llp_lightning.supervision.bags import Bags, Floats, Integers
from llp_lightning.tables.class_columns import numeric_columns, read_class_columns
from llp_lightning.tables.formats.reading import read_table
from llp_lightning.tables.group_warnings import group_warnings
from llp_lightning.tables.keys import (
    Key,
    check_shared_by_chance,
    key_columns,
    keys_of,
    match_keys,
    shown,
    with_named_keys,
)
from llp_lightning.tables.long_form import filled_down, is_total, widen
from llp_lightning.tables.numbers import UNKNOWN, parse_amount
from llp_lightning.tables.table import Table, TableSource, names_in
from llp_lightning.tables.texts import TextTable


@dataclass(frozen=True)
class Groups:
    """The groups that have both texts and proportions, in the order of the proportions.

    Attributes:
        keys: Each group's key, as the proportions spell it.
        shares: ``[B, C]``, with NaN where a share is not stated exactly.
        bags: The groups' texts, as rows of their table, and the counts that the numbers allow.
        notes: How the file was read.
        warnings: What makes it a weak teacher.
    """

    classes: list[str]
    key_columns: list[str]
    keys: list[Key]
    shares: Floats
    bags: Bags
    notes: list[str]
    warnings: list[str]


def read_proportions(
    source: TableSource,
    texts: TextTable,
    group_column: str | Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    keys_by_values: bool = False,
) -> Groups:
    """Read each group's proportions, and find its texts. With ``keys_by_values``, the key's headers need not agree.

    >>> from llp_lightning.tables import read_texts
    >>> texts = read_texts({"film": ["Up", "Up", "Cats"], "text": ["Lovely.", "Flat.", "Dire."]})
    >>> groups = read_proportions({"film": ["Up", "Cats"], "fresh": ["50%", "0%"], "rotten": ["50%", "100%"]}, texts)
    >>> groups.classes, groups.bags.counts.tolist()
    (['fresh', 'rotten'], [[1.0, 1.0], [0.0, 1.0]])
    """
    require(not isinstance(classes, str), f"{option('classes')} must be a list of names.")
    named, classes = names_in(group_column), names_in(classes)
    table = read_table(source, "proportions", named or texts.table.header, short_rows=True)
    table = with_named_keys(
        table, texts.table, named or [h for h in texts.table.header if h not in texts.columns], keys_by_values
    )
    key = key_columns(texts.table, table, texts.columns, named)
    table = filled_down(table, key)
    table, key = widen(table, key, bool(named), texts.table)
    whole = table
    table, bag_of_text, join_notes = _join(table, texts, key, numeric_columns(table, key, classes))
    if not named:
        check_shared_by_chance(texts.table, whole, key, int((bag_of_text >= 0).sum()))
    sizes = np.bincount(bag_of_text[bag_of_text >= 0], minlength=len(table))
    bag_of_text[np.array(texts.empty)] = -1
    filled = np.bincount(bag_of_text[bag_of_text >= 0], minlength=len(table))
    found = read_class_columns(table, key, classes, sizes, filled)
    bags = Bags.from_counts(bag_of_text, *found.targets)
    how = f" ({', '.join(table.notes)})" if table.notes else ""
    headline = (
        f"{table.name}: {found.unit} of {listed(found.classes)} for {counted(len(table), 'group')} by "
        f"{' and '.join(map(repr, key))}{how}."
    )
    span = f"{filled.min():,} to {filled.max():,}" if filled.min() < filled.max() else f"{filled.max():,}"
    notes = [f"The groups hold {counted(int(filled.sum()), 'text')}, {span} each.", *found.notes, *join_notes]
    lines = [headline, *(f"  {note}" for note in notes)]
    keys = keys_of(table, key)
    warnings = group_warnings(found.classes, bags, list(map(shown, keys)), texts.texts)
    return Groups(found.classes, key, keys, found.shares, bags, lines, warnings)


def _join(table: Table, texts: TextTable, key: list[str], numeric: list[str]) -> tuple[Table, Integers, list[str]]:
    """Keep a row for each group that has texts. Also returns each text's row in that table, or −1, and notes."""
    match = match_keys(texts.table, table, key)
    text_keys, row_keys = keys_of(texts.table, key), keys_of(table, key)
    with_texts = {match.in_texts[written] for written, empty in zip(text_keys, texts.empty, strict=True) if not empty}
    numbers = [[_comparable(cell) for cell in row] for row in zip(*map(table.column, numeric), strict=True)]
    row_of: dict[Key, int] = {}
    skipped: dict[str, list[str]] = {}
    for row, written in enumerate(row_keys):
        form = match.in_proportions[written]
        if all(cell == UNKNOWN for cell in numbers[row]):
            reason = "without numbers"
        elif form not in with_texts or not any(form):
            reason = "of totals" if any(map(is_total, form)) or not any(form) else "without texts"
        elif (first := row_of.setdefault(form, row)) == row:
            continue
        elif numbers[first] == numbers[row]:
            reason = "given twice"
        else:
            raise InputError(
                f"{table.name}, rows {table.row_numbers[first]} and {table.row_numbers[row]} give different numbers "
                f"for the group {shown(written)!r}. Remove one, or give both tables a column that tells them apart."
            )
        skipped.setdefault(reason, []).append(shown(written)[:60])
    require(
        row_of,
        f"No group in {table.name} has both numbers and texts. By {listed(key)}, it has {shown(row_keys[0])!r}, and "
        f"{texts.table.name} has {shown(text_keys[0])!r}. Spell the groups alike, or pass another "
        f"{option('group_column')}.",
    )
    bag_of = {form: bag for bag, form in enumerate(row_of)}
    bag_of_text = np.array([bag_of.get(match.in_texts[written], -1) for written in text_keys], dtype=np.int64)
    notes = [f"Left out: {counted(len(keys), 'row')} {reason}, {listed(keys, 3)}." for reason, keys in skipped.items()]
    strays = Counter(shown(written) for written, bag in zip(text_keys, bag_of_text, strict=True) if bag < 0)
    if strays:
        notes.append(f"Left out: {counted(strays.total(), 'text')} with no proportions, in {listed(strays, 3)}.")
    pairs = ((written, row_keys[row_of[form]]) for written, form in match.in_texts.items() if form in row_of)
    respelled = [(shown(ours), shown(theirs)) for ours, theirs in pairs if ours != theirs]
    if respelled:
        ours, theirs = respelled[0]
        notes.append(f"Matched despite the spelling: {counted(len(respelled), 'key')}, such as {ours!r} to {theirs!r}.")
    rows = list(row_of.values())
    kept = replace(table, rows=[table.rows[row] for row in rows], row_numbers=[table.row_numbers[row] for row in rows])
    return kept, bag_of_text, notes


def _comparable(cell: Any) -> Any:
    amount = parse_amount(cell, ".") or parse_amount(cell, ",")
    return cell if amount is None else amount._replace(decimals=0)
