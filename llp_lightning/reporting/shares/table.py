"""The finished table of shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import counted
from llp_lightning.io.table import without_clashes
from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.verdict import Verdict

_ENDS = ("", "_low", "_high")
# The audit that is suggested has this many labels for each period, within these limits.
_LABELS_A_PERIOD, _FEWEST_LABELS, _MOST_LABELS = 20, 100, 500


class Estimates(NamedTuple):
    """Some numbers with the ends of their 90% intervals, each with shape [rows, classes]. An end may be NaN."""

    values: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Changes:
    """Some changes of the shares, each from one row of the table to a later one.

    Attributes:
        firsts: The row that each starts in.
        lasts: The row that it ends in.
        are_overall: Whether it is that of all the groups together, and not of those rows' group.
        before: The shares that it starts from, with shape [changes, classes].
        estimates: Its size, likewise.
        evidence: By how many standard errors it is from 0, likewise. It is NaN where it was not tested.
        are_marked: Whether that stands out among all those that were tested, likewise.
    """

    firsts: Integers
    lasts: Integers
    are_overall: Mask
    before: Floats
    estimates: Estimates
    evidence: Floats
    are_marked: Mask


@dataclass(frozen=True)
class SharesTable:
    """A row for each group, each period, or each group in each period.

    Attributes:
        model: The model that has counted.
        verdict: What has checked it.
        key_columns: The columns that name a group, and then that of the dates, if any.
        groups: Each row's cells in the columns that name a group.
        period: What a period is, such as ``month``, if there are any.
        starts: Each row's first day. It is empty without periods.
        sizes: Each row's number of texts.
        shares: Each row's shares.
        bases: What stands behind each row's intervals: ``groups``, ``audit`` or ``none``.
        why_none: Why some rows may have none, as a clause.
        changes: With periods, each row's change from its group's row before. A group's first row has NaN.
        trends: With periods, the changes along each group's trend line.
        audited: How many labels have corrected the shares.
    """

    model: ModelDescription
    verdict: Verdict
    key_columns: Sequence[str]
    groups: list[tuple[Any, ...]]
    period: str | None
    starts: list[date]
    sizes: Integers
    shares: Estimates
    bases: list[str]
    why_none: str
    changes: Changes | None
    trends: Changes | None
    audited: int

    @cached_property
    def have_basis(self) -> Mask:
        return np.array(self.bases) != "none"

    @property
    def withheld(self) -> str:
        """A sentence on the rows without intervals, if there are any."""
        count, total = int((~self.have_basis).sum()), len(self.bases)
        which = "any row" if count == total else f"{count:,} of {counted(total, 'row')}"
        return f"There are no intervals for {which}, as {self.why_none}." if count else ""

    @property
    def audit_size(self) -> int:
        """How many labels an audit of this table should have."""
        return min(_MOST_LABELS, max(_FEWEST_LABELS, _LABELS_A_PERIOD * len(set(self.starts))), int(self.sizes.sum()))

    def numbers(self) -> dict[str, Floats]:
        """Return the columns of shares and of changes, by their headers."""
        columns = self._columns(self.shares)
        if self.changes:
            task = self.model.task
            for name, change in self._columns(self.changes.estimates).items():
                # A scale need not start at 0.
                columns[f"change_{name.removeprefix('share_')}"] = change - task.as_stated(0)
        return columns

    def _columns(self, estimates: Sequence[Floats]) -> dict[str, Floats]:
        by_end = [self.model.task.group_columns(values, self.model.classes) for values in estimates]
        return {name + end: columns[name] for name in by_end[0] for end, columns in zip(_ENDS, by_end, strict=True)}

    @property
    def header(self) -> list[str]:
        added = ["texts", *self.numbers(), "basis"]
        return [*without_clashes(self.key_columns, added), *added]

    @property
    def types(self) -> list[str | None]:
        """The Arrow type of each column, or None for text."""
        dates = ["date32"] if self.period else []
        keys: list[str | None] = [None] * (len(self.key_columns) - len(dates))
        return [*keys, *dates, "int64", *["float64"] * len(self.numbers()), None]

    def rows(self) -> list[list[Any]]:
        numbers = np.column_stack(list(self.numbers().values())).round(4) + 0.0
        cells = np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]
        return [
            [*group, *self.starts[row : row + 1], int(self.sizes[row]), *cells[row], self.bases[row]]
            for row, group in enumerate(self.groups)
        ]
