"""Intervals for a new group's shares, and how far from the training texts they hold."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.supervision.bags import Bags

COVERAGE = 0.9
STANDARD_ERRORS = NormalDist().inv_cdf((1 + COVERAGE) / 2)
#: Even texts that show no topic have this much in common.
LEAST_TOPIC = 0.02
# Fewer groups have no 90% quantile that also covers a new one.
_FEWEST_GROUPS = 9
# Chance gets a few more standard errors than that, as models are a little too sure.
_CHANCE = 1.8
# A small group's topic is mostly unknown, so the usual one counts as this many texts.
_TEXTS_OF_USUAL_TOPIC = 4
_LEAST_WIDTH = 0.15
# The held-out groups vouch for a topic of up to this many times their usual one, plus this.
_TIMES_THE_USUAL_TOPIC, _ANY_TOPIC = 3.0, 0.04


def share_variances(shares: Floats) -> Floats:
    """Return the variance of one text's label, which is never taken to be 0."""
    return shares * (1 - shares) + 0.02


def wilson_interval(shares: Floats, count: Floats, standard_errors: float) -> tuple[Floats, Floats]:
    """Return the middle and the half width of Wilson's interval, for shares of ``count`` random texts.

    >>> np.round(wilson_interval(np.float64(0.9), np.float64(20), 1.96), 3)
    array([0.836, 0.137])
    """
    made_up = standard_errors**2
    spread = np.sqrt(count * (shares * (1 - shares)).clip(min=0) + made_up / 4)
    return (count * shares + made_up / 2) / (count + made_up), standard_errors * spread / (count + made_up)


@dataclass(frozen=True)
class ShareIntervals:
    """A share is off by chance among its group's texts, and by what those have in common: their topic.

    Attributes:
        width: How far a topic misleads this model. The default is a large one, for a model that no groups checked.
        usual_topic: The mean ``topic`` of the groups that checked it. It is 0 if their topics were not measured.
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
        without = cls(0.0, max(1e-6, float(signals.topic.mean())))
        # A sample differs from its published group by chance, which says nothing of the model.
        by_sampling = STANDARD_ERRORS**2 * (bags.sampling / bags.sizes)[:, None] * _spread_within(signals)
        by_chance = np.square(without.margins(signals, predicted, doubt)) + by_sampling
        by_topic = without._by_topic(signals, predicted)
        widths = np.sqrt((np.square(predicted - stated) - by_chance).clip(min=0) / by_topic)[known]
        # Chance in a few small groups could hide this width, which is one standard error of its square.
        hidden = np.sqrt(np.sqrt(2 / known.any(1).sum()) * np.median(by_chance.sum(1) / by_topic.sum(1)))
        return replace(without, width=float(max(_LEAST_WIDTH, hidden, np.quantile(widths, COVERAGE))))

    @property
    def topic_width(self) -> float:
        """How far a difference of topics misleads this model."""
        return self.width if self.usual_topic else ShareIntervals.width

    def margins(self, signals: Signals, shares: Floats, doubt: Floats) -> Floats:
        """Return how far each share may be off. ``doubt`` is what the estimator has about its own correction."""
        by_topic = self.width**2 * self._by_topic(signals, shares)
        return np.sqrt(_CHANCE**2 * signals.chance + by_topic + np.square(doubt))

    def hold_for(self, signals: Signals) -> Mask:
        """Tell for each group whether its topic lies about as near the training texts as the held-out ones did."""
        return self._topics(signals) <= _TIMES_THE_USUAL_TOPIC * self.usual_topic + _ANY_TOPIC

    def _topics(self, signals: Signals) -> Floats:
        pairs = (signals.sizes - 1) * (self.usual_topic > 0)
        return (pairs * signals.topic + _TEXTS_OF_USUAL_TOPIC * self.usual_topic) / (pairs + _TEXTS_OF_USUAL_TOPIC)

    def _by_topic(self, signals: Signals, shares: Floats) -> Floats:
        return share_variances(shares) * (self._topics(signals) + LEAST_TOPIC)[:, None]


def _spread_within(signals: Signals) -> Floats:
    """Return the variance of the predictions within a group, pooled over all the groups."""
    squares = signals.sizes @ (signals.square - np.square(signals.mean))
    return squares.clip(min=0) / max(1, signals.sizes.sum() - len(signals.sizes))
