"""From the shares that a table states to the counts that they allow."""

import numpy as np

from llp_lightning.supervision.bags import Floats, Integers

_TOLERANCE = 1e-6


def counts_from_shares(shares: Floats, rounding: float, sizes: Integers) -> tuple[Floats, Floats, Floats]:
    """The ranges of counts that rounded ``[B, C]`` shares allow in bags of ``sizes``.

    Each share may be off by ``rounding``. Where no whole counts give those shares, they must describe a larger
    group, of which the bag is a sample.

    Returns:
        ``lower``, ``upper`` and ``sampling``, as :class:`Bags` takes them.

    >>> counts_from_shares(np.array([[0.33, 0.67]]), 0.005, np.array([1000]))[:2]
    (array([[325., 665.]]), array([[335., 675.]]))
    """
    counts = shares * sizes[:, None]
    whole = np.round(counts)
    exact = np.abs(counts - whole).max() < _TOLERANCE and (whole.sum(1) == sizes).all()
    slack = rounding * sizes[:, None] + _TOLERANCE
    # Shares that come out whole in every bag were not rounded, unless a finer count would have been hidden too.
    if exact and (rounding > 0.005 or slack.max() < 1):
        return whole, whole, np.zeros(len(sizes))
    lower, upper = np.ceil(counts - slack).clip(min=0) + 0.0, np.floor(counts + slack).clip(max=sizes[:, None])
    fits = (lower <= upper).all(1) & (lower.sum(1) <= sizes) & (sizes <= upper.sum(1))
    if fits.mean() < 0.5:
        # The few that fit do so by chance.
        fits[:] = False
    scaled = counts / shares.sum(1, keepdims=True)
    return np.where(fits[:, None], lower, scaled), np.where(fits[:, None], upper, scaled), 1.0 - fits


def counts_in_sample(counts: Floats, sizes: Integers) -> tuple[Floats, Floats]:
    """Scale whole groups' ``[B, C]`` counts to the ``sizes`` texts at hand; return them and ``sampling``.

    >>> counts_in_sample(np.array([[9.0, 0.0]]), np.array([3]))
    (array([[3., 0.]]), array([0.75]))
    """
    totals = counts.sum(1)
    return counts * sizes[:, None] / totals[:, None], (totals - sizes) / np.maximum(totals - 1, 1)
