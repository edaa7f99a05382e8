"""What Excel's binary workbooks hide, which calamine does not tell."""

import io
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from llp_lightning.io.limits import MAX_COLUMNS
from llp_lightning.io.table import Hidden

# The records of an xlsb file, by their numbers in Microsoft's [MS-XLSB].
_ROW, _COLUMNS, _SHEET = 0, 60, 156
_ROW_IS_HIDDEN, _COLUMNS_ARE_HIDDEN = 0x1000, 0x1


def hidden_in_xls(path: Path, title: str) -> Hidden:
    import xlrd

    with xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True, on_demand=True) as book:
        sheet = book.sheet_by_name(title)
        columns = {place for place, column in sheet.colinfo_map.items() if column.hidden or not column.width}
        return Hidden(columns, {place + 1 for place, row in sheet.rowinfo_map.items() if row.hidden})


def hidden_in_xlsb(path: Path, title: str) -> Hidden:
    hidden = Hidden()
    with zipfile.ZipFile(path) as archive:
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
    links = ElementTree.parse(archive.open("xl/_rels/workbook.bin.rels")).getroot()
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
