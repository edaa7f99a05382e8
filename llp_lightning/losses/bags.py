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
    """How many of each bag's texts are in each class: from ``lower`` to ``upper``, both ``[B, C]``.

    ``sampling`` is ``[B]``, for counts scaled down from the shares of a larger group. It is (M − n) / (M − 1) for
    n texts out of M, so 0 for a whole group and 1 where M is unknown. With ``multi_label``, a text may have several
    classes or none, and each class gets a sigmoid of its own.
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
    """A step's predictions beside their targets, in float32 or wider. Derived values are computed once, on demand.

    Args:
        logits: ``[N, C]``, a row a text.
        bag: ``[N]``, each text's bag, from 0 to B − 1. No bag is empty.
        counts: The bags' targets.
        embeddings: ``[N, D]``, the input of the last layer.
        labels: ``[N]``, true classes, for the oracle alone.
        rows: ``[N]``, a number for each text that stays the same from step to step, so that a loss can remember
            something about it. Under a Trainer it is the text's row in the corpus. By default 0 to N − 1.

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
        """Sum values of texts, ``[N, ...]``, to values of bags, ``[B, ...]``."""
        return bag_sum(values, self.bag, len(self))

    def mean(self, values: Tensor) -> Tensor:
        """Average values of texts, ``[N, ...]``, to values of bags, ``[B, ...]``."""
        return self.sum(values) / self.sizes.view(-1, *[1] * (values.ndim - 1))

    @cached_property
    def sizes(self) -> Tensor:
        """The number of texts in each bag."""
        return bag_sizes(self.bag, len(self)).to(self.logits.dtype)

    @cached_property
    def probabilities(self) -> Tensor:
        """Each text's probability of each class, with shape [texts, classes]."""
        return self.counts.task.tensor_probabilities(self.logits)

    @cached_property
    def predicted_counts(self) -> Tensor:
        """Each bag's expected count of each class, with shape [bags, classes]."""
        return self.sum(self.probabilities)

    @cached_property
    def predicted_shares(self) -> Tensor:
        """The mean of each bag's probabilities, with shape [bags, classes]."""
        return self.predicted_counts / self.sizes[:, None]

    @cached_property
    def log_predicted_shares(self) -> Tensor:
        """The logarithm of :attr:`predicted_shares`. It is finite even where a share underflows to 0."""
        log_probabilities = self.counts.task.tensor_log_probabilities(self.logits)
        return bag_logsumexp(log_probabilities, self.bag, len(self)) - self.sizes[:, None].log()

    @cached_property
    def target_counts(self) -> Tensor:
        """The counts that the ranges allow and that lie nearest to the prediction. They carry no gradient."""
        return self.counts.nearest(self.predicted_counts)

    @cached_property
    def target_shares(self) -> Tensor:
        """:attr:`target_counts`, divided by each bag's size."""
        return self.target_counts / self.sizes[:, None]
