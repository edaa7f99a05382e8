"""Each group's estimated shares, summed up while its texts are labelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llp_lightning.answers.columns import without_clashes
from llp_lightning.answers.statistics.stored import Statistics
from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import counted
from llp_lightning.common.messages import say
from llp_lightning.model.description import ModelDescription
from llp_lightning.tables.keys import Key, first_spellings, key_text, keys_of
from llp_lightning.tables.table import Table


class GroupShares:
    """The table of groups, by the key ``columns``. Keys that ``fit`` would join are one group here too."""

    def __init__(self, columns: Sequence[str], model: ModelDescription, statistics: Statistics) -> None:
        self.columns = columns
        self._model = model
        self._estimator = statistics.estimator
        self._totals = statistics.new_totals(model.task)
        self.has_intervals = self._estimator.intervals is not None
        ends = ("", "_low", "_high") if self.has_intervals else ("",)
        names = model.task.group_columns(np.zeros((0, len(model.classes))), model.classes)
        added = ["texts", *(name + end for name in names for end in ends)]
        self.header = [*without_clashes(columns, added), *added]
        self.types = [*[None] * len(columns), "int64", *["float64"] * (len(added) - 1)]
        self._cells_of: dict[Key, tuple[Any, ...]] = {}

    def add(self, table: Table, probabilities: Floats, vectors: np.ndarray | None) -> None:
        """Count some more texts, whose rows are in ``table``."""
        keys = keys_of(table, self.columns)
        for key, own in zip(keys, zip(*map(table.column, self.columns), strict=True), strict=True):
            self._cells_of.setdefault(key, own)
        self._totals.add(keys, probabilities, vectors)

    def rows(self, as_given: bool = False) -> list[list[Any]]:
        """Return a row for each group. Its key is text, or with ``as_given`` the table's own values."""
        if not (spellings := first_spellings(self._cells_of)):
            return []
        if joined := [(key_text(key), key_text(first)) for key, first in spellings.items() if key != first]:
            say(
                f"Joined despite the spelling: {counted(len(joined), 'key')}, such as {joined[0][0]!r} to "
                f"{joined[0][1]!r}."
            )
        places = {key: place for place, key in enumerate(dict.fromkeys(map(spellings.__getitem__, self._cells_of)))}
        signals = self._totals.signals({self._totals.numbers[key]: places[first] for key, first in spellings.items()})
        task, classes = self._model.task, self._model.classes
        by_end = [task.group_columns(shares, classes).values() for shares in self._estimator.with_ends(signals)]
        cells = np.column_stack([column for ends in zip(*by_end, strict=True) for column in ends]).round(4).tolist()
        return [
            [*(self._cells_of[key] if as_given else key), size, *own]
            for key, size, own in zip(places, signals.sizes.tolist(), cells, strict=True)
        ]
