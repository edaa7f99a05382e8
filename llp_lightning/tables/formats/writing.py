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

from llp_lightning.common.errors import InputError, counted, option, require
from llp_lightning.common.messages import say
from llp_lightning.common.staging import check_writable, staged
from llp_lightning.common.texts import cell_text, is_missing
from llp_lightning.tables.formats.reading import FORMATS, file_format
from llp_lightning.tables.table import Percent

Rows = Iterable[Sequence[Any]]

_PLAIN_NUMBER = re.compile(r"[+-][\d.,]+(e[+-]?\d+)?%?|[+-]", re.IGNORECASE)
_XLSX_ROWS, XLSX_CHARACTERS = 1_048_576, 32_767
_WIDEST = 80
_MOMENT_FORMATS = {datetime.datetime: "yyyy-mm-dd h:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "h:mm:ss"}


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
    path: Path,
    header: Sequence[str],
    rows: Rows,
    arrow_types: Sequence[Any] | None = None,
    choices: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """Write in the format that the name says. The file appears only once it is whole.

    ``arrow_types`` are the columns' types in Parquet: a pyarrow type, its name, or None for text.
    ``choices`` make a drop-down list in a workbook's last column.
    """
    suffix, notes = file_format(path), []
    with staged(path, may_replace=lambda found: overwrite and not found.is_dir()) as draft:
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
                    notes = _write_delimited(file, "\t" if suffix == ".tsv" else ",", chain([header], rows))
    if notes:
        say(f"{path}: {', and '.join(notes)}. To see texts as they are, end {option('out')} in .xlsx.")


def _write_delimited(file: IO[str], delimiter: str, rows: Rows) -> list[str]:
    """Returns what a spreadsheet will show otherwise than it is."""
    writer, guards, is_ascii = csv.writer(file, delimiter=delimiter), 0, True
    for row in rows:
        cells = list(map(guarded, row))
        guards += sum(cell[:1] == "'" and cell != own for cell, own in zip(cells, row, strict=True))
        is_ascii = is_ascii and "".join(cells).isascii()
        writer.writerow(cells)
    notes = [f"an apostrophe keeps {counted(guards, 'cell')} from being run as a formula"] * bool(guards)
    return notes + ["Excel will garble its accents and emoji unless you import it as UTF-8"] * (not is_ascii)


def guarded(cell: Any) -> str:
    """A CSV cell, with an apostrophe before what a spreadsheet would run as a formula.

    >>> guarded("=1+1"), guarded("-3.5"), guarded("@home")
    ("'=1+1", '-3.5', "'@home")
    """
    text = repr(cell) if type(cell) in (float, Percent) and cell == cell else _flat(cell)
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
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": str(path.parent), "nan_inf_to_errors": True}
    workbook, rows = xlsxwriter.Workbook(path, options), iter(rows)
    sheet, first = workbook.add_worksheet("Texts"), list(islice(rows, 20))
    wrapped = workbook.add_format({"text_wrap": True}) if choices else None
    moments = {kind: workbook.add_format({"num_format": form}) for kind, form in _MOMENT_FORMATS.items()}
    sheet.freeze_panes(1, 0)
    for number, column in enumerate(zip(header, *first, strict=True)):
        sheet.set_column(number, number, min(_WIDEST, 3 + max(len(_flat(cell)) for cell in column)))
    # Excel takes a list of up to 255 characters, split at commas.
    if 0 < len(",".join(choices)) <= 255 and not any(mark in name for name in choices for mark in ',"'):
        sheet.data_validation(
            1,
            len(header) - 1,
            _XLSX_ROWS - 1,
            len(header) - 1,
            {"validate": "list", "source": list(map(_whole, choices))},
        )

    def write(row: int, column: int, value: Any) -> None:
        if isinstance(value, datetime.date | datetime.time) and getattr(value, "tzinfo", None) is None:
            sheet.write_datetime(row, column, value, next(moments[kind] for kind in moments if isinstance(value, kind)))
        # A spreadsheet keeps 15 digits, so a longer id has to be text.
        elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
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
        require(row < _XLSX_ROWS, f"A workbook holds {_XLSX_ROWS:,} rows. {elsewhere}")
        for place, value in enumerate(values):
            if not is_missing(value):
                write(row, place, value)
    try:
        workbook.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(f"Cannot write {path.name}: {error}") from error


def _whole(text: str) -> str:
    """Half an emoji is spelled out, as no file can hold it."""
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
