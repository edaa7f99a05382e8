"""Estimate a new group's shares.

Its mean prediction is fooled by a true change in the shares, and EM by a new topic. The estimate lies between them.
"""

from dataclasses import dataclass, replace

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning.inference.statistics.intervals import ShareIntervals
from llp_lightning.inference.statistics.signals import GroupTotals, Signals
from llp_lightning.supervision.bags import Bags

# The values that held-out groups choose among. Larger ones would hide most of a true change.
_CAUTIONS = np.geomspace(0.125, 4, 6)
_PRIOR_TEXTS = (0.0, 3.0, 10.0, 30.0)
# Those groups hold few true changes, so the root of the caution and each text of the prior cost this much error.
_COST_OF_CAUTION, _COST_A_TEXT = 0.001, 0.00015
_FEWEST_TO_CHOOSE = 5
# A change of the usual size was there in training too, where the mean prediction was fitted to meet it.
_USUAL_CHANGE = 0.02
# An interval allows for EM's move, as far as a model of this caution would follow it.
_BOLD = 0.25
# A model is weak if its mean prediction shows less than this part of a true change.
_WEAK = 0.3
# Its intervals hold for any shift up to this, and as far as this share of the held-out groups have shifted.
_SMALL_SHIFT, _HELD_OUT_WITHIN = 0.5, 0.96


@dataclass(frozen=True)
class ShareEstimator:
    """EM gets the weight change / (change + ``caution`` · (topic + ``floor``)), and the mean prediction the rest.

    EM would follow chance in a small group, so it has a prior of ``prior_texts`` texts with the usual shares.
    A weak model cannot tell how large a change is, so its intervals hold only up to the held-out ``most_shift``.
    """

    caution: float = 4.0
    floor: float = 0.002
    intervals: ShareIntervals | None = None
    prior_texts: float = 0.0
    most_shift: float = 1.0

    @classmethod
    def calibrated(cls, totals: GroupTotals, bags: Bags) -> "ShareEstimator":
        """Choose the caution, the prior and the intervals on held-out groups, whose counts the ``bags`` have."""
        if len(bags) < _FEWEST_TO_CHOOSE:
            return UNCHECKED

        def stated(shares: Floats) -> Floats:
            return shares.clip(bags.lower / bags.sizes[:, None], bags.upper / bags.sizes[:, None])

        def cost(option: "ShareEstimator") -> float:
            shares = option.shares(by_prior[option.prior_texts])
            error = np.abs(shares - stated(shares)).sum(1).mean() / 2
            return error + _COST_OF_CAUTION * option.caution**0.5 + _COST_A_TEXT * option.prior_texts

        by_prior = {prior: totals.signals(prior) for prior in _PRIOR_TEXTS}
        floor = _USUAL_CHANGE * float(by_prior[0].change.mean())
        chosen = min((cls(float(caution), floor, None, prior) for prior in by_prior for caution in _CAUTIONS), key=cost)
        signals = by_prior[chosen.prior_texts]
        if signals.shown < _WEAK:
            most = float(np.quantile(chosen._shifts(signals), _HELD_OUT_WITHIN))
            chosen = replace(chosen, most_shift=max(_SMALL_SHIFT, most))
        shares = chosen.shares(signals)
        return replace(
            chosen, intervals=ShareIntervals.calibrated(bags, signals, shares, stated(shares), chosen.doubt(signals))
        )

    def shares(self, signals: Signals) -> Floats:
        """Return each group's estimated shares, with shape [groups, classes]."""
        return signals.mean + self._weights(signals, self.caution) * (signals.shifted - signals.mean)

    def margins(self, signals: Signals) -> Floats:
        """Return how far each share may be off. For a model without ``intervals``, that is a rough guess."""
        return (self.intervals or ShareIntervals()).margins(signals, self.shares(signals), self.doubt(signals))

    def have_shifted_too_far(self, signals: Signals) -> Mask:
        return self._shifts(signals) > self.most_shift

    def _shifts(self, signals: Signals) -> Floats:
        """Return from 0 to 1 how clearly each group differs by its shares, and not by its topic or by chance."""
        return signals.beyond_chance * self._weights(signals, 1.0)[:, 0]

    def doubt(self, signals: Signals) -> Floats:
        """Return how much wider EM makes an interval. No held-out group checks it far from the usual shares."""
        moves = abs(self.moves(signals))
        return np.maximum(moves, moves.mean(1, keepdims=True))

    def moves(self, signals: Signals) -> Floats:
        """Return how far a bolder estimator would move each share from the mean prediction."""
        return self._weights(signals, min(self.caution, _BOLD)) * (signals.shifted - signals.mean)

    def _weights(self, signals: Signals, caution: float) -> Floats:
        return (signals.change / (signals.change + caution * (signals.topic + self.floor) + 1e-12))[:, None]


#: For a model that too few groups have checked.
UNCHECKED = ShareEstimator(prior_texts=10.0)
