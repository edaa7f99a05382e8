"""Draw a sample for a person to label, and measure a model's accuracy on it."""

import heapq
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from llp_lightning.answers.columns import TextColumns, text_header
from llp_lightning.answers.predictor import Predictor
from llp_lightning.answers.report.audit_section import Mistake, with_audit
from llp_lightning.answers.report.templating import REPORT
from llp_lightning.common.errors import counted, option, require
from llp_lightning.common.messages import say, warn
from llp_lightning.common.texts import Text, parts_of
from llp_lightning.model import folder
from llp_lightning.model.description import KnownModel
from llp_lightning.tables.descriptions import class_named
from llp_lightning.tables.formats.reading import read_table
from llp_lightning.tables.formats.writing import XLSX_CHARACTERS
from llp_lightning.tables.label_cells import Label
from llp_lightning.tables.labels import DRAWN, LABEL, ROW, LabelSheet, digest_of, labels_in
from llp_lightning.tables.table import TableSource

_LEAST_SURE = "least sure"


@dataclass(frozen=True)
class Rate:
    """A count of ``right`` answers out ``of`` so many, with Wilson's 95% interval. Out of 0, the figures are None."""

    right: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def measured(cls, right: int, of: int) -> "Rate":
        from scipy.stats import binomtest

        if not of:
            return cls(right, of)
        low, high = binomtest(right, of).proportion_ci(method="wilson")
        return cls(right, of, right / of, float(low), float(high))

    def shown(self, skipped: int = 0) -> str:
        """Write the rate for a person, with the number of the sheet's rows that have no label."""
        beside = f"; {skipped:,} skipped" if skipped else ""
        if not self.of:
            return f"no texts{beside}"
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%}; {self.right} of {self.of}{beside})"

    __str__ = shown


@dataclass(frozen=True)
class Audit:
    """A model's scores on a sheet. ``skipped`` counts the texts that have no label, and so are in none of them."""

    accuracy: Rate
    precision: dict[str, Rate]
    recall: dict[str, Rate]
    skipped: int

    @classmethod
    def of(cls, labels: Sequence[str | None], predictions: Sequence[str], classes: Sequence[str]) -> "Audit":
        """Compare labels with predictions. A label is None for a row that was skipped."""
        pairs = [(label, predicted) for label, predicted in zip(labels, predictions, strict=True) if label]
        right = Counter(label for label, predicted in pairs if label == predicted)
        precision, recall = (
            {name: Rate.measured(right[name], totals[name]) for name in classes}
            for totals in (Counter(predicted for _, predicted in pairs), Counter(label for label, _ in pairs))
        )
        return cls(Rate.measured(right.total(), len(pairs)), precision, recall, len(labels) - len(pairs))

    @property
    def accuracy_if_skipped_are_wrong(self) -> float:
        return self.accuracy.right / (self.accuracy.of + self.skipped)


def draw_sample(
    source: TableSource,
    model: KnownModel,
    columns: TextColumns,
    size: int,
    seed: int,
    least_sure_of: Predictor | None = None,
) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows of a sheet to fill in: random texts, or those that a model is least sure of."""
    require(size > 0, f"{option('size')} must be at least 1, not {size}.")
    require(not (least_sure_of and seed), f"The least sure texts are not random. Remove {option('seed')}.")
    task = model.description.task
    if not least_sure_of:
        task.check_has_accuracy("An audit")
    stream, blocks = columns.stream(source, model)
    generator = random.Random(seed)
    trained_on = set(model.record.get("labelled_texts", ()))
    say(f"Drawing from {stream.name}{stream.how_read}.")
    # Each text stands here once, by its digest: a second label would neither teach nor measure anything.
    best: dict[str, tuple[float, int, Text]] = {}
    for block in blocks:
        margins = task.margins(least_sure_of.predict_proba(block.texts)) if least_sure_of else None
        for place, (row, text) in enumerate(zip(block.table.row_numbers, block.texts, strict=True)):
            if not block.empty[place] and (digest := digest_of(text)) not in trained_on:
                entry = (generator.random() if margins is None else margins[place], row, text)
                best[digest] = min(entry, best.get(digest, entry))
        best = dict(heapq.nsmallest(size, best.items(), key=lambda item: item[1]))
    drawn = list(best.values())
    require(
        drawn, f"{stream.name} holds no texts that have no label yet. Name their column with {option('text_column')}."
    )
    # No model or person reads further than a workbook's cell goes.
    parts = [[part[: XLSX_CHARACTERS // 2] for part in parts_of(text)] for *_, text in drawn]
    how = {DRAWN: _LEAST_SURE} if least_sure_of else {}
    header = [ROW, *text_header(drawn[0][2]), *how, LABEL]
    return header, [[row, *own, *how.values(), None] for (_, row, _), own in zip(drawn, parts, strict=True)]


def score_sheet(
    source: TableSource, model: KnownModel, predictor: Predictor, encoding: str | None
) -> tuple[Audit, str]:
    """Score a model on a filled sheet. Returns the scores, and the model's report with them added."""
    classes = model.description.classes
    model.description.task.check_has_accuracy("An audit")
    sheet = _read_sheet(source, encoding)
    rows = _rows_that_score(sheet, classes, set(model.record.get("labelled_texts", ())))
    probabilities = predictor.predict_proba([row.text for row, _ in rows])
    predicted = [classes[number] for number in probabilities.argmax(1)]
    audit = Audit.of([given for _, given in rows], predicted, classes)
    if audit.skipped:
        warn(
            f"Left out: {counted(audit.skipped, 'skipped row')}. If those are the hard ones, the scores are "
            f"too high: were they all wrong, the accuracy would be {audit.accuracy_if_skipped_are_wrong:.0%}."
        )
    mistakes = [
        Mistake(row.source_row, row.text, given, ours, own.max())
        for (row, given), ours, own in zip(rows, predicted, probabilities, strict=True)
        if given and given != ours
    ]
    expected = model.record.get("metrics", {}).get("expected_accuracy")
    with_texts = stored_config(model).get("report_texts", False)
    return audit, with_audit(model.attachment(REPORT), audit, mistakes, expected, with_texts)


def stored_config(model: KnownModel) -> dict[str, Any]:
    """Return the config that a model was fitted with. It is empty for one from a plain Trainer."""
    return yaml.safe_load(model.attachment(folder.CONFIG) or "") or {}


def _rows_that_score(sheet: LabelSheet, classes: Sequence[str], trained_on: set[str]) -> list[tuple[Label, str | None]]:
    """Return a row for each different text that the model has not learnt from, with its class or None."""
    by_text: dict[str, tuple[Label, str | None]] = {}
    for row in sheet.rows:
        given = class_named(row.written, classes, row.place) if row.is_filled(classes) else None
        first, earlier = by_text.get(digest := digest_of(row.text), (row, None))
        require(
            None in (given, earlier) or given == earlier,
            f"{row.place}: row {first.row} has the same text, with another label. Give both the same one.",
        )
        by_text[digest] = (first, earlier or given)
    if repeats := len(sheet.rows) - len(by_text):
        say(f"Counted once: the text of {counted(repeats, 'row')} that an earlier row has too.")
    rows = [entry for digest, entry in by_text.items() if digest not in trained_on]
    require(
        any(given for _, given in rows),
        f"{sheet.table.name} has no label that can score the model: none, or only those that it was trained on.",
    )
    if left_out := len(by_text) - len(rows):
        warn(f"Left out: {counted(left_out, 'text')} that the model was trained on the label of.")
    return rows


def _read_sheet(source: TableSource, encoding: str | None) -> LabelSheet:
    table = read_table(source, "audit", ["text", LABEL], encoding)
    warn(*table.warnings)
    require(
        table.find(LABEL),
        f"{table.name} has no column {LABEL!r}. Draw a sample from it first, with {option('audit_sample')}.",
    )
    require(
        not ((how := table.find(DRAWN)) and _LEAST_SURE in table.strings(how)),
        f"{table.name} holds the model's least sure texts, which would make it look far worse than it is. Learn from "
        f"them by passing it to fit as {option('labels')}. To score the model, draw a random sample.",
    )
    return labels_in(table, ())
