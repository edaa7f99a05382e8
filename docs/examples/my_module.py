"""Your own module:  lightning fit --texts T --proportions P --model my_module.SureModule"""

from typing import Any

import torch
from torch import Tensor

from llp_lightning.losses import PredictedBags
from llp_lightning.modules import LLPModule


class SureModule(LLPModule):
    """Adds the predictions' entropy to any loss. Every flag of ``LLPModule`` passes through ``kwargs``."""

    def __init__(self, entropy_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.entropy_weight = entropy_weight

    def bag_losses(self, bags: PredictedBags) -> Tensor:
        entropies = -(bags.probabilities * torch.log_softmax(bags.logits, -1)).sum(-1)
        return super().bag_losses(bags) + self.entropy_weight * bags.mean(entropies)
