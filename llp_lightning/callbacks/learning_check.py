"""Say at the end of the first epoch if a fit has learnt nothing, so that nobody waits hours to find out."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from llp_lightning._utils.errors import counted, option
from llp_lightning._utils.messages import warn
from llp_lightning.data.batches import BagBatch
from llp_lightning.losses import PredictedBags

# With fewer bags than this in the epoch's second half, even a good model could pass for a bad one.
_FEWEST_BAGS = 40
# Shares that agree by fewer standard errors than this may do so by chance.
_STANDARD_ERRORS = 1.5


class LearningCheck(Callback):
    """Compares the predicted shares with the stated ones over the second half of the first epoch.

    Each bag is new to the model then, so this needs neither held-out bags nor a pass of its own.
    """

    def __init__(self) -> None:
        self._predicted: list[Tensor] = []
        self._stated: list[Tensor] = []
        self._hook: Any = None

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if trainer.current_epoch == 0 and batch_idx >= trainer.num_training_batches / 2:
            head = pl_module.get_submodule("head")
            self._hook = head.register_forward_hook(lambda *call: self._note(batch, call[-1]))

    def on_train_batch_end(self, *_: Any) -> None:
        if self._hook:
            self._hook.remove()

    def _note(self, batch: BagBatch, logits: Any) -> None:
        # A subclass may call its head on other inputs too.
        if isinstance(logits, Tensor) and logits.shape == (len(batch.texts), batch.counts.lower.shape[1]):
            bags = PredictedBags(logits.detach(), batch.bag, batch.counts)
            self._predicted.append(bags.predicted_shares)
            self._stated.append((bags.counts.lower + bags.counts.upper) / 2 / bags.sizes[:, None])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        count = sum(map(len, self._stated))
        if count >= _FEWEST_BAGS and not _agree(torch.cat(self._predicted), torch.cat(self._stated)):
            warn(
                f"The model has learnt nothing yet: over the first epoch's last {counted(count, 'group')}, its shares "
                f"follow the stated ones no more than chance would. Unless val_bag_brier falls soon, stop the run. "
                f"Try another {option('model.lr')}, or {option('recipe', 'select')}, which fits the head first."
            )
        self._predicted, self._stated = [], []


def _agree(predicted: Tensor, stated: Tensor) -> bool:
    """Tell whether two tables of shares, with shape [bags, classes], rise and fall together beyond chance.

    >>> stated = torch.rand(50, 2, generator=torch.Generator().manual_seed(0))
    >>> _agree(0.5 + stated / 100, stated), _agree(stated.roll(1, 0), stated)
    (True, False)
    """
    products = ((predicted - predicted.mean(0)) * (stated - stated.mean(0))).sum(1)
    return bool(products.mean() > _STANDARD_ERRORS * products.std() / len(products) ** 0.5)
