"""Progress and notes for a person. They go to standard error, and to the handlers of the ``llp_lightning`` logger."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from tqdm.auto import tqdm

logger = logging.getLogger("llp_lightning")
_muted = ContextVar("muted", default=False)
_collected: ContextVar[list[tuple[int, str]] | None] = ContextVar("collected", default=None)
_log_file: ContextVar[IO[str] | None] = ContextVar("log_file", default=None)
# tqdm's own turn a slow rate upside down, into "2s/ steps".
_BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_noinv_fmt}{postfix}]"
_COUNT = "{desc}: {n_fmt}{unit} [{elapsed}, {rate_noinv_fmt}{postfix}]"


def say(*lines: str) -> None:
    _tell(logging.INFO, "", lines)


def log(*lines: str) -> None:
    """Note what only someone who studies a run needs. It goes to a fit's log, and to the logger as DEBUG."""
    _keep("", lines)
    for line in lines:
        logger.debug("%s", line)


def warn(*lines: str) -> None:
    _tell(logging.WARNING, "Warning: ", lines)


@contextmanager
def muted(mute: bool = True) -> Iterator[None]:
    token = _muted.set(mute or _muted.get())
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def collected_messages(mute: bool = True) -> Iterator[list[tuple[int, str]]]:
    """Within the block each note or warning goes into the list, after its level of logging, and may not be shown."""
    collected: list[tuple[int, str]] = []
    token = _collected.set(collected)
    try:
        with muted(mute):
            yield collected
    finally:
        _collected.reset(token)


@contextmanager
def logging_to_file(path: Path) -> Iterator[None]:
    """Within the block, write every note to this file too, also those of :func:`log`."""
    with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
        token = _log_file.set(file)
        try:
            yield
        finally:
            _log_file.reset(token)


def progress_bar(title: str, unit: str, shown: bool = True, **options: Any) -> tqdm:
    """Return a bar that appears once the work has taken two seconds, unless notes are turned off."""
    # A log file would keep every update.
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15.0
    hidden = not (shown and _is_heard(logging.INFO))
    layout = _BAR if 0 < options.get("total", 0) < math.inf else _COUNT
    return tqdm(
        desc=title, unit=f" {unit}", bar_format=layout, disable=hidden, delay=2, mininterval=interval, **options
    )


def _is_heard(level: int) -> bool:
    # The logger's own level, not the root's: notes show until someone turns them off.
    return not _muted.get() and level >= logger.level and level > logger.manager.disable


def _keep(start: str, lines: tuple[str, ...]) -> None:
    if file := _log_file.get():
        file.writelines(f"{start}{line}\n" for line in lines)
        file.flush()


def _tell(level: int, start: str, lines: tuple[str, ...]) -> None:
    _keep(start, lines)
    if (collected := _collected.get()) is not None:
        collected += ((level, line) for line in lines)
    if not _is_heard(level):
        return
    handlers = [*logger.handlers, *(logger.root.handlers if logger.propagate else ())]
    is_shown = any(getattr(h, "stream", None) in (sys.stderr, sys.stdout) and h.level <= level for h in handlers)
    for line in lines:
        if handlers:
            logger.handle(logger.makeRecord(logger.name, level, "", 0, line, (), None))
        if not is_shown:
            print(start + line, file=sys.stderr)
