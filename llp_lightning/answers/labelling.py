"""A table in, the same table with predictions out, a block at a time. No torch here, so that mistakes show at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from llp_lightning.answers.columns import (
    TextColumns,
    prediction_cells,
    prediction_header,
    prediction_types,
    without_clashes,
)
from llp_lightning.answers.known_counts import meet_counts, read_counts
from llp_lightning.answers.predictor import Answers, Predictor
from llp_lightning.answers.shares import GroupShares
from llp_lightning.answers.statistics.profile import Novelty
from llp_lightning.answers.statistics.stored import Statistics
from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.common.messages import progress_bar, say, warn
from llp_lightning.encoders.language import language_warnings
from llp_lightning.model.description import KnownModel
from llp_lightning.supervision.bags import Bags
from llp_lightning.tables.table import Hidden, Table, TableSource, names_in
from llp_lightning.tasks.task import LABEL_SEPARATOR


class Labelling:
    """One table on its way through a model. The command ``label`` and ``TextClassifier`` both label by this.

    The table is opened and checked at once, and the model is only needed for :meth:`rows`.

    Args:
        source: The table.
        model: What is known of the model.
        columns: Where the table's texts are.
        min_confidence: Below it, a text's label is left empty.
        explain: Whether to add the words that weighed most.
    """

    def __init__(
        self,
        source: TableSource,
        model: KnownModel,
        columns: TextColumns,
        min_confidence: float | None = None,
        explain: bool = False,
    ) -> None:
        require(
            min_confidence is None or (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1),
            f"{option('min_confidence')} is a number from 0 to 1, such as 0.8, not {min_confidence!r}.",
        )
        self._model = model
        self._statistics = Statistics.of(model)
        self._stream, self._blocks = columns.stream(source, model)
        self._groups: GroupShares | None = None
        self._novelty = Novelty(self._statistics.profile)
        self._encoding = columns.encoding
        self._min_confidence = min_confidence or 0
        self._explain = explain
        self._known_bags: Bags | None = None
        #: How many texts have got each label so far. Empty texts have None, and the ``unsure`` ones are apart.
        self.counts: Counter[str | None] = Counter()
        self.unsure = 0
        self.added = prediction_header(model.description)
        added_types = prediction_types(model.description)
        if explain:
            self.added.append("because")
            added_types.append(None)
        own = without_clashes(self._stream.header, self.added)
        schema = self._stream.schema
        if renamed := [name for name in own if name not in self._stream.header]:
            say(f"Renamed to make room for the predictions: {listed(renamed)}.")
        self.header = own + self.added
        self.types = [*(schema.types if schema else [None] * len(own)), *added_types]
        #: What a workbook hid, by its places in the result. The rows fill up as :meth:`rows` goes.
        self.hidden = Hidden(self._stream.hidden.columns.intersection(range(len(own))))

    def count_by(self, group_column: str | Sequence[str]) -> GroupShares:
        """Also sum up each group's shares. They fill up as :meth:`rows` goes."""
        columns = [self._stream.take(0).need(name, "group_column") for name in names_in(group_column) or [""]]
        self._groups = GroupShares(columns, self._model.description, self._statistics)
        return self._groups

    def inform_by(self, proportions: TableSource, key: str | Sequence[str] | None = None) -> None:
        """Make the labels meet their groups' known counts. The table is then read whole, as a group may lie anywhere.

        Without a ``key``, that of :meth:`count_by` is used if the proportions have it too.
        """
        whole, *others = self._blocks
        for block in others:
            whole.table.rows.extend(block.table.rows)
            whole.table.row_numbers.extend(block.table.row_numbers)
        self._blocks = iter([whole])
        if self._groups and not key:
            with suppress(InputError):
                self._known_bags = read_counts(proportions, whole, self._model, self._groups.columns, self._encoding)
        if self._known_bags is None:
            self._known_bags = read_counts(proportions, whole, self._model, key, self._encoding)

    def rows(self, model: Predictor) -> Iterator[list[Any]]:
        """Give each of the table's rows, followed by its predictions."""
        texts, truncated = 0, 0.0
        if self._explain and not model.explains_at_once:
            say("This model does not read a plain mean of tokens, so each word is weighed by a pass without it.")
        with progress_bar("Labelling", "texts") as bar:
            for block in self._blocks:
                if not texts:
                    columns = " and ".join(map(repr, block.columns))
                    say(f"{block.table.name}: labelling column {columns}{block.table.how_read}.")
                    warn(*language_warnings(model.to_tokens, block.texts, "the model's encoder"))
                answers = model.answers(block.texts, bar, self._explain, partial(self._watch, block.table))
                # What is written has its header in row 1.
                for number, source_row in enumerate(block.table.row_numbers, texts + 2):
                    if source_row in block.table.hidden.rows:
                        self.hidden.rows.add(number)
                texts += len(block.texts)
                inputs = model.inputs(block.texts)
                truncated += model.to_tokens.truncated_share(inputs) * len(block.texts)
                yield from ([*row, *cells] for row, cells in zip(block.table.rows, self._cells(answers), strict=True))
        if truncated:
            limit = model.to_tokens.for_text(inputs[0]).most_tokens
            say(f"About {truncated / texts:.1%} of the texts were truncated to {limit} tokens.")
        warn(*self._novelty.warnings(self._stream.name))

    def _watch(self, table: Table, places: Integers, probabilities: Floats, vectors: np.ndarray | None) -> None:
        self._novelty.add(vectors)
        if self._groups is not None:
            self._groups.add(table.at(places), probabilities, vectors)

    def _cells(self, answers: Answers) -> Iterator[list[Any]]:
        probabilities = answers.probabilities
        if self._known_bags is not None:
            probabilities = meet_counts(probabilities, self._known_bags)
        description = self._model.description
        cells = prediction_cells(probabilities, description)
        for place, (label, confidence, *rest) in enumerate(cells):
            if confidence is not None and confidence < self._min_confidence:
                label = None
                self.unsure = self.unsure + 1
            else:
                self.counts[label] += 1
            if self._explain:
                chosen = np.flatnonzero(description.task.chosen(probabilities[[place]])[0]).tolist()
                rest.append(label and LABEL_SEPARATOR.join(answers.reasons[place].get(number, "") for number in chosen))
            yield [label, confidence, *rest]
