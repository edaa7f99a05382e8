"""A run's hold on a folder of results. A disk has a lock. An object store has none, so there the manifest tells."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from llp_lightning._utils.errors import InputError, option
from llp_lightning._utils.staging import staged
from llp_lightning._utils.urls import is_remote, reaching
from llp_lightning.io.formats.table_logs import MANIFEST

_LOCK = ".llp-lightning.lock"


class SupersededError(InputError):
    """Another run has the folder. That is no fault of one shard, and so stops the whole run."""


def superseded_in(out: Path) -> SupersededError:
    return SupersededError(f"Another run is writing to {out}. Wait for it, or choose another {option('out')}.")


@dataclass(frozen=True)
class Claim:
    """Runs with one ``token`` give the same results, and may share a folder. Any other writes its own there."""

    out: Path
    token: str

    @property
    def holds(self) -> bool:
        return read_manifest(self.out).get("run") == self.token

    def check(self) -> None:
        if not self.holds:
            raise superseded_in(self.out)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system frees this lock when its process ends, so that none is left behind by a kill."""
    if is_remote(out):
        yield
        return
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / _LOCK, blocking=False).acquire()
    except filelock.Timeout as error:
        raise superseded_in(out) from error
    with lock:
        yield


def read_manifest(out: Path) -> dict[str, Any]:
    path = out / MANIFEST
    try:
        # A kill can leave the name claimed, and nothing written.
        return dict(json.loads(_content(path) or "{}"))
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete that whole folder, or choose another {option('out')}.") from error


def _content(path: Any) -> bytes:
    if not is_remote(path):
        return path.read_bytes() if path.exists() else b""
    with reaching(path):
        try:
            return path.fs.cat_file(path.path)
        except FileNotFoundError:
            return b""


def write_manifest(out: Path, manifest: dict[str, Any], before: dict[str, Any]) -> None:
    """Replace the manifest that was read ``before``, unless another run has been quicker."""
    try:
        with staged(out / MANIFEST, may_replace=lambda _: read_manifest(out) == before, keeps=False) as draft:
            draft.write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    except FileExistsError as error:
        raise superseded_in(out) from error
