"""Any number of Trainers with one set of settings, one logger run and one group of processes."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import WandbLogger

from llp_lightning.callbacks.progress import Progress
from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.hardware import best_device, best_precision, check_kernels, check_precision
from llp_lightning.common.precisions import INT8, check_placement
from llp_lightning.recipes.config.usable import WITHOUT_FIT
from llp_lightning.recipes.runtime.loggers import make_loggers
from llp_lightning.recipes.runtime.unofficial import start_ddp


class Trainers:
    """Makes Trainers.

    Args:
        settings: The Trainer's arguments. By default the hardware decides the ``precision``, and the ``logger`` is CSV.
        wandb: A W&B project to log to as well.
        precision: The Trainer's too, unless it is int8.

    Attributes:
        asked_precision: What the user wants an encoder to run in where it is not being trained, if they said.
    """

    def __init__(self, settings: Mapping[str, Any], wandb: str | None = None, precision: str | None = None) -> None:
        self.settings = dict(settings)
        if precision not in (None, INT8):
            self.settings["precision"] = precision
        if self.settings.get("accelerator", "auto") == "auto" and best_device().type == "cpu":
            # Lightning would take any GPU, even one that torch cannot run.
            self.settings["accelerator"] = "cpu"
        is_given = self.settings.get("precision") is not None
        given = self.settings.pop("logger", None)
        self.root = Path(self.settings.get("default_root_dir") or ".")
        self.loggers = make_loggers(given, self.root, wandb)
        self._first = self.make()
        self.device: torch.device = self._first.strategy.root_device
        check_kernels(self.device)
        check_placement(precision, self.device)
        if not is_given:
            self.settings["precision"] = best_precision(self.device)
            self._first = self.make()
        self.precision = str(self._first.precision)
        check_precision(self.precision)
        self.asked_precision = precision or (self.precision if is_given else None)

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
        """Start DDP's other processes now, so that the work between fits is shared too."""
        require(
            start_ddp(self._first) or self.processes == 1, f"Several devices need {option('trainer.strategy', 'ddp')}."
        )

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

    @property
    def wandb_loggers(self) -> list[WandbLogger]:
        return [logger for logger in self.loggers if isinstance(logger, WandbLogger)]

    @property
    def offline_runs(self) -> list[str]:
        """The folders of the W&B runs that wait for ``wandb sync``."""
        runs = [logger.experiment.settings for logger in self.wandb_loggers]
        return [run.sync_dir for run in runs if run.mode == "offline"]

    def log(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Log the numbers among ``metrics`` from outside any fit."""
        numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, int | float)}
        for logger in self.loggers:
            logger.log_metrics(numbers, step)
            logger.save()
