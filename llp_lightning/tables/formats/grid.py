"""Find the table in a sheet of cells: past title rows, and without blank rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from statistics import median_high
from typing import Any

from llp_lightning.common.errors import InputError, counted, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.limits import MAX_COLUMNS
from llp_lightning.tables.table import NumberedRow, TableStream, folded, is_blank

_ROWS_SEARCHED = 30
# A plain header: a word or two, as a title or a date is not.
_NAME = re.compile(r"[^\W\d]\w*( [^\W\d]\w*)?")
_DIGITS = re.compile(r"[\d.,:/ -]+")


def below_header(grid: TableStream, expected_headers: Collection[str], pad: bool) -> TableStream:
    """``expected_headers`` mark the header row. A row with too few cells is refused, unless ``pad`` is set."""
    top = list(islice(grid.rows, 200))
    start = header_place(grid.name, top, expected_headers)
    header = [cell_text(cell).strip() for cell in top[start][1]]
    rows = _body(grid.name, header, chain(top[start + 1 :], grid.rows), pad)
    return replace(grid, header=header, rows=rows, notes=grid.notes + title_note(top, start))


def title_note(rows: Sequence[NumberedRow], start: int) -> list[str]:
    titles = sum(bool(filled(row)) for _, row in rows[:start])
    return [f"header in row {rows[start][0]}, below {counted(titles, 'title row')}"] * bool(titles)


def filled(row: Sequence[Any]) -> list[str]:
    return [cell_text(cell).strip() for cell in row if not is_blank(cell)]


def header_place(name: str, top: Sequence[NumberedRow], expected_headers: Collection[str]) -> int:
    """A row that has an expected header and is unlike the data; or else the first full one."""
    counts = [(place, count) for place, (_, row) in enumerate(top) if (count := len(filled(row)))]
    require(counts, f"{name} is empty. It needs a header row and a row of data.")
    usual, fullest = median_high(count for _, count in counts), 0
    full = [(place, count) for place, count in counts if count > usual / 2]
    for place, count in counts[:_ROWS_SEARCHED]:
        cells = filled(top[place][1])
        # A pivot table's filter stands above it, as in 'Airline, (All)'.
        is_named = set(map(folded, cells)) & set(expected_headers) and not {"(All)", "(Multiple Items)"} & set(cells)
        is_data = fullest >= count - 1 and fullest and _likeness(top, place) > _likeness(top, full[0][0])
        is_data = is_data or _is_a_filter(top, place, expected_headers)
        if is_named and (count > fullest or count == 1) and count >= usual / 2 and not is_data:
            return place
        fullest = max(fullest, count)
    for (place, count), (following, next_count) in pairwise(full[:5]):
        cells, next_cells = filled(top[place][1]), filled(top[following][1])
        set_apart = following > place + 1 and next_count >= count
        if not (set_apart and all(map(_NAME.fullmatch, next_cells)) and not all(map(_NAME.fullmatch, cells))):
            return place
    return full[min(len(full), 5) - 1][0]


def _is_a_filter(top: Sequence[NumberedRow], place: int, expected_headers: Collection[str]) -> bool:
    """A name and a value, such as 'Shop, All', above a wider header that has that name too."""
    cells, below = filled(top[place][1]), (filled(row) for _, row in top[place + 1 : place + 10])
    return len(cells) == 2 and any(
        len(row) > 2 and folded(cells[0]) in {*map(folded, row)} & {*expected_headers} for row in below
    )


def _likeness(top: Sequence[NumberedRow], place: int) -> int:
    """How many of a row's cells are like one below them: the same, or digits or prose as that is."""

    def kind(cell: Any) -> object:
        text = cell_text(cell).strip()
        return 0 if _DIGITS.fullmatch(text) else 1 if len(text.split()) > 3 else text

    below = {(column, kind(cell)) for _, row in top[place + 1 : place + 50] for column, cell in enumerate(row)}
    return sum((column, kind(cell)) in below for column, cell in enumerate(top[place][1]) if not is_blank(cell))


def merged_header(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Each column's lowest name. Where two are the same, the names above them come first.

    >>> merged_header([["shop", "good", "", "bad", ""], ["", "n", "%", "n", "%"]])
    ['shop', 'good n', 'good %', 'bad n', 'bad %']
    """
    columns = [filled(column) for column in zip(*rows, strict=True)]
    repeated = Counter(folded(names[-1]) for names in columns if names)
    header: list[str] = []
    above: list[str] = []
    for names in columns:
        # A merged cell has its text in its first column only.
        above = names[:-1] or above
        header.append(
            " ".join([*above[-1:], names[-1]]) if names and repeated[folded(names[-1])] > 1 else "".join(names[-1:])
        )
    return header


def check_header(name: str, header: Sequence[str]) -> None:
    require(len(header) <= MAX_COLUMNS, f"{name} has over {MAX_COLUMNS:,} columns. Remove some.")
    for repeated, count in Counter(folded(cell) for cell in header if cell).most_common(1):
        require(count == 1, f"{name} has {count} columns named {repeated!r}. Rename all but one.")


def wrong_width(name: str, number: int, cells: int, width: int) -> InputError:
    return InputError(
        f"{name}, row {number} has {counted(cells, 'cell')}, and the header has {width}. Put quotes around a cell that "
        "holds the delimiter or a line break, give every column a header, and remove any footnote."
    )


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
            if filled(row[width:]) or (len(row) < named_width and not pad):
                raise wrong_width(name, number, len(row), width)
            row = [*row[:width], *[None] * (width - len(row))]
        yield number, row
