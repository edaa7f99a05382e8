"""The ways in which a sheet can hold proportions: where its header is, and whether a class has a column or rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise
from typing import Any

from llp_lightning._utils.errors import require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.formats.grid import filled, header_notes, header_place, merged_header
from llp_lightning.io.keys import keys_of
from llp_lightning.io.numbers import is_number, is_numeric
from llp_lightning.io.table import Table, folded, is_blank, is_saved_index
from llp_lightning.io.wording import (
    names_a_measure,
    names_a_size,
    names_a_total,
    names_a_value,
    names_classes,
    names_no_class,
    names_notes,
)

_HEADER_ROWS = 3
# A long table has few columns.
_WIDEST_LONG = 12


def possible_headers(grid: Table, expected: Collection[str]) -> Iterator[Table]:
    """Yield the table under each header that it may have. A row keeps any cells beyond the header."""
    if grid.header:
        yield grid
        return
    rows = list(zip(grid.row_numbers, grid.rows, strict=True))
    start = header_place(grid.name, rows[:200], expected)
    end = start + 1
    while True:
        width = max(len(row) for _, row in rows[start:end])
        header, parts = merged_header([_padded(row, width) for _, row in rows[start:end]])
        body = [(number, _padded(row, width)) for number, row in rows[end:] if filled(row)]
        notes = grid.notes + header_notes(rows, start, end)
        table = replace(
            grid,
            header=header,
            rows=[row for _, row in body],
            row_numbers=[number for number, _ in body],
            notes=notes,
            header_parts=parts,
        )
        require(body, f"{grid.name} has no rows of data. Add some below its header.")
        above, below = (filled(rows[place][1]) if place >= 0 else [] for place in (start - 1, end))
        may_grow = end - start < _HEADER_ROWS and _lacks_names(table)
        # The classes may stand above 'Count' and '%', or, as pandas has it, above a row with only the key's name.
        names = filled(header)
        has_classes_above = may_grow and len(above) > 1 and (len(names) < len(above) or len(set(names)) < len(names))
        # A title would start in the first column.
        has_one_above = end - start == 1 and above and is_blank(rows[start - 1][1][0])
        if has_classes_above or (has_one_above and all(map(names_a_measure, header[1:]))):
            start -= 1
            continue
        # The row below is more of the header if it has no numbers.
        is_header = below and not any(map(is_number, below)) and (may_grow or set(map(folded, below)) <= set(expected))
        if not (is_header and end - start < _HEADER_ROWS and len(body) > 1):
            yield table
            # Classes may be called 1 to 5. But a row that starts with a group's key is data.
            if not (
                may_grow and body[1:] and below and folded(cell_text(rows[end][1][0])) in ("", "row labels", *expected)
            ):
                return
        end += 1


def _padded(row: Sequence[Any], width: int) -> list[Any]:
    return [*row, *[None] * (width - len(row))]


def _lacks_names(table: Table) -> bool:
    """Tell whether a header repeats a name, or has none for a column of numbers that is no saved index."""
    names = [folded(name) for name in table.header if name]
    columns = dropwhile(lambda column: not column[0], zip(table.header, *table.rows[1:50] or table.rows, strict=False))
    return len(set(names)) < len(names) or any(not name and is_numeric(cells) for name, *cells in columns)


def filled_down(table: Table, key: list[str]) -> Table:
    """Repeat a group's key in the rows below it, as merged cells and pivot tables name a group only once.

    A row without a key belongs to the group above if it has a number, and a name of its own that is no total's.
    """
    rows = [list(row) for row in table.rows]
    notes = []
    worded = [h for h in table.header if h in key or (h and not is_numeric(table.column(h)[:500]))]
    # Classes such as 1 to 5 stand right after the key.
    if len(worded) == len(key) == len(table.header) - 2 and len(filled(table.column(key[0]))) < len(rows) - 1:
        worded.append(table.header[-2])
    for above, row in pairwise(rows):
        names = filled([row[table.header.index(header)] for header in worded])
        if names and any(map(is_number, row)) and not any(map(names_a_total, names)):
            for header in key:
                if is_blank(row[place := table.header.index(header)]):
                    row[place] = above[place]
                    notes.append(f"blanks in {header!r} filled from above")
    return replace(table, rows=list(rows), notes=[*table.notes, *dict.fromkeys(notes)])


@dataclass(frozen=True)
class Layout:
    """Where a table has its numbers. A wide table has a column for each class, and a long one a row.

    Attributes:
        key: The columns that name a group.
        numeric: The columns of numbers. In a long table, the first has the classes' numbers, and a second the totals.
        class_column: The column that names the classes, in a long table.
        wording: How many of the headers speak for this layout.
    """

    key: list[str]
    numeric: list[str]
    class_column: str | None = None
    wording: int = 0


def possible_layouts(table: Table, key: list[str], key_is_given: bool, classes: Sequence[str]) -> Iterator[Layout]:
    """Yield the wide layout, and then each long one that the table may have."""
    named = set(map(folded, classes))
    others = [header for header in table.header if header not in key and not is_saved_index(header)]
    sample = replace(table, rows=table.rows[:500])
    numeric = [h for h in others if folded(h) in named or (is_numeric(sample.column(h)) and not names_notes(h))]
    yield Layout(key, numeric)
    if len(others) > _WIDEST_LONG:
        return
    only_values = len(numeric) == 1 or all(names_a_value(h) or names_a_size(h) for h in numeric)
    # The texts may have true labels under the header of a long table's classes.
    in_key = key if len(key) > 1 and only_values and not key_is_given else []
    for column in [*_class_columns(table, key, others, numeric), *in_key]:
        rest = [header for header in key if header != column]
        values = [header for header in numeric if header != column]
        # A number that a group has in all its rows is no class's.
        constant = [header for header in values if _is_constant(table, rest, header)]
        sizes = [header for header in constant if names_a_size(header)]
        for value in [h for h in values if h not in constant and not names_no_class(h)] or values:
            words = names_classes(column) + names_a_value(value)
            yield Layout(rest, [value, *(size for size in sizes[:1] if size != value)], column, words)


def _is_constant(table: Table, key: list[str], header: str) -> bool:
    return len(set(keys_of(table, [*key, header]))) == len(set(keys_of(table, key)))


def _class_columns(table: Table, key: list[str], others: list[str], numeric: list[str]) -> list[str]:
    """Return the columns that may name a long table's classes, as they tell a group's rows apart.

    A column of words is preferred to one of numbers, and one with few values to one with many.
    """
    keys = keys_of(table, key)
    is_total = [any(map(names_a_total, parts)) for parts in keys]
    repeats = len(set(keys)) < len(keys)
    found = {}
    for header in others:
        names = table.strings(header)
        blanks = sum(not name.strip() and not total for name, total in zip(names, is_total, strict=True))
        pairs = len(set(zip(keys, names, strict=True)))
        # Where each group is of one class, only the headers show the long form.
        is_worded = names_classes(header) and len(others) == 2 and any(map(names_a_value, numeric))
        if blanks <= len(names) / 4 and (pairs > len(set(keys)) if repeats else is_worded and header not in numeric):
            found[header] = (
                header in numeric,
                not names_classes(header),
                names_a_value(header),
                -pairs,
                len(set(names)),
            )
    best = min(found, key=found.__getitem__, default="")
    return [header for header in found if found[header] == found[best] and header in (best, *numeric)]
