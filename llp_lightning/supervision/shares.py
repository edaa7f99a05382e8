"""From the shares or counts that a table states to the counts that they allow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.supervision.bags import Bags

_TOLERANCE = 1e-6
# In texts. A mean rating is rounded, and its counts are not whole.
_SLACK = 0.5


class Targets(NamedTuple):
    """The arguments of ``Bags`` that say what each bag holds."""

    lower: Floats
    upper: Floats
    sampling: Floats


def counts_from_shares(least: Floats, most: Floats, rounding: float, sizes: Integers) -> Targets:
    """Return the counts that shares from ``least`` to ``most``, with shape [bags, classes], allow in the bags.

    A share that is not a range may be off by ``rounding``. Where no whole counts give those shares, they must
    describe a larger group, of which the bag is a sample.

    >>> shares = np.array([[0.33, 0.67]])
    >>> counts_from_shares(shares, shares, 0.005, np.array([1000]))[:2]
    (array([[325., 665.]]), array([[335., 675.]]))
    """
    size = sizes[:, None]
    whole = np.round(least * size)
    stated = least == most
    exact = stated.all() and np.abs(least * size - whole).max() < _TOLERANCE and (whole.sum(1) == sizes).all()
    # Shares that come out whole in every bag were not rounded, unless a finer count would have been hidden too.
    if exact and (rounding > 0.005 or rounding * sizes.max() < 1):
        return Targets(whole, whole, np.zeros(len(sizes)))
    slack = (rounding * stated + _TOLERANCE / 10) * size + _TOLERANCE
    lower = np.ceil(least * size - slack).clip(min=0) + 0.0
    upper = np.floor(most * size + slack).clip(max=size)
    fits = (lower <= upper).all(1) & (lower.sum(1) <= sizes) & (sizes <= upper.sum(1))
    if fits.mean() < 0.5:
        # The few that fit do so by chance.
        fits[:] = False
    scaled_lower, scaled_upper = _stretch_to_sizes(least, most, sizes)
    return Targets(
        np.where(fits[:, None], lower, scaled_lower), np.where(fits[:, None], upper, scaled_upper), 1.0 - fits
    )


def counts_in_sample(least: Floats, most: Floats, totals: Floats, sizes: Integers) -> Targets:
    """Scale ``[B, C]`` counts of groups of ``totals`` texts to the ``sizes`` texts at hand.

    >>> counts = np.array([[9.0, 0.0]])
    >>> counts_in_sample(counts, counts, np.array([9.0]), np.array([3]))[1:]
    (array([[3., 0.]]), array([0.75]))
    """
    if least is most and (totals == sizes).all():
        return Targets(least, most, np.zeros(len(sizes)))
    lower, upper = _stretch_to_sizes(least / totals[:, None], most / totals[:, None], sizes)
    whole_group = (totals == sizes)[:, None]
    return Targets(
        np.where(whole_group, least, lower),
        np.where(whole_group, np.minimum(most, sizes[:, None]), upper),
        (totals - sizes) / np.maximum(totals - 1, 1),
    )


def in_sample(targets: Targets, sizes: Integers, drawn: Integers) -> Targets:
    """Return the targets for the ``drawn`` texts of bags of these ``sizes``. A bag that is whole keeps its own.

    >>> counts = np.array([[6.0, 3.0]])
    >>> in_sample(Targets(counts, counts, np.zeros(1)), np.array([9]), np.array([3]))[1:]
    (array([[2., 1.]]), array([0.75]))
    """
    part = (drawn / sizes)[:, None]
    sampling = np.where(drawn < sizes, 1 - (1 - targets.sampling) * (drawn - 1) / (sizes - 1).clip(1), targets.sampling)
    return Targets(targets.lower * part, targets.upper * part, sampling)


def without_texts(targets: Targets, sizes: Integers, removed: Integers) -> Targets:
    """Return the targets after ``removed`` texts of unknown class have left each bag."""
    left = (sizes - removed)[:, None]
    sampled = (targets.sampling > 0)[:, None]
    return Targets(
        np.where(sampled, targets.lower * left / sizes[:, None], (targets.lower - removed[:, None]).clip(min=0)),
        np.where(sampled, targets.upper * left / sizes[:, None], np.minimum(targets.upper, left)),
        targets.sampling,
    )


def with_unknown_texts(targets: Targets, is_class: NDArray[np.bool_], sizes: Integers) -> Targets:
    """Return the targets of the real classes, where the other columns count texts whose class nobody knows.

    >>> counts = np.array([[6.0, 3.0, 1.0]])
    >>> with_unknown_texts(Targets(counts, counts, np.zeros(1)), np.array([True, True, False]), np.array([10]))[:2]
    (array([[6., 3.]]), array([[7., 4.]]))
    """
    upper = targets.upper[:, is_class] + targets.upper[:, ~is_class].sum(1, keepdims=True)
    return Targets(targets.lower[:, is_class], np.minimum(upper, sizes[:, None]), targets.sampling)


def without_labelled(bags: Bags, labelled: Bags) -> tuple[Bags, Integers]:
    """Take labelled texts out of their bags, together with their counts.

    Returns:
        What is left of the bags, and the places in ``labelled`` of the labels that contradict their bag.

    >>> bags = Bags.from_counts([0, 0, 0], [[2, 1]])
    >>> left, at_odds = without_labelled(bags, Bags.of_single_texts(np.array([1, -1, 1]), 2))
    >>> left.rows.tolist(), left.counts.tolist(), at_odds.tolist()
    ([1], [[1.0, 0.0]], [1])
    """
    bag_of = dict(zip(bags.rows.tolist(), bags.index.tolist(), strict=True))
    lower = bags.lower.copy()
    upper = bags.upper.copy()
    sizes = bags.sizes.copy()
    at_odds = []
    for place, (row, counts) in enumerate(zip(labelled.rows.tolist(), labelled.lower, strict=True)):
        if (bag := bag_of.get(row)) is None:
            continue
        # A sample's counts are only shares, which one text does not change.
        taken = bags.counts[bag] / bags.sizes[bag] if bags.sampling[bag] else counts
        sizes[bag] -= 1
        lower[bag] = (lower[bag] - taken).clip(min=0)
        upper[bag] = upper[bag] - taken
        excess = bags.task.excess(lower[bag], sizes[bag])
        if not bags.sampling[bag] and max(np.max(excess), -upper[bag].min()) > _SLACK:
            at_odds.append(place)
        lower[bag] = (lower[bag] - np.maximum(excess, 0)).clip(min=0)
        upper[bag] = upper[bag].clip(0, sizes[bag])
    left = Bags(bags.rows[~np.isin(bags.rows, labelled.rows)], sizes, lower, upper, bags.sampling, bags.task)
    return left.take(np.flatnonzero(sizes)), np.array(at_odds, np.int64)


def _stretch_to_sizes(least: Floats, most: Floats, sizes: Integers) -> tuple[Floats, Floats]:
    """Turn shares into counts, stretched just enough that they can sum to the bag's size."""
    most = most.clip(max=np.maximum(least, 1))
    stretch = 1 / np.clip(1, least.sum(1), most.sum(1))
    return least * (stretch * sizes)[:, None], most * (stretch * sizes)[:, None]
