"""Many files that are one table: a folder, a glob or a list of paths. Each file is a shard."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from llp_lightning.common.errors import counted, listed, require
from llp_lightning.tables.formats.paths import FORMATS, READABLE, file_and_sheet, file_format
from llp_lightning.tables.table import TableSource

#: Says what has labelled a folder. A search passes over such a folder, unless it starts there.
MANIFEST = ".llp-lightning.json"
_WILDCARD = re.compile(r"[*?[]")
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Shards:
    """The files of one table below ``root``, in the order of their names. The ``others`` there are no tables."""

    name: str
    root: Path
    paths: list[Path]
    others: Sequence[Path] = ()

    @classmethod
    def of(cls, source: TableSource) -> "Shards | None":
        """Find the files that a source names. Return None if it is a single file, or no path at all."""
        if isinstance(source, list | tuple):
            if not (source and all(map(_is_path_of_table, source))):
                return None
            paths = [Path(one).expanduser() for one in source]
            root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
            return cls(f"{paths[0]} and the other files", root, paths)
        if not isinstance(source, str | os.PathLike):
            return None
        path = file_and_sheet(source)[0]
        if path.is_dir():
            root, found = path, _files_in([path], path)
        elif not path.exists() and _WILDCARD.search(str(path)):
            root = Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
            found = _files_in(_matches(str(path)), root)
        else:
            return None
        tables = [one for one in found if file_format(one) in READABLE]
        # Beside tables, a .txt is a note on them.
        paths = [one for one in tables if file_format(one) != ".txt"] or tables
        require(paths, f"{source} holds no table. Check its name, and save the tables as {FORMATS}.")
        return cls(os.fspath(source), root, paths, sorted(set(found) - set(paths)))

    @property
    def count(self) -> str:
        """Say how many files there are, and which are not read."""
        others = f", without {listed(map(str, map(self.relative, self.others)), 3)}" if self.others else ""
        return counted(len(self.paths), "file") + others

    def relative(self, path: Path) -> Path:
        return path.absolute().relative_to(self.root.absolute())

    def partitions(self, path: Path) -> dict[str, str]:
        """Return the columns that a file's folders state, as in ``month=2026-01/part-0.parquet``."""
        pairs = (unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder)
        return {name: "" if value == _NO_PARTITION_VALUE else value for name, value in pairs}


def _is_path_of_table(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    # A text may end in a file's name too, but then it has other words before that.
    has_suffix = len(item) < 4096 and file_format(Path(item)) in READABLE
    return has_suffix and (len(item.split()) == 1 or os.path.isfile(os.path.expanduser(item)))  # noqa: PTH111, PTH113


def _matches(pattern: str) -> Iterator[Path]:
    # Unlike Path.glob, this follows links to folders.
    return map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207


def _files_in(places: Iterable[Path], root: Path) -> list[Path]:
    """List these files, and those in these folders, but for such as ``_SUCCESS`` and what ``label`` has written."""

    def counts(path: Path) -> bool:
        below = path.relative_to(root)
        if path.is_dir() or any(part.startswith((".", "_", "~$")) and "=" not in part for part in below.parts):
            return False
        return not any((root / folder / MANIFEST).exists() for folder in below.parents[:-1])

    found = (one for place in places for one in (place, *_matches(f"{glob.escape(str(place))}/**")))
    return sorted(set(filter(counts, found)))
