"""What the texts of some groups say of their shares, summed up while they go by."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.supervision.tasks.task import Task

_EM_STEPS = 100
# A group shows a change once its mean prediction is off by this many times the square that chance gives.
_TIMES_CHANCE = 2.0


@dataclass(frozen=True)
class Signals:
    """What some groups' texts say of their shares.

    Attributes:
        sizes: Each group's number of texts.
        mean: Each group's mean prediction, with shape [groups, classes].
        square: The mean of its predictions' squares, with the same shape.
        noise: The mean variance of its labels around their predictions, likewise.
        chance: The variance of its true shares around the mean prediction, likewise. Copies of a text err together.
        shifted: Its shares by EM, likewise.
        change: The squared length by which EM's shares would move a group's mean direction.
        beyond_chance: From 0 to 1, how much of that change the mean prediction shows beyond chance.
        residuals: The mean of what the classes leave of its texts' directions, with shape [groups, width].
        scatter: The part of that mean's squared length that chance gives.
    """

    sizes: Integers
    mean: Floats
    square: Floats
    noise: Floats
    chance: Floats
    shifted: Floats
    change: Floats
    beyond_chance: Floats
    residuals: np.ndarray
    scatter: Floats

    @property
    def topic(self) -> Floats:
        """The squared length by which each group's mean direction lies off that of training, beyond chance."""
        return (np.square(self.residuals).sum(1) - self.scatter).clip(min=0)

    @property
    def shown(self) -> float:
        """The part of a true change that the mean prediction shows: the predictions' part of the labels' variance."""
        mean, square, noise = (np.average(part, 0, self.sizes) for part in (self.mean, self.square, self.noise))
        spread = (square - np.square(mean)).sum()
        return float(spread / (spread + noise.sum() + 1e-12))

    def take(self, groups: Integers) -> "Signals":
        return Signals(**{name: values[groups] for name, values in vars(self).items()})


class GroupTotals:
    """Gathers groups' texts in any order. It keeps their probabilities, but only the sums of their vectors."""

    def __init__(self, task: Task, profile: Profile | None) -> None:
        self._task = task
        self._profile = profile
        self.numbers: dict[Any, int] = {}
        #: The number of each text's group, in the order in which the texts came.
        self.groups: list[int] = []
        self._probabilities: list[np.ndarray] = []
        self._sums: dict[int, np.ndarray | float] = defaultdict(float)

    @property
    def probabilities(self) -> np.ndarray:
        return np.concatenate(self._probabilities)

    def add(self, keys: Sequence[Hashable], probabilities: Floats, vectors: np.ndarray | None) -> None:
        groups = [self.numbers.setdefault(key, len(self.numbers)) for key in keys]
        self.groups += groups
        self._probabilities.append(probabilities.astype(np.float32))
        if self._profile and vectors is not None:
            rest = self._profile.unexplained(vectors, probabilities)
            for group, row in zip(groups, np.c_[rest, np.square(rest).sum(1)], strict=True):
                self._sums[group] = self._sums[group] + row

    def signals(self, prior_texts: float = 0.0, joined: Integers | None = None) -> Signals:
        """Return the groups' signals, in the order of their ``numbers``, or of those that ``joined`` gives them."""
        renumbered = np.arange(len(self.numbers)) if joined is None else joined
        groups, probabilities = renumbered[self.groups], self.probabilities
        order = np.lexsort((probabilities[:, -1], probabilities[:, 0], groups))
        groups, probabilities = groups[order], probabilities[order]
        sizes = np.bincount(groups)
        variances = self._task.variances(probabilities)
        mean = _means(probabilities, sizes)
        chance = _means(variances * _copies(groups, probabilities)[:, None], sizes) / sizes[:, None]
        moments = (mean, _means(np.square(probabilities), sizes), _means(variances, sizes), chance)
        zeros = np.zeros(len(sizes))
        if not (self._profile and self._sums):
            return Signals(sizes, *moments, mean, zeros, zeros, np.zeros((len(sizes), 0)), zeros)

        sums = np.zeros((len(sizes), len(self._profile.center) + 1), np.float32)
        for number, group_sum in self._sums.items():
            sums[renumbered[number]] += group_sum
        residuals = sums[:, :-1] / sizes[:, None].astype(np.float32)
        lengths = np.square(residuals).sum(1)
        # One text cannot tell a topic from chance, so it has none, and keeps its own prediction.
        scatter = np.where(sizes > 1, (sums[:, -1] / sizes - lengths) / np.maximum(sizes - 1, 1), lengths)
        if not self._task.picks_one_class:
            return Signals(sizes, *moments, mean, zeros, zeros, residuals, scatter)
        usual = self._profile.shares
        by_chance = (moments[1] - np.square(mean)).sum(1) / np.maximum(sizes - 1, 1)
        beyond_chance = (1 - _TIMES_CHANCE * by_chance / (np.square(mean - usual).sum(1) + 1e-12)).clip(0, 1)
        shifted = shifted_shares(probabilities, sizes, usual, prior_texts)
        change = np.square((shifted - usual) @ self._profile.class_vectors).sum(1)
        shifted = np.where(sizes[:, None] > 1, shifted, mean)
        return Signals(sizes, *moments, shifted, change, beyond_chance * (sizes > 1), residuals, scatter)


def shifted_shares(probabilities: np.ndarray, sizes: Integers, usual: Floats, prior_texts: float = 0.0) -> Floats:
    """Return each group's shares by EM (Saerens et al. 2002), under a prior of so many texts with the usual shares.

    >>> shifted_shares(np.array([[0.8, 0.2]] * 7 + [[0.2, 0.8]] * 3), np.array([10]), np.array([0.5, 0.5])).round(2)
    array([[0.83, 0.17]])
    """
    odds = (probabilities / usual.clip(min=1e-9)).astype(np.float32)
    priors = np.tile(usual, (len(sizes), 1))
    for _ in range(_EM_STEPS):
        weighted = odds * priors.astype(np.float32).repeat(sizes, 0) + 1e-30
        shares = _means(weighted / weighted.sum(1, keepdims=True), sizes)
        before, priors = priors, (sizes[:, None] * shares + prior_texts * usual) / (sizes[:, None] + prior_texts)
        if np.abs(priors - before).max() < 1e-6:
            break
    return shares


def _copies(groups: Integers, probabilities: np.ndarray) -> Integers:
    """Count for each of some sorted texts those of its group that have the very same probabilities."""
    is_first = np.r_[True, (np.diff(groups) != 0) | (np.diff(probabilities, axis=0) != 0).any(1)]
    runs = np.cumsum(is_first)
    return np.bincount(runs)[runs]


def _means(values: np.ndarray, sizes: Integers) -> Floats:
    return np.add.reduceat(values, np.cumsum(sizes) - sizes, dtype=np.float64) / sizes[:, None]
