"""Find an audit's texts in a table that is being counted, and the rows of shares that they stand for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import counted, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import Text
from llp_lightning.inference.audits.coverage import covered_rows, is_from_a_smaller_table, lopsided_in
from llp_lightning.inference.audits.scores import Audit
from llp_lightning.inference.audits.sheets import Sample, as_numbers
from llp_lightning.inference.shares.dates import DayOrder
from llp_lightning.inference.statistics.audited import Checked
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.io.table import Table
from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.verdict import AuditResult

_FEWEST_LABELS = 10


class SampleInTable:
    """Watches the texts of a table go by, and notes where those of the ``sample`` are."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._place_in_sample = {digest_of(row.text): place for place, row in enumerate(sample.rows)}
        self._days = DayOrder()
        self._digests: list[np.ndarray] = []
        self._count = 0
        #: For each text of the table that has a label, its place in the table and that in the sample.
        self._found: list[tuple[int, int]] = []
        self._in_their_stated_rows: set[int] = set()

    def add(self, table: Table, texts: Sequence[Text]) -> None:
        self._days.note(table)
        digests = list(map(digest_of, texts))
        self._digests.append(as_numbers(digests))
        for place, (digest, row) in enumerate(zip(digests, table.row_numbers, strict=True), self._count):
            if (found := self._place_in_sample.get(digest)) is not None:
                self._found.append((place, found))
                if self.sample.rows[found].source_row == str(row):
                    self._in_their_stated_rows.add(found)
        self._count += len(texts)

    def checked(
        self, rows: Integers, probabilities: Floats, groups: Integers, periods: Integers
    ) -> tuple[Checked, Mask]:
        """Return the labelled texts, and whether they are a random sample of each row of shares.

        Args:
            rows: Each text's row of shares.
            probabilities: Each text's probabilities.
            groups: The number of each row's group.
            periods: The number of each row's period, in the order of time.
        """
        name = self.sample.name
        copies = Counter(found for _, found in self._found)
        require(
            len(copies) >= _FEWEST_LABELS,
            f"Of the labelled texts in {name}, {len(copies):,} are among those that are counted, and it takes "
            f"{_FEWEST_LABELS}. Draw the sample from this very table, and label more of it.",
        )
        if missing := len(self.sample.rows) - len(copies):
            warn(f"Left out: {counted(missing, 'text')} of {name} that this table does not have.")
        if self.sample.skipped:
            warn(f"{name} has {counted(self.sample.skipped, 'skipped row')}. If those differ, the shares are off.")
        places, in_sample = np.array(self._found).T
        texts = np.unique(in_sample, return_inverse=True)[1]
        checked = Checked(rows[places], texts, probabilities[places].astype(float), self.sample.labels[in_sample])
        return checked, self._covered(rows, places, probabilities, groups, periods)

    def result(self, checked: Checked, model: ModelDescription) -> AuditResult:
        """Judge the model by the texts that were found, as ``audit`` would."""
        in_sample, firsts = np.unique([found for _, found in self._found], return_index=True)
        sample = replace(self.sample, labels=checked.labels[firsts], weights=self.sample.weights[in_sample])
        audit = Audit.of(sample, checked.probabilities[firsts], model)
        return AuditResult(audit.outcome, audit.guessing)

    def _covered(
        self, rows: Integers, places: Integers, probabilities: Floats, groups: Integers, periods: Integers
    ) -> Mask:
        # The copies of a text lie everywhere, so only texts without any show where the sample was drawn.
        _, kinds, copies = np.unique(np.concatenate(self._digests), return_inverse=True, return_counts=True)
        is_single = copies[kinds] == 1
        is_sampled = np.isin(np.arange(len(rows)), places)
        tells = is_single | (is_single[places].sum() < _FEWEST_LABELS)
        sizes, labels = (np.bincount(rows[part], minlength=len(groups)) for part in (tells, tells & is_sampled))
        is_covered = covered_rows(sizes, labels, groups, periods)

        traits = {"dates": self._days.ordinals(), "places in the table": np.arange(len(rows))}
        traits |= {"labels by the model": probabilities.argmax(1), "confidence": probabilities.max(1)}
        known = {name: values[is_single] for name, values in traits.items() if len(values)}
        fault = None
        if trait := lopsided_in(rows[is_single], np.flatnonzero(is_sampled[is_single]), known):
            fault = f"its texts differ from the others in their {trait}"
        elif 2 * len(self._in_their_stated_rows) < len(self.sample.rows) and is_from_a_smaller_table(
            self.sample.stated_rows, int(is_covered[rows].sum())
        ):
            fault = f"it was drawn from a table of about {max(self.sample.stated_rows):,} rows"
        if fault:
            warn(f"{self.sample.name} is no random sample of this table, as {fault}. So it corrects nothing.")
        return is_covered & (fault is None)
