"""Many files that are one table: a folder, a glob or a list of paths. Each file is a shard."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from llp_lightning._utils.errors import InputError, counted, listed, require
from llp_lightning._utils.urls import as_path, is_path, is_remote, lies_in, reaching
from llp_lightning.io.formats.paths import (
    FORMATS,
    READABLE,
    existing_file,
    file_and_sheet,
    file_format,
    stored_format,
)
from llp_lightning.io.formats.table_logs import LOGS, MANIFEST, superseded
from llp_lightning.io.formats.text_files import open_unzipped
from llp_lightning.io.table import TableSource

_WILDCARD = re.compile(r"[*?[]")
# Files that hold rows which we cannot read. A name with a digit and no suffix is that of Hive's own text files.
_OTHER_DATA = re.compile(
    r"(?i).*\.(orc|avro|arrow|feather|ipc|(csv|tsv|jsonl?|ndjson|parquet)\.(zst|bz2|xz|zip|lz4|snappy))|[^.]*\d[^.]*(\.gz)?"
)
_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)")
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Shards:
    """The files of one table below ``root``, in the order of their names.

    Attributes:
        others: The files there that are passed over, as they are no tables, are set aside by their names or
            are links to files that are read.
        dropped: How many more there are, which a table's own log does not count as part of it.
    """

    name: str
    root: Path
    paths: list[Path]
    others: Sequence[Path] = ()
    dropped: int = 0

    @classmethod
    def of(cls, source: TableSource) -> "Shards | None":
        """Find the files that a source names. Return None if it is a single file, or no path at all."""
        if isinstance(source, list | tuple):
            if not (source and all(map(_is_path_of_table, source))):
                return None
            paths = list(map(as_path, source))
            above = paths[0].absolute().parents
            root = next((folder for folder in above if all(_is_below(path, folder) for path in paths)), None)
            if root is None:
                raise InputError(f"{listed(map(str, paths), 3)} are not all on one disk or in one bucket. Copy them.")
            return cls(f"{without_partitions(str(paths[0]))} and the other files", root, paths)
        if not is_path(source):
            return None
        path = file_and_sheet(source)[0]
        if path.is_dir():
            root, found = path, _files_in([path], path)
        elif not path.exists() and _WILDCARD.search(str(path)):
            root = next(folder for folder in path.parents if not _WILDCARD.search(str(folder)))
            found = _files_in(_matches(path), root)
        else:
            return None
        old = superseded(found)
        shown = [file for file in found if file not in old and not _is_set_aside(_relative(file, root))]
        tables = _tables_among(shown)
        unread = set(shown) - set(tables)
        if data := sorted(
            file for file in unread if _OTHER_DATA.fullmatch(file.name) and existing_file(file)[0].stat().st_size
        ):
            raise InputError(
                f"{data[0]} seems to hold rows, in a format that cannot be read. Save it as {FORMATS}. To do without "
                f"it, name the other files by a pattern, such as {str(root / '*.parquet')!r}."
            )
        require(tables, f"{source} holds no table. Check its name, and save the tables as {FORMATS}.")
        paths = _each_once(tables, root)
        dropped = {file for file in old if stored_format(file) == stored_format(paths[0])}
        aside = {file for file in set(found) - set(paths) - dropped if stored_format(file) in READABLE}
        return cls(str(source), root, paths, sorted(unread | aside), len(dropped))

    @property
    def count(self) -> str:
        """Say how many files there are, and how many more are no part of their table."""
        return counted(len(self.paths), "file") + (
            f", without {self.dropped:,} that its log does not list" if self.dropped else ""
        )

    @property
    def warnings(self) -> list[str]:
        names = listed(map(str, map(self.relative, self.others)))
        return [f"{self.name} is read without {counted(len(self.others), 'file')}: {names}."] if self.others else []

    def relative(self, path: Path) -> Path:
        return _relative(path.absolute(), self.root.absolute())

    def partitions(self, path: Path) -> dict[str, str]:
        """Return the columns that a file's folders state, as in ``month=2026-01/part-0.parquet``."""
        pairs = (unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder)
        return {name: "" if value == _NO_PARTITION_VALUE else value for name, value in pairs}


def without_partitions(note: str) -> str:
    """Hide the values in paths' folders, which may be groups' keys.

    >>> without_partitions("lake/shop=Up/part-0.parquet")
    'lake/shop=…/part-0.parquet'
    """
    return re.sub(r"(?<=\w=)[^/\\\n]+(?=[/\\])", "…", note)


def _is_below(path: Path, folder: Path) -> bool:
    return lies_in(path, folder) if is_remote(path) or is_remote(folder) else path.absolute().is_relative_to(folder)


def _relative(path: Path, root: Path) -> Path:
    return Path(str(path.relative_to(root)))


def _each_once(paths: Sequence[Path], root: Path) -> list[Path]:
    """Of the paths that lead to one file, as through a link ``latest``, keep the file's own or else the shortest."""
    real = {path: path.resolve() for path in paths}
    top = root.resolve()
    worst_first = sorted(
        paths, key=lambda path: (real[path] == top / _relative(path, root).as_posix(), -len(path.parts))
    )
    return sorted({real[path]: path for path in worst_first}.values())


def _is_set_aside(path: Path) -> bool:
    """Tell whether a file is such as ``_old.csv``, or lies in a folder such as ``_temporary``."""
    return any(part.startswith("_") and "=" not in part for part in path.parts)


def _tables_among(files: Sequence[Path]) -> list[Path]:
    """Beside tables, a .txt is a note on them, and so is a .json of one line that is not named as a shard is."""

    def may_be_a_note(path: Path) -> bool:
        if file_format(path) != ".json" or any(map(str.isdigit, path.name)):
            return file_format(path) == ".txt"
        with open_unzipped(path) as file:
            return not (file.readline() and file.readline().strip())

    tables = [path for path in files if stored_format(path) in READABLE]
    return [path for path in tables if not may_be_a_note(path)] or tables


def _is_path_of_table(item: object) -> bool:
    if not isinstance(item, str):
        return is_path(item)
    # A text may end in a file's name too, but then it has other words before that.
    has_suffix = len(item) < 4096 and file_format(Path(item)) in READABLE
    return has_suffix and (len(item.split()) == 1 or os.path.isfile(os.path.expanduser(item)))  # noqa: PTH111, PTH113


def _matches(pattern: Any) -> Iterator[Path]:
    if not is_remote(pattern):
        # Unlike Path.glob, this follows links to folders.
        return map(Path, glob.iglob(str(pattern), recursive=True))  # noqa: PTH207
    with reaching(pattern):
        return map(pattern.with_segments, pattern.fs.glob(pattern.path))


def _files_at(place: Any) -> Iterable[Path]:
    """List a file, or all those below a folder."""
    if not is_remote(place):
        return (path for path in (place, *_matches(f"{glob.escape(str(place))}/**")) if not path.is_dir())
    with reaching(place):
        # A console marks a folder by an empty file whose name ends in a slash.
        return [place.with_segments(name) for name in place.fs.find(place.path) if not name.endswith("/")]


def _files_in(places: Iterable[Path], root: Path) -> list[Path]:
    """List the files at these places, but for hidden ones, markers, logs and what ``label`` has written."""

    @cache
    def has_results(folder: Path) -> bool:
        return (root / folder.as_posix() / MANIFEST).exists()

    def counts(path: Path) -> bool:
        below = _relative(path, root)
        if _MARKER.fullmatch(path.name) or any(part.startswith((".", "~$")) or part in LOGS for part in below.parts):
            return False
        return not any(map(has_results, below.parents[:-1]))

    return sorted(set(filter(counts, (file for place in places for file in _files_at(place)))))
