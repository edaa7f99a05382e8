"""A module's present weights, run by a Trainer on many texts or on all held-out bags."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.hardware import from_all_processes
from llp_lightning._utils.texts import Text
from llp_lightning.data.base import BagDataModule
from llp_lightning.data.loaders import Shard, TextLoader
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.modules.llp import LLPModule
from llp_lightning.training.runtime.trainers import Trainers


def gather_probabilities(trainer: Trainer, batches: Any, text_count: int, class_count: int) -> Floats:
    """Put together what ``Trainer.predict`` returned in each process. A text that was not predicted gets NaN."""
    probabilities = np.full((text_count, class_count), np.nan)
    for batch in chain.from_iterable(from_all_processes(batches, trainer.world_size)):
        probabilities[batch["rows"].numpy()] = batch["probabilities"].numpy()
    return probabilities


def predict_probabilities(trainer: Trainer, module: LLPModule, texts: Sequence[Text]) -> Floats:
    """Return each text's probability of each class. Every process predicts a part, and gets the whole."""
    loader = TextLoader(texts, np.arange(len(texts)), Shard(trainer.global_rank, trainer.world_size))
    return gather_probabilities(trainer, trainer.predict(module, loader), len(texts), len(module.classes))


def predict_held_out(trainers: Trainers, module: LLPModule, data: BagDataModule) -> HeldOut | None:
    """Return the module's shares of all the validation bags, if there are any."""
    validate_in_full(trainers, module, data)
    bags = data.corpus.validation
    shares = module.validation_bags["shares"].numpy()
    return HeldOut(bags, shares, data.training_bags(0).average_shares) if bags else None


def validate_in_full(
    trainers: Trainers, module: LLPModule, data: BagDataModule, callbacks: Sequence[Callback] = ()
) -> dict[str, float]:
    """Fill in ``module.validation_bags``, unless a fit's last step was followed by a whole validation."""
    bags = data.corpus.validation
    if bags is None or (module.is_validated and len(module.validation_bags["size"]) == len(bags)):
        return {}
    trainer = trainers.make(callbacks, limit_val_batches=None, fast_dev_run=False)
    return dict(trainer.validate(module, datamodule=data, verbose=False)[0])
