"""What a recipe is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from llp_lightning.data import BagDataModule
from llp_lightning.modules import LLPModule
from llp_lightning.training.held_out import HeldOut
from llp_lightning.training.rounds import Round
from llp_lightning.training.trainers import Trainers


@dataclass(frozen=True)
class Run:
    """``make_module`` and ``trainers.make`` give a fresh module and a fresh Trainer for each fit."""

    data: BagDataModule
    make_module: Callable[[], LLPModule]
    trainers: Trainers
    ckpt_path: str | None = None
    #: The resolved config, as YAML.
    config: str = ""


@dataclass
class Outcome:
    """A trained module, with what to tell its user in sentences, numbers and files."""

    module: LLPModule
    summary: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    held_out: HeldOut | None = None
    rounds: list[Round] = field(default_factory=list)
