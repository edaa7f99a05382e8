"""Outputs that appear whole or not at all."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llp_lightning.common.errors import InputError, option


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work, if nothing can be written at ``path``."""
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror} ({existing}). Choose another {option('out')}."
        ) from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at; on success it takes the place of ``path``."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is only atomic within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    draft, previous = scratch / path.name, scratch / f"{path.name}.previous"
    try:
        yield draft
        if path.is_dir() and _swapped(draft, path):
            return
        if path.is_dir():
            path.rename(previous)
        draft.replace(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def _swapped(first: Path, second: Path) -> bool:
    """Exchange two folders in one step, so that no kill can fall between two renames. Only Linux can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    working_folder, exchange = -100, 2
    return bool(
        rename and rename(working_folder, os.fsencode(first), working_folder, os.fsencode(second), exchange) == 0
    )
