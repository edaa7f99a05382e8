"""Keep Lightning's banners and needless advice from the user."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Importing it sets its loggers' levels, so that must come first.
import lightning

# Advice from Lightning that does not apply here, or that a user can do nothing about.
_NOISE = (
    # jsonargparse announces its version 5, which is not allowed here.
    r"(?s).*(JsonargparseDeprecationWarning|v5\.0\.0)",
    r".*module\(s\) in eval mode",
    r".*isinstance\(treespec, LeafSpec\)",
    r".*Couldn't infer the batch indices",
    r".*The number of training batches",
    r".*Total length of `list` across ranks is zero",
    r".*Experiment logs directory .* exists and is not empty",
    r".*but have no logger configured",
    r".*callbacks used to create the checkpoint.*\['LastEpochsLoss'\]",
    r".*The dirpath has changed from",
    r".*There is a wandb run already in progress",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners and tips. Its other warnings still show."""
    loggers = [logging.getLogger(part.__name__) for part in (lightning.pytorch, lightning.fabric)]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for pattern in _NOISE:
            warnings.filterwarnings("ignore", pattern)
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        except SystemExit as stop:
            # Lightning answers Ctrl-C with exit code 1, which would also close a Python prompt.
            if isinstance(stop.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, signal.default_int_handler)
                raise KeyboardInterrupt from None
            raise
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
