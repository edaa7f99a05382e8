"""Draw a sample for a person to label, and measure a model's accuracy on it."""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml

from llp_lightning.common.errors import counted, listed, option, require
from llp_lightning.common.messages import warn
from llp_lightning.common.texts import Text, parts_of
from llp_lightning.inference.predictor import Predictor
from llp_lightning.report.audit_section import Mistake, with_audit
from llp_lightning.report.templating import REPORT
from llp_lightning.supervision.bags import Floats
from llp_lightning.supervision.task import Task
from llp_lightning.tables import TableSource, TextTable, read_table
from llp_lightning.tables.descriptions import class_named
from llp_lightning.tables.formats.writing import XLSX_CHARACTERS
from llp_lightning.tables.labels import DRAWN, LABEL, ROW, LabelSheet, digest_of, labels_in
from llp_lightning.tables.texts import stream_texts

_LEAST_SURE = "least sure"


@dataclass(frozen=True)
class Rate:
    """``right`` out of ``of``, with Wilson's 95% interval. The figures are None for a rate out of 0."""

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

    def __str__(self) -> str:
        return (
            f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%}; {self.right} of {self.of})"
            if self.of
            else "no texts"
        )


@dataclass(frozen=True)
class Audit:
    accuracy: Rate
    precision: dict[str, Rate]
    recall: dict[str, Rate]

    @classmethod
    def of(cls, labels: Sequence[str], predictions: Sequence[str | None], classes: Sequence[str]) -> "Audit":
        right = Counter(label for label, predicted in zip(labels, predictions, strict=True) if label == predicted)
        precision, recall = (
            {name: Rate.measured(right[name], totals[name]) for name in classes}
            for totals in (Counter(predictions), Counter(labels))
        )
        return cls(Rate.measured(right.total(), len(labels)), precision, recall)


def draw_sample(
    source: TableSource,
    known: Mapping[str, Any],
    size: int,
    seed: int,
    text_column: str | None,
    pair_column: str | None,
    encoding: str | None,
    least_sure_of: Predictor | None = None,
) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows of a sheet to fill in. ``known`` is as for ``Labelling``."""
    require(size > 0, f"{option('size')} must be at least 1, not {size}.")
    require(not (least_sure_of and seed), f"The least sure texts are not random. Remove {option('seed')}.")
    if not least_sure_of:
        _check_can_be_scored(Task.read(known.get("task")))
    stream, blocks = stream_texts(
        source, text_column, pair_column, known["record"].get("columns", ()), known["pairs"], encoding
    )
    generator, taken = random.Random(seed), set(known["record"].get("labelled_texts", ()))

    def ranked(block: TextTable) -> Iterator[tuple[float, int, Text]]:
        margins = _margins(least_sure_of.predict_proba(block.texts), least_sure_of.task) if least_sure_of else None
        for place, (row, text) in enumerate(zip(block.table.row_numbers, block.texts, strict=True)):
            if not block.empty[place] and not (taken and digest_of(text) in taken):
                yield generator.random() if margins is None else margins[place], row, text
                # A second label for one text would teach nothing.
                taken.update([digest_of(text)] if least_sure_of else ())

    drawn = heapq.nsmallest(size, (entry for block in blocks for entry in ranked(block)))
    require(
        drawn, f"{stream.name} holds no texts that have no label yet. Name their column with {option('text_column')}."
    )
    # No model or person reads further than a workbook's cell goes.
    parts = [[part[: XLSX_CHARACTERS // 2] for part in parts_of(text)] for *_, text in drawn]
    how = [_LEAST_SURE] if least_sure_of else []
    header = [ROW, *["text", "text_pair"][: len(parts[0])], *[DRAWN] * len(how), LABEL]
    return header, [[row, *own, *how, None] for (_, row, _), own in zip(drawn, parts, strict=True)]


def _margins(probabilities: Floats, task: Task) -> list[float]:
    """How far each text is from getting another label."""
    if task.multi_label:
        return np.abs(probabilities - np.array(task.thresholds or 0.5)).min(1).tolist()
    return np.diff(np.sort(probabilities)[:, -2:])[:, 0].tolist()


def _check_can_be_scored(task: Task) -> None:
    require(task.is_plain, "An audit scores one class a text, and this model gives several, or a rating.")


def audited(
    model: Predictor,
    record: Mapping[str, Any],
    attachment: Callable[[str], str | None],
    source: TableSource,
    encoding: str | None,
) -> tuple[Audit, str]:
    """The scores on a filled sheet, and the model's report with them. ``attachment`` gives a model's file by name."""
    _check_can_be_scored(model.task)
    sheet = _read_sheet(source, model.classes, encoding)
    given = [class_named(label, model.classes, sheet.where(place)) for place, label in enumerate(sheet.labels)]
    trained_on = set(record.get("labelled_texts", ()))
    places = [place for place, text in enumerate(sheet.texts) if digest_of(text) not in trained_on]
    require(places, f"The model was trained on all the labels in {sheet.table.name}, so they cannot score it.")
    if left_out := len(given) - len(places):
        warn(f"Left out: {counted(left_out, 'text')} that the model was trained on the label of.")
    probabilities, rows = model.predict_proba([sheet.texts[place] for place in places]), sheet.source_rows
    predicted = [model.classes[number] for number in probabilities.argmax(1)]
    audit = Audit.of([given[place] for place in places], predicted, model.classes)
    mistakes = [
        Mistake(rows[place], sheet.texts[place], given[place], ours, own.max())
        for place, ours, own in zip(places, predicted, probabilities, strict=True)
        if given[place] != ours
    ]
    config = yaml.safe_load(attachment("config.yaml") or "") or {}
    expected = record.get("metrics", {}).get("expected_accuracy")
    return audit, with_audit(attachment(REPORT), audit, mistakes, expected, config.get("report_texts", True))


def _read_sheet(source: TableSource, classes: Sequence[str], encoding: str | None) -> LabelSheet:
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
    sheet = labels_in(table, (), f"Fill it in with {listed(classes)}, and save the file.")
    if sheet.skipped:
        warn(f"Left out: {counted(sheet.skipped, 'skipped row')}. If those are the hard ones, the scores are too high.")
    return sheet
