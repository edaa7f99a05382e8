"""Sum up the shares of a table's groups and periods, while its texts are labelled."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted, require
from llp_lightning._utils.messages import say, warn
from llp_lightning.inference.audits.sheets import Sample
from llp_lightning.inference.shares.dates import Dates
from llp_lightning.inference.statistics.audited import Checked, audited_shares
from llp_lightning.inference.statistics.intervals import change_intervals
from llp_lightning.inference.statistics.signals import GroupTotals, Signals
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.io.dates.periods import WrittenDay
from llp_lightning.io.keys import Key, first_spellings, key_text, keys_of
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.io.texts import TextTable
from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.shares.table import Estimates, SharesTable

_FEWEST_LABELS = 10

#: A group's key as it is written, and a day as it is written, which is None without periods.
_Cell = tuple[Key, WrittenDay | None]


class ShareCounter:
    """Counts by the key ``columns`` and by ``dates``. Keys that ``fit`` would join are one group here too.

    An ``audit`` is a random sample of the same table, and corrects the shares.
    """

    def __init__(
        self,
        model: ModelDescription,
        statistics: Statistics,
        columns: Sequence[str],
        dates: Dates | None = None,
        audit: Sample | None = None,
    ) -> None:
        self.columns = columns
        self._model, self._dates, self._audit = model, dates, audit
        self._estimator = statistics.estimator
        self._totals = GroupTotals(model.task, statistics.profile)
        self._as_given: dict[Key, tuple[Any, ...]] = {}
        self._undated = 0
        self._hidden = 0
        self._place_in_audit = {digest_of(row.text): place for place, row in enumerate(audit.rows if audit else ())}
        self._checked: list[tuple[_Cell, int, Floats]] = []

    def add(self, texts: TextTable, probabilities: Floats, vectors: np.ndarray | None) -> None:
        """Count some more texts, none of which is empty."""
        table = texts.table
        keys = keys_of(table, self.columns) or [()] * len(table)
        days = self._dates.days_in(table) if self._dates else [None] * len(table)
        places = [place for place, day in enumerate(days) if day or not self._dates]
        self._undated += len(table) - len(places)
        self._hidden += sum(table.row_numbers[place] in table.hidden.rows for place in places)
        key_places = list(map(table.header.index, self.columns))
        for place in places:
            if keys[place] not in self._as_given:
                self._as_given[keys[place]] = tuple(table.rows[place][column] for column in key_places)
            if self._audit and (found := self._place_in_audit.get(digest_of(texts.texts[place]))) is not None:
                self._checked.append(((keys[place], days[place]), found, probabilities[place].copy()))
        cells = [(keys[place], days[place]) for place in places]
        self._totals.add(cells, probabilities[places], None if vectors is None else vectors[places])

    def table(self, as_given: bool = False) -> SharesTable:
        """Return what has been counted. A key is text, or with ``as_given`` the table's own values."""
        if self._dates and self._undated:
            warn(f"{self._dates.place}: {counted(self._undated, 'text')} without a date, and so left out.")
        if self._hidden:
            warn(
                f"Hidden in the workbook, and counted too: {counted(self._hidden, 'row')}. "
                "To leave them out, delete them."
            )
        require(self._totals.numbers, "There is no text to count. Fill in the texts, and for periods their dates.")
        rows, row_of = self._rows()
        signals = self._totals.signals({number: row_of[cell] for cell, number in self._totals.numbers.items()})
        if self._audit:
            checked = self._checked_rows(self._audit, row_of)
            signals = checked.with_noise_in(signals)
            shares, margins = audited_shares(self._estimator, signals, checked, self._model.task)
            # An interval that reaches past an end is moved, as a sample without a rare class says little of it.
            middles = shares.clip(margins, 1 - margins)
        else:
            middles = shares = self._estimator.shares(signals)
            margins = self._estimator.margins(signals)
        return SharesTable(
            self._model,
            key_columns=[*self.columns, *([self._dates.column.header] if self._dates else [])],
            groups=[self._as_given[key] if as_given else key for key, _ in rows],
            period=self._dates.period if self._dates else None,
            starts=[start for _, start in rows if start],
            sizes=signals.sizes,
            shares=Estimates(shares, (middles - margins).clip(0, 1), (middles + margins).clip(0, 1)),
            has_intervals=bool(self._audit or self._estimator.intervals),
            changes=_changes([key for key, _ in rows], signals, shares) if self._dates else None,
            audited=len({place for _, place, _ in self._checked}),
        )

    def _rows(self) -> tuple[list[tuple[Key, date | None]], dict[_Cell, int]]:
        """Return the group and the first day of each row, in the order of time, and the row of each cell."""
        spellings = first_spellings(self._as_given, self.columns)
        if joined := [(key_text(key), key_text(first)) for key, first in spellings.items() if key != first]:
            say(
                f"Joined despite the spelling: {counted(len(joined), 'key')}, such as {joined[0][0]!r} to "
                f"{joined[0][1]!r}."
            )
        cells = self._totals.numbers
        starts = self._dates.first_days() if self._dates else {}
        named = {(key, day): (spellings[key], day and starts[day]) for key, day in cells}
        order = {key: place for place, key in enumerate(spellings)}
        rows = sorted(set(named.values()), key=lambda row: (row[1] or date.min, order[row[0]]))
        places = {row: place for place, row in enumerate(rows)}
        return rows, {cell: places[row] for cell, row in named.items()}

    def _checked_rows(self, audit: Sample, row_of: dict[_Cell, int]) -> Checked:
        copies = Counter(place for _, place, _ in self._checked)
        require(
            len(copies) >= _FEWEST_LABELS,
            f"Of the labelled texts in {audit.name}, {len(copies):,} are among those that are counted, and it takes "
            f"{_FEWEST_LABELS}. Draw the sample from this very table, and label more of it.",
        )
        if missing := len(audit.rows) - len(copies):
            warn(f"Left out: {counted(missing, 'text')} of {audit.name} that this table does not have.")
        if audit.skipped:
            warn(f"{audit.name} has {counted(audit.skipped, 'skipped row')}. If those differ, the shares are off.")
        cells, places, probabilities = zip(*self._checked, strict=True)
        groups = np.array([row_of[cell] for cell in cells])
        own_copies = np.array([copies[place] for place in places])
        return Checked(groups, own_copies, np.array(probabilities), audit.labels[list(places)])


def _changes(groups: Sequence[Key], signals: Signals, shares: Floats) -> Estimates:
    """Return each row's change from its group's row before."""
    latest: dict[Key, int] = {}
    before = np.full(len(groups), -1)
    for row, group in enumerate(groups):
        before[row], latest[group] = latest.get(group, -1), row
    values = np.where(before[:, None] < 0, np.nan, shares - shares[before])
    low, high = change_intervals(signals, before, np.arange(len(groups)))
    return Estimates(values, np.minimum(low, values), np.maximum(high, values))
