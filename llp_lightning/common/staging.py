"""Outputs that appear whole or not at all."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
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
def staged(path: Path, may_replace: Callable[[Path], bool] = lambda found: True) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at; on success it takes the place of ``path``.

    If something that may not be replaced has appeared there, the work gets another name, and that is an error.
    """
    given, path = path, path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is only atomic within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    draft, previous = scratch / path.name, scratch / f"{path.name}.previous"
    try:
        yield draft
        if _claimed(draft, path):
            return
        if not may_replace(path):
            stem, dot, suffixes = path.name.partition(".") if draft.is_file() else (path.name, "", "")
            others = (path.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))
            raise InputError(
                f"{given} appeared while this ran, and is left alone. "
                f"The new one is {next(other for other in others if _claimed(draft, other))}."
            )
        if path.is_dir() and _swapped(draft, path):
            return
        if path.is_dir():
            path.rename(previous)
        draft.replace(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def _claimed(draft: Path, path: Path) -> bool:
    """Move the draft there if nothing is, but an empty folder. Of two processes that try, one fails."""
    try:
        if draft.is_file():
            path.touch(exist_ok=False)
        elif path.is_dir():
            path.rmdir()
        draft.replace(path)
    except OSError:
        if not path.exists():
            raise
        return False
    return True


def _swapped(first: Path, second: Path) -> bool:
    """Exchange two folders in one step, so that no kill can fall between two renames. Only Linux can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    working_folder, exchange = -100, 2
    return bool(
        rename and rename(working_folder, os.fsencode(first), working_folder, os.fsencode(second), exchange) == 0
    )
