"""What the stages of a fit are given, and what they leave for each other."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import option
from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakSignal
from llp_lightning.models.heads.head import Head
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.modules.llp import FINETUNING_RATE, HEAD_RATE, LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.settings import Settings

# The highest learning rates that are known to work.
_HIGH_FINETUNING_RATE = 2e-4
_HIGH_HEAD_RATE = 0.1


@dataclass
class Run:
    """One fit, on its way through the stages.

    Attributes:
        data: The corpus, with its constraints and signals.
        template: The user's module, unbuilt. Whatever is trained is a copy of it.
        trainers: Makes the Trainers, and logs.
        settings: The rest of the config.
        config_text: The whole config as a file that repeats this run.
        resumes_in: A folder in which one fit keeps its last epoch, to go on from if it is stopped and run again.
        module: The module as it is trained so far. The first stage builds it.
        signals: The signals as the stages so far have left them.
        rounds: Those of self-training, if there were any.
        head_of_signals: The head that guessing or self-training ended with. Without groups, labels improve on it.
        labels_are_representative: Whether the labels may judge a model. Those that were picked for its mistakes may not.
        held_out: The module's predictions for groups that it never saw, if there were any.
        summary: What the model learnt from and how good it is, in plain sentences.
        details: How it was made, in sentences for the log.
        metrics: Both in numbers.
        attachments: Files to save with the model, by name.
        suspect_setting: Advice on a setting, to give if the model turns out bad.
    """

    data: BagDataModule
    template: LLPModule
    trainers: Trainers
    settings: Settings = field(default_factory=Settings)
    config_text: str = ""
    resumes_in: Path | None = None

    module: LLPModule = field(init=False)
    signals: list[WeakSignal] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    head_of_signals: Head | None = None
    labels_are_representative: bool = True
    held_out: HeldOut | None = None
    summary: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    suspect_setting: str | None = None

    @property
    def corpus(self) -> Corpus:
        return self.data.corpus

    def new_module(self) -> LLPModule:
        """Return a copy of the template that knows its task. It is built when it is first used."""
        module = copy.deepcopy(self.template)
        module.take_corpus(self.corpus)
        return module

    def built_module(self) -> LLPModule:
        module = self.new_module()
        module.assemble(self.corpus.classes)
        return module.to(self.trainers.device)

    def advice_on_rate(self) -> str | None:
        """Return advice if the learning rate may have spoilt the training."""
        lr, finetune = self.module.lr, self.module.finetune
        if lr <= (_HIGH_FINETUNING_RATE if finetune else _HIGH_HEAD_RATE):
            return None
        usual = FINETUNING_RATE if finetune else HEAD_RATE
        return f"The learning rate {lr:g} is high. Lower {option('model.lr')}, say to {usual:g}."
