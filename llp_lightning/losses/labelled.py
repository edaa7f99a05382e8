"""A loss on bags, among which are labelled texts."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from llp_lightning.losses.bags import PredictedBags
from llp_lightning.losses.base import BagLoss

# A real group's counts say less than their likelihood claims, as its texts have much in common. A label does not.
_WEIGHT = 2.0


class WithLabels(BagLoss):
    """The cross-entropy for a bag of one, and ``loss`` for the others."""

    is_likelihood = True

    def __init__(self, loss: BagLoss) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, bags: PredictedBags) -> Tensor:
        entropies = -(bags.target_counts * bags.sum(bags.log_probabilities)).sum(-1)
        if bags.counts.multi_label:
            entropies = entropies - ((1 - bags.target_counts) * bags.sum(logsigmoid(-bags.logits))).sum(-1)
        losses = self.loss(bags) * (1 if self.loss.is_likelihood else bags.sizes)
        return torch.where(bags.sizes == 1, _WEIGHT * entropies, losses)
