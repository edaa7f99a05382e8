"""How far a model's shares are off on groups that it never saw, beside always guessing the average."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit

from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.errors import counted
from llp_lightning.losses import CountRanges
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.task import Task

_FEWEST_FOR_AN_INTERVAL = 3


def average_shares(bags: Bags) -> Floats:
    """``[C]``, each class's share of all the bags' texts."""
    return bags.counts.sum(0) / bags.sizes.sum()


def _nearest_shares(shares: Floats, bags: Bags) -> Floats:
    counts = CountRanges.of(bags).nearest(torch.from_numpy(shares * bags.sizes[:, None]).float())
    return counts.numpy() / bags.sizes[:, None]


@dataclass(frozen=True)
class HeldOut:
    """``shares`` are the model's for each of the ``bags``, ``[B, C]``; ``constant_shares`` are the average's.

    ``probabilities`` are those of the single texts, ``[N, C]`` in the order of ``bags.rows``, where they were kept.
    """

    bags: Bags
    shares: Floats
    constant_shares: Floats
    probabilities: Floats | None = None

    @cached_property
    def stated_shares(self) -> Floats:
        """``[B, C]``. Of a range, the point nearest to the model's share."""
        return _nearest_shares(self.shares, self.bags)

    @cached_property
    def errors(self) -> Floats:
        """``[B]``, as a total variation distance. Where a text may have several classes, the mean over those."""
        return self._distances(self.shares - self.stated_shares)

    @cached_property
    def constant_errors(self) -> Floats:
        return self._distances(self.constant_shares - _nearest_shares(self.constant_shares, self.bags))

    def _distances(self, gaps: Floats) -> Floats:
        return np.abs(gaps).sum(1) / (gaps.shape[1] if self.bags.multi_label else 2)

    def without_texts(self, rows: Integers) -> "HeldOut | None":
        """Without the bags that these texts are alone in. None if no others are left."""
        kept = ~np.isin(self.bags.first_rows, rows)
        constant = np.broadcast_to(self.constant_shares, self.shares.shape)[kept]
        probabilities = None if self.probabilities is None else self.probabilities[kept[self.bags.index]]
        bags = self.bags.take(np.flatnonzero(kept))
        return HeldOut(bags, self.shares[kept], constant, probabilities) if kept.any() else None

    @property
    def error(self) -> float:
        return float(np.average(self.errors, weights=self.bags.sizes))

    @property
    def constant_error(self) -> float:
        return float(np.average(self.constant_errors, weights=self.bags.sizes))

    @cached_property
    def gain_interval(self) -> tuple[float, float] | None:
        """A 95% interval for ``constant_error`` − ``error``: Student's, paired over the bags. None for too few."""
        weights = self.bags.sizes / self.bags.sizes.sum()
        count, gain = len(weights), self.constant_error - self.error
        if count < _FEWEST_FOR_AN_INTERVAL:
            return None
        variance = np.square(weights * (self.constant_errors - self.errors - gain)).sum() * count / (count - 1)
        margin = float(stdtrit(max(1, 1 / np.square(weights).sum() - 1), 0.975) * np.sqrt(variance))
        return gain - margin, gain + margin

    def sentence(self, task: Task) -> str:
        ours, constant = task.distance(self.error), task.distance(self.constant_error)
        return (
            f"On {counted(len(self.bags), 'held-out group')}, the predicted {'means' if task.scale else 'shares'} are "
            f"off by {ours} points on average. Always guessing the average is off by {constant}."
        )

    def metrics(self) -> dict[str, Any]:
        return {
            "held_out_groups": len(self.bags),
            "held_out_share_error": self.error,
            "constant_share_error": self.constant_error,
        }
