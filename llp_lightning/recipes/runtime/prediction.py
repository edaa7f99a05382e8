"""A module's probabilities for many texts, shared out among processes and gathered in each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Trainer

from llp_lightning.common.texts import Text
from llp_lightning.data.loaders import Shard, TextLoader
from llp_lightning.modules import LLPModule
from llp_lightning.supervision.bags import Floats, Integers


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
