"""The finished table of shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.io.table import without_clashes
from llp_lightning.models.description import ModelDescription

_ENDS = ("", "_low", "_high")


class Estimates(NamedTuple):
    """Some numbers with the ends of their 90% intervals, each with shape [rows, classes]."""

    values: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class SharesTable:
    """A row for each group, each period, or each group in each period.

    Attributes:
        model: The model that has counted.
        key_columns: The columns that name a group, and then that of the dates, if any.
        groups: Each row's cells in the columns that name a group.
        period: What a period is, such as ``month``, if there are any.
        starts: Each row's first day. It is empty without periods.
        sizes: Each row's number of texts.
        shares: Each row's shares.
        has_intervals: Whether their ends are known.
        changes: With periods, each row's change from its group's row before. A group's first row has NaN.
        audited: How many labels have corrected the shares.
    """

    model: ModelDescription
    key_columns: Sequence[str]
    groups: list[tuple[Any, ...]]
    period: str | None
    starts: list[date]
    sizes: Integers
    shares: Estimates
    has_intervals: bool
    changes: Estimates | None
    audited: int

    def numbers(self) -> dict[str, Floats]:
        """Return the columns of shares and of changes, by their headers."""
        columns = self._columns(self.shares if self.has_intervals else self.shares[:1])
        if self.changes:
            task = self.model.task
            for name, change in self._columns(self.changes).items():
                # A scale need not start at 0.
                columns[f"change_{name.removeprefix('share_')}"] = change - task.as_stated(0)
        return columns

    def _columns(self, estimates: Sequence[Floats]) -> dict[str, Floats]:
        by_end = [self.model.task.group_columns(values, self.model.classes) for values in estimates]
        return {name + end: columns[name] for name in by_end[0] for end, columns in zip(_ENDS, by_end, strict=False)}

    @property
    def header(self) -> list[str]:
        added = ["texts", *self.numbers()]
        return [*without_clashes(self.key_columns, added), *added]

    @property
    def types(self) -> list[str | None]:
        """The Arrow type of each column, or None for text."""
        dates = ["date32"] if self.period else []
        return [*[None] * (len(self.key_columns) - len(dates)), *dates, "int64", *["float64"] * len(self.numbers())]

    def rows(self) -> list[list[Any]]:
        numbers = np.column_stack(list(self.numbers().values())).round(4) + 0.0
        cells = np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]
        return [
            [*group, *self.starts[row : row + 1], int(self.sizes[row]), *cells[row]]
            for row, group in enumerate(self.groups)
        ]
