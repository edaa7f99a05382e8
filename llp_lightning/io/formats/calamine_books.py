"""An ods, xls or xlsb workbook, read by calamine. It does not tell what a sheet hides, so that is looked up here."""

import io
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse, parse

from llp_lightning._utils.urls import on_disk
from llp_lightning.io.limits import BYTES_A_CELL, MAX_COLUMNS, MAX_SHEET_ROWS, check_unpacked
from llp_lightning.io.table import Hidden

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The records of an xlsb file, by their numbers in Microsoft's [MS-XLSB].
_ROW, _COLUMNS, _SHEET = 0, 60, 156
_ROW_IS_HIDDEN, _COLUMNS_ARE_HIDDEN = 0x1000, 0x1


class CalamineBook:
    """An open workbook. ``sheets`` maps each sheet's title to whether it is visible."""

    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook

        self._path = path
        self._hidden = _look_through_ods(path) if path.suffix.lower() == ".ods" else {}
        self._book = CalamineWorkbook.from_path(on_disk(path))
        self.sheets = {sheet.name: str(sheet.visible).endswith(".Visible") for sheet in self._book.sheets_metadata}
        self.warnings: list[str] = []

    def look_through(self, title: str) -> Hidden:
        """Return a sheet's hidden rows and columns."""
        look = {".xls": _hidden_in_xls, ".xlsb": _hidden_in_xlsb}.get(self._path.suffix.lower())
        return look(self._path, title) if look else self._hidden.get(title, Hidden())

    def rows(self, title: str) -> Iterator[list[Any]]:
        for row in self._book.get_sheet_by_name(title).to_python(skip_empty_area=False):
            yield [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]


def _look_through_ods(path: Path) -> dict[str | None, Hidden]:
    """Find each sheet's hidden parts, and refuse what calamine would unpack to gigabytes.

    A few bytes can repeat a row a million times, and calamine fills the whole rectangle up to the last cell.
    """
    found = {}
    hidden = Hidden()
    rows = columns = width = area = size = 0
    with zipfile.ZipFile(on_disk(path)) as archive:
        for _, element in iterparse(archive.open("content.xml")):
            is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
            if element.tag == f"{_TABLE}table-column":
                first = columns
                columns = columns + _repeats(element, "columns")
                hidden.columns.update(range(MAX_COLUMNS)[first:columns] if is_hidden else ())
            elif element.tag == f"{_TABLE}table-row":
                first = rows
                rows = rows + _repeats(element, "rows")
                end = 0
                hidden.rows.update(range(1, MAX_SHEET_ROWS + 1)[first:rows] if is_hidden else ())
                for cell in element:
                    end += _repeats(cell, "columns")
                    if len(cell) or any("value" in name for name in cell.attrib):
                        width = max(width, end)
                        area = rows * width
                        size += (rows - first) * _repeats(cell, "columns") * len("".join(cell.itertext()))
                element.clear()
            elif element.tag == f"{_TABLE}table":
                found[element.get(f"{_TABLE}name")] = hidden
                hidden = Hidden()
                size += area * BYTES_A_CELL
                rows = columns = width = area = 0
    check_unpacked(path, size, "Delete the cells that stand far from the table.")
    return found


def _repeats(element: Element, kind: str) -> int:
    return int(element.get(f"{_TABLE}number-{kind}-repeated", 1))


def _hidden_in_xls(path: Path, title: str) -> Hidden:
    import xlrd

    with xlrd.open_workbook(on_disk(path), logfile=io.StringIO(), formatting_info=True, on_demand=True) as book:
        sheet = book.sheet_by_name(title)
        columns = {place for place, column in sheet.colinfo_map.items() if column.hidden or not column.width}
        return Hidden(columns, {place + 1 for place, row in sheet.rowinfo_map.items() if row.hidden})


def _hidden_in_xlsb(path: Path, title: str) -> Hidden:
    hidden = Hidden()
    with zipfile.ZipFile(on_disk(path)) as archive:
        for kind, record in _records(archive.open(_sheet_file(archive, title))):
            if kind == _ROW:
                place, _, _, flags = struct.unpack_from("<IIHH", record)
                hidden.rows.update([place + 1] if flags & _ROW_IS_HIDDEN else [])
            elif kind == _COLUMNS:
                first, last, width, _, flags = struct.unpack_from("<IIIIH", record)
                is_hidden = flags & _COLUMNS_ARE_HIDDEN or not width
                hidden.columns.update(range(MAX_COLUMNS)[first : last + 1] if is_hidden else ())
    return hidden


def _sheet_file(archive: zipfile.ZipFile, title: str) -> str:
    links = parse(archive.open("xl/_rels/workbook.bin.rels")).getroot()
    files = {link.get("Id"): link.get("Target", "").removeprefix("/xl/") for link in links}
    by_title = {}
    for kind, record in _records(archive.open("xl/workbook.bin")):
        if kind == _SHEET:
            strings = io.BytesIO(record[8:])
            link = _string(strings)
            by_title[_string(strings)] = files[link]
    return f"xl/{by_title[title]}"


def _string(file: IO[bytes]) -> str:
    return file.read(2 * int.from_bytes(file.read(4), "little")).decode("utf-16-le")


def _records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    while (kind := _number(file)) is not None:
        yield kind, file.read(_number(file) or 0)


def _number(file: IO[bytes]) -> int | None:
    """Read a number of seven bits a byte, the lowest first. Return None at the end of the file."""
    number = shift = 0
    while byte := file.read(1):
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
        shift += 7
    return None
