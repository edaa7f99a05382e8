"""Write a table row by row, so that a spreadsheet never takes a text for a formula."""

import csv
import gzip
import json
import math
import operator
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.staging import check_writable, staged
from llp_lightning._utils.texts import cell_text, is_missing
from llp_lightning._utils.urls import refuse_url
from llp_lightning.io.formats.cells import add_formula_guard, flat, whole
from llp_lightning.io.formats.paths import FORMATS, PACKABLE, WRITABLE, file_format
from llp_lightning.io.formats.xlsx_writing import Layout, write_xlsx

Rows = Iterable[Sequence[Any]]


def check_table_path(path: Path, overwrite: bool, as_page: bool = False) -> None:
    """Fail now, rather than after the work, if a table cannot be written here. ``as_page`` allows .html too."""
    refuse_url(path)
    is_packed = path.suffix.lower() == ".gz"
    allowed = PACKABLE if is_packed else [*WRITABLE, *([".html"] if as_page else [])]
    require(not path.is_dir(), f"{path} is a folder. Name a file for {option('out')}.")
    require(file_format(path) in allowed, f"Cannot write {path}. End its name in {'.html, ' * as_page}{FORMATS}.")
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
    overwrite: bool = False,
    layout: Layout | None = None,
    keeps: bool = True,
) -> None:
    """Write in the format that the name says. The file appears only once it is whole.

    ``arrow_types`` are the columns' types in Parquet: a pyarrow type, its name, or None for text. ``keeps`` is as
    for :func:`staged`.
    """
    suffix = file_format(path)
    guards = 0
    with staged(path, may_replace=lambda found: overwrite and not found.is_dir(), keeps=keeps) as draft:
        if suffix == ".xlsx":
            write_xlsx(draft, header, rows, layout or Layout())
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
        plain = [str(cell) if isinstance(cell, float) and cell == cell else flat(cell) for cell in row]
        cells = list(map(add_formula_guard, plain))
        guards += sum(map(operator.ne, cells, plain))
        writer.writerow(cells)
    return guards


def _column_names(header: Sequence[str]) -> list[str]:
    return [name or f"Unnamed: {place}" for place, name in enumerate(header)]


def _write_json_lines(file: IO[str], header: Sequence[str], rows: Rows) -> None:
    names = _column_names(header)
    for row in rows:
        record = {name: _json_cell(cell) for name, cell in zip(names, row, strict=True)}
        file.write(json.dumps(record, ensure_ascii=False, default=cell_text) + "\n")


def _json_cell(cell: Any) -> Any:
    """Return a cell as JSON can hold it, which has neither NaN nor infinity."""
    if is_missing(cell):
        return None
    return str(cell) if isinstance(cell, float) and math.isinf(cell) else cell


def _write_parquet(path: Path, header: Sequence[str], rows: Rows, types: Sequence[Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(
        [(whole(name), kind or "string") for name, kind in zip(_column_names(header), types, strict=True)]
    )
    remaining = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(remaining, 16_384)):
            columns = [
                list(column) if kind else [None if is_missing(cell) else whole(flat(cell)) for cell in column]
                for column, kind in zip(zip(*chunk, strict=True), types, strict=True)
            ]
            writer.write_table(pyarrow.table(columns, schema=schema))
