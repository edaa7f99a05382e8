"""A filled audit sheet, as the labels that may judge a model."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError, counted, option, require
from llp_lightning._utils.messages import say, warn
from llp_lightning.inference.statistics.audited import chances_to_be_drawn
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.labels.cells import Label
from llp_lightning.io.labels.sheets import DRAWN, LABEL, ROW, LabelSheet, digest_of, labels_in
from llp_lightning.io.table import TableSource
from llp_lightning.models.description import KnownModel, ModelDescription

LEAST_SURE = "least sure"
#: The column that says how many of the table's rows have a text, as in ``412 of 7400``.
COPIES = "copies"
_COPIES_OF_ALL = re.compile(r"([1-9]\d{0,14}) of ([1-9]\d{0,14})")


@dataclass(frozen=True)
class Sample:
    """Random texts with a person's labels. Each text stands here once.

    Attributes:
        name: What a message calls the sheet.
        rows: The rows that have a label.
        labels: Their labels as counts, with shape [rows, classes].
        weights: How many rows of the table each stands for, up to a common factor.
        skipped: How many more texts have no label.
        stated_rows: The rows of the table that the sheet says it was drawn from, if it does.
    """

    name: str
    rows: list[Label]
    labels: Floats
    weights: Floats
    skipped: int
    stated_rows: list[int]


def learnt_texts(models: Iterable[KnownModel]) -> set[str]:
    """Return the digests of the texts whose labels any of these models has learnt from."""
    return {digest for model in models for digest in model.record.get("labelled_texts", ())}


def read_sample(source: TableSource, models: Sequence[KnownModel], encoding: str | None) -> Sample:
    """Read a sheet in the classes of the first model, without the texts that any of the models has learnt from."""
    sheet = _read_sheet(source, encoding)
    by_text = _by_text(sheet, models[0].description)
    if repeats := len(sheet.rows) - len(by_text):
        say(f"The text of {counted(repeats, 'row')} repeats an earlier row's, and so makes no interval narrower.")
    learnt = learnt_texts(models)
    unseen = [entry for digest, entry in by_text.items() if digest not in learnt]
    filled = [(row, label) for row, label in unseen if label]
    require(
        filled,
        f"{sheet.table.name} has no label that can score the model: none, or only those that it was trained on. "
        "Draw a new sample.",
    )
    if left_out := len(by_text) - len(unseen):
        whose = "the model" if len(models) == 1 else "one of the models"
        warn(f"Left out: {counted(left_out, 'text')} that {whose} was trained on the label of.")
    rows, labels = zip(*filled, strict=True)
    stated = [int(row.source_row) for row in rows if ROW in sheet.table.header and row.source_row.isdecimal()]
    return Sample(
        sheet.table.name, list(rows), np.array(labels), _weights(sheet, rows), len(unseen) - len(filled), stated
    )


def _weights(sheet: LabelSheet, rows: Sequence[Label]) -> Floats:
    """Weigh each text by its copies in the table, over its chance to be drawn (Horvitz and Thompson 1952).

    A sheet that does not state those is taken for random rows, in which a text repeats as it does in the table.
    """
    table = sheet.table
    if not (column := table.find(COPIES)):
        # Two sheets that are stacked may have the very same row.
        draws = Counter(digest for digest, _ in {(digest_of(row.text), row.source_row) for row in sheet.rows})
        return np.array([draws[digest_of(row.text)] for row in rows], float)
    cells = dict(zip(table.row_numbers, table.strings(column), strict=True))
    stated = []
    for row in rows:
        if not (found := _COPIES_OF_ALL.fullmatch(cells[row.row].strip())):
            raise InputError(
                f"{table.name}, row {row.row}, column {column!r}: {cells[row.row][:60]!r} does not say how many rows "
                "have this text, as '3 of 500' would. Restore it, or delete the column."
            )
        stated.append(found.groups())
    copies, totals = np.array(stated, np.int64).T
    return copies / chances_to_be_drawn(copies, int(totals.max()))


def _by_text(sheet: LabelSheet, model: ModelDescription) -> dict[str, tuple[Label, list[float] | None]]:
    """Return a row for each different text, by its digest, with its label as counts or None."""
    by_text: dict[str, tuple[Label, list[float] | None]] = {}
    for row in sheet.rows:
        label = model.task.read_label(row, model.classes).tolist() if row.is_filled(model.classes) else None
        first, earlier = by_text.get(digest := digest_of(row.text), (row, None))
        require(
            None in (label, earlier) or label == earlier,
            f"{row.place}: row {first.row} has the same text, with another label. Give both the same one.",
        )
        by_text[digest] = (first, earlier) if earlier else (row, label)
    return by_text


def _read_sheet(source: TableSource, encoding: str | None) -> LabelSheet:
    table = read_table(source, "audit", ["text", LABEL], encoding)
    warn(*table.warnings)
    require(
        table.find(LABEL),
        f"{table.name} has no column {LABEL!r}. Draw a sample from it first, with {option('audit_sample')}.",
    )
    require(
        not ((how := table.find(DRAWN)) and LEAST_SURE in table.strings(how)),
        f"{table.name} holds the model's least sure texts, which would make it look far worse than it is. Learn from "
        f"them by passing it to fit as {option('labels')}. To score the model, draw a random sample.",
    )
    return labels_in(table, ())


def as_numbers(digests: Iterable[str]) -> np.ndarray:
    """Return texts' digests as an array, which is small enough to hold for every row of a table."""
    return np.array([int(digest, 16) for digest in digests], np.uint64)
