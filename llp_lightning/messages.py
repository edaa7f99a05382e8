"""Progress and notes for a person. They go to standard error, through the ``llp_lightning`` logger."""

import logging
import sys

logger = logging.getLogger("llp_lightning")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: notebooks and test runners replace sys.stderr.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


logger.addHandler(_StandardError())
logger.setLevel(logging.INFO)
logger.propagate = False


def say(*lines: str) -> None:
    for line in lines:
        logger.info(line)


def warn(*lines: str) -> None:
    for line in lines:
        logger.warning(line)


def is_quiet() -> bool:
    """Whether notes are switched off, and with them progress bars."""
    return not logger.isEnabledFor(logging.INFO)


def seconds_between_updates() -> float:
    """For progress bars. A log file would keep every update."""
    return 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15.0
