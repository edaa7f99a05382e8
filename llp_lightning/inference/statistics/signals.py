"""What the texts of some groups say of their shares, summed up while they go by."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.supervision.tasks.task import Task

_EM_STEPS = 100


@dataclass(frozen=True)
class Signals:
    """What some groups' texts say of their shares.

    Attributes:
        sizes: Each group's number of texts.
        mean: Each group's mean prediction, with shape [groups, classes].
        square: The mean of its predictions' squares, with the same shape.
        noise: The mean variance of its labels around their predictions, likewise.
        shifted: Its shares by EM, likewise.
        change: The squared length by which EM's shares would move a group's mean direction.
        topic: The squared length by which that direction lies off otherwise, beyond chance.
    """

    sizes: Integers
    mean: Floats
    square: Floats
    noise: Floats
    shifted: Floats
    change: Floats
    topic: Floats


class GroupTotals:
    """Gathers groups' texts in any order. It keeps their probabilities, but only the sums of their vectors."""

    def __init__(self, task: Task, profile: Profile | None) -> None:
        self._task = task
        # The profile corrects the shares by EM, which needs one class a text.
        self.profile = profile if task.picks_one_class else None
        self.numbers: dict[Any, int] = {}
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
        moments = (mean, _means(np.square(probabilities), sizes), _means(self._task.variances(probabilities), sizes))
        if not (self.profile and self._sums):
            return Signals(sizes, *moments, mean, *np.zeros((2, len(sizes))))
        sums = np.zeros((len(sizes), len(self.profile.center) + 1), np.float32)
        for number, group_sum in self._sums.items():
            sums[renumbered[number]] += group_sum
        # The mean product of two different texts, to which chance adds nothing.
        topic = (np.square(sums[:, :-1]).sum(1) - sums[:, -1]) / np.maximum(sizes * (sizes - 1), 1)
        shifted = shifted_shares(probabilities, sizes, self.profile.shares)
        change = np.square((shifted - self.profile.shares) @ self.profile.class_vectors).sum(1)
        # One text cannot tell a topic from chance, so it keeps its own prediction.
        return Signals(sizes, *moments, np.where(sizes[:, None] > 1, shifted, mean), change, topic.clip(min=0))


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
