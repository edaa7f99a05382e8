"""The columns that predictions add to a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from llp_lightning.supervision.bags import Floats
from llp_lightning.tables.table import folded


def prediction_header(classes: Sequence[str]) -> list[str]:
    return ["predicted_label", "confidence", *(f"p_{name}" for name in classes)]


def prediction_cells(probabilities: Floats, classes: Sequence[str]) -> Iterator[list[Any]]:
    """A row of cells for each row of ``[N, C]`` probabilities; blanks for a row of NaN."""
    for row in probabilities:
        if np.isnan(row[0]):
            yield [None] * (2 + len(classes))
        else:
            rounded = row.round(8).tolist()
            yield [classes[row.argmax()], max(rounded), *rounded]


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
