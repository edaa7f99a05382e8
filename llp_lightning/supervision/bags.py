"""Bags of texts, each with a range of counts for every class."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.errors import InputError, require


@dataclass(frozen=True)
class Bags:
    """B bags over the rows of a list of texts.

    Attributes:
        rows: ``[N]``, the texts' row numbers: first those of bag 0, then those of bag 1, and so on.
        sizes: ``[B]``, each bag's number of texts.
        lower: ``[B, C]``, the fewest texts of each class that a bag may hold.
        upper: ``[B, C]``, the most.
        sampling: ``[B]``, 0 for a whole group, and up to 1 for a sample of a larger one; see ``CountRanges``.
        multi_label: Whether a text may have several classes or none, so that the counts need not sum to the size.
    """

    rows: Integers
    sizes: Integers
    lower: Floats
    upper: Floats
    sampling: Floats
    multi_label: bool = False

    @classmethod
    def from_counts(
        cls, bag_of_text: ArrayLike, lower: ArrayLike, upper: ArrayLike | None = None, sampling: ArrayLike = 0.0
    ) -> "Bags":
        """Build bags from each text's bag (−1 for none) and ``[B, C]`` counts, exact unless ``upper`` is given.

        >>> bags = Bags.from_counts([1, 0, -1, 1], [[1, 0], [1, 1]])
        >>> bags.rows.tolist(), bags.sizes.tolist()
        ([1, 0, 3], [1, 2])
        """
        bag = np.asarray(bag_of_text, dtype=np.int64)
        least = np.asarray(lower, dtype=np.float64)
        most = least if upper is None else np.asarray(upper, dtype=np.float64)
        require(least.ndim == 2 and least.shape == most.shape, "Counts need a row a bag and a column a class.")
        rows = np.argsort(bag, kind="stable")[np.count_nonzero(bag < 0) :]
        sizes = np.bincount(bag[rows], minlength=len(least))
        require(len(sizes) == len(least), f"A text is in bag {len(sizes) - 1}, but only {len(least)} bags have counts.")
        margin = 1e-6 * sizes
        feasible = ((least >= 0) & (least <= most)).all(1) & (sizes > 0)
        feasible &= (least.sum(1) <= sizes + margin) & (sizes - margin <= most.sum(1))
        for number in np.flatnonzero(~feasible)[:1]:
            raise InputError(
                f"Bag {number} has {sizes[number]} texts, and its counts sum to {least[number].sum():g}. It needs at "
                "least 1 text, and counts that sum to that number."
            )
        return cls(rows, sizes, least, most, np.broadcast_to(np.asarray(sampling, np.float64), sizes.shape).copy())

    @classmethod
    def from_labels(cls, bag_of_text: ArrayLike, labels: ArrayLike, class_count: int) -> "Bags":
        """Simulate bags: count the true labels in each, and keep nothing else of them."""
        bag = np.asarray(bag_of_text, dtype=np.int64)
        numbers = np.asarray(labels)
        require(
            numbers.shape == bag.shape, f"There are {bag.size} texts and {numbers.size} labels. Give each text one."
        )
        for row in np.flatnonzero((bag >= 0) & ~np.isin(numbers, range(class_count)))[:1]:
            raise InputError(
                f"Text {row} has the label {numbers.tolist()[row]!r}, and classes are numbered from 0 to "
                f"{class_count - 1}. To leave a text out, put it in the bag −1."
            )
        counts = np.zeros((bag.max() + 1, class_count))
        np.add.at(counts, (bag[bag >= 0], numbers[bag >= 0].astype(np.int64)), 1)
        return cls.from_counts(bag, counts)

    @classmethod
    def of_single_texts(cls, labels: Integers, class_count: int) -> "Bags":
        """A bag of one for each text whose label is not −1. DLLP on these is the cross-entropy.

        >>> Bags.of_single_texts(np.array([1, -1, 0]), 2).lower.tolist()
        [[0.0, 1.0], [1.0, 0.0]]
        """
        return cls.from_labels(np.where(labels >= 0, np.cumsum(labels >= 0) - 1, -1), labels, class_count)

    @classmethod
    def unknown(cls, rows: Integers, class_count: int) -> "Bags":
        """One bag of which nothing is known."""
        shape = (1, class_count)
        return cls(rows, np.array([len(rows)]), np.zeros(shape), np.full(shape, float(len(rows))), np.zeros(1))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def index(self) -> Integers:
        """``[N]``, the bag of each entry of :attr:`rows`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def counts(self) -> Floats:
        """``[B, C]``, one feasible point: every class equally far along its range, or nearest to its usual rate."""
        if self.multi_label:
            return np.clip(self.sizes[:, None] * self.lower.sum(0) / self.sizes.sum(), self.lower, self.upper)
        widths = self.upper - self.lower
        along = (self.sizes - self.lower.sum(1)) / np.maximum(widths.sum(1), 1e-12)
        return self.lower + along[:, None] * widths

    @cached_property
    def _starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def first_rows(self) -> Integers:
        """``[B]``, each bag's first text, which tells it from every other bag."""
        return self.rows[self._starts]

    def take(self, numbers: ArrayLike) -> "Bags":
        """The bags with these numbers, in that order."""
        chosen = np.asarray(numbers, dtype=np.int64)
        sizes = self.sizes[chosen]
        places = np.arange(sizes.sum()) + np.repeat(self._starts[chosen] - (np.cumsum(sizes) - sizes), sizes)
        ranges = (self.lower[chosen], self.upper[chosen], self.sampling[chosen])
        return Bags(self.rows[places], sizes, *ranges, self.multi_label)

    def joined(self, other: "Bags") -> "Bags":
        """These bags, then the other's."""
        names = ("rows", "sizes", "lower", "upper", "sampling")
        arrays: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, **arrays)

    def of_class(self, number: int) -> "Bags":
        """With two classes: the texts without this one, and those with it."""
        lower, upper = self.lower[:, number], self.upper[:, number]
        return Bags(
            self.rows, self.sizes, np.c_[self.sizes - upper, lower], np.c_[self.sizes - lower, upper], self.sampling
        )

    def hold_out(self, count: int, generator: np.random.Generator) -> tuple["Bags", "Bags"]:
        """Split into the rest and ``count`` bags drawn at random."""
        order = generator.permutation(len(self))
        return self.take(np.sort(order[count:])), self.take(np.sort(order[:count]))

    def balancing_weights(self) -> Floats:
        """``[B]``, averaging 1: weights that give every class of these single texts the same total."""
        totals = self.counts.sum(0)
        return self.counts @ (len(self) / np.count_nonzero(totals) / np.maximum(totals, 1))
