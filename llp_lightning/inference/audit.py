"""Draw a sample for a person to label, and measure a model's accuracy on it."""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from llp_lightning.common.errors import InputError, counted, listed, option, require
from llp_lightning.common.messages import warn
from llp_lightning.common.texts import Text, parts_of
from llp_lightning.inference.predictor import Predictor
from llp_lightning.report.audit_section import Mistake, with_audit
from llp_lightning.report.templating import REPORT
from llp_lightning.tables import TableSource, read_texts
from llp_lightning.tables.formats.writing import XLSX_CHARACTERS, unguarded
from llp_lightning.tables.table import folded
from llp_lightning.tables.texts import stream_texts

LABEL = "your_label"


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
) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows of a sheet to fill in. ``known`` is as for ``Labelling``."""
    require(size > 0, f"{option('size')} must be at least 1, not {size}.")
    stream, blocks = stream_texts(
        source, text_column, pair_column, known["record"].get("columns", ()), known["pairs"], encoding
    )
    generator = random.Random(seed)
    numbered = (entry for b in blocks for entry in zip(b.table.row_numbers, b.texts, b.empty, strict=True))
    drawn = heapq.nsmallest(size, ((generator.random(), row, text) for row, text, empty in numbered if not empty))
    require(drawn, f"{stream.name} holds no texts. Name their column with {option('text_column')}.")
    # No model or person reads further than a workbook's cell goes.
    rows = [[row, *(part[: XLSX_CHARACTERS // 2] for part in parts_of(text)), None] for _, row, text in drawn]
    return ["row", *["text", "text_pair"][: len(rows[0]) - 2], LABEL], rows


def audited(
    model: Predictor,
    record: Mapping[str, Any],
    attachment: Callable[[str], str | None],
    source: TableSource,
    encoding: str | None,
) -> tuple[Audit, str]:
    """The scores on a filled sheet, and the model's report with them. ``attachment`` gives a model's file by name."""
    sheet = read_sheet(source, model.classes, encoding)
    probabilities = model.predict_proba(sheet.texts)
    predicted = [model.classes[number] for number in probabilities.argmax(1)]
    audit = Audit.of(sheet.labels, predicted, model.classes)
    mistakes = [
        Mistake(sheet.rows[place], sheet.texts[place], label, predicted[place], probabilities[place].max())
        for place, label in enumerate(sheet.labels)
        if label != predicted[place]
    ]
    config = yaml.safe_load(attachment("config.yaml") or "") or {}
    expected = record.get("metrics", {}).get("expected_accuracy")
    return audit, with_audit(attachment(REPORT), audit, mistakes, expected, config.get("report_texts", True))


@dataclass(frozen=True)
class Sheet:
    """The texts of a filled sheet that have a label. ``rows`` name them in the table that they were drawn from."""

    texts: list[Text]
    labels: list[str]
    rows: list[str]


def read_sheet(source: TableSource, classes: Sequence[str], encoding: str | None) -> Sheet:
    read = read_texts(source, encoding=encoding)
    warn(*read.table.warnings)
    table, column = read.table, read.table.find(LABEL)
    if column is None:
        raise InputError(
            f"{table.name} has no column {LABEL!r}. Draw a sample from it first, with {option('audit_sample')}."
        )
    spelling = {folded(name): name for name in classes} | {name: name for name in classes}
    written = [unguarded(cell) for cell in table.strings(column)]
    rows = [row for row, cell in enumerate(written) if cell.strip() and not read.empty[row]]
    require(rows, f"{table.name}: column {column!r} is empty. Fill it in with {listed(classes)}, and save the file.")
    labels = []
    for row in rows:
        label = spelling.get(written[row]) or spelling.get(folded(written[row]))
        if label is None:
            raise InputError(f"{table.where(row, column)}: {written[row]!r} is no class. Use one of {listed(classes)}.")
        labels.append(label)
    if skipped := rows[-1] + 1 - len(rows):
        warn(f"Left out: {counted(skipped, 'skipped row')}. If the hard ones were skipped, the scores are too high.")
    found = (read.texts[row] for row in rows)
    texts: list[Text] = [unguarded(t) if isinstance(t, str) else (unguarded(t[0]), unguarded(t[1])) for t in found]
    numbers = table.strings(drawn) if (drawn := table.find("row")) else list(map(str, table.row_numbers))
    return Sheet(texts, labels, [numbers[row] for row in rows])
