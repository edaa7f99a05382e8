"""An xlsx workbook, read by openpyxl. calamine would show neither a cell's format nor a formula without a value."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

from llp_lightning._utils.urls import on_disk
from llp_lightning.io.limits import BYTES_A_CELL, MAX_COLUMNS, check_unpacked, most_unpacked
from llp_lightning.io.table import Hidden, Percent, Percentage, Uncomputed

# What a workbook spells out: characters that XML cannot hold, and the underscore of a text that looks like one.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
# The parts of a number format that are shown as they stand, such as "%" in quotes.
_LITERAL = re.compile(r'"[^"]*"|\\.')
_STRICT_NAMESPACE = re.compile(rb'="http://purl\.oclc\.org/ooxml/(\w+)/')
# A header may end before its columns do. It is given this many blank cells at most.
_MOST_PADDING = 20


class XlsxBook:
    """An open workbook. ``sheets`` maps each sheet's title to whether it is visible."""

    def __init__(self, path: Path) -> None:
        import openpyxl

        with warnings.catch_warnings(action="ignore", category=UserWarning):
            # From memory, so that the file is not held open.
            self._book = openpyxl.load_workbook(_in_usual_dialect(path), read_only=True, data_only=True)
        self._path = path
        self._formulas = set[str]()
        self.sheets = {sheet.title: sheet.sheet_state == "visible" for sheet in self._book.worksheets}
        self.warnings: list[str] = []

    def look_through(self, title: str) -> Hidden:
        """Find the sheet's hidden parts and its formulas, which openpyxl does not give beside the values."""
        hidden = Hidden()
        cell = ""

        def visit(tag: str, attributes: dict[str, str]) -> None:
            nonlocal cell
            tag = tag.rpartition(":")[2]
            if tag == "c":
                cell = attributes.get("r", "")
            elif tag == "f":
                self._formulas.add(cell)
            elif attributes.get("hidden") in ("1", "true") or "0" in (attributes.get("width"), attributes.get("ht")):
                if tag == "row":
                    hidden.rows.add(int(attributes.get("r", 0)))
                elif tag == "col":
                    hidden.columns.update(range(MAX_COLUMNS)[int(attributes["min"]) - 1 : int(attributes["max"])])

        parser = expat.ParserCreate()
        parser.StartElementHandler = visit
        # openpyxl has no public name for a sheet's XML.
        parser.ParseFile(self._book[title]._get_source())
        return hidden

    def rows(self, title: str) -> Iterator[list[Any]]:
        sheet = self._book[title]
        size = 0
        most = most_unpacked(self._path)
        # Some programs state a wrong size for the sheet, and openpyxl would cut the rows to it.
        width = sheet.max_column or 0
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            values = [self._value(cell) for cell in row]
            while values and values[-1] is None:
                values.pop()
            size += len(values) * BYTES_A_CELL
            if size > most:
                check_unpacked(self._path, size, "Delete the cells that stand far from the table.")
            yield values and values + [None] * min(width - len(values), _MOST_PADDING)

    def _value(self, cell: Any) -> Any:
        value = cell.value
        if isinstance(value, str):
            return _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), value)
        if value is None and cell.data_type == "n" and getattr(cell, "coordinate", None) in self._formulas:
            self.warnings[:] = self.warnings or [f"{self._path}, cell {cell.coordinate} {Uncomputed.FAULT}"]
            return Uncomputed()
        if type(value) in (int, float) and "%" in cell.number_format:
            return Percent(value) if "%" in _LITERAL.sub("", cell.number_format) else Percentage(value)
        return value


def _in_usual_dialect(path: Path) -> io.BytesIO:
    """Return the file's content, with the namespaces of "Strict Open XML" renamed to those that openpyxl knows."""
    content = io.BytesIO(on_disk(path).read_bytes())
    usual = io.BytesIO()
    archive = zipfile.ZipFile(content)
    if not any(_STRICT_NAMESPACE.search(archive.read(name)) for name in archive.namelist() if "workbook.xml" in name):
        return content
    with zipfile.ZipFile(usual, "w") as copy:
        for name in archive.namelist():
            part = _STRICT_NAMESPACE.sub(rb'="http://schemas.openxmlformats.org/\1/2006/', archive.read(name))
            copy.writestr(name, part)
    return usual
