"""What a file's name says of it."""

import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from llp_lightning._utils.errors import require
from llp_lightning._utils.urls import refuse_url
from llp_lightning.io.formats.text_files import open_unzipped
from llp_lightning.io.formats.workbooks import WORKBOOKS
from llp_lightning.io.limits import MAX_LINE_CHARACTERS

FORMATS = ".csv, .tsv, .jsonl (each also .gz), .xlsx or .parquet"
READABLE = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", *WORKBOOKS)
#: These may also be written as .gz.
PACKABLE = (".csv", ".tsv", ".jsonl")
WRITABLE = (*PACKABLE, ".parquet", ".xlsx")
_WITH_SHEET = re.compile(rf"(?i)(.*(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.*)")


def file_format(path: Path) -> str:
    """Return the suffix that names a file's format.

    >>> file_format(Path("Reviews.2024.CSV.gz"))
    '.csv'
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stored_format(path: Path) -> str:
    """Return a file's format, also where its name does not say it.

    Hive and Athena write Parquet without a suffix, and Spark writes JSON Lines as .json.
    """
    named = file_format(path)
    if named in READABLE:
        return named
    with suppress(OSError, ValueError, EOFError, RecursionError, zlib.error), open_unzipped(path) as file:
        if file.peek(4).startswith(b"PAR1"):
            return ".parquet"
        if named in (".json", "") and isinstance(json.loads(file.readline(MAX_LINE_CHARACTERS)), dict):
            return ".jsonl"
    return named


def file_and_sheet(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``book.xlsx#Sheet`` into the file and the sheet. A plain path has no sheet."""
    path = os.path.expanduser(source)  # noqa: PTH111
    named = _WITH_SHEET.fullmatch(path)
    return (Path(named[1]), named[2]) if named else (Path(path), None)


def existing_file(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split a path as :func:`file_and_sheet` does, and check that the file can be read."""
    refuse_url(source)
    path, sheet = file_and_sheet(source)
    require(path.exists(), f"{path} does not exist. Check its name and folder.")
    require(path.is_file(), f"{path} is a folder, or no ordinary file. Name a file that is saved on a disk.")
    require(os.access(path, os.R_OK), f"{path} cannot be read. Check its permissions.")
    return path, sheet
