"""Train on single texts, whose labels follow the model and meet their bags' counts."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from llp_lightning.common.arrays import Floats
from llp_lightning.data import BagBatch
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import conditioned

_SHARPENING, _REFRESHES_AN_EPOCH = 1.5, 8


def soft_bags(bags: Bags, logits: Floats) -> Bags:
    """A bag of one for each text, in the order of ``bags.rows``, with its label as the counts."""
    labels = conditioned(_SHARPENING * logits, bags)
    return Bags(bags.rows, np.ones(len(labels), np.int64), labels, labels, np.zeros(len(labels)))


class ConditionedLabels(Callback):
    """Sets the labels in batches of :func:`soft_bags`. ``logits`` are the model's at the start.

    Later ones are those that a text got in its last step, before the model learnt from it. They cost no pass, and a
    pass after that step would mostly give back the label that the text was trained on.
    """

    def __init__(self, bags: Bags, logits: Floats) -> None:
        self._bags, self._logits = bags, logits.copy()
        self._labels = torch.empty(0)
        self._seen: list[tuple[Tensor, Tensor]] = []
        self._hook: Any = None

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if batch_idx % max(1, -(-int(trainer.num_training_batches) // _REFRESHES_AN_EPOCH)) == 0:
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
        seen = [[(numbers.cpu().numpy(), logits.cpu().numpy()) for numbers, logits in self._seen]] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(seen, seen[0])
        for numbers, logits in (step for process in seen for step in process):
            # Where training diverges, the held-out bags will say so.
            self._logits[numbers] = np.nan_to_num(logits, posinf=0, neginf=0)
        self._seen = []
        self._labels = torch.from_numpy(soft_bags(self._bags, self._logits).lower).float().to(device)
