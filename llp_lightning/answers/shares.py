"""Each group's estimated shares, summed up while its texts are labelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llp_lightning.answers.predictions import without_clashes
from llp_lightning.answers.statistics.estimates import GroupTotals, ShareEstimator
from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.answers.statistics.stored import Statistics
from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import counted
from llp_lightning.common.messages import say
from llp_lightning.supervision.task import Task
from llp_lightning.tables.keys import Key, first_spellings, keys_of, shown
from llp_lightning.tables.table import Table


class GroupShares:
    """Keys that ``fit`` would join are one group. Without ``statistics``, a share is the mean probability."""

    def __init__(
        self,
        columns: Sequence[str],
        classes: Sequence[str],
        task: Task,
        statistics: Statistics | None,
        intervals: ShareIntervals | None,
    ) -> None:
        self.columns, self._task = columns, task
        self._estimator = statistics.estimator if statistics else ShareEstimator(intervals=intervals)
        self._totals = GroupTotals(statistics.profile if statistics and task.is_plain else None)
        self.has_intervals = self._estimator.intervals is not None
        ends = ("", "_low", "_high") if self.has_intervals else ("",)
        names = ["mean_rating"] if task.scale else [f"share_{name}" for name in classes]
        added = ["texts", *(name + end for name in names for end in ends)]
        self.header = [*without_clashes(columns, added), *added]
        self.types = [*[None] * len(columns), "int64", *["float64"] * (len(added) - 1)]
        self._cells_of: dict[Key, tuple[Any, ...]] = {}

    def add(self, table: Table, probabilities: Floats, vectors: np.ndarray | None) -> None:
        """``table`` has the rows of these texts."""
        keys = keys_of(table, self.columns)
        for key, own in zip(keys, zip(*map(table.column, self.columns), strict=True), strict=True):
            self._cells_of.setdefault(key, own)
        self._totals.add(keys, probabilities, vectors)

    def rows(self, as_given: bool = False) -> list[list[Any]]:
        """Keys are text, or with ``as_given`` the table's own values."""
        if not (spellings := first_spellings(self._cells_of)):
            return []
        if joined := [(shown(key), shown(first)) for key, first in spellings.items() if key != first]:
            say(
                f"Joined despite the spelling: {counted(len(joined), 'key')}, such as {joined[0][0]!r} to "
                f"{joined[0][1]!r}."
            )
        places = {key: place for place, key in enumerate(dict.fromkeys(map(spellings.__getitem__, self._cells_of)))}
        signals = self._totals.signals({self._totals.numbers[key]: places[first] for key, first in spellings.items()})
        shares = np.stack(self._estimator.with_ends(signals), -1)
        cells = (
            (self._task.rating(shares[:, 1]) if self._task.scale else shares.reshape(len(places), -1)).round(4).tolist()
        )
        return [
            [*(self._cells_of[key] if as_given else key), size, *own]
            for key, size, own in zip(places, signals.sizes.tolist(), cells, strict=True)
        ]
