"""Each group's estimated shares, summed up while its texts are labelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llp_lightning.common.errors import counted
from llp_lightning.common.messages import say
from llp_lightning.inference.predictions import without_clashes
from llp_lightning.supervision.bags import Floats
from llp_lightning.supervision.share_intervals import ShareIntervals
from llp_lightning.tables.keys import Key, first_spellings, keys_of, shown
from llp_lightning.tables.table import Table


class GroupShares:
    """A share is the mean of a group's probabilities. Keys that ``fit`` would join are one group."""

    def __init__(self, columns: Sequence[str], classes: Sequence[str], intervals: ShareIntervals | None) -> None:
        self.columns, self.intervals = columns, intervals
        ends = ("", "_low", "_high") if intervals else ("",)
        added = ["texts", *(f"share_{name}{end}" for name in classes for end in ends)]
        self.header = [*without_clashes(columns, added), *added]
        self.types = [*[None] * len(columns), "int64", *["float64"] * (len(added) - 1)]
        self._sums: dict[Key, Floats] = {}
        self._cells_of: dict[Key, tuple[Any, ...]] = {}

    def add(self, table: Table, probabilities: Floats) -> None:
        cells = zip(*map(table.column, self.columns), strict=True)
        for key, own, row in zip(keys_of(table, self.columns), cells, probabilities, strict=True):
            if not np.isnan(row[0]):
                self._cells_of.setdefault(key, own)
                self._sums[key] = self._sums.get(key, 0.0) + row

    def rows(self, as_given: bool = False) -> list[list[Any]]:
        """Keys are text, or with ``as_given`` the table's own values."""
        spellings = first_spellings(self._sums)
        groups: dict[Key, Floats] = {}
        for key, sums in self._sums.items():
            groups[spellings[key]] = groups.get(spellings[key], 0.0) + sums
        if joined := [(shown(key), shown(first)) for key, first in spellings.items() if key != first]:
            say(
                f"Joined despite the spelling: {counted(len(joined), 'key')}, such as {joined[0][0]!r} to "
                f"{joined[0][1]!r}."
            )
        return [[*(self._cells_of[key] if as_given else key), *self._cells(sums)] for key, sums in groups.items()]

    def _cells(self, sums: Floats) -> list[Any]:
        size = round(sums.sum())
        shares = sums[None] / size
        ends = self.intervals.around(shares, np.array([size])) if self.intervals else ()
        return [size, *np.concatenate([shares, *ends]).T.round(4).ravel().tolist()]
