"""Find the table in a sheet of cells: past title rows, and without blank rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import median_high
from typing import Any

from llp_lightning.common.errors import InputError, counted, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.table import NumberedRow, TableStream, folded, is_blank

_ROWS_SEARCHED = 30
# A plain header: a word or two, as a title or a date is not.
_NAME = re.compile(r"[^\W\d]\w*( [^\W\d]\w*)?")


def table_in_grid(
    name: str, rows: Iterator[NumberedRow], expected_headers: Collection[str], notes: list[str], pad: bool
) -> TableStream:
    """``expected_headers`` mark the header row. A row with too few cells is refused, unless ``pad`` is set."""
    top = list(islice(rows, 200))
    filled = [(place, count) for place, (_, row) in enumerate(top) if (count := _filled(row))]
    require(filled, f"{name} is empty. It needs a header row and a row of data.")
    start = _header_place(top, filled, expected_headers)
    header = [cell_text(cell).strip() for cell in top[start][1]]
    titles = sum(place < start for place, _ in filled)
    if titles:
        notes = [*notes, f"header in row {top[start][0]}, below {counted(titles, 'title row')}"]
    return TableStream(name, header, _body(name, header, chain(top[start + 1 :], rows), pad), notes)


def _filled(row: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _header_place(top: list[NumberedRow], filled: list[tuple[int, int]], expected_headers: Collection[str]) -> int:
    usual = median_high(count for _, count in filled)
    fullest = 0
    for place, count in filled[:_ROWS_SEARCHED]:
        named = any(folded(cell_text(cell)) in expected_headers for cell in top[place][1])
        # A pivot table's filter stands above it, as in 'Airline, (All)'.
        named = named and not {"(All)", "(Multiple Items)"} & set(map(cell_text, top[place][1]))
        if named and (count > fullest or count == 1) and count >= usual / 2:
            return place
        fullest = max(fullest, count)
    full = [(place, count) for place, count in filled if count > usual / 2]
    for (place, count), (following, next_count) in pairwise(full[:5]):
        cells, next_cells = ([cell_text(c).strip() for c in top[p][1] if not is_blank(c)] for p in (place, following))
        set_apart = following > place + 1 and next_count >= count
        if not (set_apart and all(map(_NAME.fullmatch, next_cells)) and not all(map(_NAME.fullmatch, cells))):
            return place
    return full[min(len(full), 5) - 1][0]


def _body(name: str, header: list[str], rows: Iterator[NumberedRow], pad: bool) -> Iterator[NumberedRow]:
    width = len(header)
    named_width = max(place for place, cell in enumerate(header, 1) if cell)
    blanks: list[int] = []
    for number, row in rows:
        if all(is_blank(cell) for cell in row):
            # In a table of one column, a blank row between others is an empty text.
            blanks += [number] * (width == 1)
            continue
        yield from ((blank, [""]) for blank in blanks)
        blanks.clear()
        if len(row) != width:
            if _filled(row[width:]) or (len(row) < named_width and not pad):
                raise InputError(
                    f"{name}, row {number} has {counted(len(row), 'cell')}, and the header has {width}. Put quotes "
                    "around a cell that holds the delimiter or a line break, give every column a header, and remove "
                    "any footnote."
                )
            row = [*row[:width], *[None] * (width - len(row))]
        yield number, row
