"""Estimate a new group's shares.

Its mean prediction is fooled by a true change in the shares, and EM by a new topic. The estimate lies between them.
"""

from dataclasses import dataclass, replace

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning.inference.statistics.intervals import ShareIntervals
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.supervision.bags import Bags

# The values of ``caution`` that held-out groups choose among. A larger one would hide most of a true change.
_CAUTIONS = np.geomspace(0.125, 4, 11)
# The least cautious is taken whose held-out error is this near the best: those groups hold few true changes.
_TOLERANCE = 0.0025
_FEWEST_TO_CHOOSE = 5
# A change of the usual size was there in training too, where the mean prediction was fitted to meet it.
_USUAL_CHANGE = 0.02
# An interval allows for EM's move, as far as a model of this caution would follow it.
_BOLD = 0.25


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
            chosen, intervals=ShareIntervals.calibrated(bags, signals, shares, stated(shares), chosen._doubt(signals))
        )

    def shares(self, signals: Signals) -> Floats:
        """Return each group's estimated shares, with shape [groups, classes]."""
        return signals.mean + self._weights(signals, self.caution) * (signals.shifted - signals.mean)

    def margins(self, signals: Signals) -> Floats:
        """Return how far each share may be off. For a model without ``intervals``, that is a rough guess."""
        return (self.intervals or ShareIntervals()).margins(signals, self.shares(signals), self._doubt(signals))

    def _weights(self, signals: Signals, caution: float) -> Floats:
        return (signals.change / (signals.change + caution * (signals.topic + self.floor) + 1e-12))[:, None]

    def _doubt(self, signals: Signals) -> Floats:
        """Return how much wider EM makes an interval. No held-out group checks it far from the usual shares."""
        moves = np.abs(signals.shifted - signals.mean)
        moves = np.maximum(moves, moves.mean(1, keepdims=True))
        return self._weights(signals, min(self.caution, _BOLD)) * moves
