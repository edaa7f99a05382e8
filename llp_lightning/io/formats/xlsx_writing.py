"""Write a table as a workbook, row by row."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.texts import is_missing
from llp_lightning.io.formats.cells import flat, whole
from llp_lightning.io.limits import MAX_SHEET_ROWS
from llp_lightning.io.table import Hidden

XLSX_CHARACTERS = 32_767
# A workbook has no earlier dates, and programs disagree on the two months before this.
_FIRST_XLSX_DAY = datetime.date(1900, 3, 1)
_WIDEST = 80
_MOMENT_FORMATS = {datetime.datetime: "yyyy-mm-dd h:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "h:mm:ss"}


@dataclass(frozen=True)
class Layout:
    """What only a workbook can show.

    Attributes:
        title: The name of the table's sheet.
        choices: They make a drop-down list in its last column.
        wraps: Whether long texts are shown whole, for a person to read.
        hidden: The columns and rows to hide.
        number_formats: Excel's formats for some columns, by their headers.
        add_sheets: Is given XlsxWriter's workbook, once the table is in it.
    """

    title: str = "Texts"
    choices: Sequence[str] = ()
    wraps: bool = False
    hidden: Hidden = field(default_factory=Hidden)
    number_formats: Mapping[str, str] = field(default_factory=dict)
    add_sheets: Callable[[Any], None] | None = None


def write_xlsx(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], layout: Layout) -> None:
    import xlsxwriter

    workbook = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(path.parent)})
    sheet = workbook.add_worksheet(layout.title)
    rows = iter(rows)
    first = list(islice(rows, 20))
    _lay_out(sheet, header, first, layout)
    wrapped = workbook.add_format({"text_wrap": True}) if layout.wraps else None
    moments = {kind: workbook.add_format({"num_format": form}) for kind, form in _MOMENT_FORMATS.items()}
    numbers = {name: workbook.add_format({"num_format": form}) for name, form in layout.number_formats.items()}

    def write(row: int, column: int, value: Any) -> None:
        if _is_xlsx_moment(value):
            sheet.write_datetime(row, column, value, next(moments[kind] for kind in moments if isinstance(value, kind)))
        elif isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        # A spreadsheet keeps 15 digits, so a longer id has to be text. It has no infinity either.
        elif isinstance(value, int | float) and abs(value) < (10**15 if isinstance(value, int) else math.inf):
            sheet.write_number(row, column, value, numbers.get(header[column]))
        elif text := flat(value):
            write_text(sheet, row, column, text, wrapped if len(text) > _WIDEST else None)

    for row, values in enumerate(chain([header], first, rows)):
        require(row < MAX_SHEET_ROWS, f"A workbook holds {MAX_SHEET_ROWS:,} rows. {_elsewhere()}")
        if row + 1 in layout.hidden.rows:
            sheet.set_row(row, options={"hidden": True})
        for place, value in enumerate(values):
            if not is_missing(value):
                write(row, place, value)
    sheet.autofilter(0, 0, row, len(header) - 1)
    if layout.add_sheets:
        layout.add_sheets(workbook)
    try:
        workbook.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(f"Cannot write {path.name}: {error}") from error


def write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any = None) -> None:
    """Write a cell that stays text, whatever it looks like."""
    if len(text := whole(text)) > XLSX_CHARACTERS:
        raise InputError(f"Row {row + 1} has a cell longer than a workbook holds. {_elsewhere()}")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take it for markup of its own.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, cell_format)


def _lay_out(sheet: Any, header: Sequence[str], first_rows: Sequence[Sequence[Any]], layout: Layout) -> None:
    sheet.freeze_panes(1, 0)
    for number, column in enumerate(zip(header, *first_rows, strict=True)):
        # A header needs room for its filter's button.
        width = min(_WIDEST, 4 + max(len(flat(cell)) for cell in column))
        sheet.set_column(number, number, width, options={"hidden": number in layout.hidden.columns})
    choices, last = layout.choices, len(header) - 1
    # Excel takes a list of up to 255 characters, split at commas.
    if 0 < len(",".join(choices)) <= 255 and not any(mark in name for name in choices for mark in ',"'):
        rule = {"validate": "list", "source": list(map(whole, choices))}
        sheet.data_validation(1, last, MAX_SHEET_ROWS - 1, last, rule)


def _elsewhere() -> str:
    return f"End {option('out')} in .csv or .parquet."


def _is_xlsx_moment(value: Any) -> bool:
    """Tell whether a workbook can hold a value as a date or a time. Any other is written as text."""
    if isinstance(value, datetime.date) and value.toordinal() < _FIRST_XLSX_DAY.toordinal():
        return False
    return isinstance(value, datetime.date | datetime.time) and getattr(value, "tzinfo", None) is None
