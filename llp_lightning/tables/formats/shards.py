"""Many files that are one table: a folder, a glob or a list of paths. Each file is a shard."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from llp_lightning.common.errors import require
from llp_lightning.tables.formats.paths import FORMATS, READABLE, file_and_sheet, file_format
from llp_lightning.tables.table import TableSource

#: Says what has labelled a folder. A search passes over such a folder, unless it starts there.
MANIFEST = ".llp-lightning.json"
_WILDCARD = re.compile(r"[*?[]")
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Shards:
    """The files of one table, in the order of their names. All lie below ``root``."""

    name: str
    root: Path
    paths: list[Path]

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
            root, paths = path, _tables_among(path.rglob("*"), path)
        elif not path.exists() and _WILDCARD.search(str(path)):
            root = Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
            matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
            paths = _tables_among((one for match in matches for one in (match, *match.rglob("*"))), root)
        else:
            return None
        require(paths, f"{source} holds no table. Check its name, and save the tables as {FORMATS}.")
        return cls(os.fspath(source), root, paths)

    def relative(self, path: Path) -> Path:
        return path.absolute().relative_to(self.root.absolute())

    def partitions(self, path: Path) -> dict[str, str]:
        """Return the columns that a file's folders state, as in ``month=2026-01/part-0.parquet``."""
        pairs = (unquote(folder).split("=", 1) for folder in self.relative(path).parent.parts if "=" in folder)
        return {name: "" if value == _NO_PARTITION_VALUE else value for name, value in pairs}


def _is_path_of_table(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    # A text may end in a file's name too, but then it has other words before that.
    has_suffix = len(item) < 4096 and file_format(Path(item)) in READABLE
    return has_suffix and (len(item.split()) == 1 or os.path.isfile(os.path.expanduser(item)))  # noqa: PTH111, PTH113


def _tables_among(paths: Iterator[Path], root: Path) -> list[Path]:
    """Leave out what engines and editors put beside tables, such as ``_SUCCESS``, and what ``label`` has written."""

    def is_table(path: Path) -> bool:
        below = path.relative_to(root)
        is_hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in below.parts)
        if is_hidden or file_format(path) not in READABLE or path.is_dir():
            return False
        return not any((root / folder / MANIFEST).exists() for folder in below.parents[:-1])

    tables = sorted(set(filter(is_table, paths)))
    # Beside tables, a .txt is a note on them.
    return [path for path in tables if file_format(path) != ".txt"] or tables
