"""Any number of Trainers with one set of settings, one logger run and one group of processes."""

import copy
import logging
import os
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only

from llp_lightning import messages
from llp_lightning.callbacks import Progress
from llp_lightning.configs import WITHOUT_FIT
from llp_lightning.errors import InputError, require
from llp_lightning.hardware import best_precision, check_precision

# Advice from Lightning that does not apply here, or that a user can do nothing about.
_NOISE = (
    r".*module\(s\) in eval mode",
    r".*isinstance\(treespec, LeafSpec\)",
    r".*Couldn't infer the batch indices",
    r".*The number of training batches",
    r".*Total length of `list` across ranks is zero",
    r".*Experiment logs directory .* exists and is not empty",
    r".*LightningCLI's args parameter",
    r".*but have no logger configured",
    r".*callbacks used to create the checkpoint.*\['LastEpochsLoss'\]",
    r".*The dirpath has changed from",
    r".*There is a wandb run already in progress",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners and tips. Its other warnings still show."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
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


class Trainers:
    """Makes Trainers.

    Args:
        settings: The Trainer's arguments. By default the hardware decides the ``precision``, and the ``logger`` is CSV.
        wandb: A W&B project to log to as well.
    """

    def __init__(self, settings: Mapping[str, Any], wandb: str | None = None) -> None:
        self.settings = dict(settings)
        given = self.settings.pop("logger", None)
        self.root = Path(self.settings.get("default_root_dir") or ".")
        self.loggers: list[Logger] = []
        if given in (None, True):
            self.loggers = [_OwnFolderCSVLogger(self.root)]
        elif given:
            self.loggers = [given] if isinstance(given, Logger) else list(given)
        # `wandb agent` names its sweep and its project in the environment.
        wandb = wandb or (os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_PROJECT"))
        if wandb and not any(isinstance(logger, WandbLogger) for logger in self.loggers):
            self.loggers.append(WandbLogger(project=wandb, save_dir=self.root))
        self._first = self.make()
        self.device: torch.device = self._first.strategy.root_device
        if self.settings.get("precision") is None:
            self.settings["precision"] = best_precision(self.device)
            self._first = self.make()
        self.precision = str(self._first.precision)
        check_precision(self.precision)

    def make(self, callbacks: Sequence[Callback] = (), title: str = "Training", **overrides: Any) -> Trainer:
        """A fresh Trainer, with fresh copies of the configured callbacks after ``callbacks``."""
        settings = {**copy.deepcopy(self.settings), "logger": self.loggers or False, **overrides}
        own = settings.pop("callbacks", None) or []
        all_callbacks = [*callbacks, *(own if isinstance(own, list) else [own])]
        has_bar = any(isinstance(callback, ProgressBar) for callback in all_callbacks)
        if settings.get("enable_progress_bar") is not False and not has_bar:
            all_callbacks.append(Progress(title))
        try:
            return Trainer(callbacks=all_callbacks, **settings)
        except (MisconfigurationException, ValueError) as error:
            raise InputError(f"Check the trainer's settings: {error}") from error

    def with_settings(self, settings: Mapping[str, Any]) -> "Trainers":
        """Trainers on the same hardware that log nothing, and otherwise have these settings in place of ours."""
        other = copy.copy(self)
        other.settings = {
            "enable_checkpointing": False,
            **settings,
            **{name: value for name, value in self.settings.items() if name in WITHOUT_FIT},
        }
        other.loggers = []
        return other

    def start_processes(self) -> None:
        """Start DDP's other processes now, so that the work between fits is shared too. Only the first one speaks."""
        strategy = self._first.strategy
        if not isinstance(strategy, DDPStrategy):
            require(self._first.world_size == 1, "Several devices need --trainer.strategy ddp.")
            return
        launcher = strategy.launcher
        require(launcher and "Subprocess" in type(launcher).__name__, "Several devices need --trainer.strategy ddp.")
        launcher.launch(strategy.setup_environment, trainer=self._first)  # type: ignore[union-attr]
        if not self.is_first_process:
            messages.logger.setLevel(logging.ERROR)

    @property
    def is_first_process(self) -> bool:
        return self._first.is_global_zero

    @property
    def processes(self) -> int:
        return self._first.world_size

    def agreed(self, value: Any) -> Any:
        """The first process's ``value``, in every process."""
        return self._first.strategy.broadcast(value)

    @cached_property
    def log_folder(self) -> Path:
        folders = [logger.log_dir for logger in self.loggers if logger.log_dir]
        return Path(folders[0]) if folders else self.root

    def start_logging(self, config: Mapping[str, Any]) -> None:
        for logger in self.loggers:
            if isinstance(logger, WandbLogger):
                # A sweep has set its own parameters already, and would warn of each.
                logger.log_hyperparams(
                    {key: value for key, value in config.items() if key not in _started(logger).config}
                )
            else:
                logger.log_hyperparams(dict(config))

    def finish_logging(self, failed: bool) -> None:
        """End the W&B run, so that the next fit in this process gets its own."""
        for logger in self.loggers:
            if isinstance(logger, WandbLogger):
                logger.experiment.finish(exit_code=int(failed))

    def log(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Log the numbers among ``metrics`` from outside any fit."""
        numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, int | float)}
        for logger in self.loggers:
            logger.log_metrics(numbers, step)
            logger.save()


def _started(logger: WandbLogger) -> Any:
    from wandb.errors import Error

    try:
        return logger.experiment
    except Error as error:
        raise InputError(f"Cannot log to W&B: {error} Run `wandb login`, or set WANDB_MODE=offline.") from error
