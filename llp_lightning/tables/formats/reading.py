"""Open any supported table."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from llp_lightning.common.errors import option, require
from llp_lightning.tables.formats.delimited import delimited_rows
from llp_lightning.tables.formats.grid import below_header, check_header
from llp_lightning.tables.formats.records import json_lines_table, parquet_table
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.formats.workbooks import WORKBOOKS, workbook_grid
from llp_lightning.tables.table import Table, TableSource, TableStream, folded

FORMATS = ".csv, .tsv, .jsonl (each also .gz), .xlsx or .parquet"
_WITH_SHEET = re.compile(rf"(?i)(.*(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.*)")


def file_format(path: Path) -> str:
    """Return the suffix that names a file's format.

    >>> file_format(Path("Reviews.2024.CSV.gz"))
    '.csv'
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_and_sheet(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``book.xlsx#Sheet`` into the file and the sheet. A plain path has no sheet."""
    path = os.path.expanduser(source)  # noqa: PTH111
    named = _WITH_SHEET.fullmatch(path)
    return (Path(named[1]), named[2]) if named else (Path(path), None)


def existing_file(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split a path as :func:`file_and_sheet` does, and check that the file can be read."""
    path, sheet = file_and_sheet(source)
    require(path.exists(), f"{path} does not exist. Check its name and folder.")
    require(path.is_file(), f"{path} is a folder, or no ordinary file. Name a file that is saved on a disk.")
    require(os.access(path, os.R_OK), f"{path} cannot be read. Check its permissions.")
    return path, sheet


def open_table(
    source: TableSource, role: str, expected_headers: Iterable[str] = (), encoding: str | None = None
) -> TableStream:
    """Read a table's header now, and its rows on demand.

    Args:
        source: A path or an object.
        role: What to call an object in messages. Only a table of ``"keywords"`` may have short rows.
        expected_headers: Names that help to tell the header from title rows.
        encoding: That of a text file, if it is not Unicode and the one that is found is wrong.
    """
    expected = {folded(name) for name in expected_headers if name}
    stream = open_grid(source, role, expected, encoding)
    if not stream.header:
        is_workbook = file_format(file_and_sheet(source)[0]) in WORKBOOKS
        stream = below_header(stream, expected, pad=is_workbook or role == "keywords")
    check_header(stream.name, stream.header)
    return stream


def read_table(
    source: TableSource, role: str = "given", expected_headers: Iterable[str] = (), encoding: str | None = None
) -> Table:
    """Read a whole table; the arguments are those of :func:`open_table`."""
    table = open_table(source, role, expected_headers, encoding).take()
    require(table.rows, f"{table.name} has no rows of data. Add some below its header.")
    return table


def open_grid(source: TableSource, role: str, expected: set[str], encoding: str | None) -> TableStream:
    """Open a source as rows of cells. They have a header only if the format itself has one, as Parquet does."""
    if not isinstance(source, str | os.PathLike):
        from llp_lightning.tables.formats.objects import object_table

        return object_table(source, role)
    path, sheet = existing_file(source)
    suffix = file_format(path)
    if suffix in (*WORKBOOKS, ".parquet"):
        stream = parquet_table(path) if suffix == ".parquet" else workbook_grid(str(source), path, sheet)
        if encoding:
            stream.notes.append(f"which needs no {option('encoding')}")
        return stream
    require(
        suffix in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson"),
        f"{path} is not in a format that can be read. Save it as {FORMATS}, or as .txt with a text a line.",
    )
    file = TextFile(path, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_table(file)
    if suffix == ".txt" and not _is_tab_delimited(file):
        lines = enumerate(([line.rstrip("\r\n")] for line in file.lines()), 1)
        return TableStream(str(path), ["text"], lines, notes=[file.encoding, "a text a line"])
    rows, delimiter = delimited_rows(file, expected, has_prose=role not in ("keywords", "proportions"))
    return TableStream(str(path), [], rows, notes=[file.encoding, delimiter])


def _is_tab_delimited(file: TextFile) -> bool:
    """Tell whether a .txt file is a table as Excel saves it: a header of short names, and tabs in every line."""
    header, *rows = [line.strip("\r\n").split("\t") for line in islice(file.lines(), 50)] or [[]]
    is_header = len(header) > 1 and all(len(name.split()) <= 3 for name in header)
    return is_header and sum(len(row) == len(header) for row in rows) > len(rows) / 2
