"""Write a table row by row, so that a spreadsheet never takes a text for a formula."""

import csv
import datetime
import gzip
import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.staging import check_writable, staged
from llp_lightning.common.texts import cell_text, is_missing
from llp_lightning.tables.formats.reading import FORMATS, file_format

Rows = Iterable[Sequence[Any]]

_PLAIN_NUMBER = re.compile(r"[+-][\d.,]+(e[+-]?\d+)?%?|[+-]", re.IGNORECASE)
_XLSX_ROWS, XLSX_CHARACTERS = 1_048_576, 32_767
_WIDEST = 80


def check_table_path(path: Path, overwrite: bool) -> None:
    """Fail now, rather than after the work, if a table cannot be written here."""
    zipped = path.suffix.lower() == ".gz"
    allowed = (".csv", ".tsv", ".jsonl") if zipped else (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")
    require(not path.is_dir(), f"{path} is a folder. Name a file for {option('out')}.")
    require(file_format(path) in allowed, f"Cannot write {path}. End its name in {FORMATS}.")
    require(
        overwrite or not path.exists(),
        f"{path} exists. Choose another {option('out')}, or pass {option('overwrite', True)}.",
    )
    check_writable(path)


def write_table(
    path: Path, header: Sequence[str], rows: Rows, arrow_types: Sequence[Any] | None = None, choices: Sequence[str] = ()
) -> None:
    """Write in the format that the name says. The file appears only once it is whole.

    ``arrow_types`` are the columns' types in Parquet: a pyarrow type, its name, or None for text.
    ``choices`` make a drop-down list in a workbook's last column.
    """
    suffix = file_format(path)
    with staged(path) as draft:
        if suffix == ".xlsx":
            _write_xlsx(draft, header, rows, choices)
        elif suffix == ".parquet":
            _write_parquet(draft, header, rows, arrow_types or [None] * len(header))
        else:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(draft, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
                if suffix == ".jsonl":
                    _write_json_lines(file, header, rows)
                else:
                    writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
                    writer.writerow(map(guarded, header))
                    writer.writerows(map(guarded, row) for row in rows)


def guarded(cell: Any) -> str:
    """A CSV cell, with an apostrophe before what a spreadsheet would run as a formula.

    >>> guarded("=1+1"), guarded("-3.5"), guarded("@home")
    ("'=1+1", '-3.5', "'@home")
    """
    text = repr(cell) if type(cell) is float and cell == cell else _flat(cell)
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(text.strip())
        else text
    )


def unguarded(text: str) -> str:
    """The inverse of :func:`guarded`."""
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text


def _flat(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell_text(cell)


def _unique(header: Sequence[str]) -> list[str]:
    return [name or f"Unnamed: {place}" for place, name in enumerate(header)]


def _write_json_lines(file: IO[str], header: Sequence[str], rows: Rows) -> None:
    names = _unique(header)
    for row in rows:
        record = {name: None if is_missing(cell) else cell for name, cell in zip(names, row, strict=True)}
        file.write(json.dumps(record, ensure_ascii=False, default=cell_text) + "\n")


def _write_xlsx(path: Path, header: Sequence[str], rows: Rows, choices: Sequence[str]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Texts")
    sheet.freeze_panes = "A2"
    rows = iter(rows)
    first = list(islice(rows, 20))
    for number, column in enumerate(zip(header, *first, strict=True), 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(_WIDEST, 3 + max(len(_flat(c)) for c in column))
    # Excel takes a list of up to 255 characters, split at commas.
    if 0 < len(",".join(choices)) <= 255 and not any(mark in name for name in choices for mark in ',"'):
        letter = get_column_letter(len(header))
        cells = f"{letter}2:{letter}{_XLSX_ROWS}"
        sheet.data_validations.append(DataValidation("list", f'"{",".join(choices)}"', allow_blank=True, sqref=cells))
    wrapped = Alignment(wrap_text=True)

    def converted(value: Any, number: int) -> Any:
        if is_missing(value):
            return None
        is_moment = isinstance(value, datetime.date | datetime.time) and getattr(value, "tzinfo", None) is None
        # A spreadsheet keeps 15 digits, so a longer id has to be text.
        if is_moment or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        text = _flat(value).encode("utf-8", "backslashreplace").decode()
        if len(text) > XLSX_CHARACTERS:
            raise InputError(
                f"Row {number} has a cell longer than a workbook holds. End {option('out')} in .csv or .parquet."
            )
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type = "s"
        if choices and len(text) > _WIDEST:
            cell.alignment = wrapped
        return cell

    try:
        sheet.append([converted(name, 1) for name in header])
        for number, row in enumerate(chain(first, rows), 2):
            require(
                number <= _XLSX_ROWS, f"A workbook holds {_XLSX_ROWS:,} rows. End {option('out')} in .csv or .parquet."
            )
            sheet.append([converted(value, number) for value in row])
    except BaseException:
        sheet.close()
        raise
    workbook.save(path)


def _write_parquet(path: Path, header: Sequence[str], rows: Rows, types: Sequence[Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema([(name, kind or "string") for name, kind in zip(_unique(header), types, strict=True)])
    remaining = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(remaining, 16_384)):
            columns = [
                list(column) if kind else [None if is_missing(cell) else _flat(cell) for cell in column]
                for column, kind in zip(zip(*chunk, strict=True), types, strict=True)
            ]
            writer.write_table(pyarrow.table(columns, schema=schema))
