"""Read a table of proportions: list the readings that it allows, and take the one that its numbers confirm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.supervision.task import Task
from llp_lightning.tables import wording
from llp_lightning.tables.finer_rows import has_a_part, holds_times, rows_sum_up
from llp_lightning.tables.formats.grid import check_header
from llp_lightning.tables.formats.reading import open_grid
from llp_lightning.tables.groups import Found, Groups, groups_of
from llp_lightning.tables.joining import Join
from llp_lightning.tables.keys import check_shared_by_chance, possible_keys, possible_matches
from llp_lightning.tables.layouts import Layout, filled_down, possible_headers, possible_layouts
from llp_lightning.tables.numbers import is_numeric
from llp_lightning.tables.overall import ALL_TEXTS, as_one_group
from llp_lightning.tables.readings import (
    Block,
    Reading,
    Refusal,
    Support,
    choose_reading,
    same_shares,
    shares_of,
)
from llp_lightning.tables.separate_columns import SeparateColumns
from llp_lightning.tables.table import Table, TableSource, folded, names_in
from llp_lightning.tables.texts import TextTable
from llp_lightning.tables.wording import says


@dataclass(frozen=True)
class _Wanted:
    """What the user has said of the table's columns."""

    classes: list[str]
    separate: SeparateColumns


def read_proportions(
    source: TableSource,
    texts: TextTable,
    group_column: str | Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    encoding: str | None = None,
    task: Task | None = None,
    other: str | None = None,
) -> Groups:
    """Read each group's proportions, and find its texts.

    >>> from llp_lightning.tables import read_texts
    >>> texts = read_texts({"film": ["Up", "Up", "Cats"], "text": ["Lovely.", "Flat.", "Dire."]})
    >>> groups = read_proportions({"film": ["Up", "Cats"], "fresh": ["50%", "0%"], "rotten": ["50%", "100%"]}, texts)
    >>> groups.classes, groups.bags.counts.tolist()
    (['fresh', 'rotten'], [[1.0, 1.0], [0.0, 1.0]])
    """
    require(not isinstance(classes, str), f"{option('classes')} must be a list of names.")
    named, classes = names_in(group_column), names_in(classes)
    wanted = _Wanted(classes, SeparateColumns(task or Task(), other))
    require(
        len(set(map(folded, classes))) == len(classes) and (len(classes) != 1 or other or (task and task.scale)),
        f"{option('classes')} needs two names or more, all different.",
    )
    expected = {folded(name) for name in named or texts.table.header if name}
    grid = open_grid(source, "proportions", expected, encoding, has_prose=False).take()
    require(grid.rows or not grid.header, f"{grid.name} has no rows of data. Add some below its header.")
    try:
        return _read_groups(grid, texts, expected, named, wanted)
    except InputError:
        table = None if named else next(possible_headers(grid, expected), None)
        if not (keyed := table and as_one_group(table, texts)):
            raise
    return _read_groups(*keyed, expected, [ALL_TEXTS], wanted)


def _read_groups(grid: Table, texts: TextTable, expected: set[str], named: list[str], wanted: _Wanted) -> Groups:
    found: list[Found | InputError] = []
    for alike in _tries(grid, texts, expected, named, wanted):
        found += alike
        if any(_rank(one)[0] >= Support.FLAWED for one in alike):
            break
    best = _best(found)
    if not named:
        check_shared_by_chance(
            texts.table, best.join.table, best.join.layout.key, int((best.join.group_of_text >= 0).sum())
        )
    return groups_of(best, wanted.classes)


def _rank(one: Found | InputError) -> tuple[int, int, int]:
    """By the numbers, then wide before long before one column, then by the wording. No sum confirms one column."""
    if isinstance(one, InputError):
        return getattr(one, "support", Support.NONE), 0, 0
    layout, is_sure = one.join.layout, one.reading.doubt is None
    if len(one.reading.columns) == 1:
        return Support.UNCONFIRMED, 0, is_sure
    return Support.CONFIRMED if is_sure else Support.UNCONFIRMED, 1 if layout.class_column else 2, layout.wording


def _tries(
    grid: Table, texts: TextTable, expected: set[str], named: list[str], wanted: _Wanted
) -> Iterator[list[Found | InputError]]:
    """Every reading or the reason against it, a header and a way to find the key at a time, the plainest first."""
    for table in possible_headers(grid, expected):
        try:
            check_header(table.name, table.header)
            # The user may have named the key as either table does.
            own = [texts.table.find(name) or table.need(name, "group_column") for name in named]
            candidates = own if all(map(texts.table.find, own)) else []
            others = [header for header in texts.table.header if header not in texts.columns]
            others = [header for header in others if not wanted.separate.holds_labels(texts.table, header)]
            for keyed in possible_keys(table, texts.table, candidates or others, bool(candidates)):
                yield [one for renamed, key in keyed for one in _readings(renamed, texts, key, bool(named), wanted)]
        except InputError as error:
            yield [error]


def _readings(
    table: Table, texts: TextTable, key: list[str], is_given: bool, wanted: _Wanted
) -> list[Found | InputError]:
    table = filled_down(table, key)
    found: list[Found | InputError] = []
    for layout in possible_layouts(table, key, is_given, wanted.classes):
        own = list(_read(table, texts, layout, layout.class_column in key, wanted))
        if any(_rank(one)[:2] == (Support.CONFIRMED, 2) for one in own):
            return own
        # Of a table that has several rows a group, what is wrong with the long form says more.
        found = found + own if layout.class_column in (None, *key) or not layout.wording else own + found
    return found


def _read(
    table: Table, texts: TextTable, layout: Layout, is_in_key: bool, wanted: _Wanted
) -> Iterator[Found | InputError]:
    """``is_in_key`` says that the texts have a column with the header of a long table's classes."""
    column, classes = layout.class_column or "", wanted.classes
    finer = f"{table.name} has a row for each {column!r}" + (
        f" too. Add it to {option('group_column')}."
        if texts.table.find(column)
        else f", but {texts.table.name} has no such column. Give that column the same header in both."
    )
    # Such a column, or one of numbers, is taken for the classes only on good grounds.
    is_unlikely = (
        column and (is_in_key or is_numeric(table.column(column)[:500])) and not says(wording.CLASS_LIKE, column)
    )
    if column and not classes and (holds_times(table, column) or (not is_in_key and rows_sum_up(table, layout))):
        yield Refusal(
            finer, Support.NONE if is_in_key or (is_unlikely and not holds_times(table, column)) else Support.FLAWED
        )
        return
    try:
        for match in possible_matches(texts.table, table, layout.key):
            join = Join(table, texts, layout, match)
            for block in join.blocks():
                try:
                    reading = _read_block(block, wanted, not column)
                except Refusal as error:
                    may_be_finer = column and not (layout.wording or classes)
                    message = f"{finer} If those are classes: {error}" if may_be_finer else str(error)
                    yield Refusal(message, Support.NONE if is_unlikely else error.support)
                    continue
                is_weak = reading.doubt and (is_unlikely or says(wording.SHARE, layout.numeric[0]))
                if column and not classes and (is_weak or len(reading.columns) == 1 < len(block.headers)):
                    yield Refusal(
                        f"{finer} If those are classes, each group's numbers must sum to 1, 100 or its texts."
                    )
                elif (
                    column
                    and not classes
                    and reading.unit == "counts"
                    and not reading.worked_out
                    and has_a_part(table, layout)
                ):
                    yield Refusal(f"{finer} If those are classes, name them with {option('classes')}.", Support.FLAWED)
                else:
                    yield Found(join, block, reading)
    except InputError as error:
        yield error


def _read_block(block: Block, wanted: _Wanted, is_wide: bool) -> Reading:
    if wanted.separate.reads(block):
        return wanted.separate.read(block, wanted.classes)
    places, classes = {folded(header): place for place, header in enumerate(block.headers)}, wanted.classes
    if classes and wanted.separate.other:
        classes = list({folded(name): name for name in [*classes, wanted.separate.other]}.values())
    found = [places[folded(name)] for name in classes if folded(name) in places]
    if classes and len(found) == len(classes):
        return choose_reading(block, found, is_wide)
    reading = choose_reading(block, None, is_wide, is_share=bool(classes))
    # Two names for one column of shares need not be headers.
    if classes and (len(reading.columns), len(classes)) != (1, 2):
        missing = next(name for name in classes if folded(name) not in places)
        message = f"{block.name} has no column {missing!r}. Set {option('classes')} to some of {listed(block.headers)}."
        raise Refusal(message, Support.FLAWED)
    return reading


def _best(found: list[Found | InputError]) -> Found:
    """The first of the best, unless another as good says otherwise."""
    top = max(map(_rank, found))
    first, *others = (one for one in found if _rank(one) == top)
    if isinstance(first, InputError):
        raise first
    # Where one reading's classes are the other's groups, and a header had to be guessed, wording does not decide.
    others += [
        one
        for one in found
        if isinstance(one, Found) and _rank(one)[:2] == top[:2] and one.join.table.header != first.join.table.header
        if first.join.layout.class_column in one.join.layout.key
    ]
    for other in (one for one in others if isinstance(one, Found)):
        same_texts = np.array_equal(first.join.group_of_text, other.join.group_of_text)
        if first.join.layout == other.join.layout and (not same_texts or first.reading.doubt):
            # Months come before their first days, a point before a comma, and a count before its percentage.
            continue
        if not same_texts or not same_shares(*(shares_of(one.block, one.reading) for one in (first, other))):
            raise InputError(
                f"{first.block.name} can be read as {_described(first)}, and as {_described(other)}. Name the groups "
                f"with {option('group_column')}, or remove the column that is not meant."
            )
    return first


def _described(found: Found) -> str:
    by = " and ".join(map(repr, found.join.layout.key))
    numbers = f" in {found.join.layout.numeric[0]!r}" if found.join.layout.class_column else ""
    return f"{found.reading.unit} of {found.block.listed(found.reading.columns)}{numbers} by {by}"
