"""Which rows of a table of shares an audit is a random sample of."""

from collections.abc import Mapping, Sequence

import numpy as np

from llp_lightning._utils.arrays import Integers, Mask

# A random sample passes over a part of the table that should have had this many of its texts once in a hundred times.
_MISSED_BY_CHANCE = 4.6
_STANDARD_ERRORS = 3.0
# A sample is taken not to be random if chance would give one as lopsided less often than this.
_UNLIKELY = 0.001


def covered_rows(sizes: Integers, labels: Integers, groups: Integers, periods: Integers) -> Mask:
    """Tell for each row whether the sample was drawn from its group and its period too.

    Args:
        sizes: Each row's number of texts.
        labels: How many of those have a label.
        groups: The number of each row's group.
        periods: The number of its period, in the order of time.

    >>> covered_rows(np.full(4, 500), np.array([0, 0, 45, 55]), np.zeros(4, int), np.arange(4)).tolist()
    [False, False, True, True]
    """
    expected = sizes * labels.sum() / sizes.sum()
    is_covered = np.ones(len(sizes), bool)
    for end in (periods < periods[labels > 0].min(), periods > periods[labels > 0].max()):
        is_covered &= ~end | (expected[end].sum() < _MISSED_BY_CHANCE)
    for parts in (periods, groups, np.arange(len(sizes))):
        is_covered &= ~_passed_over(np.bincount(parts, sizes * is_covered), np.bincount(parts, labels))[parts]
    return is_covered


def _passed_over(sizes: Integers, labels: Integers) -> Mask:
    """Tell which parts have no label, although chance would have given one to them, or to more of their like."""
    expected = sizes * labels.sum() / sizes.sum()
    chances = np.exp(-expected)
    excess = sizes @ ((labels == 0) - chances)
    are_too_many = excess > _STANDARD_ERRORS * np.sqrt(np.square(sizes) @ (chances * (1 - chances)))
    return (labels == 0) & (are_too_many | (expected >= _MISSED_BY_CHANCE))


def lopsided_in(rows: Integers, sampled: Integers, traits: Mapping[str, np.ndarray]) -> str | None:
    """Name a trait in which the ``sampled`` texts are no random ones of their rows, by Kolmogorov and Smirnov's test.

    Args:
        rows: Each text's row.
        sampled: The places of the texts that have a label.
        traits: By their names, some numbers for each text, such as its date.
    """
    from scipy.stats import kstest

    lots = np.random.default_rng(0).random(len(rows))
    sizes = np.bincount(rows)
    for name, values in traits.items() if len(sampled) else ():
        ranks = np.lexsort((lots, values, rows)).argsort() - (np.cumsum(sizes) - sizes)[rows]
        quantiles = (ranks + np.random.default_rng(1).random(len(rows))) / sizes[rows]
        if kstest(quantiles[sampled], "uniform").pvalue < _UNLIKELY:
            return name
    return None


def is_from_a_smaller_table(stated_rows: Sequence[int], table_rows: int) -> bool:
    """Tell whether the rows that a sheet names end too early for a random sample of so many.

    >>> is_from_a_smaller_table(range(5, 500, 5), 510), is_from_a_smaller_table(range(5, 500, 5), 1500)
    (False, True)
    """
    return bool(stated_rows) and min(1, max(stated_rows) / table_rows) ** len(stated_rows) < _UNLIKELY
