"""Train the encoder from the fitted head, and keep that unless held-out bags speak against it."""

from collections.abc import Callable
from typing import cast

import numpy as np
from lightning import Callback

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted
from llp_lightning._utils.hardware import evaluating
from llp_lightning.callbacks.averaged_weights import AveragedWeights
from llp_lightning.callbacks.best_epoch import BestEpoch
from llp_lightning.callbacks.conditioned_labels import ConditionedLabels, soft_bags
from llp_lightning.callbacks.frozen_vectors import embed_frozen
from llp_lightning.data.base import SINGLE_TEXTS_A_STEP, BagDataModule
from llp_lightning.losses import CountLoss, DLLPLoss
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.subclassing import overridden
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import Bags
from llp_lightning.training.fit_head import FittedHead, install_head
from llp_lightning.training.results import Fit, Notes, advice_on_rate
from llp_lightning.training.runtime.prediction import validate_in_full
from llp_lightning.training.runtime.trainers import Trainers

# A check is clearly worse than another if it is so by this many standard errors, or by this factor.
_STANDARD_ERRORS = 1.3
_FACTOR = 1.5


def finetune(
    module: LLPModule, data: BagDataModule, trainers: Trainers, start: FittedHead, refit: Callable[..., FittedHead]
) -> Fit:
    """Fine-tune a module, or keep its frozen encoder if the validation bags prefer that.

    Args:
        module: Its head is that of ``start``.
        data: The corpus, which has validation bags.
        trainers: Makes the Trainers.
        start: The head on the frozen encoder. It has not seen the validation bags.
        refit: Fits such a head to other bags.
    """
    corpus = data.corpus
    train, validation = data.training_bags(0), cast(Bags, corpus.validation)

    def keep_frozen(reason: str, measure_error: bool) -> Fit:
        # The frozen encoder has no use for held-out bags, so its head can learn from all.
        fitted = refit(train.joined(validation), measure_error=measure_error)
        install_head(fitted.head, module)
        outcome = Notes([f"Kept the frozen encoder: {reason}".strip()], metrics={"finetuned_epochs": 0})
        return Fit(module, fitted.notes + outcome, fitted.held_out)

    if not start.labels_are_representative and corpus.group_count <= 1:
        return keep_frozen("such labels cannot tell whether fine-tuning helps.", measure_error=False)
    epochs, held_out = _train_encoder(module, data, trainers, train, validation)
    groups = counted(len(validation), "held-out label" if corpus.are_labels(validation).all() else "held-out group")
    advice = advice_on_rate(module)
    if not epochs:
        return keep_frozen(f"{groups} preferred it to the fine-tuned one. {advice or ''}", measure_error=True)
    outcome = f"Kept the fine-tuned encoder of epoch {epochs:.3g}: on {groups}, no other was clearly better."
    return Fit(module, start.notes + Notes([outcome], metrics={"finetuned_epochs": epochs}, advice=advice), held_out)


def _train_encoder(
    module: LLPModule, data: BagDataModule, trainers: Trainers, train: Bags, validation: Bags
) -> tuple[float, HeldOut]:
    """Train, and leave the module at the check that the validation bags choose.

    Returns:
        The epochs that it had trained by then, and the predictions for the validation bags.
    """
    best = BestEpoch()
    bag_loss = module.loss
    texts_a_step = max(1, SINGLE_TEXTS_A_STEP // trainers.processes)
    helper: Callback
    if _needs_whole_bags(module, data):
        data = data.with_bags(train, validation)
        helper = AveragedWeights()
        data.batch_size = data.batch_size or max(1, round(texts_a_step / train.sizes.mean()))
    else:
        with evaluating(module):
            logits = module.head(embed_frozen(module, data.texts_in(train))).cpu().double().numpy()
        data = data.with_bags(soft_bags(train, logits), validation)
        helper = ConditionedLabels(train, logits)
        # On bags of one, DLLP is the cross-entropy.
        module.loss = DLLPLoss()
        data.batch_size = texts_a_step
    validate_in_full(trainers, module, data, [best])
    trainer = trainers.make([best, helper], title="Fine-tuning")
    trainer.fit(module, datamodule=data)
    validate_in_full(trainers, module, data, [best])
    module.loss = bag_loss

    shares = np.stack([bags["shares"].numpy() for bags in best.history])
    # A check at which training had diverged is the worst of all.
    briers = np.nan_to_num(np.stack([bags["bag_brier"].double().numpy() for bags in best.history]), nan=1e30)
    if (check := choose_check(briers)) != len(briers) - 1:
        best.restore(module)
    # Bags that choose do not also judge: each is judged at the check that the others would choose.
    judged = np.stack([shares[choose_check(np.delete(briers, bag, 1)), bag] for bag in range(len(validation))])
    return best.batches[check] / trainer.num_training_batches, HeldOut(validation, judged, train.average_shares)


def _needs_whole_bags(module: LLPModule, data: BagDataModule) -> bool:
    """Tell whether to train on bags, and not on single texts with soft labels.

    Single texts do better: large bags give too few steps, and small ones make a model overconfident. But a user's own
    loss, batch size or hooks are about bags.
    """
    is_custom = type(module.loss) is not CountLoss or module.lambda_ or data.batch_size
    hooks = overridden(module, "predict_bags", "bag_losses", "training_step")
    return bool(is_custom or hooks or not module.label_task.picks_one_class)


def choose_check(briers: Floats) -> int:
    """Return the last check, unless the best one is clearly better. The scores have the shape [checks, bags].

    A few bags' scores are noisy, and the plain minimum would throw away most of what fine-tuning gains. A check on the
    way, at a high rate, is often the best by luck alone. So it must also clearly beat the first, which is frozen.

    >>> choose_check(np.array([[0.3, 0.1, 0.4], [0.2, 0.3, 0.35]])), choose_check(np.array([[0.1, 0.2], [0.5, 0.7]]))
    (1, 0)
    >>> [choose_check(np.array([frozen, [0.2, 0.3], [0.6, 0.7]])) for frozen in ([0.1, 0.45], [0.4, 0.5])]
    [0, 1]
    """
    best = int(briers.mean(1).argmin())
    if not _is_clearly_better(briers[best], briers[-1]):
        return len(briers) - 1
    return best if _is_clearly_better(briers[best], briers[0]) else 0


def _is_clearly_better(briers: Floats, others: Floats) -> bool:
    lead = others - briers
    margin = min(_STANDARD_ERRORS * lead.std(ddof=1) / len(lead) ** 0.5, (_FACTOR - 1) * briers.mean())
    return bool(lead.mean() > margin)
