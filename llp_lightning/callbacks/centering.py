"""Keep the vectors that a head reads centred, also while the encoder's weights change.

An encoder's vectors share a large mean. A bag's loss pushes all its texts the same way, so most of a step's gradient
moves that mean, and the model then lowers its loss by making all vectors alike. With the step's own mean taken out,
only the differences between its bags reach the encoder.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from llp_lightning._utils.errors import option
from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.messages import progress_bar, warn
from llp_lightning._utils.texts import Text
from llp_lightning.callbacks.base import ModuleCallback
from llp_lightning.callbacks.frozen_vectors import embed_frozen
from llp_lightning.data import BagBatch
from llp_lightning.models.heads.head import Head
from llp_lightning.models.subclassing import overridden

#: The model learns from how a step's bags differ, so a step needs several.
BAGS_A_STEP = 4
# The mean of this many texts is off by a sixteenth of their spread.
_TEXTS_FOR_THE_CENTER = 256
_TEXTS_A_CALL = 32


class Centering(ModuleCallback):
    """Centres each step of fine-tuning on its own mean, and all else on a fixed one, so no label depends on its batch.

    The fixed centre is the head's ``center``. It is the mean of the training texts, or of a sample of them.
    """

    def __init__(self) -> None:
        #: The texts whose mean is the fixed centre. It is empty if this fit's steps are not centred.
        self._sample: list[Text] | None = None
        self._hook: RemovableHandle | None = None
        self._has_shifted = False
        self._settled_sums: list[float] = []

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._sample, self._has_shifted = None, False
        _center_frozen(pl_module, None)

    def before_step(self, module: Any, batch: BagBatch) -> None:
        """See that the head's next call, on this batch, is centred."""
        _center_frozen(module, batch)
        if module.finetune and self._sample is None:
            texts = _prepare_head(module, batch)
            order = np.random.default_rng(0).permutation(len(texts))
            self._sample = [texts[row] for row in order[:_TEXTS_FOR_THE_CENTER]]
        self._remove_hook()
        if self._sample:
            self._hook = module.head.register_forward_pre_hook(partial(self._shift, module, batch))

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        self._remove_hook()
        # Other callbacks may predict at the end of an epoch, and they come before this one there.
        if trainer.is_last_batch:
            self.settle(pl_module)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        # Another callback may just have swapped in other weights.
        self.settle(pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.settle(pl_module)
        self._sample, self._has_shifted = None, False

    def _remove_hook(self) -> None:
        if self._hook:
            self._hook.remove()
        self._hook = None

    def _shift(self, module: Any, batch: BagBatch, head: Head, inputs: tuple[Tensor, ...]) -> Tensor | None:
        """Move a step's vectors so that their mean, over all processes, lies at the head's centre."""
        # A subclass may call its head on a part of the step, or to predict.
        if not (head.training and torch.is_grad_enabled() and len(inputs[0]) == len(batch.texts)):
            return None
        self._has_shifted = True
        vectors = inputs[0].float()
        # The last entry counts the texts.
        totals = torch.cat([vectors.sum(0), vectors.new_full((1,), len(vectors))])
        if module.trainer.world_size > 1:
            totals = module.all_gather(0 * totals if batch.padding else totals, sync_grads=True).sum(0)
        return vectors - totals[:-1] / totals[-1] + head.center

    def settle(self, module: Any) -> None:
        """Give the head the centre of the encoder as it is now, before anything is predicted or saved."""
        # If no step was shifted, the head has learnt with the centre that it has.
        if not (self._sample and self._has_shifted) or _weight_sums(module) == self._settled_sums:
            return
        vectors: list[Tensor] = []
        with (
            evaluating(module),
            module.trainer.precision_plugin.forward_context(),
            module.head.register_forward_pre_hook(lambda _, inputs: vectors.extend(inputs)),
            progress_bar("Centring", "texts", total=len(self._sample), leave=False) as bar,
        ):
            for start in range(0, len(self._sample), _TEXTS_A_CALL):
                bar.update(len(module.forward(self._sample[start : start + _TEXTS_A_CALL])))
        module.head.center.copy_(torch.cat(vectors).float().mean(0))
        self._settled_sums = _weight_sums(module)


class WholeSteps(ModuleCallback):
    """Turns the batches whose gradients a Trainer would accumulate into one, as a step has to be centred as a whole.

    That costs no memory, which ``token_budget`` bounds. The Trainer gets its own settings back after the fit.
    """

    def __init__(self) -> None:
        self._replaced: dict[str, int] = {}

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        count = trainer.accumulate_grad_batches
        is_centred = pl_module.finetune and pl_module.standardize and not overridden(pl_module, "build_head")
        # Lightning refuses a scheduler beside such a count.
        is_scheduled = any(isinstance(other, GradientAccumulationScheduler) for other in trainer.callbacks)
        if stage != "fit" or count == 1 or is_scheduled or not (is_centred and pl_module.data):
            return
        pl_module.data.merged_batches = count
        in_batches = ("accumulate_grad_batches", "limit_train_batches", "val_check_interval")
        self._replaced = {name: value for name in in_batches if isinstance(value := getattr(trainer, name), int)}
        for name, value in self._replaced.items():
            steps = math.ceil(value / count)
            setattr(trainer, name, steps)
            if value % count:
                warn(f"A step has {count} batches, so {option(f'trainer.{name}')} is rounded up to {steps * count}.")

    def teardown(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        super().teardown(trainer, pl_module, stage)
        for name, value in self._replaced.items():
            setattr(trainer, name, value)
        if self._replaced:
            pl_module.data.merged_batches = 1


def center_on(module: Any, texts: Sequence[Text]) -> None:
    """Centre a frozen module's head on these texts, unless it has a centre."""
    if _lacks_center(module):
        module.head.center.copy_(embed_frozen(module, texts).mean(0))


def _lacks_center(module: Any) -> bool:
    return not module.finetune and isinstance(module.head, Head) and not module.head.center.any()


def _center_frozen(module: Any, batch: BagBatch | None) -> None:
    """Centre on the training texts. Without a data module they are unknown, and the first batch stands in for them."""
    if (batch and module.trainer.global_step) or not _lacks_center(module):
        return
    if module.data:
        center_on(module, module.data.texts_in(module.data.training_bags(0)))
        if module.data.corpus.group_count:
            _start_at_shares(module)
    elif batch:
        module.head.center.copy_(module.trainer.strategy.reduce(embed_frozen(module, batch.texts).mean(0)))


def _prepare_head(module: Any, batch: BagBatch) -> Sequence[Text]:
    """Prepare a head for fine-tuning. Return the training texts, or none if its steps are not to be centred."""
    head, name = module.head, option("model.standardize")
    if not isinstance(head, Head):
        if module.standardize and module.usual_bags_a_step > 1:
            warn(f"{name} has no effect on a head of your own, so RoBERTa may learn little. Set it to false.")
        return []
    is_untrained = not head.center.any()
    # A resumed head has learnt in one way. A new fit follows the argument, whatever an earlier one could do.
    if not module.trainer.global_step and module.standardize and not overridden(module, "build_head"):
        head.standardize = True
    if not head.standardize:
        return []
    if len(batch.numbers) * module.trainer.world_size < 2:
        # Centring one bag would leave nothing of it. A trained head keeps its fixed centre, and a new one needs none.
        head.standardize = not is_untrained
        if is_untrained:
            warn(
                f"{name} has no effect with one bag a step, so RoBERTa may learn little. Raise "
                f"{option('data.batch_size')}, which takes no more memory, or set it to false."
            )
        return []
    if not module.data:
        return batch.texts
    if is_untrained:
        _start_at_shares(module)
    return module.data.texts_in(module.data.training_bags(0))


def _start_at_shares(module: Any) -> None:
    """Give a new head the classes' overall shares. Its weights would else spend their steps on making up for them."""
    if (bias := getattr(module.head.linear, "bias", None)) is not None:
        bags = module.data.training_bags(0)
        bias.detach().copy_(torch.from_numpy(module.label_task.starting_bias(bags.counts.sum(0) + 0.5, len(bags.rows))))


def _weight_sums(module: Any) -> list[float]:
    """Sum each tensor, to tell if any has changed. Not only a step does that: a callback may swap in others."""
    tensors = [module.head.center, *module.parameters()]
    return torch.stack([tensor.detach().sum() for tensor in tensors]).tolist()
