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

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.hardware import best_device, best_precision, check_gpu, check_precision
from llp_lightning._utils.precisions import EXACT, INT8, check_placement, is_cpu
from llp_lightning._utils.urls import refuse_url
from llp_lightning.callbacks.progress import Progress
from llp_lightning.modules.unofficial import start_ddp
from llp_lightning.training.runtime.loggers import make_loggers

#: The Trainer's settings that still matter where no ``Trainer.fit`` runs: the hardware and the logging.
WITHOUT_FIT = frozenset(
    {"accelerator", "strategy", "devices", "num_nodes", "precision", "deterministic", "benchmark"}
    | {"logger", "default_root_dir", "enable_progress_bar"}
)
# With these values, or none, the hardware is one device that is known without asking a Trainer.
_PLAIN_HARDWARE = {
    "accelerator": ("auto", "cpu"),
    "strategy": ("auto",),
    "devices": (1, "1"),
    "num_nodes": (1,),
    "precision": (EXACT,),
    "deterministic": (),
    "benchmark": (),
    "plugins": (),
}


def callbacks_in(settings: Mapping[str, Any]) -> list[Callback]:
    """Return the callbacks among a Trainer's arguments, which may be one, a list or none."""
    configured = settings.get("callbacks") or []
    return configured if isinstance(configured, list) else [configured]


class Trainers:
    """Makes Trainers when they are needed. The default fit needs none.

    Args:
        settings: The Trainer's arguments. By default the hardware decides the ``precision``, and the ``logger`` is CSV.
        wandb: A W&B project to log to as well.
        precision: The Trainer's too, unless it is int8.

    Attributes:
        device: That of this process.
        asked_precision: What the user wants an encoder to run in where it is not being trained, if they said.
    """

    def __init__(self, settings: Mapping[str, Any], wandb: str | None = None, precision: str | None = None) -> None:
        # The whole config is logged once, in place of each fit's hyperparameters.
        self.settings = {"accelerator": "auto", "devices": 1, **settings, "enable_autolog_hparams": False}
        self.root = Path(self.settings.get("default_root_dir") or ".")
        refuse_url(self.root)
        self.loggers = make_loggers(self.settings.pop("logger", None), self.root, wandb)
        if precision not in (None, INT8):
            self.settings["precision"] = precision
        is_open = self.settings["accelerator"] == "auto"
        self.device = best_device() if is_open and precision != INT8 else torch.device("cpu")
        if self.settings["accelerator"] in ("gpu", "cuda"):
            # Lightning would only say that it finds none.
            check_gpu(torch.device("cuda"))
        if is_open and is_cpu(self.device):
            # Lightning would take any GPU, even one that torch cannot run.
            self.settings["accelerator"] = "cpu"
        given = self.settings.get("precision")
        #: The Trainer that knows the hardware and the other processes, unless there is only one plain device.
        self._leader: Trainer | None = None
        if any(self.settings.get(name) not in (None, *plain) for name, plain in _PLAIN_HARDWARE.items()):
            self._leader = self.make()
            # Lightning takes several spellings, such as 32 and bf16.
            self.device, given = self._leader.strategy.root_device, given and str(self._leader.precision)
        check_gpu(self.device)
        check_placement(precision, self.device)
        self.settings["precision"] = given or best_precision(self.device)
        check_precision(self.settings["precision"])
        self.asked_precision = precision or given

    def make(self, callbacks: Sequence[Callback] = (), title: str = "Training", **overrides: Any) -> Trainer:
        """Return a fresh Trainer, with fresh copies of the configured callbacks after ``callbacks``."""
        settings = {**copy.deepcopy(self.settings), "logger": self.loggers or False, **overrides}
        all_callbacks = [*callbacks, *callbacks_in(settings)]
        has_bar = any(isinstance(callback, ProgressBar) for callback in all_callbacks)
        if settings.get("enable_progress_bar") is not False and not has_bar:
            all_callbacks.append(Progress(title))
        settings["callbacks"] = all_callbacks
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError) as error:
            raise InputError(f"Check the trainer's settings: {error}") from error

    def with_settings(self, settings: Mapping[str, Any]) -> "Trainers":
        """Return Trainers on the same hardware that log nothing, and otherwise have these settings in place of ours."""
        other = copy.copy(self)
        other.settings = {
            **settings,
            **{name: value for name, value in self.settings.items() if name in WITHOUT_FIT},
        }
        other.loggers = []
        return other

    def start_processes(self) -> None:
        """Start DDP's other processes now, so that the work between fits is shared too."""
        if self._leader and not start_ddp(self._leader):
            require(self.processes == 1, f"Several devices need {option('trainer.strategy', 'ddp')}.")

    @property
    def is_first_process(self) -> bool:
        return self._leader is None or self._leader.is_global_zero

    @property
    def processes(self) -> int:
        return self._leader.world_size if self._leader else 1

    def agreed(self, value: Any) -> Any:
        """Return the first process's ``value``, in every process."""
        return self._leader.strategy.broadcast(value) if self._leader else value

    @cached_property
    def log_folder(self) -> Path:
        folders = [logger.log_dir for logger in self.loggers if logger.log_dir]
        folder = Path(folders[0]) if folders else self.root
        refuse_url(folder)
        return folder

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
