"""Each group's estimated shares, summed up while its texts are labelled."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from llp_lightning.supervision.bags import Floats
from llp_lightning.supervision.share_intervals import ShareIntervals
from llp_lightning.tables.predictions import without_clashes
from llp_lightning.tables.table import Table, folded


class GroupShares:
    """A share is the mean of a group's probabilities. Keys that differ only in case or spaces are one group."""

    def __init__(self, columns: Sequence[str], classes: Sequence[str], intervals: ShareIntervals | None) -> None:
        self.columns, self.intervals = columns, intervals
        ends = ("", "_low", "_high") if intervals else ("",)
        self._added = ["texts", *(f"share_{name}{end}" for name in classes for end in ends)]
        self._keys: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._sums: dict[tuple[str, ...], Floats] = {}

    @property
    def header(self) -> list[str]:
        return [*without_clashes(self.columns, self._added), *self._added]

    @property
    def types(self) -> list[str | None]:
        return [*[None] * len(self.columns), "int64", *["float64"] * (len(self._added) - 1)]

    def __len__(self) -> int:
        return len(self._sums)

    def add(self, table: Table, probabilities: Floats) -> None:
        keys = zip(*(table.strings(table.need(column, "--group-column")) for column in self.columns), strict=True)
        for key, row in zip(keys, probabilities, strict=True):
            if not np.isnan(row[0]):
                form = tuple(map(folded, key))
                self._keys.setdefault(form, key)
                self._sums[form] = self._sums.get(form, 0.0) + row

    def rows(self) -> Iterator[list[Any]]:
        for form, sums in self._sums.items():
            size = round(sums.sum())
            shares = sums[None] / size
            ends = self.intervals.around(shares, np.array([size])) if self.intervals else ()
            yield [*self._keys[form], size, *np.concatenate([shares, *ends]).T.round(4).ravel().tolist()]
