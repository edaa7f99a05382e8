"""An ods, xls or xlsb workbook, read by calamine."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from llp_lightning.io.formats.old_workbooks import hidden_in_xls, hidden_in_xlsb
from llp_lightning.io.limits import BYTES_A_CELL, MAX_COLUMNS, MAX_SHEET_ROWS, check_unpacked
from llp_lightning.io.table import Hidden

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class CalamineBook:
    """An open workbook. ``sheets`` maps each sheet's title to whether it is visible."""

    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook

        self._path = path
        self._hidden = _look_through_ods(path) if path.suffix.lower() == ".ods" else {}
        self._book = CalamineWorkbook.from_path(path)
        self.sheets = {sheet.name: str(sheet.visible).endswith(".Visible") for sheet in self._book.sheets_metadata}
        self.warnings: list[str] = []

    def look_through(self, title: str) -> Hidden:
        """Return a sheet's hidden rows and columns."""
        look = {".xls": hidden_in_xls, ".xlsb": hidden_in_xlsb}.get(self._path.suffix.lower())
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
    with zipfile.ZipFile(path) as archive:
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
