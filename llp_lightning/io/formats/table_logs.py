"""Table formats that keep a log beside their files. Deleted rows stay on the disk, and only the log tells which."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from llp_lightning._utils.errors import InputError, reason_of, refusing_damage, require
from llp_lightning._utils.urls import is_remote, lies_in, reaching

#: Says what has labelled a folder. A search passes over such a folder, unless it starts there.
MANIFEST = ".llp-lightning.json"
_DELTA_LOG, _STREAM_LOG = "_delta_log", "_spark_metadata"
#: The folders of the logs that we read: Delta's, and that of Spark's structured streaming.
LOGS = (_DELTA_LOG, _STREAM_LOG)
# What shows another format's log, in its table's folder.
_OTHER_LOGS = {"metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}
_EXPORT = "Write its rows to plain Parquet files, and name those."


def superseded(paths: Sequence[Path]) -> set[Path]:
    """Return those of some files that lie in a table with a log, and are no part of its latest version."""

    @cache
    def table_around(folder: Path) -> Path | None:
        try:
            for pattern, kind in _OTHER_LOGS.items():
                require(not any(folder.glob(pattern)), f"{folder} is {kind} table, whose log we cannot read. {_EXPORT}")
            if any((folder / log).is_dir() for log in LOGS):
                return folder
        except PermissionError:
            # The keys of a store may end at this folder.
            return None
        is_top = folder.parent == folder or (folder / MANIFEST).exists()
        return None if is_top else table_around(folder.parent)

    by_table = defaultdict(list)
    for path in paths:
        if table := table_around(path.parent.resolve()):
            by_table[table].append(path)
    old = _replaced_on_databricks(paths)
    for table, found in by_table.items():
        current = _files_of_delta_table(table) if (table / _DELTA_LOG).is_dir() else _files_of_stream(table, found)
        old |= {path for path in found if path.resolve() not in current}
    return old


def _files_of_delta_table(table: Path) -> set[Path]:
    import deltalake

    try:
        with _log_on_disk(table) as local:
            log = deltalake.DeltaTable(local)
            names = log.get_add_actions().column("path").to_pylist()
            marks_deleted_rows = "deletionVectors" in (log.protocol().reader_features or ())
            hides_rows = marks_deleted_rows and log.deletion_vectors().read_all().num_rows
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise InputError(f"Cannot read the log of the Delta table {table}: {reason_of(error)}. {_EXPORT}") from error
    require(not hides_rows, f"The Delta table {table} has deletion vectors, so its files hold deleted rows. {_EXPORT}")
    require(
        log.metadata().configuration.get("delta.columnMapping.mode", "none") == "none",
        f"The Delta table {table} has column mapping, so its files have other columns than it has. {_EXPORT}",
    )
    files = {(table / unquote(urlsplit(name).path)).resolve() for name in names}
    if missing := [file for file in files if not (lies_in(file, table) and file.is_file())]:
        raise InputError(f"The Delta table {table} lacks {min(missing)}, which its log names. Copy the whole table.")
    return files


@contextmanager
def _log_on_disk(table: Any) -> Iterator[Path]:
    """Copy a remote table's log, as deltalake would reach the store by other settings than fsspec's."""
    if not is_remote(table):
        yield table
        return
    with TemporaryDirectory(prefix="llp-lightning-") as folder:
        with reaching(table):
            table.fs.get(f"{(table / _DELTA_LOG).path}/", f"{folder}/{_DELTA_LOG}", recursive=True)
        yield Path(folder)


def _replaced_on_databricks(paths: Sequence[Path]) -> set[Path]:
    """Beside plain files, Databricks marks each write's start, and its commit with the files that it replaces."""
    old = set()
    for folder in {path.parent for path in paths}:
        for start in folder.glob("_started_*"):
            number = start.name.removeprefix("_started_")
            if not (folder / f"_committed_{number}").exists():
                old |= set(folder.glob(f"*-tid-{number}-*"))
        for commit in folder.glob("_committed_[0-9]*"):
            with refusing_damage(commit, _EXPORT):
                old |= {folder / name for name in json.loads(commit.read_bytes())["removed"]}
    return old & set(paths)


def _files_of_stream(table: Path, found: Sequence[Path]) -> set[Path]:
    """Any other file is what a failed task has left. The log has the paths of the machine that wrote it."""
    names = set()
    for batch in (table / _STREAM_LOG).glob("[0-9]*"):
        with refusing_damage(batch, _EXPORT):
            _version, *entries = batch.read_text(encoding="utf-8").splitlines()
            names |= {unquote(json.loads(entry)["path"]).rpartition("/")[2] for entry in entries}
    return {path.resolve() for path in found if path.name in names}
