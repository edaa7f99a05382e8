"""Keywords beside proportions: a centre for the head's penalty, from the texts that LOPS kept."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from llp_lightning.configs import recipe_defaults
from llp_lightning.losses import DLLPLoss
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import Bags, Matches
from llp_lightning.supervision.bags import Integers
from llp_lightning.supervision.matching import NO_LABEL
from llp_lightning.training.linear import fit_path
from llp_lightning.training.round_loop import SelfTrainOptions, run_rounds
from llp_lightning.training.rounds import Round, Steps
from llp_lightning.training.run import Run

_CENTROID_SCALE = 10.0
# The penalty grows with the pseudo-labels, as more of them make the keywords no surer.
_STRENGTH_A_TEXT = 5e-4


@dataclass(frozen=True)
class KeywordPrior:
    """``complete`` says whether every class has keywords."""

    rounds: list[Round]
    complete: bool

    def center(self, features: Tensor, rows: Integers, class_count: int) -> Tensor:
        """``[C, D]`` weights that tell the kept texts apart. ``features`` are those of the corpus's ``rows``."""
        labels = self.rounds[-1].kept_labels[rows]
        if self.complete and (labels != NO_LABEL).any():
            bags = Bags.of_single_texts(labels, class_count)
            return fit_path(features, bags, DLLPLoss(), [_STRENGTH_A_TEXT * len(bags)])[0].weight
        # A classifier would take every text for one of the classes that have keywords.
        center = features.new_zeros(class_count, features.shape[1])
        for number in np.unique(labels[labels != NO_LABEL]):
            center[number] = _CENTROID_SCALE * features[torch.from_numpy(labels == number)].mean(0)
        return center


def learn_keyword_prior(run: Run, module: LLPModule, matches: Matches) -> KeywordPrior:
    """Self-train on ``module``'s frozen vectors. It reads no proportions, so every bag can judge the result."""
    texts, defaults = run.data.corpus.texts, recipe_defaults("self_train", finetune=False)
    complete = len(np.unique(matches.owners)) == len(module.classes)

    def unbuilt() -> LLPModule:
        return LLPModule(loss=DLLPLoss(), lr=defaults["model"]["init_args"]["lr"])

    source = unbuilt()
    module.cache_vectors(texts)
    with module.lending_encoder(source):
        steps = Steps(run.data, run.trainers.with_settings(defaults["trainer"]), unbuilt, source)
        options = SelfTrainOptions() if complete else SelfTrainOptions(rounds=1)
        return KeywordPrior(run_rounds(steps, matches.labels, options, run.config)[1], complete)
