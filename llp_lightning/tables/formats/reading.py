"""Open any supported table."""

import os
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from llp_lightning.common.errors import InputError, require
from llp_lightning.tables.formats.delimited import delimited_rows
from llp_lightning.tables.formats.grid import table_in_grid
from llp_lightning.tables.formats.records import json_lines_table, parquet_table
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.formats.workbooks import workbook_rows
from llp_lightning.tables.limits import MAX_COLUMNS
from llp_lightning.tables.table import Table, TableSource, TableStream, folded

FORMATS = ".csv, .tsv, .jsonl (each also .gz), .xlsx or .parquet"


def file_format(path: Path) -> str:
    """The suffix that names a file's format.

    >>> file_format(Path("Reviews.2024.CSV.gz"))
    '.csv'
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def existing_file(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file and the sheet that ``book.xlsx#Sheet`` or a plain path names."""
    path, sheet = Path(source).expanduser(), None
    book, mark, rest = str(path).rpartition("#")
    if mark and book.lower().endswith((".xlsx", ".xlsm")):
        path, sheet = Path(book), rest
    require(not path.is_dir(), f"{path} is a folder. Name a file in it.")
    require(path.exists(), f"{path} does not exist. Check its name and folder.")
    require(path.is_file(), f"{path} is not an ordinary file. Save its content to one.")
    require(os.access(path, os.R_OK), f"{path} cannot be read. Check its permissions.")
    return path, sheet


def open_table(
    source: TableSource, role: str, expected_headers: Iterable[str] = (), short_rows: bool = False
) -> TableStream:
    """Read a table's header now, and its rows on demand.

    Args:
        source: A path or an object.
        role: What to call an object in messages, such as ``"texts"``.
        expected_headers: Names that help to tell the header from title rows.
        short_rows: Whether a CSV row may have fewer cells than the header, as a footnote has.
    """
    if isinstance(source, str | os.PathLike):
        stream = _open_file(source, {folded(name) for name in expected_headers if name}, short_rows)
    else:
        from llp_lightning.tables.formats.objects import object_table

        stream = object_table(source, role)
    require(len(stream.header) <= MAX_COLUMNS, f"{stream.name} has over {MAX_COLUMNS:,} columns. Remove some.")
    for name, count in Counter(folded(name) for name in stream.header if name).most_common(1):
        require(count == 1, f"{stream.name} has {count} columns named {name!r}. Rename all but one.")
    return stream


def read_table(
    source: TableSource, role: str = "given", expected_headers: Iterable[str] = (), short_rows: bool = False
) -> Table:
    """Read a whole table; the arguments are those of :func:`open_table`."""
    table = open_table(source, role, expected_headers, short_rows).take()
    require(table.rows, f"{table.name} has no rows of data. Add some below its header.")
    return table


def _open_file(source: str | os.PathLike[str], expected_headers: set[str], short_rows: bool) -> TableStream:
    path, sheet = existing_file(source)
    suffix = file_format(path)
    if suffix in (".xlsx", ".xlsm"):
        rows, note = workbook_rows(path, sheet)
        return table_in_grid(str(source), rows, expected_headers, [note], pad=True)
    if suffix == ".parquet":
        return parquet_table(path)
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_table(TextFile(path))
    if suffix == ".txt" and not _is_tab_delimited(TextFile(path)):
        file = TextFile(path)
        lines = enumerate(([line.rstrip("\r\n")] for line in file.lines()), 1)
        return TableStream(str(path), ["text"], lines, [file.encoding_name, "a text a line"])
    if suffix in (".csv", ".tsv", ".txt"):
        file = TextFile(path)
        rows, delimiter = delimited_rows(file, expected_headers)
        return table_in_grid(str(path), rows, expected_headers, [file.encoding_name, delimiter], pad=short_rows)
    raise InputError(
        f"{path} is not in a format that can be read. Save it as {FORMATS}, or as .txt with a text a line."
    )


def _is_tab_delimited(file: TextFile) -> bool:
    """Excel saves a table as .txt too: a header of short names, and tabs in the lines below."""
    header, *rows = [line.strip("\r\n").split("\t") for line in islice(file.lines(), 50)] or [[]]
    is_header = len(header) > 1 and all(len(name.split()) <= 3 for name in header)
    return is_header and sum(len(row) == len(header) for row in rows) > len(rows) / 2
