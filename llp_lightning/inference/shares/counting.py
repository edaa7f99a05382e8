"""Sum up the shares of a table's groups and periods, while its texts are labelled."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import counted, require
from llp_lightning._utils.messages import say, warn
from llp_lightning.inference.audits.sampled import SampleInTable
from llp_lightning.inference.audits.sheets import Sample
from llp_lightning.inference.shares.changes import period_changes, trends
from llp_lightning.inference.shares.dates import Dates
from llp_lightning.inference.shares.estimating import estimate_rows, vouched_for
from llp_lightning.inference.statistics.audited import Checked
from llp_lightning.inference.statistics.signals import GroupTotals
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.inference.unlike import Novelty
from llp_lightning.io.keys import Key, first_spellings, key_text, keys_of
from llp_lightning.io.texts import TextTable
from llp_lightning.models.description import KnownModel
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.verdict import Verdict

#: A group's key in its first spelling, and the first day of a period.
_Row = tuple[Key, date | None]


class ShareCounter:
    """Counts by the key ``columns`` and by ``dates``. Keys that ``fit`` would join are one group here too.

    A *cell* is a key and a day as they are written, and several may end up in one row of the table.
    An ``audit`` is a random sample of the same table, and corrects the shares.
    """

    def __init__(
        self, model: KnownModel, columns: Sequence[str], dates: Dates | None = None, audit: Sample | None = None
    ) -> None:
        self.columns = columns
        self._model, self._dates = model, dates
        self._statistics = Statistics.of(model)
        self._totals = GroupTotals(model.description.task, self._statistics.profile)
        self._audit = SampleInTable(audit) if audit else None
        self._as_given: dict[Key, tuple[Any, ...]] = {}
        self._undated = 0
        self._hidden = 0

    def add(self, texts: TextTable, probabilities: Floats, vectors: np.ndarray | None) -> Integers:
        """Count some more texts, none of which is empty. Returns the number of each one's cell, or −1 for none."""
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
        if self._audit and places:
            self._audit.add(table.at(places), [texts.texts[place] for place in places])
        cells = list(zip(keys, days, strict=True))
        counted_cells = [cells[place] for place in places]
        self._totals.add(counted_cells, probabilities[places], None if vectors is None else vectors[places])
        return np.array([self._totals.numbers.get(cell, -1) for cell in cells])

    def table(self, novelty: Novelty | None, as_given: bool = False) -> SharesTable:
        """Return what has been counted. A key is text, or with ``as_given`` the table's own values.

        The ``novelty`` has seen the same texts, with the numbers of their cells.
        """
        self._warn_of_odd_rows()
        rows, row_of_cell = self._rows()
        groups = [key for key, _ in rows]
        starts = [start for _, start in rows if start]
        signals = self._totals.signals(self._statistics.estimator.prior_texts, row_of_cell)
        audit, verdict = self._audit_and_verdict(rows, row_of_cell)
        are_unlike = novelty.unlike_groups(row_of_cell) if novelty else np.zeros(len(rows), bool)
        are_vouched_for, why_not = vouched_for(verdict, self._statistics, signals, are_unlike)
        description = self._model.description
        estimates = estimate_rows(self._statistics, signals, description.task, are_vouched_for, audit)
        tested = verdict.wording.telling_classes(description.classes)
        return SharesTable(
            description,
            verdict,
            key_columns=[*self.columns, *([self._dates.column.header] if self._dates else [])],
            groups=[self._as_given[key] for key in groups] if as_given else groups,
            period=self._dates.period if self._dates else None,
            starts=starts,
            sizes=signals.sizes,
            shares=estimates.shares,
            bases=np.select([estimates.are_audited, are_vouched_for], ["audit", "groups"], "none").tolist(),
            why_none=f"the audit does not cover them, and {why_not}" if audit else why_not,
            changes=period_changes(groups, estimates, tested) if self._dates else None,
            trends=trends(groups, starts, estimates, tested) if self._dates else None,
            audited=len(set(audit[0].texts.tolist())) if audit else 0,
        )

    def _warn_of_odd_rows(self) -> None:
        if self._dates and self._undated:
            warn(f"{self._dates.place}: {counted(self._undated, 'text')} without a date, and so left out.")
        if self._hidden:
            warn(
                f"Hidden in the workbook, and counted too: {counted(self._hidden, 'row')}. "
                "To leave them out, delete them."
            )
        require(self._totals.numbers, "There is no text to count. Fill in the texts, and for periods their dates.")

    def _rows(self) -> tuple[list[_Row], Integers]:
        """Return the rows in the order of time, and the row of each cell by its number."""
        spellings = first_spellings(self._as_given, self.columns)
        if joined := [(key_text(key), key_text(first)) for key, first in spellings.items() if key != first]:
            say(
                f"Joined despite the spelling: {counted(len(joined), 'key')}, such as {joined[0][0]!r} to "
                f"{joined[0][1]!r}."
            )
        starts = self._dates.first_days() if self._dates else {}
        named = [(spellings[key], day and starts[day]) for key, day in self._totals.numbers]
        order = {key: place for place, key in enumerate(spellings)}
        rows = sorted(set(named), key=lambda row: (row[1] or date.min, order[row[0]]))
        places = {row: place for place, row in enumerate(rows)}
        return rows, np.array([places[row] for row in named])

    def _audit_and_verdict(
        self, rows: list[_Row], row_of_cell: Integers
    ) -> tuple[tuple[Checked, Mask] | None, Verdict]:
        """Return any audit's labels with the rows that it covers, and the model's verdict once those are known."""
        verdict = Verdict.of(self._model)
        if not self._audit:
            return None, verdict
        groups, periods = (_numbered(column) for column in zip(*rows, strict=True))
        probabilities = self._totals.probabilities
        checked, are_covered = self._audit.checked(row_of_cell[self._totals.groups], probabilities, groups, periods)
        if are_covered.any():
            verdict = replace(verdict, audit=verdict.after(self._audit.result(checked, self._model.description)))
        return (checked, are_covered), verdict


def _numbered(values: Sequence[Any]) -> Integers:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
