"""The folder of results: a file for each shard, and a manifest that says what has labelled them."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.staging import check_writable, leftovers_of, staged
from llp_lightning.tables.formats.paths import WRITABLE, file_format
from llp_lightning.tables.formats.shards import MANIFEST, Shards

_BYTES_READ = 1 << 20


def begin(out: Path, shards: Shards, settings: Mapping[str, Any], overwrite: bool) -> dict[Path, Path]:
    """Claim the folder ``out`` for a run with these ``settings``, and return the target of each unfinished shard."""
    targets = {path: out / _writable(shards.relative(path)) for path in shards.paths}
    require(
        not out.exists() or out.is_dir(),
        f"{out} is a file, and many files are labelled into a folder. Name one for {option('out')}.",
    )
    require(
        not any(path.resolve().is_relative_to(out.resolve()) for path in shards.paths),
        f"{out} has files that are to be labelled. Choose another {option('out')}.",
    )
    check_writable(out / MANIFEST)
    _clear_scratch([out / MANIFEST, *targets.values()])
    stored = _read_manifest(out)
    names = {source: target.relative_to(out).as_posix() for source, target in targets.items()}
    stamps = {name: _stamp(source) for source, name in names.items()}
    earlier: dict[str, str] = stored.get("files", {})
    if overwrite:
        # Before the manifest changes, so that no stop can leave an old result that passes for a new one.
        for path in (out / name for name in earlier | stamps):
            if path.is_file() and path.parent.resolve().is_relative_to(out.resolve()):
                path.unlink()
        earlier = {}
    else:
        another = f"Choose another {option('out')}, or pass {option('overwrite', True)} to start anew."
        require(stored or not (out.exists() and any(out.glob("[!.]*"))), f"{out} is not empty. {another}")
        is_same = stored.get("settings", settings) == settings
        require(is_same, f"{out} was begun by another model, or with other options. {another}")
        for source, name in names.items():
            require(
                earlier.get(name) == stamps[name] or not _is_written(out / name),
                f"{out / name} is no result of {source} as that is now. Delete it to have only that written again. "
                f"{another}",
            )
    with staged(out / MANIFEST, keeps=False) as draft:
        draft.write_text(json.dumps({"settings": settings, "files": earlier | stamps}, indent=2), encoding="utf-8")
    return {source: target for source, target in targets.items() if not _is_written(target)}


def _writable(path: Path) -> Path:
    """A format that cannot be written, such as .txt, becomes CSV."""
    return path if file_format(path) in WRITABLE else path.with_name(f"{path.name}.csv")


def _read_manifest(out: Path) -> dict[str, Any]:
    path = out / MANIFEST
    try:
        # A kill can leave the name claimed, and nothing written.
        return dict(json.loads(path.read_bytes() or "{}")) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and pass {option('overwrite', True)}.") from error


def _stamp(source: Path) -> str:
    """Return what changes when a shard does. A large one is not read through, and so its time counts too."""
    try:
        with source.open("rb") as file:
            start, status = file.read(_BYTES_READ), source.stat()
    except OSError:
        return "unreadable"
    return xxhash.xxh3_64_hexdigest(start) + (f"-{status.st_size}-{status.st_mtime_ns}" * (status.st_size > len(start)))


def _is_written(target: Path) -> bool:
    """An empty file may only be a claim on its name, by a run that was killed."""
    return target.is_file() and target.stat().st_size > 0


def _clear_scratch(targets: list[Path]) -> None:
    folders = filter(Path.is_dir, {target.parent for target in targets})
    for path in leftovers_of({target.name for target in targets}, folders):
        shutil.rmtree(path, ignore_errors=True)
