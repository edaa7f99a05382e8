"""The columns that predictions add to a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from llp_lightning.common.arrays import Floats
from llp_lightning.supervision.task import Task
from llp_lightning.tables.table import folded


def prediction_header(classes: Sequence[str], task: Task) -> list[str]:
    return [
        "predicted_label",
        "confidence",
        *(f"p_{name}" for name in classes),
        *["predicted_rating"] * bool(task.scale),
    ]


def prediction_cells(probabilities: Floats, classes: Sequence[str], task: Task) -> Iterator[list[Any]]:
    """A row of cells for each row of ``[N, C]`` probabilities; blanks for a row of NaN."""
    ratings = [task.rating(probabilities[:, 1]).round(3)] if task.scale else []
    numbers = np.column_stack([task.confidences(probabilities), probabilities, *ratings]).round(8)
    for label, own in zip(task.labels(probabilities, classes), numbers, strict=True):
        yield [None] * (1 + len(own)) if label is None else [label, *own.tolist()]


def without_clashes(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Rename the input's columns that have the name of an added one.

    >>> without_clashes(["text", "Confidence"], ["confidence"])
    ['text', 'input_Confidence']
    """
    reserved, renamed = set(map(folded, added)), []
    for name in header:
        if folded(name) in reserved:
            while folded(name) in reserved or folded(name) in map(folded, header):
                name = f"input_{name}"
        renamed.append(name)
    return renamed
