"""Keep a fine-tuned encoder's vectors centred while its weights change.

An encoder's vectors share a large mean. A bag's loss pushes all its texts the same way, so most of a step's gradient
moves that mean, and the model then lowers its loss by making all vectors alike. With the step's own mean taken out,
only the differences between its bags reach the encoder.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.messages import progress_bar
from llp_lightning._utils.texts import Text
from llp_lightning.data import BagBatch, BagDataModule
from llp_lightning.models.heads.head import Head
from llp_lightning.modules.encoding import EncodingModule

#: The model learns from how a step's bags differ, so a step needs several.
BAGS_A_STEP = 4
# The mean of this many texts is off by a sixteenth of their spread.
_TEXTS_FOR_THE_CENTER = 256
_TEXTS_A_CALL = 32


class StepCentering:
    """Centres each training step on its own mean, and all else on a fixed one, so no label depends on its batch.

    Args:
        module: The module that is being fine-tuned.
        head: Its head, which subtracts ``head.center`` from every vector.
        texts: The training texts. The fixed centre is the mean of a random sample of them.

    Attributes:
        batch: The batch that is being trained on.
    """

    def __init__(self, module: EncodingModule, head: Head, texts: Sequence[Text]) -> None:
        self._module = module
        self._head = head
        self._texts = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:_TEXTS_FOR_THE_CENTER]]
        self._hook = head.register_forward_pre_hook(self._shift)
        self._has_shifted = False
        self._settled_sums: list[float] = []
        self.batch: BagBatch | None = None

    def _shift(self, head: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
        """Move a step's vectors so that their mean, over all processes, lies at the head's centre."""
        # A subclass may call its head on a part of the step, or to predict.
        if not (self.batch and head.training and torch.is_grad_enabled() and len(inputs[0]) == len(self.batch.texts)):
            return None
        self._has_shifted = True
        vectors = inputs[0].float()
        # The last entry counts the texts.
        totals = torch.cat([vectors.sum(0), vectors.new_full((1,), len(vectors))])
        if self._module.trainer.world_size > 1:
            own = 0 * totals if self.batch.padding else totals
            totals = cast(Tensor, self._module.all_gather(own, sync_grads=True)).sum(0)
        return vectors - totals[:-1] / totals[-1] + self._head.center

    def settle(self) -> None:
        """Give the head the centre of the encoder as it is now, before anything is predicted or saved."""
        # If no step was shifted, the head has learnt with the centre that it has.
        if not self._has_shifted or self._weight_sums() == self._settled_sums:
            return
        vectors: list[Tensor] = []
        with (
            evaluating(self._module),
            self._module.trainer.precision_plugin.forward_context(),
            self._head.register_forward_pre_hook(lambda _, inputs: vectors.extend(inputs)),
            progress_bar("Centring", "texts", total=len(self._texts), leave=False) as bar,
        ):
            for start in range(0, len(self._texts), _TEXTS_A_CALL):
                bar.update(len(self._module.forward(self._texts[start : start + _TEXTS_A_CALL])))
        self._head.center.copy_(torch.cat(vectors).float().mean(0))
        self._settled_sums = self._weight_sums()

    def _weight_sums(self) -> list[float]:
        """Sum each tensor, to tell if any has changed. Not only a step does that: a callback may swap in others."""
        tensors = [self._head.center, *self._module.parameters()]
        return torch.stack([tensor.detach().sum() for tensor in tensors]).tolist()

    def end(self) -> None:
        self.settle()
        self._hook.remove()


def start_centering(module: EncodingModule, batch: BagBatch) -> StepCentering | None:
    """Prepare a module's head for fine-tuning. Return None if its steps cannot be centred."""
    head = module.head
    if not (isinstance(head, Head) and head.standardize):
        return None
    is_untrained = not head.center.any()
    if len(batch.numbers) * module.trainer.world_size < 2:
        # Centring one bag would leave nothing of it. A trained head keeps its fixed centre, and a new one needs none.
        head.standardize = not is_untrained
        return None
    if not isinstance(module.data, BagDataModule):
        # The corpus is unknown, so this batch stands in for it.
        return StepCentering(module, head, batch.texts)
    bags = module.data.training_bags(0)
    if is_untrained and head.linear.bias is not None:
        bias = module.label_task.starting_bias(bags.counts.sum(0) + 0.5, len(bags.rows))
        head.linear.bias.detach().copy_(torch.from_numpy(bias))
    return StepCentering(module, head, module.data.texts_in(bags))
