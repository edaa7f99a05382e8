"""Rows out of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.tables.limits import most_unpacked
from llp_lightning.tables.table import NumberedRow, folded


def workbook_rows(path: Path, sheet_name: str | None) -> tuple[Iterator[NumberedRow], str]:
    """The rows of the named sheet, or of the first visible one, and a note on which it was."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require(
            unpacked <= most_unpacked(path.stat().st_size), f"{path} unpacks to {unpacked:,} bytes. Save it as CSV."
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise _damaged(path) from error
    sheets = workbook.worksheets
    if sheet_name is None:
        chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        chosen = [sheet for sheet in sheets if folded(sheet.title) == folded(sheet_name)]
    if not chosen:
        workbook.close()
        raise InputError(f"{path} has no sheet {sheet_name!r}. Its sheets are {listed(workbook.sheetnames)}.")
    others = f" of {len(sheets)} (for another, write {path.name}#SHEET)" if len(sheets) > 1 and not sheet_name else ""
    return _rows(path, workbook, chosen[0]), f"sheet {chosen[0].title!r}{others}"


def _rows(path: Path, workbook: Any, sheet: Any) -> Iterator[NumberedRow]:
    from openpyxl.utils.escape import unescape

    # Some programs state a wrong size for the sheet, and openpyxl would cut the rows to it.
    width = sheet.max_column or 0
    sheet.reset_dimensions()
    try:
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            # A workbook spells a control character out, as in _x000D_.
            cells = [unescape(cell) if isinstance(cell, str) else cell for cell in row]
            yield number, [*cells, *[None] * (min(width, len(row) + 20) - len(row))]
    except Exception as error:
        raise _damaged(path) from error
    finally:
        workbook.close()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, has a password, or is no xlsx workbook. Open it and save it again as .xlsx.")
