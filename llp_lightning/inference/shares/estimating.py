"""Estimate each row's shares, and give it an interval only if something has checked that."""

import numpy as np

from llp_lightning._utils.arrays import Mask
from llp_lightning.inference.statistics.audited import Checked, audited_shares
from llp_lightning.inference.statistics.contrasts import RowEstimates
from llp_lightning.inference.statistics.intervals import STANDARD_ERRORS, ShareIntervals
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.reporting.shares.table import Estimates
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.supervision.tasks.task import Task


def vouched_for(verdict: Verdict, statistics: Statistics, signals: Signals, are_unlike: Mask) -> tuple[Mask, str]:
    """Tell for each row whether held-out groups stand behind its intervals, and say why not where they do not."""
    intervals, no_row = statistics.estimator.intervals, np.zeros(len(are_unlike), bool)
    if reason := verdict.why_no_intervals:
        return no_row, reason
    if intervals is None:
        return no_row, "too few groups have checked the model"
    if statistics.profile is None:
        return no_row, "this model cannot tell whether texts are like those of training"
    are_familiar = intervals.hold_for(signals) & ~are_unlike
    have_shifted = statistics.estimator.have_shifted_too_far(signals)
    causes = {
        "the texts are unlike those of training": ~are_familiar,
        "the shares have changed by more than so weak a model can measure": are_familiar & have_shifted,
    }
    return are_familiar & ~have_shifted, " or ".join(cause for cause, rows in causes.items() if rows.any())


def estimate_rows(
    statistics: Statistics, signals: Signals, task: Task, are_vouched_for: Mask, audit: tuple[Checked, Mask] | None
) -> RowEstimates:
    """Take each row's shares from the ``audit`` if that covers it, and else from the model."""
    estimator = statistics.estimator
    shares, margins = estimator.shares(signals), estimator.margins(signals)
    middles, variances = shares.copy(), np.square(margins / STANDARD_ERRORS)
    shared = np.zeros((*shares.shape, 2))
    checked, are_audited = audit or (None, np.zeros(len(shares), bool))
    if checked and are_audited.any():
        rows = np.flatnonzero(are_audited)
        is_vouched_for = np.average(are_vouched_for[rows], weights=signals.sizes[rows]) > 0.9
        found = audited_shares(estimator, signals.take(rows), checked.within(rows), task, bool(is_vouched_for))
        shares[rows], middles[rows], margins[rows] = found.shares, found.middles, found.margins
        variances[rows], shared[rows] = found.variances, found.shared
    margins[~(are_vouched_for | are_audited)] = np.nan
    estimates = Estimates(shares, (middles - margins).clip(0, 1), (middles + margins).clip(0, 1))
    width = (estimator.intervals or ShareIntervals()).topic_width
    return RowEstimates(signals, estimates, are_audited, variances, shared, estimator.moves(signals), width)
