"""What rose or fell: each row against its group's row before, and each group's trend over all its periods."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.contrasts import RowEstimates, contrasts, discoveries
from llp_lightning.reporting.shares.table import Changes

# A trend leaves out the rows that nothing has checked, if the others have this share of its texts.
_MOST_TEXTS = 0.8
_STEP = np.array([-1.0, 1.0])


class _Contrast(NamedTuple):
    """Some ``rows`` in the order of time, their ``weights``, and the shares that the change starts from.

    To be marked, it must also stand out from the ``scatter``, which is a standard error for each class.
    """

    rows: Integers
    weights: Floats
    before: Floats
    is_overall: bool = False
    scatter: Floats | float = 0.0


def period_changes(groups: Sequence[Hashable], rows: RowEstimates, tested: list[int]) -> Changes:
    """Compare each row with its group's row before. The rows are in the order of time."""
    # A group's first row is compared with itself, and so has no weights.
    firsts = np.arange(len(groups))
    for series in _rows_of_each(groups):
        firsts[series[1:]] = series[:-1]
    shares = rows.shares.values
    steps = [_Contrast(np.array([first, last]), _STEP, shares[first]) for last, first in enumerate(firsts)]
    return _changes(steps, rows, tested)


def trends(groups: Sequence[Hashable], starts: Sequence[date], rows: RowEstimates, tested: list[int]) -> Changes:
    """Fit a straight line to each group's shares, and first to those of all the groups together if there are several.

    Each row weighs as its texts do. A trend is the change along that line, from the first period to the last.
    """
    days = np.array([start.toordinal() for start in starts], float)
    sizes, have_basis = rows.signals.sizes, rows.have_basis
    own = _rows_of_each(groups)
    lines = []
    for series in [np.arange(len(groups)), *own] if len(own) > 1 else own:
        is_overall = len(own) > 1 and len(series) == len(groups)
        if sizes[series] @ have_basis[series] >= _MOST_TEXTS * sizes[series].sum():
            series = series[have_basis[series]]
        # The line through a group's two periods is its change, which is tested already.
        if len(set(days[series])) >= (2 if is_overall else 3):
            lines.append(_line(series, days[series], sizes[series], rows.shares.values[series], is_overall))
    return _changes(lines, rows, tested)


def _line(series: Integers, days: Floats, sizes: Integers, shares: Floats, is_overall: bool) -> _Contrast:
    parts = sizes / sizes.sum()
    times = (days - parts @ days) / np.ptp(days)
    weights = parts * times / (parts @ np.square(times))
    line = parts @ shares + np.outer(times, weights @ shares)
    # One odd period also tilts a line, so the periods' scatter around it counts too (White's standard error).
    firsts = np.unique(days, return_index=True)[1]
    pulls = np.add.reduceat(weights[:, None] * (shares - line), firsts)
    scatter = np.sqrt(np.square(pulls).sum(0) * len(firsts) / max(1, len(firsts) - 2))
    return _Contrast(series, weights, line[0], is_overall, scatter)


def _rows_of_each(groups: Sequence[Hashable]) -> list[Integers]:
    rows_of = defaultdict(list)
    for row, group in enumerate(groups):
        rows_of[group].append(row)
    return list(map(np.array, rows_of.values()))


def _changes(wanted: list[_Contrast], rows: RowEstimates, tested: list[int]) -> Changes:
    """Estimate some contrasts, and test those of the classes with these numbers."""
    ends = np.cumsum([0, *(len(contrast.rows) for contrast in wanted)])
    columns = np.concatenate([np.zeros(0, np.int64), *(contrast.rows for contrast in wanted)])
    firsts, lasts = columns[ends[:-1]], columns[ends[1:] - 1]
    weights = np.concatenate([np.zeros(0), *(contrast.weights for contrast in wanted)])
    matrix = csr_array((weights, columns, ends), (len(wanted), len(rows.are_audited)))
    matrix.sum_duplicates()
    estimates, evidence = contrasts(matrix, rows)
    before, scatter = np.zeros((2, *evidence.shape))
    for place, contrast in enumerate(wanted):
        before[place], scatter[place] = contrast.before, contrast.scatter
    evidence = np.minimum(evidence, abs(estimates.values) / scatter.clip(min=1e-9))
    evidence[:, np.setdiff1d(range(evidence.shape[1]), tested)] = np.nan
    are_overall = np.array([contrast.is_overall for contrast in wanted], bool)
    return Changes(firsts, lasts, are_overall, before, estimates, evidence, discoveries(evidence))
