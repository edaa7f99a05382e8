"""Estimate a new group's shares.

Its mean prediction is fooled by a true change in the shares, and EM by a new topic. The estimate lies between them.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.answers.statistics.profile import Profile
from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.supervision.bags import Bags

# The values of ``caution`` that held-out groups choose among.
_CAUTIONS = 0.125 * 2 ** np.arange(0, 11, 0.5)
# The least cautious is taken whose held-out error is this near the best: those groups hold few true changes.
_TOLERANCE = 0.0025
_FEWEST_TO_CHOOSE = 5
# A change of the usual size was there in training too, where the mean prediction was fitted to meet it.
_USUAL_CHANGE = 0.1
# An interval allows for this much of EM's move, as far as a model of this caution would follow it.
_DOUBT = 1.25
_BOLD = 0.25
_EM_STEPS = 100


@dataclass(frozen=True)
class Signals:
    """What some groups' texts say of their shares.

    Attributes:
        sizes: Each group's number of texts.
        mean: Each group's mean prediction, with shape [groups, classes].
        shifted: Its shares by EM, with the same shape.
        change: The squared length by which EM's shares would move a group's mean direction.
        topic: The squared length by which that direction lies off otherwise, beyond chance.
    """

    sizes: Integers
    mean: Floats
    shifted: Floats
    change: Floats
    topic: Floats


class GroupTotals:
    """Gathers groups' texts in any order. It keeps their probabilities, but only the sums of their vectors."""

    def __init__(self, profile: Profile | None) -> None:
        self.profile = profile
        self.numbers: dict[Hashable, int] = {}
        self._groups: list[int] = []
        self._probabilities: list[np.ndarray] = []
        self._sums: dict[int, np.ndarray | float] = defaultdict(float)

    def add(self, keys: Sequence[Hashable], probabilities: Floats, vectors: np.ndarray | None) -> None:
        groups = [self.numbers.setdefault(key, len(self.numbers)) for key in keys]
        self._groups += groups
        self._probabilities.append(probabilities.astype(np.float32))
        if self.profile and vectors is not None:
            rest = self.profile.unexplained(vectors, probabilities)
            for group, row in zip(groups, np.c_[rest, np.square(rest).sum(1)], strict=True):
                self._sums[group] = self._sums[group] + row

    def signals(self, joined: Mapping[int, int] | None = None) -> Signals:
        """Return the groups' signals, in the order of their ``numbers``, or of those that ``joined`` gives them."""
        renumbered = np.array([(joined or {}).get(number, number) for number in self.numbers.values()])
        groups = renumbered[self._groups]
        probabilities = np.concatenate(self._probabilities)[groups.argsort(kind="stable")]
        sizes = np.bincount(groups)
        mean = _means(probabilities, sizes)
        if not (self.profile and self._sums):
            return Signals(sizes, mean, mean, *np.zeros((2, len(sizes))))
        sums = np.zeros((len(sizes), len(self.profile.center) + 1), np.float32)
        for number, own in self._sums.items():
            sums[renumbered[number]] += own
        # The mean product of two different texts, to which chance adds nothing.
        topic = (np.square(sums[:, :-1]).sum(1) - sums[:, -1]) / np.maximum(sizes * (sizes - 1), 1)
        shifted = shifted_shares(probabilities, sizes, self.profile.shares)
        change = np.square((shifted - self.profile.shares) @ self.profile.class_vectors).sum(1)
        # One text cannot tell a topic from chance, so it keeps its own prediction.
        return Signals(sizes, mean, np.where(sizes[:, None] > 1, shifted, mean), change, topic.clip(min=0))


def shifted_shares(probabilities: np.ndarray, sizes: Integers, usual: Floats) -> Floats:
    """Return the shares under which each group's texts are likeliest, by EM (Saerens et al. 2002).

    >>> shifted_shares(np.array([[0.8, 0.2]] * 7 + [[0.2, 0.8]] * 3), np.array([10]), np.array([0.5, 0.5])).round(2)
    array([[0.83, 0.17]])
    """
    odds = (probabilities / usual.clip(min=1e-9)).astype(np.float32)
    shares = np.tile(usual, (len(sizes), 1))
    for _ in range(_EM_STEPS):
        weighted = odds * shares.astype(np.float32).repeat(sizes, 0) + 1e-30
        before = shares
        shares = _means(weighted / weighted.sum(1, keepdims=True), sizes)
        if np.abs(shares - before).max() < 1e-6:
            break
    return shares


def _means(values: np.ndarray, sizes: Integers) -> Floats:
    return np.add.reduceat(values, np.cumsum(sizes) - sizes, dtype=np.float64) / sizes[:, None]


@dataclass(frozen=True)
class ShareEstimator:
    """EM gets the weight change / (change + ``caution`` · (topic + ``floor``)), and the mean prediction the rest."""

    caution: float = 4.0
    floor: float = 0.002
    intervals: ShareIntervals | None = None

    @classmethod
    def calibrated(cls, signals: Signals, bags: Bags) -> "ShareEstimator":
        """Choose the caution and the intervals on held-out groups, whose counts the ``bags`` have."""
        if len(bags) < _FEWEST_TO_CHOOSE:
            return cls()

        def stated(shares: Floats) -> Floats:
            return shares.clip(bags.lower / bags.sizes[:, None], bags.upper / bags.sizes[:, None])

        options = [cls(float(caution), _USUAL_CHANGE * float(signals.change.mean())) for caution in _CAUTIONS]
        estimates = [option.shares(signals) for option in options]
        errors = np.array([np.abs(shares - stated(shares)).sum(1).mean() / 2 for shares in estimates])
        place = int(np.argmax(errors <= errors.min() + _TOLERANCE))
        chosen = options[place]
        shares = estimates[place]
        return replace(
            chosen, intervals=ShareIntervals.calibrated(bags, shares, stated(shares), chosen._doubt(signals))
        )

    def shares(self, signals: Signals) -> Floats:
        """Return each group's estimated shares, with shape [groups, classes]."""
        return signals.mean + self._weights(signals, self.caution) * (signals.shifted - signals.mean)

    def with_ends(self, signals: Signals) -> tuple[Floats, ...]:
        """Return the shares and, if there are intervals, their lower and upper ends."""
        shares = self.shares(signals)
        if self.intervals is None:
            return (shares,)
        return shares, *self.intervals.around(shares, signals.sizes, self._doubt(signals))

    def _weights(self, signals: Signals, caution: float) -> Floats:
        return (signals.change / (signals.change + caution * (signals.topic + self.floor) + 1e-12))[:, None]

    def _doubt(self, signals: Signals) -> Floats:
        """Return how much wider EM makes an interval. No held-out group checks it far from the usual shares."""
        moves = np.abs(signals.shifted - signals.mean)
        moves = np.maximum(moves, moves.mean(1, keepdims=True))
        return _DOUBT * self._weights(signals, min(self.caution, _BOLD)) * moves
