"""Intervals for a new group's shares, and for their change from one group to another."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.supervision.bags import Bags

COVERAGE = 0.9
STANDARD_ERRORS = NormalDist().inv_cdf((1 + COVERAGE) / 2)
# Fewer groups have no 90% quantile that also covers a new one.
_FEWEST_GROUPS = 9
# Chance gets a few more standard errors than that, as models are a little too sure.
_CHANCE = 1.8
# Even texts that show no topic have this much in common.
_LEAST_TOPIC = 0.02
# A small group's topic is mostly unknown, so the usual one counts as this many texts.
_TEXTS_OF_USUAL_TOPIC = 4
_LEAST_WIDTH = 0.15
# Texts of one period have something in common, which adds this to 1/n in the variance of their mean.
_PERIOD_FLOOR = 1 / 2000
# A model is taken to show at least this part of a true change.
_LEAST_SHOWN = 0.2


def share_variances(shares: Floats) -> Floats:
    """Return the variance of one text's label, which is never taken to be 0."""
    return shares * (1 - shares) + 0.02


@dataclass(frozen=True)
class ShareIntervals:
    """A share is off by chance among its group's texts, and by what those have in common: their topic.

    Attributes:
        width: How far a topic misleads this model. The default is a large one, for a model that no groups checked.
        usual_topic: The mean ``topic`` of the groups that checked it.
    """

    width: float = 0.5
    usual_topic: float = 0.05

    @classmethod
    def calibrated(
        cls, bags: Bags, signals: Signals, predicted: Floats, stated: Floats, doubt: Floats
    ) -> "ShareIntervals | None":
        """Find the width that covers 90% of the held-out shares. Returns None if too few are known exactly."""
        known = bags.upper - bags.lower <= np.maximum(1, 0.02 * bags.sizes[:, None])
        if known.any(1).sum() < _FEWEST_GROUPS:
            return None
        without = cls(0.0, float(signals.topic.mean()))
        left = (np.square(predicted - stated) - np.square(without.margins(signals, predicted, doubt))).clip(min=0)
        widths = np.sqrt(left / without._by_topic(signals, predicted))[known]
        return replace(without, width=max(_LEAST_WIDTH, float(np.quantile(widths, COVERAGE))))

    def margins(self, signals: Signals, shares: Floats, doubt: Floats) -> Floats:
        """Return how far each share may be off. ``doubt`` is what the estimator has about its own correction."""
        by_chance = _CHANCE**2 * signals.noise / signals.sizes[:, None]
        return np.sqrt(by_chance + self.width**2 * self._by_topic(signals, shares) + np.square(doubt))

    def _by_topic(self, signals: Signals, shares: Floats) -> Floats:
        pairs = signals.sizes - 1
        topic = (pairs * signals.topic + _TEXTS_OF_USUAL_TOPIC * self.usual_topic) / (pairs + _TEXTS_OF_USUAL_TOPIC)
        return share_variances(shares) * (topic + _LEAST_TOPIC)[:, None]


def change_intervals(signals: Signals, before: Integers, after: Integers) -> tuple[Floats, Floats]:
    """Return the ends of the change in the shares, from the groups numbered ``before`` to those ``after``.

    What the model gets wrong in both groups cancels, so a change is real if that of the mean prediction is beyond
    chance. The true change is at least as large, and at most as large as if the model's doubt had hidden its part.
    """
    first, second = (signals.sizes[groups][:, None] for groups in (before, after))
    seen = signals.mean[after] - signals.mean[before]

    def pooled(values: Floats) -> Floats:
        return (first * values[before] + second * values[after]) / (first + second)

    spread = (pooled(signals.square) - np.square(pooled(signals.mean))).clip(min=0)
    # One text more that could have any label, so that a few like texts do not seem to be sure.
    spread_for_chance = spread + 0.25 / (first + second)
    margins = STANDARD_ERRORS * np.sqrt(spread_for_chance * (1 / first + 1 / second + 2 * _PERIOD_FLOOR))
    shown = (spread / (spread + pooled(signals.noise) + 1e-12)).clip(min=_LEAST_SHOWN)
    low, high = seen - margins, seen + margins
    return np.minimum(low, low / shown).clip(min=-1), np.maximum(high, high / shown).clip(max=1)
