"""Read a table of proportions: list the readings that it allows, and take the one that its numbers confirm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning.io.dates.parsing import is_period
from llp_lightning.io.formats.grid import check_header, filled
from llp_lightning.io.formats.reading import open_grid
from llp_lightning.io.keys import possible_keys
from llp_lightning.io.numbers import is_numeric
from llp_lightning.io.proportions.groups import Candidate, Groups, groups_of
from llp_lightning.io.proportions.joining import Join
from llp_lightning.io.proportions.layouts import Layout, filled_down, possible_headers, possible_layouts
from llp_lightning.io.proportions.overall import ALL_TEXTS, as_one_group
from llp_lightning.io.proportions.readings import (
    Block,
    Reading,
    Refusal,
    Support,
    choose_reading,
    same_shares,
)
from llp_lightning.io.proportions.separate_columns import ReadOptions
from llp_lightning.io.table import Table, TableSource, folded, names_in
from llp_lightning.io.texts import TextTable
from llp_lightning.io.wording import names_a_share, names_a_time, names_a_total, names_classes, names_times
from llp_lightning.supervision.tasks.task import OneClass, Task

_ROWS_FOR_A_KEY = 5000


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

    >>> from llp_lightning.io.texts import read_texts
    >>> texts = read_texts({"film": ["Up", "Up", "Cats"], "text": ["Lovely.", "Flat.", "Dire."]})
    >>> groups = read_proportions({"film": ["Up", "Cats"], "fresh": ["50%", "0%"], "rotten": ["50%", "100%"]}, texts)
    >>> groups.classes, groups.bags.counts.tolist()
    (['fresh', 'rotten'], [[1.0, 1.0], [0.0, 1.0]])
    """
    require(not isinstance(classes, str), f"{option('classes')} must be a list of names.")
    named = names_in(group_column)
    classes = names_in(classes)
    options = ReadOptions.of(named, classes, task or OneClass(), other)
    require(
        len(set(map(folded, classes))) == len(classes) and (len(classes) != 1 or options.may_name_one_column),
        f"{option('classes')} needs two names or more, all different.",
    )
    expected = {folded(name) for name in named or texts.table.header if name}
    grid = open_grid(source, "proportions", expected, encoding).take()
    require(grid.rows or not grid.header, f"{grid.name} has no rows of data. Add some below its header.")
    grid = options.cleaned(grid)
    try:
        return _read_groups(grid, texts, expected, options)
    except InputError:
        table = None if named else next(possible_headers(grid, expected), None)
        if not (keyed := table and as_one_group(table, texts)):
            raise
    return _read_groups(*keyed, expected, replace(options, key=[ALL_TEXTS]))


def likely_key(source: TableSource, named: Sequence[str] | None, encoding: str | None, texts: Table) -> list[str]:
    """Return the texts' columns by which whole groups can be sampled, from the first rows of both tables.

    A date is left out where its group is a longer period. The groups of the other columns are still whole.
    """
    expected = {folded(name) for name in named or texts.header if name}
    grid = open_grid(source, "proportions", expected, encoding).take(_ROWS_FOR_A_KEY)
    texts = texts.at(range(min(len(texts), _ROWS_FOR_A_KEY)))
    candidates = [header for name in named or texts.header if (header := texts.find(name))]
    with suppress(InputError, StopIteration):
        keys = possible_keys(next(possible_headers(grid, expected)), texts, candidates, bool(named))
        table, key = next(chain.from_iterable(keys))

        def is_finer(name: str) -> bool:
            values = set(texts.strings(texts.need(name, "group_column")))
            in_both = values & set(table.strings(name))
            return any(map(is_period, map(folded, values))) and 2 * len(in_both) <= len(values)

        return [texts.need(name, "group_column") for name in key if not is_finer(name)]
    return []


def _read_groups(grid: Table, texts: TextTable, expected: set[str], options: ReadOptions) -> Groups:
    found: list[Candidate | InputError] = []
    for alike in _try_headers_and_keys(grid, texts, expected, options):
        found += alike
        if any(_rank(candidate)[0] >= Support.FLAWED for candidate in alike):
            break
    best = _best(found)
    if not options.key:
        best.join.check_key_is_no_chance()
    return groups_of(best, options.classes, options.task)


def _rank(candidate: Candidate | InputError) -> tuple[int, int, int]:
    """Return a sort key that is greatest for the best reading.

    The support of the numbers counts most. Then a wide table comes before a long one, and that before a lone column,
    which no sum can confirm. The headers' words break ties.
    """
    if isinstance(candidate, InputError):
        return getattr(candidate, "support", Support.NONE), 0, 0
    layout = candidate.join.layout
    is_sure = candidate.reading.doubt is None
    if len(candidate.reading.columns) == 1 and not candidate.reading.precomputed:
        return Support.UNCONFIRMED, 0, is_sure
    return Support.CONFIRMED if is_sure else Support.UNCONFIRMED, 1 if layout.class_column else 2, layout.wording


def _try_headers_and_keys(
    grid: Table, texts: TextTable, expected: set[str], options: ReadOptions
) -> Iterator[list[Candidate | InputError]]:
    """Yield the readings, or the reasons against them, for each possible header and key. The plainest come first."""
    for table in possible_headers(grid, expected):
        table = _headed_by_classes(table, options.classes)
        try:
            check_header(table.name, table.header)
            # The user may have named the key as either table does.
            named_key = [texts.table.find(name) or table.need(name, "group_column") for name in options.key]
            require(
                set(named_key).isdisjoint(texts.columns),
                f"The texts themselves cannot name the groups. Give each an id, or pass them as {option('labels')}.",
            )
            in_texts = named_key if all(map(texts.table.find, named_key)) else []
            others = [
                h for h in texts.table.header if h not in texts.columns and not options.holds_labels(texts.table, h)
            ]
            for keyed in possible_keys(table, texts.table, in_texts or others, bool(in_texts)):
                yield [candidate for renamed, key in keyed for candidate in _try_layouts(renamed, texts, key, options)]
        except InputError as error:
            yield [error]


def _headed_by_classes(table: Table, classes: Sequence[str]) -> Table:
    """In a header of two rows, let a class's name stand for its column under the first measure that all have."""
    named = set(map(folded, classes))
    by_measure = defaultdict[str, dict[str, str]](dict)
    for header, parts in table.header_parts.items():
        for name, measure in (parts, parts[::-1]):
            if folded(name) in named and not table.find(name):
                by_measure[measure][header] = name
    names = max(by_measure.values(), key=len, default={})
    return replace(table, header=[names.get(header, header) for header in table.header])


def _try_layouts(table: Table, texts: TextTable, key: list[str], options: ReadOptions) -> list[Candidate | InputError]:
    """Read the table in every layout that it may have under this key."""
    table = filled_down(table, key)
    found: list[Candidate | InputError] = []
    # Layouts that take their classes from the same column are judged together.
    for column, alike in groupby(
        possible_layouts(table, key, bool(options.key), options.classes), lambda layout: layout.class_column
    ):
        layouts = list(alike)
        by_layout = [list(_read(table, texts, layout, column in key, options)) for layout in layouts]
        candidates = [candidate for readings in by_layout for candidate in readings]
        if any(_rank(candidate)[:2] == (Support.CONFIRMED, 2) for candidate in candidates):
            return candidates
        if len(layouts) > 1 and not options.classes and not _agree(by_layout):
            advice = f"If those are classes, keep one column of numbers, or name them with {option('classes')}."
            candidates = [Refusal(f"{_describe_finer_rows(table, texts, column or '')} {advice}", Support.UNCONFIRMED)]
        # Of a table that has several rows a group, what is wrong with the long form says more.
        says_more = column not in (None, *key) and any(layout.wording for layout in layouts)
        found = candidates + found if says_more else found + candidates
    return found


def _agree(by_layout: list[list[Candidate | InputError]]) -> bool:
    """Tell whether a long table's columns of numbers all give the same shares, as counts and percentages do.

    If not, its rows may be finer groups, such as a shop's channels, with a size and a rate each.
    """
    best = [max(readings, key=_rank) for readings in by_layout]
    shares = [candidate.shares for candidate in best if isinstance(candidate, Candidate)]
    return len(shares) == len(best) and all(same_shares(shares[0], other) for other in shares)


def _describe_finer_rows(table: Table, texts: TextTable, column: str) -> str:
    """Return the message for a table whose groups have a row for each value of this column."""
    return f"{table.name} has a row for each {column!r}" + (
        f" too. Add it to {option('group_column')}."
        if texts.table.find(column)
        else f", but {texts.table.name} has no such column. Give that column the same header in both."
    )


def _read(
    table: Table, texts: TextTable, layout: Layout, is_in_key: bool, options: ReadOptions
) -> Iterator[Candidate | InputError]:
    """Yield the readings of one layout, or the reasons against them.

    ``is_in_key`` says that the texts, too, have a column with the header of a long table's classes.
    """
    column = layout.class_column or ""
    finer = _describe_finer_rows(table, texts, column)
    is_guessed = column and not options.classes
    # Such a column, or one of numbers, is taken for the classes only on good grounds.
    is_unlikely = column and (is_in_key or is_numeric(table.column(column)[:500])) and not names_classes(column)
    if is_guessed and _holds_times(table, column):
        yield Refusal(finer, Support.NONE if is_in_key else Support.FLAWED)
        return
    join = Join(table, texts, layout)
    try:
        for block in join.blocks():
            try:
                reading = _read_block(block, options, not column)
            except Refusal as error:
                message = f"{finer} If those are classes: {error}" if is_guessed and not layout.wording else str(error)
                yield Refusal(message, Support.NONE if is_unlikely else error.support)
                continue
            is_weak = reading.doubt and (is_unlikely or names_a_share(layout.numeric[0]))
            if is_guessed and (is_weak or len(reading.columns) == 1 < len(block.headers)):
                yield Refusal(f"{finer} If those are classes, each group's numbers must sum to 1, 100 or its texts.")
            else:
                yield Candidate(join, block, reading)
    except InputError as error:
        yield error


def _holds_times(table: Table, column: str) -> bool:
    values = map(folded, filled(table.column(column)[:500]))
    return names_times(column) or all(is_period(v) or names_a_time(v) or names_a_total(v) for v in values)


def _read_block(block: Block, options: ReadOptions, is_wide: bool) -> Reading:
    if options.has_separate_columns(block):
        return options.read_separately(block)
    classes, other = options.classes, options.other
    try:
        named = block.places_of([*classes, other] if classes and other else classes)
    except Refusal:
        # Two names for one column of shares need not be headers.
        reading = choose_reading(block, [], is_wide, is_share=True)
        if (len(reading.columns), len(classes)) != (1, 2):
            raise
        return reading
    return choose_reading(block, named, is_wide)


def _best(found: list[Candidate | InputError]) -> Candidate:
    """Return the best reading. Refuse the table if another that is as good gives a different result."""
    top = max(map(_rank, found))
    first, *others = (candidate for candidate in found if _rank(candidate) == top)
    if isinstance(first, InputError):
        raise first
    for other in others:
        # Within one layout, a decimal point comes before a comma.
        if isinstance(other, InputError) or (first.join.layout == other.join.layout and first.reading.doubt):
            continue
        same_texts = np.array_equal(first.join.group_of_text, other.join.group_of_text)
        if not same_texts or not same_shares(first.shares, other.shares):
            raise InputError(
                f"{first.block.name} can be read as {_describe(first)}, and as {_describe(other)}. Name the groups "
                f"with {option('group_column')}, or remove the column that is not meant."
            )
    return first


def _describe(found: Candidate) -> str:
    by = " and ".join(map(repr, found.join.layout.key))
    numbers = f" in {found.join.layout.numeric[0]!r}" if found.join.layout.class_column else ""
    return f"{found.reading.unit} of {found.block.listed(found.reading.columns)}{numbers} by {by}"
