"""What a recipe starts from."""

import copy
from dataclasses import dataclass, field
from pathlib import Path

from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.modules.building import take_corpus
from llp_lightning.modules.llp import LLPModule
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.settings import Settings


@dataclass(frozen=True)
class FitInputs:
    """The objects that a config describes. A fit keeps none of its results here.

    Attributes:
        data: The corpus, with its constraints and weak signals.
        template: The user's module, unbuilt. Whatever is trained is a copy of it.
        trainers: Makes the Trainers, and logs.
        settings: The rest of the config.
        config_text: The whole config as a file that repeats this run.
        resumes_in: A folder in which one fit keeps its last epoch, to go on from if it is stopped and run again.
    """

    data: BagDataModule
    template: LLPModule
    trainers: Trainers
    settings: Settings = field(default_factory=Settings)
    config_text: str = ""
    resumes_in: Path | None = None

    @property
    def corpus(self) -> Corpus:
        return self.data.corpus

    def new_module(self) -> LLPModule:
        """Return an unbuilt copy of the template that knows its task."""
        module = copy.deepcopy(self.template)
        take_corpus(module, self.corpus)
        return module

    def built_module(self) -> LLPModule:
        """Return a copy of the template that is built, and on its device."""
        module = self.new_module()
        module.assemble(self.corpus.classes)
        return module.to(self.trainers.device)
