"""What a loss is given: flat rows of predictions, each row's bag, and each bag's target."""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from llp_lightning._utils.hardware import to_device
from llp_lightning.losses.functional import bag_logsumexp, bag_sizes, bag_sum, nearest_counts
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks import task_of
from llp_lightning.supervision.tasks.task import Task


@dataclass(frozen=True)
class CountRanges:
    """Says how many of each bag's texts are in each class, as a range.

    Args:
        lower: The fewest texts of each class, with shape [B, C].
        upper: The most texts of each class, with shape [B, C].
        sampling: For counts that are scaled down from a larger group's shares, a number with shape [B]. It is (M − n) /
            (M − 1) for n texts out of M. So it is 0 for a whole group, and 1 where M is unknown.
        multi_label: Whether a text may have several classes, or none. Its probabilities are then a sigmoid each.
    """

    lower: Tensor
    upper: Tensor
    sampling: Tensor | None = None
    multi_label: bool = False

    @classmethod
    def of(cls, bags: Bags) -> "CountRanges":
        """Return the bags' targets as float32 tensors."""
        lower, upper, sampling = (torch.from_numpy(array).float() for array in (bags.lower, bags.upper, bags.sampling))
        return cls(lower, upper, sampling if bags.sampling.any() else None, bags.task.stored()["multi_label"])

    @property
    def task(self) -> Task:
        """The task that turns logits into probabilities. For that, a rating is a choice between two classes."""
        return task_of(self.multi_label)

    def to(self, device: torch.device, dtype: torch.dtype | None = None) -> "CountRanges":
        to = partial(to_device, device=torch.device(device), dtype=dtype)
        sampling = None if self.sampling is None else to(self.sampling)
        return CountRanges(to(self.lower), to(self.upper), sampling, self.multi_label)

    def nearest(self, counts: Tensor) -> Tensor:
        """Return the counts that the ranges allow and that lie nearest to these, with shape [bags, classes]."""
        if self.multi_label:
            return counts.clamp(self.lower, self.upper)
        return nearest_counts(counts, self.lower, self.upper)


class PredictedBags:
    """Holds a step's predictions beside their targets, in float32 or wider. A loss is given one.

    Each argument is also a member. The other members are computed once, when they are first read.

    Args:
        logits: The texts' logits, with shape [N, C].
        bag: Each text's bag, from 0 to B − 1, with shape [N]. No bag is empty.
        counts: The bags' targets.
        embeddings: The input of the last layer, with shape [N, D]. A fine-tuned encoder's vectors are not centred yet.
        labels: The true classes, with shape [N], for an oracle alone.
        rows: A number for each text, with shape [N], that stays the same from step to step. By it, a loss can remember
            something about a text. Under a Trainer it is the text's row in the corpus. None is 0 to N − 1.

    Examples:
        >>> counts = torch.tensor([[2.0, 0.0]])
        >>> bags = PredictedBags(torch.zeros(2, 2), torch.tensor([0, 0]), CountRanges(counts, counts))
        >>> bags.predicted_shares, bags.target_shares
        (tensor([[0.5000, 0.5000]]), tensor([[1., 0.]]))
    """

    def __init__(
        self,
        logits: Tensor,
        bag: Tensor,
        counts: CountRanges,
        embeddings: Tensor | None = None,
        labels: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> None:
        # Shares near 0 and 1 vanish in half precision.
        dtype = torch.promote_types(logits.dtype, torch.float32)
        self.logits = logits.to(dtype)
        self.bag = bag
        self.counts = counts.to(logits.device, dtype)
        self.embeddings = None if embeddings is None else embeddings.to(dtype)
        self.labels = labels
        self.rows = torch.arange(len(bag), device=bag.device) if rows is None else rows

    def __len__(self) -> int:
        return len(self.counts.lower)

    def sum(self, values: Tensor) -> Tensor:
        """Sum the texts' values in each bag.

        Args:
            values: The texts' values, with shape [N, …].

        Returns:
            The bags' sums, with shape [B, …].
        """
        return bag_sum(values, self.bag, len(self))

    def mean(self, values: Tensor) -> Tensor:
        """Average the texts' values in each bag.

        Args:
            values: The texts' values, with shape [N, …].

        Returns:
            The bags' means, with shape [B, …].
        """
        return self.sum(values) / self.sizes.view(-1, *[1] * (values.ndim - 1))

    @cached_property
    def sizes(self) -> Tensor:
        """Each bag's number of texts, with shape [B]."""
        return bag_sizes(self.bag, len(self)).to(self.logits.dtype)

    @cached_property
    def probabilities(self) -> Tensor:
        """Each text's probability of each class, with shape [N, C]."""
        return self.counts.task.tensor_probabilities(self.logits)

    @cached_property
    def predicted_counts(self) -> Tensor:
        """The sum of each bag's probabilities, which is its expected count of each class, with shape [B, C]."""
        return self.sum(self.probabilities)

    @cached_property
    def predicted_shares(self) -> Tensor:
        """The mean of each bag's probabilities, with shape [B, C]."""
        return self.predicted_counts / self.sizes[:, None]

    @cached_property
    def log_predicted_shares(self) -> Tensor:
        """The logarithm of `predicted_shares`, with shape [B, C]. It is finite even where a share underflows to 0."""
        log_probabilities = self.counts.task.tensor_log_probabilities(self.logits)
        return bag_logsumexp(log_probabilities, self.bag, len(self)) - self.sizes[:, None].log()

    @cached_property
    def target_counts(self) -> Tensor:
        """The allowed counts that lie nearest to the prediction, with shape [B, C]. They carry no gradient."""
        return self.counts.nearest(self.predicted_counts)

    @cached_property
    def target_shares(self) -> Tensor:
        """The `target_counts` divided by each bag's size, with shape [B, C]."""
        return self.target_counts / self.sizes[:, None]
