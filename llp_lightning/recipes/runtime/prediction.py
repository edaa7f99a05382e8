"""A module's present weights, run by a Trainer on many texts or on all held-out bags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.texts import Text
from llp_lightning.data import BagDataModule
from llp_lightning.data.loaders import Shard, TextLoader
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.runtime.trainers import Trainers
from llp_lightning.supervision import Bags


def gathered(trainer: Trainer, batches: Any, text_count: int, class_count: int) -> Floats:
    """``[N, C]`` from what ``Trainer.predict`` returned, with NaN for a text that was not predicted."""
    parts = [batches] * trainer.world_size
    if trainer.world_size > 1:
        torch.distributed.all_gather_object(parts, batches)
    probabilities = np.full((text_count, class_count), np.nan)
    for batch in (batch for part in parts for batch in part):
        probabilities[batch["rows"].numpy()] = batch["probabilities"].numpy()
    return probabilities


def predict_rows(trainer: Trainer, module: LLPModule, texts: Sequence[Text], rows: Integers) -> Floats:
    """``[len(rows), C]``."""
    loader = TextLoader(
        [texts[row] for row in rows], np.arange(len(rows)), Shard(trainer.global_rank, trainer.world_size)
    )
    return gathered(trainer, trainer.predict(module, loader), len(rows), len(module.classes))


def held_out_error(module: LLPModule, train: Bags, validation: Bags) -> HeldOut:
    """From the module's latest whole validation."""
    return HeldOut(validation, module.validation_bags["shares"].numpy(), average_shares(train))


def validate_in_full(
    trainers: Trainers, module: LLPModule, data: BagDataModule, callbacks: Sequence[Callback] = ()
) -> dict[str, float]:
    """Fill in ``module.validation_bags``, unless a fit's last step was followed by a whole validation."""
    bags = data.corpus.validation
    if bags is None or (module.is_validated and len(module.validation_bags["size"]) == len(bags)):
        return {}
    trainer = trainers.make(callbacks, limit_val_batches=None, fast_dev_run=False)
    return dict(trainer.validate(module, datamodule=data, verbose=False)[0])
