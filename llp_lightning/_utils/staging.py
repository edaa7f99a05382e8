"""Outputs that appear whole or not at all, and that never cost an input or a finished result."""

import ctypes
import errno
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from llp_lightning._utils.errors import InputError, option, reason_of, require
from llp_lightning._utils.urls import OBJECT_STORES, is_remote, lies_in, reaching, refuse_url


class KeptElsewhereError(InputError):
    """A result is finished, but could not take the place that it was meant for. The message says where it is."""


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work, if nothing can be written at ``path``."""
    refuse_url(path)
    if is_remote(path):
        return _check_store_takes(path)
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        _new_scratch_folder(existing / path.name).rmdir()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror} ({existing}). Choose another {option('out')}."
        ) from error


def _check_store_takes(path: Any) -> None:
    trial = _scratch_name(path)
    with reaching(path):
        try:
            trial.write_bytes(b"")
        except NotImplementedError as error:
            raise InputError(f"{path} is on a store that can only be read. Choose another {option('out')}.") from error
    # The keys may allow writing, and not deleting.
    with suppress(OSError):
        trial.unlink()


def check_inputs_stay(replaced: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file or folder that is one of a command's inputs, or that holds one.

    Paths are compared by what they lead to, so neither a link nor another letter case gets past this.
    """
    targets = [path for path in replaced if path.exists()]
    for source in filter(Path.exists, inputs):
        for target in targets:
            require(
                not _holds(target, source),
                f"Writing {target} would replace {source}, which this command reads. Choose another {option('out')}.",
            )


def _holds(target: Path, source: Path) -> bool:
    if is_remote(target) or is_remote(source):
        return lies_in(source, target)
    return any(target.samefile(place) for place in (source, *source.resolve().parents))


@contextmanager
def staged(path: Path, may_replace: Callable[[Path], bool] = lambda found: True, keeps: bool = True) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at. On success, that takes the place of ``path``.

    Args:
        path: Where the result belongs.
        may_replace: Says whether what is found there at the end may go.
        keeps: Whether a result that cannot take its place is kept under another name, which a
            :class:`KeptElsewhereError` gives. Turn it off for what the program can make again by itself.
    """
    refuse_url(path)
    if is_remote(path):
        with TemporaryDirectory(prefix="llp-lightning-") as folder:
            yield (draft := Path(folder, path.name))
            _upload(draft, path, may_replace, keeps)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _new_scratch_folder(target)
    draft = scratch / target.name
    previous = scratch / f"{target.name}.previous"
    is_finished = False
    try:
        try:
            yield draft
        except OSError as error:
            # A full disk names no file.
            if error.errno == errno.ENOSPC:
                error.filename = str(path)
            raise
        is_finished = keeps
        try:
            if not _claim(draft, target):
                if not may_replace(target):
                    raise FileExistsError("it appeared while this ran, and is left alone")
                _replace(draft, target, previous)
        except OSError as error:
            if not keeps:
                raise
            advice = " If another program has it open, close it there." if isinstance(error, PermissionError) else ""
            raise KeptElsewhereError(
                f"Cannot write {path}: {error.strerror or reason_of(error)}. "
                f"The new one is {_keep_beside(draft, target)}.{advice}"
            ) from error
    finally:
        # What is left there may be the only copy of the new result, or of the old one.
        if not (is_finished and draft.exists()) and not previous.exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _upload(draft: Path, target: Any, may_replace: Callable[[Path], bool], keeps: bool) -> None:
    """Put a file on a store. If that fails, it is kept in the working folder."""

    def put(mode: str) -> None:
        if target.protocol in OBJECT_STORES:
            return target.fs.put_file(str(draft), target.path, mode=mode)
        if mode == "create" and target.exists():
            raise FileExistsError
        target.parent.mkdir(parents=True, exist_ok=True)
        target.fs.put_file(str(draft), (scratch := _scratch_name(target)).path)
        target.fs.mv(scratch.path, target.path)

    try:
        with reaching(target):
            try:
                put("overwrite" if may_replace(target) and target.exists() else "create")
            except FileExistsError:
                if not may_replace(target):
                    raise FileExistsError(f"{target} appeared while this ran, and is left alone.") from None
                put("overwrite")
    except (OSError, InputError) as error:
        if not keeps:
            raise
        raise KeptElsewhereError(f"{error} The new one is {_keep_beside(draft, Path(draft.name))}.") from error


def _scratch_name(target: Any) -> Any:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}")


def _new_scratch_folder(target: Path) -> Path:
    """Make a hidden folder beside the target, because a rename is only atomic within one file system.

    tempfile is of no use here. On Windows, whatever is moved out of its folders stays readable by the owner alone,
    and it retries for a very long time in a folder that refuses writes.
    """
    scratch = _scratch_name(target)
    scratch.mkdir()
    return scratch


def leftovers_of(names: Iterable[str], folders: Iterable[Path]) -> list[Path]:
    """List the scratch folders that killed writers of files with these names have left in some folders."""
    starts = {name[:50] for name in names}
    found = ((path, re.fullmatch(r"\.(.+)\.[0-9a-f]{8}", path.name)) for folder in folders for path in folder.iterdir())
    return [path for path, form in found if form and form[1] in starts and path.is_dir()]


def _claim(draft: Path, target: Path) -> bool:
    """Move the draft to the target if nothing is there, or an empty folder. Of two processes that try, one fails."""
    if draft.is_file():
        try:
            target.touch(exist_ok=False)
        except OSError:
            if target.exists():
                return False
            raise
        try:
            draft.replace(target)
        except OSError:
            target.unlink()
            raise
        return True
    try:
        if target.is_dir():
            target.rmdir()
        draft.replace(target)
    except OSError:
        if target.exists():
            return False
        raise
    return True


def _replace(draft: Path, target: Path, previous: Path) -> None:
    """Put the draft in the place of what is at the target. An old folder waits at ``previous`` meanwhile."""
    if not target.is_dir():
        # A file that only its owner could read stays so.
        with suppress(OSError):
            shutil.copymode(target, draft)
        draft.replace(target)
    elif _swap(draft, target):
        shutil.rmtree(draft, ignore_errors=True)
    else:
        target.rename(previous)
        try:
            draft.replace(target)
        except BaseException:
            previous.rename(target)
            raise
        shutil.rmtree(previous, ignore_errors=True)


def _keep_beside(draft: Path, target: Path) -> Path:
    """Move the draft to the first free name like ``labels-2.csv``, and return where it is in the end."""
    stem, dot, suffixes = target.name.partition(".") if draft.is_file() else (target.name, "", "")
    for number in count(2):
        other = target.with_name(f"{stem}-{number}{dot}{suffixes}")
        if os.path.lexists(other):
            continue
        try:
            if _claim(draft, other):
                return other
        except OSError:
            break
    try:
        # Where no rename is allowed, this copies.
        return Path(shutil.move(draft, other))
    except OSError:
        return draft


def _swap(first: Path, second: Path) -> bool:
    """Exchange two folders in one step, so that no kill can fall between two renames. Only Linux can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    working_folder = -100
    exchange = 2
    return bool(
        rename and rename(working_folder, os.fsencode(first), working_folder, os.fsencode(second), exchange) == 0
    )
