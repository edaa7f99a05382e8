"""The losses that ship with the package: thin modules over :mod:`llp_lightning.losses.functional`."""

import math

from torch import Tensor
from torch.nn.functional import cross_entropy

from llp_lightning._utils.errors import InputError, require
from llp_lightning.losses import functional
from llp_lightning.losses.bags import PredictedBags
from llp_lightning.losses.base import BagLoss
from llp_lightning.supervision.tasks.rating import RATING_VARIANCE
from llp_lightning.supervision.tasks.task import Task


class CountLoss(BagLoss):
    """Measures how unlikely a bag's counts are if each text draws its class from its own prediction.

    The value is the negative log-likelihood of a normal approximation, in nats, summed over the classes.
    """

    is_likelihood = True

    def forward(self, bags: PredictedBags) -> Tensor:
        variance = bags.sum(bags.probabilities * (1 - bags.probabilities))
        if bags.counts.sampling is not None:
            # Hypergeometric: how far the counts in a sample stray from the whole group's shares.
            variance = variance + bags.counts.sampling[:, None] * bags.target_counts * (1 - bags.target_shares)
        return functional.count_nll(bags.predicted_counts, variance, bags.target_counts)


class MeanLoss(BagLoss):
    """Measures the squared error of a bag's mean rating.

    It is the default for ratings, because the count likelihood would push single ratings to the scale's ends.
    """

    is_likelihood = True

    def forward(self, bags: PredictedBags) -> Tensor:
        return (bags.predicted_counts - bags.target_counts).square().sum(-1) / (2 * RATING_VARIANCE * bags.sizes)


class DLLPLoss(BagLoss):
    """Measures KL(ρ ‖ ρ̃) in nats, for a bag's proportions ρ and its predicted shares ρ̃."""

    needs_distribution = True

    def forward(self, bags: PredictedBags) -> Tensor:
        return functional.dllp(bags.log_predicted_shares, bags.target_shares)


class TVLoss(BagLoss):
    """Measures TV*, which is half the squared α-norm of the difference between predicted shares and proportions.

    This is equation 3 of the LLP paper.

    Args:
        alpha: The norm's order, above 0. With two classes it only rescales the loss.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        require(0 < alpha < math.inf, f"TVLoss: alpha must be a number above 0, not {alpha}.")
        self.alpha = alpha

    def forward(self, bags: PredictedBags) -> Tensor:
        return functional.tv_star(bags.predicted_shares, bags.target_shares, self.alpha)


class SSCLoss(BagLoss):
    """Pushes a bag's embeddings apart, and reads no proportions.

    This is the self-supervised contrastive loss, equation 5 of the LLP paper.

    Args:
        max_texts: The number of texts that a larger bag is sampled down to.
    """

    needs_embeddings = True

    def __init__(self, max_texts: int = 256) -> None:
        super().__init__()
        require(max_texts >= 2, f"SSCLoss: max_texts must be at least 2, not {max_texts}.")
        self.max_texts = max_texts

    def forward(self, bags: PredictedBags) -> Tensor:
        if bags.embeddings is None:
            raise InputError("SSCLoss needs the texts' embeddings: pass them to PredictedBags.")
        return functional.ssc(bags.embeddings, bags.bag, len(bags), self.max_texts)


class LLPSelfCLRLoss(BagLoss):
    """Computes DLLP + λ · SSC + β · `mean_i max_c sigmoid(logit_ic)`, the baseline of Nandy et al. (2022).

    Args:
        lambda_: The weight λ of SSC.
        beta: The weight β of the diversity penalty.
    """

    needs_embeddings = True
    needs_distribution = True

    def __init__(self, lambda_: float = 0.5, beta: float = 0.01) -> None:
        super().__init__()
        require(lambda_ >= 0 and beta >= 0, "LLPSelfCLRLoss: lambda_ and beta must be 0 or more.")
        self.lambda_, self.beta = lambda_, beta
        self.dllp = DLLPLoss()
        self.ssc = SSCLoss()

    def forward(self, bags: PredictedBags) -> Tensor:
        diversity = bags.mean(bags.logits.amax(-1).sigmoid())
        return self.dllp(bags) + self.lambda_ * self.ssc(bags) + self.beta * diversity


class OracleLoss(BagLoss):
    """Measures a bag's mean cross-entropy on true labels. It is the ceiling, for experiments on simulated bags only."""

    needs_labels = True
    needs_distribution = True

    def forward(self, bags: PredictedBags) -> Tensor:
        if bags.labels is None:
            raise InputError("OracleLoss needs true labels, which only simulated bags have.")
        return bags.mean(cross_entropy(bags.logits, bags.labels, reduction="none"))


class WithLabels(BagLoss):
    """Gives a bag of one the task's loss for a labelled text, and any other bag ``loss``."""

    is_likelihood = True

    def __init__(self, loss: BagLoss, task: Task) -> None:
        super().__init__()
        self.loss, self.task = loss, task

    def forward(self, bags: PredictedBags) -> Tensor:
        of_labels = bags.sum(self.task.label_losses(bags.logits, bags.target_counts[bags.bag]))
        of_groups = self.loss(bags) if self.loss.is_likelihood else self.loss(bags) * bags.sizes
        return of_labels.where(bags.sizes == 1, of_groups)
