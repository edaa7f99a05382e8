"""Intervals and tests for contrasts of shares: sums over some rows with weights that add up to 0.

A change from one period to the next is one, and so is a trend. Weights are sparse, with shape [contrasts, rows].
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning.inference.statistics.intervals import STANDARD_ERRORS, share_variances
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.reporting.shares.table import Estimates

#: Of the marked changes, this share at most is expected to be chance. The same goes for the marked trends.
FALSE_DISCOVERY_RATE = 0.05
# Texts of one period have something in common, which adds this to 1/n in the variance of their mean.
_PERIOD_FLOOR = 1 / 2000
# A model is taken to show at least this part of a true change.
_LEAST_SHOWN = 0.2


@dataclass(frozen=True)
class RowEstimates:
    """The shares of a table's rows, with all that a contrast needs to know of their errors.

    Attributes:
        signals: What the rows' texts say.
        shares: Their shares. The ends are NaN in a row that nothing has checked.
        are_audited: Whether an audit has corrected each row.
        variances: The part of each share's variance that is its row's own.
        shared: How far each error that the audited rows share moves it, with shape [rows, classes, errors].
        moves: How far EM would move each share from the mean prediction.
        topic_width: How far a difference of topics misleads the model.
    """

    signals: Signals
    shares: Estimates
    are_audited: Mask
    variances: Floats
    shared: Floats
    moves: Floats
    topic_width: float

    @property
    def have_basis(self) -> Mask:
        return ~np.isnan(self.shares.low[:, 0])


class _Test(NamedTuple):
    """What is ``seen`` of each contrast, its standard error, and the least part of a true one that would be seen."""

    seen: Floats
    error: Floats
    shown: Floats


def contrasts(weights: Any, rows: RowEstimates) -> tuple[Estimates, Floats]:
    """Return the contrasts with their intervals, and by how many standard errors each is from 0.

    Both are NaN for one with a row that nothing has checked.
    """
    values = weights @ rows.shares.values
    size = abs(weights)
    is_audited = (size @ rows.are_audited > 0)[:, None]
    by_model, by_audit = _by_model(weights, rows), _by_audit(weights, rows)
    seen, error, shown = (np.where(is_audited, *parts) for parts in zip(by_audit, by_model, strict=True))
    low, high = seen - STANDARD_ERRORS * error, seen + STANDARD_ERRORS * error
    low, high = np.minimum(low, low / shown), np.maximum(high, high / shown)
    # The change may be as large as EM has it, and the model may give a part of one class's change to a third.
    moves = np.where(is_audited, 0, weights @ rows.moves)
    confused = abs(moves).mean(1, keepdims=True) * (moves.shape[1] > 2)
    margins = np.hypot(STANDARD_ERRORS * error, confused)
    low, high = (
        np.min([low, values - margins, seen + moves - margins], 0),
        np.max([high, values + margins, seen + moves + margins], 0),
    )
    evidence = np.minimum(abs(seen) / error, abs(values) / margins * STANDARD_ERRORS) * (seen * values > 0)
    # No share falls by more than it was, or rises by more than it is.
    falling, rising = ((size + sign * weights) @ rows.shares.high / 2 for sign in (-1, 1))
    low, high = np.where(low < 0, np.maximum(low, -falling), low), np.where(high > 0, np.minimum(high, rising), high)
    has_basis = ((size @ ~rows.have_basis == 0) & (size.sum(1) > 0))[:, None]
    low, high, evidence = (
        np.where(has_basis, part, np.nan) for part in (np.minimum(low, values), np.maximum(high, values), evidence)
    )
    return Estimates(np.where(size.sum(1)[:, None] > 0, values, np.nan), low, high), evidence


def _by_model(weights: Any, rows: RowEstimates) -> _Test:
    """Judge by the mean prediction. What the model gets wrong in all the rows cancels, as far as their topics agree.

    A true change is at least as large as that of the mean prediction, and at most as if the model's doubt hid its part.
    """
    signals = rows.signals
    mean, square, noise = (_pooled(weights, signals, part) for part in (signals.mean, signals.square, signals.noise))
    spread = (square - np.square(mean)).clip(min=0)
    topic = np.square(weights @ signals.residuals).sum(1) - weights.power(2) @ signals.scatter
    by_topic = np.square(rows.topic_width / STANDARD_ERRORS) * share_variances(mean) * topic.clip(min=0)[:, None]
    error = np.sqrt(_by_chance(weights, signals, spread) + by_topic)
    return _Test(weights @ signals.mean, error, (spread / (spread + noise + 1e-12)).clip(min=_LEAST_SHOWN))


def _by_audit(weights: Any, rows: RowEstimates) -> _Test:
    """Judge by the corrected shares, with their own errors and what is left of the shared ones."""
    signals, shares = rows.signals, rows.shares.values
    mean, square, noise = (_pooled(weights, signals, part) for part in (signals.mean, signals.square, signals.noise))
    usual = _pooled(weights, signals, shares)
    # Ratings vary less than classes do, and a model that misses a class says nothing of how that varies.
    spread = np.maximum(square - np.square(mean) + noise, usual * (1 - usual) - mean * (1 - mean))
    shared = sum(np.square(weights @ error) for error in np.moveaxis(rows.shared, -1, 0))
    error = np.sqrt(_by_chance(weights, signals, spread) + weights.power(2) @ rows.variances + shared)
    return _Test(weights @ shares, error, np.ones_like(error))


def _pooled(weights: Any, signals: Signals, values: Floats) -> Floats:
    """Return the mean of some values over all the texts of each contrast's rows."""
    texts = (weights != 0) * signals.sizes
    return texts @ values / texts.sum(1).clip(min=1)[:, None]


def _by_chance(weights: Any, signals: Signals, spread: Floats) -> Floats:
    """Return the variance that a contrast has if nothing changes, and single texts vary by ``spread``."""
    # One text more that could have any label, so that a few like texts do not seem to be sure.
    spread = spread + 0.25 / ((weights != 0) @ signals.sizes).clip(min=1)[:, None]
    return spread * (weights.power(2) @ (1 / signals.sizes + _PERIOD_FLOOR))[:, None] + 1e-12


def discoveries(evidence: Floats) -> Mask:
    """Mark the tests that stand out among all those that are not NaN, by Benjamini and Hochberg's rule.

    >>> discoveries(np.array([4.0, 2.1, 0.3, np.nan])).tolist(), discoveries(np.array([2.1])).tolist()
    ([True, False, False, False], [True])
    """
    chances = 2 * ndtr(-evidence)
    ranked = np.sort(chances[~np.isnan(chances)])
    passed = ranked[ranked <= FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / max(1, len(ranked))]
    return chances <= passed.max(initial=-1)
