"""How far a model's shares are off on groups that it never saw, beside always guessing the average."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.losses import CountRanges
from llp_lightning.supervision.bags import Bags

_FEWEST_FOR_AN_INTERVAL = 3
_CLEARLY_LESS = 0.9


def _nearest_shares(shares: Floats, bags: Bags) -> Floats:
    counts = CountRanges.of(bags).nearest(torch.from_numpy(shares * bags.sizes[:, None]).float())
    return counts.numpy() / bags.sizes[:, None]


@dataclass(frozen=True)
class HeldOut:
    """A model's predictions for bags that it was not trained on.

    Attributes:
        bags: Those bags.
        shares: The model's shares for each, with shape [bags, classes].
        constant_shares: What always guessing the training bags' average gives instead.
        probabilities: Those of the single texts, in the order of ``bags.rows``, if they were kept.
        is_for_whole_groups: Whether the bags are samples, and the shares are for the groups that they were drawn from.
    """

    bags: Bags
    shares: Floats
    constant_shares: Floats
    probabilities: Floats | None = None
    is_for_whole_groups: bool = False

    @cached_property
    def stated_shares(self) -> Floats:
        """The shares that the table states. Where it gives a range, that is the point nearest to the model's share."""
        return _nearest_shares(self.shares, self.bags)

    @cached_property
    def errors(self) -> Floats:
        """How far each bag's predicted shares are from the stated ones."""
        return self.bags.task.share_errors(self.shares - self.stated_shares)

    @cached_property
    def constant_errors(self) -> Floats:
        return self.bags.task.share_errors(self.constant_shares - _nearest_shares(self.constant_shares, self.bags))

    def without_texts(self, rows: Integers) -> "HeldOut | None":
        """Leave out the bags that these texts are alone in. Returns None if no others are left."""
        kept = ~np.isin(self.bags.first_rows, rows)
        constant = np.broadcast_to(self.constant_shares, self.shares.shape)[kept]
        probabilities = None if self.probabilities is None else self.probabilities[kept[self.bags.index]]
        bags = self.bags.take(np.flatnonzero(kept))
        return HeldOut(bags, self.shares[kept], constant, probabilities) if kept.any() else None

    def for_whole_groups(self) -> "HeldOut":
        """Where a bag is a sample of the group that the table describes, predict that group and not the sample.

        A small sample strays from its group by chance, so that even its true labels would lose to guessing. Its shares
        are drawn toward the average by their reliability (Kelley's formula). Mean ratings, ranges and rounded shares
        do not show whether the texts are a sample, so there it is tried.
        """
        bags = self.bags
        if bags.sampling.any():
            return self._drawn_toward_average(bags.sampling)
        if (bags.lower == bags.upper).all() and np.allclose(bags.lower, bags.lower.round()):
            return self
        as_samples = self._drawn_toward_average(np.ones(len(bags)))
        return as_samples if as_samples.error < _CLEARLY_LESS * self.error else self

    def _drawn_toward_average(self, sampling: Floats) -> "HeldOut":
        stated = self.bags.counts / self.bags.sizes[:, None]
        between = stated.var(0).sum()
        by_chance = sampling * (stated * (1 - stated)).mean(0).sum() / self.bags.sizes
        reliabilities = np.where(by_chance > 0, between / (between + by_chance).clip(min=1e-12), 1)[:, None]
        shares = self.constant_shares + reliabilities * (self.shares - self.constant_shares)
        return replace(self, shares=shares, is_for_whole_groups=True)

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
        count = len(weights)
        gain = self.constant_error - self.error
        if count < _FEWEST_FOR_AN_INTERVAL:
            return None
        variance = np.square(weights * (self.constant_errors - self.errors - gain)).sum() * count / (count - 1)
        margin = float(stdtrit(max(1, 1 / np.square(weights).sum() - 1), 0.975) * np.sqrt(variance))
        return gain - margin, gain + margin

    def metrics(self) -> dict[str, Any]:
        return {
            "held_out_groups": len(self.bags),
            "held_out_share_error": self.error,
            "constant_share_error": self.constant_error,
        }
