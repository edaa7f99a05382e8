"""The one logger run of a command: which loggers, their start and their end."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from llp_lightning._utils.errors import InputError


class _OwnFolderCSVLogger(CSVLogger):
    """Claims its folder as it picks it. Two fits that start together would otherwise share one."""

    @cached_property
    def version(self) -> int:
        number = int(super().version)
        while getattr(rank_zero_only, "rank", 0) == 0:
            try:
                Path(self.root_dir, f"version_{number}").mkdir(parents=True)
                break
            except FileExistsError:
                number += 1
        return number


def make_loggers(given: Any, root: Path, wandb: str | None) -> list[Logger]:
    """Return the loggers for a Trainer's ``logger``, which is CSV by default, and for a W&B project."""
    loggers: list[Logger] = []
    if given in (None, True):
        loggers = [_OwnFolderCSVLogger(root)]
    elif given:
        loggers = [given] if isinstance(given, Logger) else list(given)
    # `wandb agent` names its sweep and its project in the environment.
    wandb = wandb or (os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_PROJECT"))
    if wandb and not any(isinstance(logger, WandbLogger) for logger in loggers):
        # W&B would upload all that is printed, and a message may quote a text.
        save_dir = os.environ.get("WANDB_DIR") or root
        loggers.append(WandbLogger(project=wandb, save_dir=save_dir, settings={"console": "off"}))
    return loggers


@contextmanager
def logging_to(loggers: Sequence[Logger], config: Mapping[str, Any]) -> Iterator[None]:
    """Log the config, and at last end the W&B run, so that the next fit in this process gets its own.

    A run that the caller began is logged to, and stays open.
    """
    callers_run = getattr(sys.modules.get("wandb"), "run", None)
    for logger in loggers:
        # A sweep has set its own parameters already, and would warn of each.
        known = _started(logger).config if isinstance(logger, WandbLogger) else {}
        logger.log_hyperparams({key: value for key, value in config.items() if key not in known})
    try:
        yield
    finally:
        for logger in loggers:
            if isinstance(logger, WandbLogger) and logger.experiment is not callers_run:
                logger.experiment.finish(exit_code=int(sys.exception() is not None))


def _started(logger: WandbLogger) -> Any:
    from wandb.errors import Error

    try:
        return logger.experiment
    except Error as error:
        raise InputError(f"Cannot log to W&B: {error} Run `wandb login`, or set WANDB_MODE=offline.") from error
