"""Your own loss:  lightning fit --texts T --proportions P --model.loss my_loss.HuberLoss --model.loss.delta 0.2"""

from torch import Tensor
from torch.nn.functional import huber_loss

from llp_lightning.losses import BagLoss, PredictedBags


class HuberLoss(BagLoss):
    """Squared for a share that is off by less than ``delta``, and linear beyond."""

    def __init__(self, delta: float = 0.1) -> None:
        super().__init__()
        self.delta = delta

    def forward(self, bags: PredictedBags) -> Tensor:
        return huber_loss(bags.predicted_shares, bags.target_shares, reduction="none", delta=self.delta).sum(-1)
