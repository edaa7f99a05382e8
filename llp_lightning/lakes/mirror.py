"""The folder of results: a file for each shard, and a manifest that says what has labelled them."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.staging import check_writable, leftovers_of, staged
from llp_lightning.tables.formats.paths import WRITABLE, file_format
from llp_lightning.tables.formats.shards import MANIFEST, Shards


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
    files = {target.relative_to(out).as_posix() for target in targets.values()} | set(stored.get("files", ()))
    if stored.get("settings") != settings:
        another = f"Choose another {option('out')}, or pass {option('overwrite', True)}."
        require(overwrite or not stored, f"{out} was begun by another model, or with other options. {another}")
        require(overwrite or not (out.exists() and any(out.iterdir())), f"{out} is not empty. {another}")
        # Before the manifest changes, so that no stop can leave an old result that passes for a new one.
        old = [out / name for name in files if (out / name).resolve().is_relative_to(out.resolve())]
        for path in filter(Path.is_file, old):
            path.unlink()
    with staged(out / MANIFEST, keeps=False) as draft:
        draft.write_text(json.dumps({"settings": settings, "files": sorted(files)}, indent=2), encoding="utf-8")
    return {source: target for source, target in targets.items() if not _is_finished(source, target)}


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


def _is_finished(source: Path, target: Path) -> bool:
    """A shard that has changed since is not. Nor is one with an empty result, which may only be a claim on the name."""
    if not (source.exists() and target.is_file()):
        return False
    written = target.stat()
    return written.st_size > 0 and written.st_mtime >= source.stat().st_mtime


def _clear_scratch(targets: list[Path]) -> None:
    folders = filter(Path.is_dir, {target.parent for target in targets})
    for path in leftovers_of({target.name for target in targets}, folders):
        shutil.rmtree(path, ignore_errors=True)
