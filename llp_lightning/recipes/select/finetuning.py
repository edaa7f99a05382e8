"""Train the encoder from a fitted head, and keep the result unless held-out bags speak against it."""

import numpy as np
from lightning import Callback

from llp_lightning.callbacks.averaged_weights import AveragedWeights
from llp_lightning.callbacks.best_epoch import BestEpoch
from llp_lightning.callbacks.conditioned_labels import ConditionedLabels, soft_bags
from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import counted
from llp_lightning.common.hardware import evaluating
from llp_lightning.data.base import SINGLE_TEXTS_A_STEP
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.losses import CountLoss, DLLPLoss
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import validate_in_full
from llp_lightning.supervision import Bags

# A later check loses to the best one if it is worse by this many standard errors, or by this factor.
_STANDARD_ERRORS, _FACTOR = 1.3, 1.5


def finetune(run: Run, module: LLPModule, train: Bags, validation: Bags) -> tuple[int, HeldOut]:
    """Leave ``module`` at the check that ``validation`` chooses. Returns its number, 0 for the start, and the error.

    Neither the head nor the encoder may have seen ``validation``.
    """
    data, best, loss = run.data.with_bags(train, validation), BestEpoch(), module.loss
    helper: Callback = AveragedWeights()
    texts_a_process = max(1, SINGLE_TEXTS_A_STEP // run.trainers.processes)
    if not _needs_whole_bags(run, module):
        with evaluating(module):
            logits = module.head(module.embed_frozen(data.texts_in(train))).cpu().double().numpy()
        data, helper = data.with_bags(soft_bags(train, logits), validation), ConditionedLabels(train, logits)
        # On bags of one, DLLP is the cross-entropy.
        module.loss, data.batch_size = DLLPLoss(), texts_a_process
    elif data.batch_size is None:
        data.batch_size = max(1, round(texts_a_process / train.sizes.mean()))
    validate_in_full(run.trainers, module, data, [best])
    run.trainers.make([best, helper], title="Fine-tuning").fit(module, datamodule=data)
    validate_in_full(run.trainers, module, data, [best])
    module.loss = loss
    briers, shares = (np.stack([epoch[name].numpy() for epoch in best.history]) for name in ("bag_brier", "shares"))
    # An epoch that diverged is the worst of all.
    briers = np.nan_to_num(briers.astype(np.float64), nan=1e30)
    if (check := chosen_check(briers)) != len(briers) - 1:
        best.restore(module)
    # Bags that choose do not also judge: each is judged at the check that the others would choose.
    judged = np.stack([shares[chosen_check(np.delete(briers, bag, 1)), bag] for bag in range(len(validation))])
    return check, HeldOut(validation, judged, average_shares(train))


def _needs_whole_bags(run: Run, module: LLPModule) -> bool:
    """Large bags give too few steps, and small ones make a model overconfident. But a user's choices are about bags."""
    is_own = type(module.loss) is not CountLoss or module.lambda_ or run.data.batch_size
    hooks = module.overridden("predict_bags", "bag_losses", "training_step", of=LLPModule)
    return bool(is_own or hooks or not module.label_task.is_plain)


def chosen_check(briers: Floats) -> int:
    """From ``[checks, bags]`` scores: the last check, unless the best one is clearly better.

    A few bags' scores are noisy, and the plain minimum would throw away most of what fine-tuning gains.

    >>> chosen_check(np.array([[0.3, 0.1, 0.4], [0.2, 0.3, 0.35]])), chosen_check(np.array([[0.1, 0.2], [0.5, 0.7]]))
    (1, 0)
    """
    best = int(briers.mean(1).argmin())
    excess = briers[-1] - briers[best]
    margin = min(_STANDARD_ERRORS * excess.std(ddof=1) / len(excess) ** 0.5, (_FACTOR - 1) * briers[best].mean())
    return best if excess.mean() > margin else len(briers) - 1


def describe_choice(check: int, validation: Bags) -> str:
    groups = counted(len(validation), "held-out group")
    if check:
        return f"Kept the fine-tuned encoder as it was at check {check}: on {groups}, no other was clearly better."
    return f"Kept the frozen encoder: {groups} preferred it to the fine-tuned one."
