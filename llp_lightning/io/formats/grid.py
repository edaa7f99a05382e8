"""Find the table in a sheet of cells: past title rows, and without blank rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import median_high
from typing import Any

from llp_lightning._utils.errors import InputError, counted, require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.limits import MAX_COLUMNS
from llp_lightning.io.table import EmptyTableError, NumberedRow, TableStream, folded, is_blank

ROWS_SEARCHED = 30
# In a table of one column, a later 'text' is one of the texts.
_TITLE_ROWS = 5
# A pivot table's filter stands above it, as in 'Airline, (All)'.
_PIVOT_FILTERS = {"(All)", "(Multiple Items)"}
# A plain header: a word or two, as a title or a date is not.
_NAME = re.compile(r"[^\W\d]\w*( [^\W\d]\w*)?")
_DIGITS = re.compile(r"[\d.,:/ -]+")
# What Qualtrics and SurveyMonkey write into their further header rows.
_SURVEY_HEADER = re.compile(r'\{"ImportId": ?".*|Response ?ID|Duration \(in seconds\)|Open-Ended Response')


def below_header(grid: TableStream, expected_headers: Collection[str], pad: bool) -> TableStream:
    """Find the header in a grid of cells, and return the table below it.

    ``expected_headers`` help to find it. A row with too few cells is refused, unless ``pad`` is set.
    """
    top = list(islice(grid.rows, 200))
    start = header_place(grid.name, top, expected_headers)
    header = [cell_text(cell).strip() for cell in top[start][1]]
    end = start + 1 + _further_header_rows([row for _, row in top[start + 1 :]])
    rows = _body(grid.name, header, chain(top[end:], grid.rows), pad)
    return replace(
        grid, header=header, rows=rows, notes=grid.notes + header_notes(top, start, end), header_is_guessed=True
    )


def _further_header_rows(rows: Sequence[Sequence[Any]]) -> int:
    """Count the rows below the header that belong to it. A survey tool repeats its questions in up to two."""
    columns = zip(*filter(filled, rows), strict=False)
    of_numbers = [
        cells for cells in columns if len(cells) > 4 and all(_DIGITS.fullmatch(cell_text(c)) for c in cells[2:])
    ]
    # Different words above each of several columns of numbers are their names. Above two, they may be 'Guest', 'N/A'.
    names = {cell for cell in filled([cells[0] for cells in of_numbers]) if not _DIGITS.match(cell)}
    count = int(len(names) == len(of_numbers) > 2)
    for number, row in enumerate(rows[:2], 1):
        if any(map(_SURVEY_HEADER.fullmatch, filled(row))):
            count = number
    return count


def header_notes(rows: Sequence[NumberedRow], start: int, end: int) -> list[str]:
    """Return what to tell the user of a header that stands in ``rows[start:end]``."""
    notes = []
    if titles := sum(bool(filled(row)) for _, row in rows[:start]):
        notes.append(f"header in row {rows[start][0]}, below {counted(titles, 'title row')}")
    if end - start > 1:
        notes.append(f"a header of {end - start} rows")
    return notes


def filled(row: Sequence[Any]) -> list[str]:
    """Return the cells that are not blank, as text."""
    return [cell_text(cell).strip() for cell in row if not is_blank(cell)]


def header_place(name: str, top: Sequence[NumberedRow], expected_headers: Collection[str]) -> int:
    """Return the place of the header among a sheet's top rows.

    It is the widest row that has an expected name and is no data. Failing that, it is the first full row that is no
    title.
    """
    rows = {place: cells for place, (_, row) in enumerate(top) if (cells := filled(row))}
    if not rows:
        raise EmptyTableError(f"{name} is empty. It needs a header row and a row of data.")
    usual = median_high(map(len, rows.values()))
    fullest = 0
    named = []
    for place, cells in islice(rows.items(), ROWS_SEARCHED):
        # A row of data may have the word 'text' in it, and a row number under a blank header.
        is_wider = len(cells) > fullest + (fullest > 1 and any(map(_DIGITS.fullmatch, cells)))
        has_name = any(folded(cell) in expected_headers for cell in cells) and not _PIVOT_FILTERS.intersection(cells)
        if has_name and len(cells) >= usual / 2 and (is_wider or (usual == 1 and place < _TITLE_ROWS)):
            named.append(place)
        fullest = max(fullest, len(cells))
    if named:
        return max(named, key=lambda place: len(rows[place]))
    first, *others = (place for place, cells in rows.items() if len(cells) > usual / 2)
    # A title may be as wide as the table. A blank row then sets it apart from a row of plain names.
    is_title = others and others[0] - 1 not in rows and all(map(_NAME.fullmatch, rows[others[0]]))
    return others[0] if is_title and not all(map(_NAME.fullmatch, rows[first])) else first


def merged_header(rows: Sequence[Sequence[Any]]) -> tuple[list[str], dict[str, tuple[str, str]]]:
    """Merge a header of several rows into one, and return it with the two parts of each name that has two.

    A column takes its lowest name. Where two columns have the same, the name above is put before it.

    >>> merged_header([["shop", "good", "", "bad", ""], ["", "n", "%", "n", "%"]])[0]
    ['shop', 'good n', 'good %', 'bad n', 'bad %']
    """
    columns = [filled(column) for column in zip(*rows, strict=True)]
    repeated = Counter(folded(names[-1]) for names in columns if names)
    header: list[str] = []
    parts = {}
    above: list[str] = []
    for names in columns:
        # A merged cell has its text in its first column only.
        above = names[:-1] or above
        is_joined = names and above and repeated[folded(names[-1])] > 1
        header.append(f"{above[-1]} {names[-1]}" if is_joined else "".join(names[-1:]))
        if names and above:
            parts[header[-1]] = (above[-1], names[-1])
    return header, parts


def check_header(name: str, header: Sequence[str]) -> None:
    require(len(header) <= MAX_COLUMNS, f"{name} has over {MAX_COLUMNS:,} columns. Remove some.")
    for repeated, count in Counter(map(folded, filled(header))).items():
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
            if width == 1:
                blanks.append(number)
            continue
        yield from ((blank, [""]) for blank in blanks)
        blanks.clear()
        if len(row) != width:
            if filled(row[width:]) or (len(row) < named_width and not pad):
                raise wrong_width(name, number, len(row), width)
            row = [*row[:width], *[None] * (width - len(row))]
        yield number, row
