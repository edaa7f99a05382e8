"""Rows out of a workbook's sheet, with what is hidden in it and what its other sheets hold."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from llp_lightning._utils.errors import listed, refusing_damage, require
from llp_lightning._utils.urls import on_disk
from llp_lightning.io.formats.calamine_books import CalamineBook
from llp_lightning.io.formats.grid import ROWS_SEARCHED, filled
from llp_lightning.io.formats.xlsx_books import XlsxBook
from llp_lightning.io.limits import check_unpacked
from llp_lightning.io.table import NumberedRow, TableStream, folded

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_ADVICE = "Open it and save it again as .xlsx."


def workbook_grid(name: str, path: Path, sheet_name: str | None) -> TableStream:
    """Return the cells of the named sheet, or of the first visible one."""
    local = on_disk(path)
    with refusing_damage(path, _ADVICE):
        if zipfile.is_zipfile(local):
            with zipfile.ZipFile(local) as archive:
                check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        book = XlsxBook(path) if path.suffix.lower() in WORKBOOKS[:2] else CalamineBook(path)
        titles = [
            title
            for title, is_visible in book.sheets.items()
            if (is_visible if sheet_name is None else folded(title) == folded(sheet_name))
        ]
        require(titles, f"{path} has no sheet {sheet_name!r}. Its sheets are {listed(book.sheets)}.")
        title, *others = titles
        other_sheets = {
            other: [set(map(folded, filled(row))) for row in islice(book.rows(other), ROWS_SEARCHED)]
            for other in others
        }
        hidden = book.look_through(title)

    def rows() -> Iterator[NumberedRow]:
        with refusing_damage(path, _ADVICE):
            yield from enumerate(book.rows(title), 1)

    choice = f" of {len(titles)}; another is {path.name}#SHEET" if others else ""
    notes = [f"sheet {title!r}{choice}"]
    return TableStream(name, [], rows(), notes=notes, warnings=book.warnings, hidden=hidden, other_sheets=other_sheets)
