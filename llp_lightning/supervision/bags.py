"""Bags of texts, each with a range of counts for every class."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, require
from llp_lightning.supervision.tasks.task import OneClass, Task


@dataclass(frozen=True)
class Bags:
    """Holds B bags over the rows of a list of texts. `from_counts` and `from_labels` make them.

    Attributes:
        rows: The texts' numbers, bag after bag, with shape [N].
        sizes: Each bag's number of texts, with shape [B].
        lower: The fewest texts of each class that a bag may hold, with shape [B, C].
        upper: The most texts of each class, with shape [B, C].
    """

    rows: Integers
    sizes: Integers
    lower: Floats
    upper: Floats
    #: 0 for a whole group, and up to 1 for a sample of a larger one, with shape [B]. See `CountRanges`.
    sampling: Floats
    #: Says what the counts add up to.
    task: Task = field(default_factory=OneClass)

    @classmethod
    def from_counts(
        cls, bag_of_text: ArrayLike, lower: ArrayLike, upper: ArrayLike | None = None, sampling: ArrayLike = 0.0
    ) -> "Bags":
        """Build bags from their counts, and refuse counts that a bag's texts cannot have.

        Args:
            bag_of_text: Each text's bag, or −1 for none, as integers with shape [N].
            lower: Each bag's count of each class, with shape [B, C]. Beside `upper`, it is the fewest.
            upper: The most texts of each class, with shape [B, C]. None makes the counts exact.
            sampling: One number, or one a bag with shape [B], as for `CountRanges`.

        Returns:
            The B bags.

        Examples:
            >>> bags = Bags.from_counts([1, 0, -1, 1], [[1, 0], [1, 1]])
            >>> bags.rows.tolist(), bags.sizes.tolist()
            ([1, 0, 3], [1, 2])
        """
        least = np.asarray(lower, dtype=np.float64)
        most = least if upper is None else np.asarray(upper, dtype=np.float64)
        require(least.ndim == 2 and least.shape == most.shape, "Counts need a row a bag and a column a class.")
        return cls.grouping(bag_of_text, least, most, sampling, OneClass())

    @classmethod
    def grouping(cls, bag_of_text: ArrayLike, lower: Floats, upper: Floats, sampling: ArrayLike, task: Task) -> "Bags":
        """Build bags for any task, and refuse counts that a bag's texts cannot have."""
        bag = np.asarray(bag_of_text, dtype=np.int64)
        rows = np.argsort(bag, kind="stable")[np.count_nonzero(bag < 0) :]
        sizes = np.bincount(bag[rows], minlength=len(lower))
        require(len(sizes) == len(lower), f"A text is in bag {len(sizes) - 1}, but only {len(lower)} bags have counts.")
        margin = 1e-6 * sizes
        feasible = ((lower >= 0) & (lower <= upper)).all(1) & (sizes > 0)
        for least, most in task.split_counts(lower, upper, sizes):
            feasible &= (least.sum(1) <= sizes + margin) & (sizes - margin <= most.sum(1))
        if not feasible.all():
            number = feasible.argmin()
            raise InputError(
                f"Bag {number} has {sizes[number]} texts, and its counts sum to {lower[number].sum():g}. It needs at "
                "least 1 text, and counts that sum to that number."
            )
        return cls(rows, sizes, lower, upper, np.full(sizes.shape, sampling, np.float64), task)

    @classmethod
    def from_labels(cls, bag_of_text: ArrayLike, labels: ArrayLike, class_count: int) -> "Bags":
        """Simulate bags, by counting the true labels in each. Nothing else of the labels is kept.

        Args:
            bag_of_text: Each text's bag, or −1 for none, as integers with shape [N].
            labels: The class of every text in a bag, from 0, as integers with shape [N].
            class_count: The number C of classes.

        Returns:
            The bags, with exact counts.
        """
        bag = np.asarray(bag_of_text, dtype=np.int64)
        numbers = np.asarray(labels)
        require(
            numbers.shape == bag.shape, f"There are {bag.size} texts and {numbers.size} labels. Give each text one."
        )
        is_wrong = (bag >= 0) & ~np.isin(numbers, range(class_count))
        if is_wrong.any():
            row = is_wrong.argmax()
            raise InputError(
                f"Text {row} has the label {numbers.tolist()[row]!r}, and classes are numbered from 0 to "
                f"{class_count - 1}. To leave a text out, put it in the bag −1."
            )
        counts = np.zeros((bag.max() + 1, class_count))
        np.add.at(counts, (bag[bag >= 0], numbers[bag >= 0].astype(np.int64)), 1)
        return cls.from_counts(bag, counts)

    @classmethod
    def of_single_texts(cls, labels: Integers, class_count: int) -> "Bags":
        """Make a bag of one for each text whose label is not −1. DLLP on these is the cross-entropy.

        >>> Bags.of_single_texts(np.array([1, -1, 0]), 2).lower.tolist()
        [[0.0, 1.0], [1.0, 0.0]]
        """
        return cls.from_labels(np.where(labels >= 0, np.cumsum(labels >= 0) - 1, -1), labels, class_count)

    @classmethod
    def of_labels(cls, rows: Integers, counts: Floats, task: Task) -> "Bags":
        """Make a bag of one for each of these texts. ``counts`` has each text's part in each class."""
        return cls(rows, np.ones(len(rows), np.int64), counts, counts, np.zeros(len(rows)), task)

    @classmethod
    def unknown(cls, rows: Integers, class_count: int, task: Task) -> "Bags":
        """Make one bag of these texts, which may hold any number of each class."""
        lower = np.zeros((1, class_count))
        return cls(rows, np.array([len(rows)]), lower, lower + len(rows), np.zeros(1), task)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def index(self) -> Integers:
        """The bag of each entry of :attr:`rows`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def counts(self) -> Floats:
        """One count within each range, with shape [bags, classes]."""
        return self.task.feasible_counts(self.lower, self.upper, self.sizes)

    @property
    def average_shares(self) -> Floats:
        """Each class's share of all the bags' texts."""
        return self.counts.sum(0) / self.sizes.sum()

    @cached_property
    def _starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def first_rows(self) -> Integers:
        """Each bag's first text, which tells it from every other bag."""
        return self.rows[self._starts]

    def take(self, numbers: ArrayLike) -> "Bags":
        """Return the bags with these numbers, in that order."""
        chosen = np.asarray(numbers, dtype=np.int64)
        sizes = self.sizes[chosen]
        places = np.arange(sizes.sum()) + np.repeat(self._starts[chosen] - (np.cumsum(sizes) - sizes), sizes)
        ranges = (self.lower[chosen], self.upper[chosen], self.sampling[chosen])
        return Bags(self.rows[places], sizes, *ranges, self.task)

    def sorted_by(self, keys: np.ndarray) -> "Bags":
        """Return these bags, and the texts within each, in an order that follows from a key for each text alone.

        >>> Bags.from_counts([0, 0, 1], [[2, 0], [0, 1]]).sorted_by(np.array([5, 4, 1])).rows.tolist()
        [2, 1, 0]
        """
        text_keys = keys[self.rows]
        within = replace(self, rows=self.rows[np.lexsort((text_keys, self.index))])
        # Bags of the same texts go by their counts.
        return within.take(np.lexsort((*self.lower.T, np.add.reduceat(text_keys, self._starts))))

    def joined(self, other: "Bags") -> "Bags":
        """Return these bags, followed by the other's."""
        names = ("rows", "sizes", "lower", "upper", "sampling")
        arrays: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, **arrays)

    def renumbered(self, start: int = 0) -> "Bags":
        """Return these bags over a list that holds their texts in the order of :attr:`rows`, from ``start`` on."""
        return replace(self, rows=start + np.arange(len(self.rows)))

    def merged(self, keys: Integers) -> "Bags":
        """Of these bags of one, keep the first with each key, and give it the mean counts of all that have it."""
        _, firsts, places, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        counts = np.zeros((len(firsts), self.lower.shape[1]))
        np.add.at(counts, places, self.lower)
        return Bags.of_labels(self.rows[firsts], counts / sizes[:, None], self.task).take(np.argsort(firsts))

    def choices(self) -> list["Bags"]:
        """Return these bags once for each of the task's separate choices, with counts that add up to their sizes."""
        ranges = self.task.split_counts(self.lower, self.upper, self.sizes)
        return [Bags(self.rows, self.sizes, lower, upper, self.sampling) for lower, upper in ranges]

    def hold_out(self, count: int, generator: np.random.Generator) -> tuple["Bags", "Bags"]:
        """Split into the rest and ``count`` bags drawn at random."""
        order = generator.permutation(len(self))
        return self.take(np.sort(order[count:])), self.take(np.sort(order[:count]))

    def balancing_weights(self) -> Floats:
        """Return a weight for each bag of one, such that every class weighs the same in all. They average 1."""
        totals = self.counts.sum(0)
        return self.counts @ (len(self) / np.count_nonzero(totals) / np.maximum(totals, 1))
