"""Rows out of a workbook.

calamine reads the other formats, but not xlsx: it shows neither a formula without a value, nor a cell's format.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.tables.limits import most_unpacked
from llp_lightning.tables.table import NumberedRow, Percent, TableStream, Uncomputed, folded

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
# What a workbook spells out: characters that XML cannot hold, and the underscore of a text that looks like one.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)


def workbook_grid(name: str, path: Path, sheet_name: str | None) -> TableStream:
    """The cells of the named sheet, or of the first visible one."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require(size <= most_unpacked(path.stat().st_size), f"{path} unpacks to {size:,} bytes. Save it as CSV.")
    is_xlsx = path.suffix.lower() in WORKBOOKS[:2]
    found: list[str] = []
    try:
        book = _xlsx(path, values=True) if is_xlsx else _other(path)
    except Exception as error:
        raise _damaged(path) from error
    if is_xlsx:
        shown = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
    else:
        shown = {sheet.name: str(sheet.visible).endswith(".Visible") for sheet in book.sheets_metadata}
    chosen = [title for title in shown if (shown[title] if sheet_name is None else folded(title) == folded(sheet_name))]
    if not chosen:
        book.close()
        raise InputError(f"{path} has no sheet {sheet_name!r}. Its sheets are {listed(shown)}.")

    def rows() -> Iterator[NumberedRow]:
        try:
            with closing(book):
                cells = _xlsx_rows(path, book[chosen[0]], found) if is_xlsx else _other_rows(book, chosen[0])
                yield from enumerate(cells, 1)
        except Exception as error:
            raise _damaged(path) from error

    others = f" of {len(shown)} (for another, write {path.name}#SHEET)" if len(shown) > 1 and not sheet_name else ""
    return TableStream(name, [], rows(), [f"sheet {chosen[0]!r}{others}"], found)


def _xlsx(path: Path, values: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(path, read_only=True, data_only=values)


def _xlsx_rows(path: Path, sheet: Any, found: list[str]) -> Iterator[list[Any]]:
    """``found`` gets a warning of the first formula without a value."""

    @cache
    def formulas() -> set[str]:
        with closing(_xlsx(path, values=False)) as book:
            book[sheet.title].reset_dimensions()
            return {cell.coordinate for row in book[sheet.title].iter_rows() for cell in row if cell.data_type == "f"}

    def value(cell: Any) -> Any:
        if isinstance(cell.value, str):
            return _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), cell.value)
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "row") and cell.coordinate in formulas():
            found[:] = found or [f"{path}, cell {cell.coordinate} {Uncomputed.FAULT}"]
            return Uncomputed()
        return Percent(cell.value) if type(cell.value) is float and "%" in cell.number_format else cell.value

    # Some programs state a wrong size for the sheet, and openpyxl would cut the rows to it.
    width = sheet.max_column or 0
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        yield [*map(value, row), *[None] * (min(width, len(row) + 20) - len(row))]


def _other(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_path(path)


def _other_rows(book: Any, title: str) -> Iterator[list[Any]]:
    for row in book.get_sheet_by_name(title).to_python(skip_empty_area=False):
        yield [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]


def _damaged(path: Path) -> InputError:
    kind = path.suffix[1:].lower()
    return InputError(
        f"{path} is damaged, has a password, or is no {kind} workbook. Open it and save it again as .xlsx."
    )
