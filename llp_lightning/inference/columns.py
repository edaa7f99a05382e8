"""The columns that a model reads in a table, and those that it adds to it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.texts import Text
from llp_lightning.io.labels.corrections import CONFIDENCE, PREDICTED, PROBABILITY_OF
from llp_lightning.io.table import Heading, TableSource, TableStream
from llp_lightning.io.texts import TextTable, stream_texts
from llp_lightning.models.description import KnownModel, ModelDescription


class TextColumns(NamedTuple):
    """What a user has said of where a table's texts are. None is as the model was trained, or else as for ``fit``."""

    text_column: str | None = None
    pair_column: str | None = None
    encoding: str | None = None

    def stream(self, source: TableSource, model: KnownModel) -> tuple[TableStream, Iterator[TextTable]]:
        """Open a table for this model, and return it with its texts, which are read a block at a time."""
        trained_on = model.record.get("columns", ())
        pairs = model.description.pairs
        return stream_texts(source, self.text_column, self.pair_column, trained_on, pairs, self.encoding)

    def by_name_in(self, header: list[str], model: KnownModel) -> "TextColumns":
        """Name the columns from a header alone. A guess from the cells could differ from one batch to the next."""
        table = Heading("the batch", header)
        trained_on = [table.find(name) for name in model.record.get("columns", ())] + [None, None]
        text = self.text_column or trained_on[0] or (header[0] if len(header) == 1 else "text")
        pair = self.pair_column or trained_on[1] or (table.find("text_pair") if model.description.pairs else None)
        return TextColumns(table.need(text, "text_column"), pair and table.need(pair, "pair_column"))


def text_header(text: Text) -> list[str]:
    """Return the headers for texts like this one, which may be a pair."""
    return ["text"] if isinstance(text, str) else ["text", "text_pair"]


def prediction_header(model: ModelDescription) -> list[str]:
    extra = model.task.extra_columns(np.zeros((0, len(model.classes))))
    return [PREDICTED, CONFIDENCE, *(PROBABILITY_OF + name for name in model.classes), *extra]


def prediction_types(model: ModelDescription) -> list[str | None]:
    """Return the Arrow type of each of those columns, or None for text."""
    return [None, *("float64" for _ in prediction_header(model)[1:])]


def prediction_cells(probabilities: Floats, model: ModelDescription, decimals: int = 8) -> Iterator[list[Any]]:
    """Give each text its cells under :func:`prediction_header`. Those of an empty text are blank."""
    task = model.task
    columns = [task.confidences(probabilities), probabilities, *task.extra_columns(probabilities).values()]
    for label, numbers in zip(
        task.labels(probabilities, model.classes), np.column_stack(columns).round(decimals), strict=True
    ):
        yield [None] * (1 + len(numbers)) if label is None else [label, *numbers.tolist()]
