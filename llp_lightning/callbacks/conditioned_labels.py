"""Train on single texts, whose labels follow the model and meet their bags' counts."""

import math
from itertools import chain
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.hardware import from_all_processes
from llp_lightning.data import BagBatch
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts

# The logits are multiplied by this before they become labels.
_SHARPENING = 1.5
_REFRESHES_AN_EPOCH = 8


def soft_bags(bags: Bags, logits: Floats) -> Bags:
    """Make a bag of one for each text, in the order of ``bags.rows``, with its soft label as the counts."""
    return Bags.of_labels(bags.rows, condition_on_counts(_SHARPENING * logits, bags), bags.task)


class ConditionedLabels(Callback):
    """Sets the labels in batches of :func:`soft_bags`. ``logits`` are the model's at the start.

    Later ones are those that a text got in its last step, before the model learnt from it. They cost no pass, and a
    pass after that step would mostly give back the label that the text was trained on.
    """

    def __init__(self, bags: Bags, logits: Floats) -> None:
        self._bags = bags
        self._logits = logits.copy()
        self._labels = torch.empty(0)
        self._seen: list[tuple[Tensor, Tensor]] = []
        self._hook: Any = None

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if batch_idx % math.ceil(trainer.num_training_batches / _REFRESHES_AN_EPOCH) == 0:
            self._refresh(trainer, pl_module.device)
        for counts in (batch.counts.lower, batch.counts.upper):
            counts.copy_(self._labels[batch.numbers])
        # Not on the module itself: DDP calls that for the whole step too.
        self._hook = pl_module.get_submodule("head").register_forward_hook(lambda *call: self._note(batch, call[-1]))

    def on_train_batch_end(self, *_: Any) -> None:
        self._hook.remove()

    def _note(self, batch: BagBatch, logits: Tensor) -> None:
        if not batch.padding:
            self._seen.append((batch.numbers, logits.detach()))

    def _refresh(self, trainer: Trainer, device: torch.device) -> None:
        seen = [(numbers.cpu().numpy(), logits.cpu().numpy()) for numbers, logits in self._seen]
        for numbers, logits in chain.from_iterable(from_all_processes(seen, trainer.world_size)):
            # Where training diverges, the held-out bags will say so.
            self._logits[numbers] = np.nan_to_num(logits, posinf=0, neginf=0)
        self._seen = []
        self._labels = torch.from_numpy(soft_bags(self._bags, self._logits).lower).float().to(device)
