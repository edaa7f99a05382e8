"""Join a table's rows to the texts, and make of them a block of numbers with a row for each group."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import counted, listed, option, require
from llp_lightning._utils.messages import muted, progress_bar
from llp_lightning.io.formats.grid import filled, wrong_width
from llp_lightning.io.keys import Key, KeyMatch, key_text, keys_of, match_keys, with_keys
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.numbers import Amounts, comparable, is_number, possible_amounts, states_nothing
from llp_lightning.io.proportions.layouts import Layout
from llp_lightning.io.proportions.readings import Block, Refusal, Support
from llp_lightning.io.table import Table, Uncomputed, folded
from llp_lightning.io.texts import TextTable
from llp_lightning.io.wording import names_a_size, names_a_total

_NO_TEXTS = "without texts"
_ROWS_A_BLOCK = 16_384
_STRAYS_KEPT = 1000


@dataclass
class _GroupSizes:
    """A count of texts, by the form in which their keys are compared.

    Attributes:
        rows: The rows of each group that the table of proportions has.
        filled: Those of them whose text is not empty.
        strays: The first keys, as they are written, that the table of proportions lacks.
        total: All rows, with a group or without.
    """

    rows: Counter[Key] = field(default_factory=Counter)
    filled: Counter[Key] = field(default_factory=Counter)
    strays: dict[Key, None] = field(default_factory=dict)
    total: int = 0


@dataclass(frozen=True)
class Join:
    """A table of proportions in one layout, and the texts that its keys lead to.

    Where the texts are a sample, the groups and their sizes are those of their whole table, as the numbers are.
    """

    table: Table
    texts: TextTable
    layout: Layout

    @cached_property
    def match(self) -> KeyMatch:
        return match_keys(self.texts.table, self.table, self.layout.key)

    @cached_property
    def _sizes(self) -> _GroupSizes:
        """The texts, counted by group. A large table is read again for this, once for each key that is tried."""
        match = self.match
        groups = frozenset(match.in_table.values())
        cache_key = (tuple(self.layout.key), groups)
        if sizes := self.texts.group_sizes.get(cache_key):
            return sizes
        sizes = self.texts.group_sizes[cache_key] = _GroupSizes()
        for block in _all_texts(self.texts):
            sizes.total += len(block.table)
            keys = keys_of(block.table, self.layout.key)
            for (key, is_empty), count in Counter(zip(keys, block.empty, strict=True)).items():
                form = match.in_texts.get(key) or match.form_of(key)
                if form in groups:
                    sizes.rows[form] += count
                    sizes.filled[form] += 0 if is_empty else count
                elif len(sizes.strays) < _STRAYS_KEPT:
                    sizes.strays[key] = None
        return sizes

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
    def _used_and_skipped(self) -> tuple[dict[Key, list[int]], dict[str, list[int]]]:
        """The rows of each group that has texts and numbers, and the others' first rows, by why they are skipped."""
        table = self.table
        forms = [self.match.in_table[key] for key in self._row_keys]
        # A key that finds none of the texts at hand is not worth counting by.
        finds_texts = not set(forms).isdisjoint(self.match.in_texts.values())
        rows_of = defaultdict(list)
        groups = {}
        skipped = defaultdict[str, list[int]](list)
        for row, form in enumerate(forms):
            rows_of[form].append(row)
        for form, rows in rows_of.items():
            has_texts = finds_texts and self._sizes.filled[form] and any(form)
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
                reason = "of totals" if any(map(names_a_total, form)) or not any(form) else _NO_TEXTS
            skipped[reason].append(rows[0])
        require(
            groups,
            f"No group in {table.name} has both numbers and texts. By {listed(self.layout.key)}, it has "
            f"{key_text(self._row_keys[0])!r}, and {self.texts.table.name} has {key_text(self._text_keys[0])!r}. "
            f"Spell the groups alike, or pass another {option('group_column')}.",
        )
        return groups, skipped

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
        long = self.layout.class_column is not None
        headers, cells = self._long_cells() if long else (self.layout.numeric, {})
        if len(headers) > MAX_CLASSES:
            raise Refusal(f"{table.name} has over {MAX_CLASSES:,} classes. Merge some.", Support.FLAWED)
        if not long:
            for first, *others in self._group_rows.values():
                for row in others:
                    self._check_same(first, row, "the group")
        rows = list(cells.values()) if long else self.first_rows
        sizes = np.array([self._sizes.rows[form] for form in self._group_rows])
        with_text = np.array([self._sizes.filled[form] for form in self._group_rows])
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

    @property
    def _stray_count(self) -> int:
        """How many texts have no group."""
        return self._sizes.total - sum(self._sizes.rows[form] for form in self._group_rows)

    def check_key_is_no_chance(self) -> None:
        """Refuse a key that finds under half of the texts, unless the table is plainly about those alone.

        With several columns, one may be each table's own running id.
        """
        groups, skipped = self._used_and_skipped
        key = self.layout.key
        share = 1 - self._stray_count / self._sizes.total
        require(
            share >= 0.5 or (len(key) == 1 and len(skipped.get(_NO_TEXTS, ())) <= len(groups)),
            f"By {listed(key)}, only {share:.0%} of the texts in {self.texts.table.name} find a row in "
            f"{self.table.name}. Spell the groups alike, or name their columns with {option('group_column')}.",
        )

    def notes(self) -> tuple[list[str], list[str]]:
        """Return notes on what was left out or matched despite its spelling, and a warning if much was left out."""
        groups, skipped = self._used_and_skipped
        match = self.match
        notes = [self.note_on_skipped(rows, reason) for reason, rows in skipped.items()]
        pairs = (
            (text_key, self._row_keys[groups[form][0]]) for text_key, form in match.in_texts.items() if form in groups
        )
        if respelled := [pair for pair in pairs if pair[0] != pair[1]]:
            note = f"Matched despite the spelling, or by the period: {counted(len(respelled), 'key')}."
            notes.append(with_keys(note, respelled[0]))
        if not self._stray_count:
            return notes, []
        strays = {key: None for key, form in match.in_texts.items() if form not in groups} | self._sizes.strays
        line = f"Left out: {counted(self._stray_count, 'text')} with no proportions."
        if (share := self._stray_count / self._sizes.total) <= 0.1:
            return [*notes, with_keys(line, strays)], []
        advice = f"That is {share:.0%} of the texts. Check that {self.table.name} spells its groups alike."
        return notes, [with_keys(f"{line} {advice}", strays)]

    def note_on_skipped(self, rows: list[int], reason: str) -> str:
        numbers = listed((self.table.row_numbers[row] for row in rows), 3)
        note = f"Left out: {counted(len(rows), 'row')} {reason} ({'row' if len(rows) == 1 else 'rows'} {numbers})."
        return with_keys(note, (self._row_keys[row] for row in rows))


def _all_texts(texts: TextTable) -> Iterator[TextTable]:
    """Yield the texts at hand or, if they are a sample, their whole table a block at a time."""
    if not texts.table.open_whole:
        yield texts
        return
    with progress_bar("Counting the groups", "rows") as bar, muted():
        stream = texts.table.open_whole()
        while table := stream.take(_ROWS_A_BLOCK):
            yield TextTable(table, texts.columns)
            bar.update(len(table))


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
