"""Intervals for a new group's shares, from how far a model was off on held-out groups."""

import math
from dataclasses import dataclass

import numpy as np

from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.supervision.bags import Bags

COVERAGE = 0.9
# Fewer groups have no 90% quantile that also covers a new one.
_FEWEST_GROUPS = 9


def _spreads(shares: Floats, sizes: Integers, floor: float) -> Floats:
    # Chance among a group's texts falls with its size. What its texts have in common does not.
    return np.sqrt((shares * (1 - shares) + 0.02) * (1 / sizes[:, None] + floor))


@dataclass(frozen=True)
class ShareIntervals:
    """A share q among n texts gets q ± ``width`` · √((q(1 − q) + 0.02)(1/n + ``floor``)).

    A group's own ``doubt`` about its shares, ``[B, C]``, is added to that in squares.
    """

    width: float
    floor: float

    @classmethod
    def calibrated(
        cls, bags: Bags, predicted: Floats, stated: Floats, doubt: Floats | float = 0.0
    ) -> "ShareIntervals | None":
        """Find the width that covers 90% of the held-out shares. Returns None if too few are known exactly."""
        known = bags.upper - bags.lower <= np.maximum(1, 0.02 * bags.sizes[:, None])
        groups = int(known.any(1).sum())
        if groups < _FEWEST_GROUPS:
            return None
        gaps = np.sqrt((np.square(predicted - stated) - np.square(doubt)).clip(min=0))[known]

        def misfit(floor: float) -> float:
            spreads = _spreads(predicted, bags.sizes, floor)[known]
            return float(np.log(spreads).mean() + 0.5 * np.log(np.square(gaps / spreads).mean() + 1e-12))

        # Never 0: groups of one size cannot show that larger ones would be more exact.
        floor = float(min(np.geomspace(0.25, 16, 13) / np.median(bags.sizes), key=misfit))
        level = min(1.0, math.ceil(COVERAGE * (groups + 1)) / groups)
        return cls(
            float(np.quantile(gaps / _spreads(predicted, bags.sizes, floor)[known], level, method="inverted_cdf")),
            floor,
        )

    def around(self, shares: Floats, sizes: Integers, doubt: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Return the lower and the upper end for each share."""
        margins = np.hypot(self.width * _spreads(shares, sizes, self.floor), doubt)
        return (shares - margins).clip(0, 1), (shares + margins).clip(0, 1)
