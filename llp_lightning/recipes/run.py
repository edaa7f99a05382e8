"""What a recipe is given, and what it gives back."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import option
from llp_lightning.common.texts import are_pairs
from llp_lightning.data import BagDataModule
from llp_lightning.heads.held_out import HeldOut
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.config.files import as_yaml, escaped
from llp_lightning.recipes.runtime.trainers import Trainers
from llp_lightning.supervision.learning_order import Round


@dataclass(frozen=True)
class Run:
    """``data`` holds the evidence. ``module`` stays unbuilt: each fit gets a copy of it, and a Trainer of its own.

    Attributes:
        options: The recipe's own.
        config: The resolved config.
        resumes_in: A folder in which one fit keeps its last epoch, to go on from if it is stopped and run again.
    """

    data: BagDataModule
    module: LLPModule
    trainers: Trainers
    options: Any = None
    config: dict[str, Any] = field(default_factory=dict)
    ckpt_path: str | None = None
    resumes_in: Path | None = None

    def make_module(self) -> LLPModule:
        return copy.deepcopy(self.module)

    def built_module(self) -> LLPModule:
        module = self.make_module()
        module.takes_pairs = are_pairs(self.data.corpus.texts)
        module.label_task = self.data.corpus.task
        module.assemble(self.data.classes)
        return module

    @property
    def config_text(self) -> str:
        return as_yaml(escaped(self.config))


@dataclass
class Outcome:
    """A trained module, with what to tell its user in sentences, numbers and files."""

    module: LLPModule
    summary: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    held_out: HeldOut | None = None
    rounds: list[Round] = field(default_factory=list)
    #: Advice on a setting, to give if the model turns out bad.
    suspect_setting: str | None = None


def high_rate(module: LLPModule) -> str | None:
    """Advice, if its learning rate may have spoilt the training."""
    most, usual = (2e-4, 5e-5) if module.finetune else (0.1, 1e-3)
    advice = f"The learning rate {module.lr:g} is high. Lower {option('model.lr')}, say to {usual:g}."
    return advice if module.lr > most else None
