"""The folder of results: a file for each shard, and a manifest that says what has labelled them."""

import secrets
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.staging import check_writable, leftovers_of
from llp_lightning._utils.urls import is_remote, lies_in, open_start, version_of
from llp_lightning.inference.lakes.claim import Claim, locked, read_manifest, write_manifest
from llp_lightning.io.formats.paths import WRITABLE, file_format, stored_format
from llp_lightning.io.formats.reading import open_table
from llp_lightning.io.formats.shards import Shards
from llp_lightning.io.formats.table_logs import MANIFEST, superseded
from llp_lightning.io.labels.corrections import PREDICTED
from llp_lightning.io.table import EmptyTableError

_BYTES_READ = 1 << 20

#: For each result, by its path in the folder, the stamp of the shard that it was made from.
Stamps = dict[str, str]


@contextmanager
def claimed(
    out: Path, shards: Shards, settings: Mapping[str, Any], overwrite: bool
) -> Iterator[tuple[Claim, dict[Path, Path]]]:
    """Hold the folder ``out`` for a run with these ``settings``. Also yield the target of each unfinished shard."""
    names = {path: _result_name(shards.relative(path), stored_format(path)).as_posix() for path in shards.paths}
    _check_place(out, names)
    with locked(out):
        if not is_remote(out):
            _clear_scratch([out / MANIFEST, *(out / name for name in names.values())])
        stored = read_manifest(out)
        stamps = {name: _stamp(source) for source, name in names.items()}
        is_same = settings.items() <= stored.get("settings", {}).items()
        token = (is_same and not overwrite and stored.get("run")) or secrets.token_hex(8)
        earlier = {name: stamp for name, stamp in stored.get("files", {}).items() if _is_result(out, name)}
        for name in stamps:
            require(
                name in earlier or not _is_written(out / name),
                f"{out / name} is no result of `label`, and is left alone. Move it, or choose another {option('out')}.",
            )
        if overwrite:
            # This stops any other run. Without settings, no stop can leave an old result that passes for a new one.
            write_manifest(out, emptied := {"run": token, "files": stored.get("files", {})}, stored)
            stored = emptied
            _forget_listings(out)
            for name in filter(partial(_is_result, out), stored["files"]):
                (out / name).unlink()
            earlier = {}
        elif earlier:
            require(is_same, f"{out} was begun by another model, or with other options. {_ways_out()}")
        moves = _renamed_results(out, shards, earlier, stamps)
        for source, name in names.items():
            require(
                earlier.get(name, stamps[name]) == stamps[name],
                f"{out / name} is no result of {source} as that is now. Delete it to have only that written again. "
                f"{_ways_out()}",
            )
        manifest = {"run": token, "settings": settings, "files": earlier | stamps}
        if manifest != stored:
            write_manifest(out, manifest, stored)
        for old, new in moves.items():
            (out / new).parent.mkdir(parents=True, exist_ok=True)
            (out / old).rename(out / new)
        if moves:
            say(f"Renamed, as their sources were: {listed(moves.values(), 3)}.")
        yield Claim(out, token), {source: out / name for source, name in names.items() if not _is_written(out / name)}


def _ways_out() -> str:
    return f"Choose another {option('out')}, or pass {option('overwrite', True)} to start anew."


def _check_place(out: Path, names: Mapping[Path, str]) -> None:
    """Refuse any place but a new folder, an empty one, or one that ``label`` has written."""
    another = f"Choose another {option('out')}."
    check_writable(out / MANIFEST if out.is_dir() else out)
    require(not out.exists() or out.is_dir(), f"{out} is a file, and many files are labelled into a folder. {another}")
    require(
        not any(lies_in(path, out) for path in names),
        f"{out} has files that are to be labelled. {another}",
    )
    require(
        (out / MANIFEST).exists() or not any(out.glob("[!.]*")),
        f"{out} is not empty, and `label` has not written it, so it is left alone. {another}",
    )
    name, count = Counter(names.values()).most_common(1)[0]
    rivals = (str(path) for path, result in names.items() if result == name)
    require(count == 1, f"{listed(rivals)} would both be labelled into {out / name}. Rename one.")


def _forget_listings(out: Any) -> None:
    if is_remote(out):
        out.fs.invalidate_cache()


def _renamed_results(out: Path, shards: Shards, earlier: Stamps, stamps: Stamps) -> dict[str, str]:
    """Return the new name of each result whose shard has been renamed. Refuse any other whose shard is gone.

    Its rows may now be in another shard, and would then stand in the folder twice.
    """
    sources = {
        name: (shards.root / name, (shards.root / name).with_suffix("")) for name in earlier if name not in stamps
    }
    present = [path for paths in sources.values() for path in paths if path.is_file()]
    current = set(present) - superseded(present) - set(shards.others)
    new = {(stamp, file_format(Path(name))): name for name, stamp in stamps.items() if name not in earlier}
    orphans = [name for name, paths in sources.items() if current.isdisjoint(paths)]
    found = {name: new.pop((earlier[name], file_format(Path(name))), "") for name in orphans}
    stale = [str(out / name) for name in orphans if not found[name]]
    require(
        not stale,
        f"{shards.name} no longer has the source of {listed(stale, 3)}, whose rows may now be in other files too. "
        f"Delete or move {'that' if len(stale) == 1 else 'those'}. {_ways_out()}",
    )
    return found


def _result_name(path: Path, kind: str) -> Path:
    """A name gets the suffix that it lacks. A format that cannot be written, such as .txt, becomes CSV."""
    if file_format(path) in WRITABLE:
        return path
    return path.with_name(path.name + (kind if kind in WRITABLE else ".csv"))


def _stamp(source: Path) -> str:
    """Return what changes when a shard does. A large one is not read through, and so its time counts too."""
    if is_remote(source):
        return version_of(source)
    try:
        with source.open("rb") as file:
            start, status = file.read(_BYTES_READ), source.stat()
    except OSError:
        return "unreadable"
    return xxhash.xxh3_64_hexdigest(start) + (f"-{status.st_size}-{status.st_mtime_ns}" * (status.st_size > len(start)))


def _is_result(out: Path, name: str) -> bool:
    """Tell whether a file that the manifest names has labels. Someone may have put another in its place."""
    if not (_is_written(out / name) and lies_in((out / name).parent, out) and ".." not in Path(name).parts):
        return False
    if file_format(out / name) == ".parquet":
        return PREDICTED in _parquet_columns(out / name)
    try:
        return PREDICTED in open_table(out / name, "labelled", [PREDICTED]).header
    except InputError as error:
        return isinstance(error, EmptyTableError)


def _parquet_columns(path: Path) -> list[str]:
    """Read only the file's end. A damaged one has no columns."""
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException), open_start(path) as file:
        return pyarrow.parquet.read_schema(file).names
    return []


def _is_written(target: Path) -> bool:
    """An empty file may only be a claim on its name, by a run that was killed."""
    return target.is_file() and target.stat().st_size > 0


def _clear_scratch(targets: list[Path]) -> None:
    folders = filter(Path.is_dir, {target.parent for target in targets})
    for path in leftovers_of({target.name for target in targets}, folders):
        shutil.rmtree(path, ignore_errors=True)
