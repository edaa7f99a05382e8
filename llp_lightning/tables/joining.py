"""Join a table's rows to the texts, and make of them a block of numbers with a row for each group."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from llp_lightning.common.arrays import Integers
from llp_lightning.common.errors import counted, listed, option, require
from llp_lightning.tables.formats.grid import filled, wrong_width
from llp_lightning.tables.keys import Key, KeyMatch, key_text, keys_of, match_keys
from llp_lightning.tables.layouts import Layout
from llp_lightning.tables.limits import MAX_CLASSES
from llp_lightning.tables.numbers import Amounts, comparable, is_number, possible_amounts, states_nothing
from llp_lightning.tables.readings import Block, Refusal, Support
from llp_lightning.tables.table import Table, Uncomputed, folded
from llp_lightning.tables.texts import TextTable
from llp_lightning.tables.wording import names_a_size, names_a_total


@dataclass(frozen=True)
class Join:
    """A table of proportions in one layout, and the texts that its keys lead to."""

    table: Table
    texts: TextTable
    layout: Layout

    @cached_property
    def match(self) -> KeyMatch:
        return match_keys(self.texts.table, self.table, self.layout.key)

    @cached_property
    def _text_keys(self) -> list[Key]:
        return keys_of(self.texts.table, self.layout.key)

    @cached_property
    def _row_keys(self) -> list[Key]:
        return keys_of(self.table, self.layout.key)

    @cached_property
    def _numbers(self) -> list[list[Any]]:
        places = {header: place for place, header in enumerate(self.table.header)}
        return [[row[places[header]] for header in self.layout.numeric] for row in self.table.rows]

    @cached_property
    def _used_and_skipped(self) -> tuple[dict[Key, list[int]], dict[str, list[str]]]:
        """The rows of each group that has texts and numbers, and the keys of the others, by why they are skipped."""
        table = self.table
        forms = [self.match.in_table[key] for key in self._row_keys]
        with_texts = {
            self.match.in_texts[k] for k, empty in zip(self._text_keys, self.texts.empty, strict=True) if not empty
        }
        rows_of = defaultdict(list)
        groups = {}
        skipped = defaultdict[str, list[str]](list)
        for row, form in enumerate(forms):
            rows_of[form].append(row)
        for form, rows in rows_of.items():
            has_texts = form in with_texts and any(form)
            if has_texts:
                for row in rows:
                    self._check_cells(row)
            if all(states_nothing(cell) for row in rows for cell in self._numbers[row]):
                reason = "without numbers"
            elif has_texts:
                groups[form] = rows
                if self.layout.class_column or len(rows) == 1:
                    continue
                reason = "given twice"
            else:
                reason = "of totals" if any(map(names_a_total, form)) or not any(form) else self._no_texts
            skipped[reason].append(key_text(self._row_keys[rows[0]])[:60])
        require(
            groups,
            f"No group in {table.name} has both numbers and texts. By {listed(self.layout.key)}, it has "
            f"{key_text(self._row_keys[0])!r}, and {self.texts.table.name} has {key_text(self._text_keys[0])!r}. "
            f"Spell the groups alike, or pass another {option('group_column')}.",
        )
        return groups, skipped

    @property
    def _no_texts(self) -> str:
        return "without texts in the sample" if self.texts.table.is_sample else "without texts"

    @property
    def _group_rows(self) -> dict[Key, list[int]]:
        return self._used_and_skipped[0]

    def _check_cells(self, row: int) -> None:
        table = self.table
        cells = self.table.rows[row]
        if filled(cells[len(table.header) :]):
            raise wrong_width(table.name, table.row_numbers[row], len(cells), len(table.header))
        # A workbook with a formula that was never computed has a warning.
        if not table.warnings:
            return
        for header, cell in zip(table.header, cells, strict=False):
            if isinstance(cell, Uncomputed) and not names_a_size(header):
                raise Refusal(f"{table.where(row, header)} {Uncomputed.FAULT}", Support.FLAWED)

    @cached_property
    def first_rows(self) -> list[int]:
        return [rows[0] for rows in self._group_rows.values()]

    @property
    def keys(self) -> list[Key]:
        return [self._row_keys[row] for row in self.first_rows]

    @cached_property
    def group_of_text(self) -> Integers:
        """The number of each text's group, or −1 if it has none. Empty texts are included."""
        numbers = {form: number for number, form in enumerate(self._group_rows)}
        known = {key: numbers.get(form, -1) for key, form in self.match.in_texts.items()}
        return np.array([known[key] for key in self._text_keys], dtype=np.int64)

    def blocks(self) -> Iterator[Block]:
        """Yield a block for each way in which the cells can be read, such as with either decimal mark."""
        beside = f"{self.table.name} has no column of numbers beside {listed(self.layout.key)}"
        require(self.layout.numeric, f"{beside}. Add a column for each class.")
        table = self.table
        groups = self.group_of_text
        long = self.layout.class_column is not None
        headers, cells = self._long_cells() if long else (self.layout.numeric, {})
        if len(headers) > MAX_CLASSES:
            raise Refusal(f"{table.name} has over {MAX_CLASSES:,} classes. Merge some.", Support.FLAWED)
        if not long:
            for first, *others in self._group_rows.values():
                for row in others:
                    self._check_same(first, row, "the group")
        rows = list(cells.values()) if long else self.first_rows
        sizes = np.bincount(groups[groups >= 0])
        with_text = np.bincount(groups[(groups >= 0) & ~np.array(self.texts.empty)], minlength=len(sizes))
        numbers = [table.row_numbers[row] for row in self.first_rows]
        for amounts in possible_amounts(
            [self._numbers[row] for row in rows], lambda r, c: table.where(rows[r], self.layout.numeric[c])
        ):
            wide = _widened(amounts, list(cells), (len(sizes), len(headers))) if long else amounts
            yield Block(
                wide.least, wide.most, wide.decimals, wide.marks, table.name, numbers, headers, sizes, with_text
            )

    def _long_cells(self) -> tuple[list[str], dict[tuple[int, int], int]]:
        """Return a long table's classes, and the row that each pair of a group and a class stands in."""
        names = self.table.strings(self.layout.class_column or "")
        classes: dict[str, tuple[int, str]] = {}
        cells: dict[tuple[int, int], int] = {}
        in_groups = {row for rows in self._group_rows.values() for row in rows}
        # A note below the table names no class.
        stated = (name for row, name in enumerate(names) if row in in_groups or is_number(self._numbers[row][0]))
        for name in filled(list(stated)):
            classes.setdefault(folded(name), (len(classes), name))
        for group, rows in enumerate(self._group_rows.values()):
            for row in rows:
                if names[row].strip():
                    self._check_same(
                        cells.setdefault((group, classes[folded(names[row])][0]), row), row, f"{names[row]!r} in"
                    )
                else:
                    require(
                        states_nothing(self._numbers[row][0]),
                        f"{self.table.where(row, self.layout.class_column)} is blank. Fill in the class.",
                    )
        return [*(name for _, name in classes.values()), *self.layout.numeric[1:]], cells

    def _check_same(self, first: int, row: int, what: str) -> None:
        if first != row and list(map(comparable, self._numbers[first])) != list(map(comparable, self._numbers[row])):
            raise Refusal(
                f"{self.table.name}, rows {self.table.row_numbers[first]} and {self.table.row_numbers[row]} give "
                f"different numbers for {what} {key_text(self._row_keys[row])!r}. Remove one, or give both tables a "
                "column that tells them apart."
            )

    def check_key_is_no_chance(self) -> None:
        """Refuse a key that finds under half of the texts, unless the table is plainly about those alone.

        With several columns, one may be each table's own running id.
        """
        groups, skipped = self._used_and_skipped
        key = self.layout.key
        share = np.mean(self.group_of_text >= 0)
        require(
            share >= 0.5 or (len(key) == 1 and len(skipped.get(self._no_texts, ())) <= len(groups)),
            f"By {listed(key)}, only {share:.0%} of the texts in {self.texts.table.name} find a row in "
            f"{self.table.name}. Spell the groups alike, or name their columns with {option('group_column')}.",
        )

    def notes(self) -> tuple[list[str], list[str]]:
        """Return notes on what was left out or matched despite its spelling, and a warning if much was left out."""
        groups, skipped = self._used_and_skipped
        match = self.match
        notes = [
            f"Left out: {counted(len(keys), 'row')} {reason}, {listed(keys, 3)}." for reason, keys in skipped.items()
        ]
        pairs = ((ours, self._row_keys[groups[form][0]]) for ours, form in match.in_texts.items() if form in groups)
        if respelled := [(key_text(ours), key_text(theirs)) for ours, theirs in pairs if ours != theirs]:
            example = f"such as {respelled[0][0]!r} to {respelled[0][1]!r}"
            notes.append(
                f"Matched despite the spelling, or by the period: {counted(len(respelled), 'key')}, {example}."
            )
        strays = Counter(key_text(self._text_keys[row]) for row in np.flatnonzero(self.group_of_text < 0))
        line = f"Left out: {counted(strays.total(), 'text')} with no proportions, in {listed(strays, 3)}."
        if (share := strays.total() / len(self._text_keys)) <= 0.1:
            return [*notes, line] if strays else notes, []
        return notes, [
            f"{line} That is {share:.0%} of the texts. Check that {self.table.name} spells its groups alike."
        ]


def _widened(amounts: Amounts, places: list[tuple[int, int]], shape: tuple[int, int]) -> Amounts:
    """Turn a row for each group and class into a row for each group.

    A pair that has no row counts as 0. A column of totals, if there is one, comes last.
    """
    groups, classes = np.array(places, dtype=np.int64).reshape(-1, 2).T
    total_columns = amounts.least.shape[1] - 1
    class_count = shape[1] - total_columns
    least = np.zeros(shape)
    # A wide block can have millions of cells. Without ranges, one array serves for both ends.
    most = least if np.array_equal(amounts.least, amounts.most) else np.zeros(shape)
    for wide, long in ((least, amounts.least), (most, amounts.most)):
        wide[groups, classes] = long[:, 0]
        wide[groups, class_count:] = long[:, 1:]
    # Each wide column has the decimals and the mark of the long column that it came from.
    source = np.repeat([0, 1], [class_count, total_columns])
    return Amounts(least, most, amounts.decimals[source], amounts.marks[source])
