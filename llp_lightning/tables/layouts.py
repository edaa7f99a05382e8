"""The ways in which a sheet can hold proportions: where its header is, and whether a class has a column or rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llp_lightning.common.errors import require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables import wording
from llp_lightning.tables.formats.grid import filled, header_place, merged_header, title_note
from llp_lightning.tables.keys import keys_of
from llp_lightning.tables.numbers import is_number, is_numeric
from llp_lightning.tables.table import Table, folded, is_blank, is_saved_index
from llp_lightning.tables.wording import says

_HEADER_ROWS = 3
# A long table has few columns.
_WIDEST_LONG = 12


def possible_headers(grid: Table, expected: Collection[str]) -> Iterator[Table]:
    """The table under each header that it may have. A row keeps any cells beyond the header."""
    if grid.header:
        yield grid
        return
    rows = list(zip(grid.row_numbers, grid.rows, strict=True))
    start = header_place(grid.name, rows[:200], expected)
    end = start + 1
    while True:
        width = max(len(row) for _, row in rows[start:end])
        header = merged_header([_padded(row, width)[:width] for _, row in rows[start:end]])
        body = [(number, _padded(row, width)) for number, row in rows[end:] if filled(row)]
        notes = grid.notes + title_note(rows, start) + [f"a header of {end - start} rows"] * (end - start > 1)
        table = replace(grid, header=header, rows=[r for _, r in body], row_numbers=[n for n, _ in body], notes=notes)
        require(body, f"{grid.name} has no rows of data. Add some below its header.")
        above, below = (filled(rows[place][1]) if place >= 0 else [] for place in (start - 1, end))
        may_grow = end - start < _HEADER_ROWS and _lacks_names(table)
        # pandas gives the key's name a row of its own, below the classes'.
        if may_grow and len(above) > 1 and len(filled(header)) < len(above):
            start -= 1
            continue
        # The row below is more of the header if it has no numbers, and may be if classes are called 1 to 5.
        is_header = below and not any(map(is_number, below)) and (may_grow or set(map(folded, below)) <= set(expected))
        if not (is_header and end - start < _HEADER_ROWS and len(body) > 1):
            yield table
            if not (may_grow and below and len(body) > 1):
                return
        end += 1


def _padded(row: Sequence[Any], width: int) -> list[Any]:
    return [*row, *[None] * (width - len(row))]


def _lacks_names(table: Table) -> bool:
    names = [folded(name) for name in table.header if name]
    unnamed = [place for place, name in enumerate(table.header) if not name and any(table.header[:place])]
    return len(set(names)) < len(names) or any(
        is_numeric([row[place] for row in table.rows[1:50] or table.rows]) for place in unnamed
    )


def filled_down(table: Table, key: list[str]) -> Table:
    """Merged cells and pivot tables name a group once, beside the first of its rows."""
    rows, notes = [list(row) for row in table.rows], []
    for header in key:
        place = table.header.index(header)
        blanks = [number for number, row in enumerate(rows) if is_blank(row[place])]
        if not blanks:
            continue
        words = [p for p, h in enumerate(table.header) if h in key or (h and not is_numeric(table.column(h)))]
        # Classes such as 1 to 5 stand right after the key.
        if len(words) == len(key) == len(table.header) - 2 and len(blanks) > 1:
            words += [len(key)]
        gaps = [number for number in blanks if not all(is_blank(rows[number][other]) for other in words)]
        # One or two may be a note or a total; merged cells leave many.
        if len(gaps) < max(2, len(rows) / 4):
            gaps = _continuing(rows, gaps, place, [other for other in words if table.header[other] not in key])
        if gaps and gaps[0]:
            for number in gaps:
                rows[number][place] = rows[number - 1][place]
            notes.append(f"blanks in {header!r} filled from above")
    return replace(table, rows=list(rows), notes=[*table.notes, *notes])


def _continuing(rows: list[list[Any]], gaps: list[int], place: int, others: list[int]) -> list[int]:
    """The rows without a key that give the group above them a class which it lacks. The last row may be a total."""
    names = [tuple(cell_text(row[other]) for other in others) for row in rows]
    known = {name for name, row in zip(names, rows, strict=True) if any(name) and not is_blank(row[place])}
    gaps = [number for number in gaps if names[number] in known or (others and number < len(rows) - 2)]
    keys = [row[place] for row in rows]
    for number in gaps:
        keys[number] = keys[number - 1]
    pairs = Counter(zip(map(cell_text, keys), names, strict=True))
    return gaps * all(pairs[cell_text(keys[number]), names[number]] == 1 for number in gaps)


@dataclass(frozen=True)
class Layout:
    """Wide, with the ``numeric`` columns; or long, with the classes in one column and their numbers in the first.

    ``wording`` counts the headers that speak for it.
    """

    key: list[str]
    numeric: list[str]
    class_column: str | None = None
    wording: int = 0


def possible_layouts(table: Table, key: list[str], key_is_given: bool, classes: Sequence[str]) -> Iterator[Layout]:
    named = {table.find(name) for name in classes} if len(classes) < 100 else set(classes)
    others = [header for header in table.header if header not in key and not is_saved_index(header)]
    sample = replace(table, rows=table.rows[:500])
    numeric = [h for h in others if h in named or (is_numeric(sample.column(h)) and not says(wording.NOTES, h))]
    yield Layout(key, numeric)
    if len(others) > _WIDEST_LONG:
        return
    only_values = len(numeric) == 1 or all(says(wording.VALUE, h) or says(wording.SIZE, h) for h in numeric)
    # The texts may have true labels under the header of a long table's classes.
    in_key = key if len(key) > 1 and only_values and not key_is_given else []
    for column in [*_class_columns(table, key, others, numeric), *in_key]:
        rest, values = (
            [header for header in key if header != column],
            [header for header in numeric if header != column],
        )
        sizes = [h for h in values if says(wording.SIZE, h) and _is_constant(table, rest, h)] if len(values) > 1 else []
        for value in [header for header in values if header not in sizes] or values:
            words = says(wording.CLASS_LIKE, column) + says(wording.VALUE, value)
            yield Layout(rest, [value, *(size for size in sizes[:1] if size != value)], column, words)


def _is_constant(table: Table, key: list[str], header: str) -> bool:
    return len(set(keys_of(table, [*key, header]))) == len(set(keys_of(table, key)))


def _class_columns(table: Table, key: list[str], others: list[str], numeric: list[str]) -> list[str]:
    """What tells a group's rows apart: the column with the fewest values that does, and of words if one does."""
    keys = keys_of(table, key)
    is_total = [any(says(wording.TOTAL_ROW, part) for part in parts) for parts in keys]
    repeats, found = len(set(keys)) < len(keys), {}
    for header in others:
        names = list(map(cell_text, table.column(header)))
        blanks = sum(not name.strip() and not total for name, total in zip(names, is_total, strict=True))
        pairs = len(set(zip(keys, names, strict=True)))
        # Where each group is of one class, only the headers show the long form.
        is_worded = (
            says(wording.CLASS_LIKE, header) and len(others) == 2 and any(says(wording.VALUE, h) for h in numeric)
        )
        if blanks <= len(names) / 4 and (pairs > len(set(keys)) if repeats else is_worded and header not in numeric):
            words = (not says(wording.CLASS_LIKE, header), says(wording.VALUE, header))
            found[header] = (header in numeric, *words, -pairs, len(set(names)))
    best = sorted(found, key=found.__getitem__)
    return [header for header in best if found[header] == found[best[0]] and header in (best[0], *numeric)]
