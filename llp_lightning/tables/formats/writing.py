"""Write a table row by row, so that a spreadsheet never takes a text for a formula."""

import csv
import datetime
import gzip
import json
import math
import operator
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from llp_lightning.common.errors import InputError, counted, option, require
from llp_lightning.common.messages import say
from llp_lightning.common.staging import check_writable, staged
from llp_lightning.common.texts import cell_text, is_missing
from llp_lightning.tables.formats.formula_guard import add_formula_guard
from llp_lightning.tables.formats.reading import FORMATS, file_format
from llp_lightning.tables.limits import MAX_SHEET_ROWS
from llp_lightning.tables.table import Hidden

Rows = Iterable[Sequence[Any]]

XLSX_CHARACTERS = 32_767
# A workbook has no earlier dates, and programs disagree on the two months before this.
_FIRST_XLSX_DAY = datetime.date(1900, 3, 1)
_WIDEST = 80
_MOMENT_FORMATS = {datetime.datetime: "yyyy-mm-dd h:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "h:mm:ss"}


def check_table_path(path: Path, overwrite: bool) -> None:
    """Fail now, rather than after the work, if a table cannot be written here."""
    allowed = [".csv", ".tsv", ".jsonl"]
    if path.suffix.lower() != ".gz":
        allowed += [".xlsx", ".parquet"]
    require(not path.is_dir(), f"{path} is a folder. Name a file for {option('out')}.")
    require(file_format(path) in allowed, f"Cannot write {path}. End its name in {FORMATS}.")
    require(
        overwrite or not path.exists(),
        f"{path} exists. Choose another {option('out')}, or pass {option('overwrite', True)}.",
    )
    check_writable(path)


def write_table(
    path: Path,
    header: Sequence[str],
    rows: Rows,
    arrow_types: Sequence[Any] | None = None,
    choices: Sequence[str] = (),
    overwrite: bool = False,
    hidden: Hidden | None = None,
) -> None:
    """Write in the format that the name says. The file appears only once it is whole.

    ``arrow_types`` are the columns' types in Parquet: a pyarrow type, its name, or None for text.
    ``choices`` make a drop-down list in a workbook's last column, and ``hidden`` is what a workbook hides.
    """
    suffix = file_format(path)
    guards = 0
    with staged(path, may_replace=lambda found: overwrite and not found.is_dir()) as draft:
        if suffix == ".xlsx":
            _write_xlsx(draft, header, rows, choices, hidden or Hidden())
        elif suffix == ".parquet":
            _write_parquet(draft, header, rows, arrow_types or [None] * len(header))
        else:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            # Without a byte order mark, Excel garbles the accents of a CSV file.
            encoding = "utf-8" if suffix == ".jsonl" else "utf-8-sig"
            with opener(draft, "wt", encoding=encoding, errors="backslashreplace", newline="") as file:
                if suffix == ".jsonl":
                    _write_json_lines(file, header, rows)
                else:
                    guards = write_delimited(file, chain([header], rows), delimiter="\t" if suffix == ".tsv" else ",")
    if guards:
        say(
            f"{path}: an apostrophe keeps {counted(guards, 'cell')} from being run as a formula. To see texts as they "
            f"are, end {option('out')} in .xlsx."
        )


def write_delimited(file: IO[str], rows: Rows, **dialect: Any) -> int:
    """Write rows as CSV, and return how many cells were guarded. ``dialect`` is as for ``csv.writer``."""
    writer = csv.writer(file, **dialect)
    guards = 0
    for row in rows:
        plain = [str(cell) if isinstance(cell, float) and cell == cell else _flat(cell) for cell in row]
        cells = list(map(add_formula_guard, plain))
        guards += sum(map(operator.ne, cells, plain))
        writer.writerow(cells)
    return guards


def _flat(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell_text(cell)


def _unique(header: Sequence[str]) -> list[str]:
    return [name or f"Unnamed: {place}" for place, name in enumerate(header)]


def _write_json_lines(file: IO[str], header: Sequence[str], rows: Rows) -> None:
    names = _unique(header)
    for row in rows:
        record = {name: _json_cell(cell) for name, cell in zip(names, row, strict=True)}
        file.write(json.dumps(record, ensure_ascii=False, default=cell_text) + "\n")


def _json_cell(cell: Any) -> Any:
    """Return a cell as JSON can hold it, which has neither NaN nor infinity."""
    if is_missing(cell):
        return None
    return str(cell) if isinstance(cell, float) and math.isinf(cell) else cell


def _write_xlsx(path: Path, header: Sequence[str], rows: Rows, choices: Sequence[str], hidden: Hidden) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": str(path.parent)}
    workbook = xlsxwriter.Workbook(path, options)
    rows = iter(rows)
    sheet = workbook.add_worksheet("Texts")
    first = list(islice(rows, 20))
    wrapped = workbook.add_format({"text_wrap": True}) if choices else None
    moments = {kind: workbook.add_format({"num_format": form}) for kind, form in _MOMENT_FORMATS.items()}
    sheet.freeze_panes(1, 0)
    for number, column in enumerate(zip(header, *first, strict=True)):
        width = min(_WIDEST, 3 + max(len(_flat(cell)) for cell in column))
        sheet.set_column(number, number, width, options={"hidden": number in hidden.columns})
    # Excel takes a list of up to 255 characters, split at commas.
    if 0 < len(",".join(choices)) <= 255 and not any(mark in name for name in choices for mark in ',"'):
        sheet.data_validation(
            1,
            len(header) - 1,
            MAX_SHEET_ROWS - 1,
            len(header) - 1,
            {"validate": "list", "source": list(map(_whole, choices))},
        )

    def write(row: int, column: int, value: Any) -> None:
        if _is_xlsx_moment(value):
            sheet.write_datetime(row, column, value, next(moments[kind] for kind in moments if isinstance(value, kind)))
        # A spreadsheet keeps 15 digits, so a longer id has to be text. It has no infinity either.
        elif isinstance(value, int | float) and abs(value) < (10**15 if isinstance(value, int) else math.inf):
            (sheet.write_boolean if isinstance(value, bool) else sheet.write_number)(row, column, value)
        elif len(text := _whole(_flat(value))) > XLSX_CHARACTERS:
            raise InputError(f"Row {row + 1} has a cell longer than a workbook holds. {elsewhere}")
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for markup of its own.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            sheet.write_string(row, column, text, wrapped if len(text) > _WIDEST else None)

    elsewhere = f"End {option('out')} in .csv or .parquet."
    for row, values in enumerate(chain([header], first, rows)):
        require(row < MAX_SHEET_ROWS, f"A workbook holds {MAX_SHEET_ROWS:,} rows. {elsewhere}")
        if row + 1 in hidden.rows:
            sheet.set_row(row, options={"hidden": True})
        for place, value in enumerate(values):
            if not is_missing(value):
                write(row, place, value)
    try:
        workbook.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(f"Cannot write {path.name}: {error}") from error


def _is_xlsx_moment(value: Any) -> bool:
    """Tell whether a workbook can hold a value as a date or a time. Any other is written as text."""
    if isinstance(value, datetime.date) and value.toordinal() < _FIRST_XLSX_DAY.toordinal():
        return False
    return isinstance(value, datetime.date | datetime.time) and getattr(value, "tzinfo", None) is None


def _whole(text: str) -> str:
    """Spell out any half of an emoji, as no file can hold it."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _write_parquet(path: Path, header: Sequence[str], rows: Rows, types: Sequence[Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(
        [(_whole(name), kind or "string") for name, kind in zip(_unique(header), types, strict=True)]
    )
    remaining = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(remaining, 16_384)):
            columns = [
                list(column) if kind else [None if is_missing(cell) else _whole(_flat(cell)) for cell in column]
                for column, kind in zip(zip(*chunk, strict=True), types, strict=True)
            ]
            writer.write_table(pyarrow.table(columns, schema=schema))
