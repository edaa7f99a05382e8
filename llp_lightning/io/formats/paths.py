"""What a file's name says of it."""

import gzip
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import require
from llp_lightning._utils.urls import as_path, is_remote, open_start
from llp_lightning.io.formats.workbooks import WORKBOOKS
from llp_lightning.io.limits import MAX_LINE_CHARACTERS

FORMATS = ".csv, .tsv, .jsonl (each also .gz), .xlsx or .parquet"
READABLE = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", *WORKBOOKS)
#: These may also be written as .gz.
PACKABLE = (".csv", ".tsv", ".jsonl")
WRITABLE = (*PACKABLE, ".parquet", ".xlsx")
_BYTES_A_PEEK = 4096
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
    with suppress(OSError, ValueError, EOFError, RecursionError, zlib.error), open_start(path) as stored:
        file: Any = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
        if (start := file.read(_BYTES_A_PEEK)).startswith(b"PAR1"):
            return ".parquet"
        if named in (".json", "") and isinstance(json.loads(_first_line(start, file)), dict):
            return ".jsonl"
    return named


def _first_line(start: bytes, file: Any) -> bytes:
    return (start if b"\n" in start else start + file.read(MAX_LINE_CHARACTERS)).partition(b"\n")[0]


def file_and_sheet(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``book.xlsx#Sheet`` into the file and the sheet. A plain path has no sheet."""
    named = None if is_remote(source) else _WITH_SHEET.fullmatch(os.fspath(source))
    return (as_path(named[1]), named[2]) if named else (as_path(source), None)


def without_sheet(name: str | os.PathLike[str]) -> str:
    path = os.path.expanduser(name)  # noqa: PTH111
    return named[1] if (named := _WITH_SHEET.fullmatch(path)) else path


def existing_file(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split a path as :func:`file_and_sheet` does, and check that the file can be read."""
    path, sheet = file_and_sheet(source)
    require(path.exists(), f"{path} does not exist. Check its name and folder.")
    require(path.is_file(), f"{path} is a folder, or no ordinary file. Name a file that is saved on a disk.")
    require(is_remote(path) or os.access(path, os.R_OK), f"{path} cannot be read. Check its permissions.")
    return path, sheet
