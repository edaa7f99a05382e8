"""Train the encoder from a fitted head, and keep the result only if held-out bags prefer it."""

import numpy as np

from llp_lightning.callbacks.averaged_weights import AveragedWeights
from llp_lightning.callbacks.best_epoch import BestEpoch
from llp_lightning.common.errors import counted
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import validate_in_full
from llp_lightning.supervision import Bags


def finetune(run: Run, module: LLPModule, train: Bags, validation: Bags) -> tuple[int, HeldOut]:
    """Leave ``module`` at its best epoch. Returns that epoch, 0 for the start, and the error on ``validation``.

    Neither the head nor the encoder may have seen ``validation``.
    """
    data = run.data.with_bags(train, validation)
    best = BestEpoch()
    validate_in_full(run.trainers, module, data, [best])
    run.trainers.make([best, AveragedWeights()], title="Fine-tuning").fit(module, datamodule=data)
    validate_in_full(run.trainers, module, data, [best])
    best.restore(module)
    briers, shares = (np.stack([epoch[name].numpy() for epoch in best.history]) for name in ("bag_brier", "shares"))
    # An epoch that diverged is the worst of all.
    briers = np.nan_to_num(briers, nan=1e30)
    # Bags that choose do not also judge: each is judged at the epoch that the others would choose.
    chosen_by_others = (briers.sum(1, keepdims=True) - briers).argmin(0)
    judged = shares[chosen_by_others, np.arange(len(validation))]
    return best.best, HeldOut(validation, judged, average_shares(train))


def describe_choice(epoch: int, validation: Bags) -> str:
    groups = counted(len(validation), "held-out group")
    if epoch:
        return f"Kept the fine-tuned encoder: {groups} preferred it, most of all at check {epoch}."
    return f"Kept the frozen encoder: {groups} preferred it to the fine-tuned one."
