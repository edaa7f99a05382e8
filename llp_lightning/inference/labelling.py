"""A table in, the same table with predictions out, a block at a time. No torch here, so that mistakes show at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, cast

import numpy as np
from tqdm.auto import tqdm

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers
from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning._utils.messages import progress_bar, say, warn
from llp_lightning._utils.texts import Text, filled_rows
from llp_lightning.inference.audits.sheets import read_sample
from llp_lightning.inference.columns import (
    TextColumns,
    prediction_cells,
    prediction_header,
    prediction_types,
)
from llp_lightning.inference.known_counts import meet_counts, read_counts
from llp_lightning.inference.predictor import Predictions, Predictor
from llp_lightning.inference.shares.counting import ShareCounter
from llp_lightning.inference.shares.dates import Dates
from llp_lightning.inference.shifted import shift_warnings
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.inference.unlike import Novelty, theme_names, with_themes_of_copies
from llp_lightning.io.table import Hidden, TableSource, names_in, without_clashes
from llp_lightning.io.texts import TextTable
from llp_lightning.models.description import KnownModel, ModelDescription
from llp_lightning.models.encoders.language import language_warnings
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks.task import LABEL_SEPARATOR


@dataclass(frozen=True)
class Additions:
    """What a user has asked to be added to a table.

    Attributes:
        min_confidence: Below it, a text's label is left empty.
        explain: Whether to add the words that weighed most.
        unlike: Whether to mark the texts that are unlike those of training, with their themes.
    """

    min_confidence: float | None = None
    explain: bool = False
    unlike: bool = False

    def check(self, model: KnownModel) -> None:
        least = self.min_confidence
        require(
            least is None or (isinstance(least, Real) and 0 <= least <= 1),
            f"{option('min_confidence')} is a number from 0 to 1, such as 0.8, not {least!r}.",
        )
        require(
            not self.unlike or Statistics.of(model).profile,
            f"{option('unlike')} needs to know where the training texts lie, and this model does not: it is from a "
            "checkpoint, a plain Trainer, format 1 or very few texts, or has a forward pass of its own.",
        )

    def columns(self, model: ModelDescription) -> dict[str, str | None]:
        """Return the added columns' Arrow types by their headers. None is text."""
        columns = dict(zip(prediction_header(model), prediction_types(model), strict=True))
        if self.explain:
            columns["because"] = None
        return columns | {"unlike": "bool", "theme": None} if self.unlike else columns


class Labelling:
    """One table on its way through a model. The command ``label`` and ``TextClassifier`` both label by this.

    The table is opened and checked at once, and the model is only needed for :meth:`rows`.

    Args:
        source: The table.
        model: What is known of the model.
        columns: Where the table's texts are.
        additions: What to add beside the usual columns.
        is_quiet: Whether to spare the checks that could only give a note or a warning.
    """

    def __init__(
        self,
        source: TableSource,
        model: KnownModel,
        columns: TextColumns,
        additions: Additions = Additions(),
        is_quiet: bool = False,
    ) -> None:
        additions.check(model)
        self._model = model
        self._additions = additions
        self._is_quiet = is_quiet
        self._stream, self._blocks = columns.stream(source, model)
        self._groups: ShareCounter | None = None
        profile = Statistics.of(model).profile
        self._novelty = Novelty(profile) if profile and (additions.unlike or not is_quiet) else None
        self._vectors: list[np.ndarray] = []
        self._encoding = columns.encoding
        self._known_bags: Bags | None = None
        #: How many texts have got each label so far. Empty texts have None, and the ``unsure`` ones are apart.
        self.counts: Counter[str | None] = Counter()
        self.unsure = 0
        #: How many unlike texts each theme has.
        self.themes: Counter[str] = Counter()
        names = " and ".join(map(repr, self.first_block().columns))
        #: Says which column is labelled, and how the file is read.
        self.headline = f"{self._stream.name}: labelling column {names}{self._stream.how_read}."
        added = additions.columns(model.description)
        self.added = list(added)
        table_header = without_clashes(self._stream.header, self.added)
        schema = self._stream.schema
        if renamed := [name for name in table_header if name not in self._stream.header]:
            say(f"Renamed to make room for the predictions: {listed(renamed)}.")
        self.header = table_header + self.added
        self.types = [*(schema.types if schema else [None] * len(table_header)), *added.values()]
        #: What a workbook hid, by its places in the result. The rows fill up as :meth:`rows` goes.
        self.hidden = Hidden(self._stream.hidden.columns.intersection(range(len(table_header))))

    def first_block(self) -> TextTable:
        first = next(self._blocks)
        self._blocks = chain([first], self._blocks)
        return first

    def count_by(
        self,
        group_column: str | Sequence[str] | None,
        period: str | None = None,
        date_column: str | None = None,
        audit: TableSource | None = None,
    ) -> None:
        """Also sum up the shares of each group and period. They fill up as :meth:`rows` goes."""
        first = self.first_block()
        columns = list(dict.fromkeys(first.table.need(name, "group_column") for name in names_in(group_column)))
        if dates := Dates.find(first.table, period, date_column):
            require(
                dates.column.header not in columns,
                f"{dates.place} gives the periods. Leave it out of {option('group_column')}.",
            )
            dates.days_in(first.table.at(filled_rows(first.texts)))
        sample = None if audit is None else read_sample(audit, [self._model], self._encoding)
        self._groups = ShareCounter(self._model, columns, dates, sample)

    def shares(self, as_given: bool = False) -> SharesTable:
        """Return what :meth:`count_by` asked for, once the table has gone by. See ``ShareCounter.table``."""
        table = cast(ShareCounter, self._groups).table(self._novelty, as_given)
        warn(*table.verdict.cautions)
        if withheld := table.withheld:
            warn(withheld)
        return table

    def inform_by(self, proportions: TableSource, key: str | Sequence[str] | None = None) -> None:
        """Make the labels meet their groups' known counts.

        Without a ``key``, that of :meth:`count_by` is used if the proportions have it too.
        """
        whole = self._read_whole()
        if self._groups and not key:
            with suppress(InputError):
                self._known_bags = read_counts(proportions, whole, self._model, self._groups.columns, self._encoding)
        if self._known_bags is None:
            self._known_bags = read_counts(proportions, whole, self._model, key, self._encoding)

    def _read_whole(self) -> TextTable:
        """Make the table one block, as the texts of a group or a theme may lie anywhere."""
        first, *others = self._blocks
        for block in others:
            first.table.rows.extend(block.table.rows)
            first.table.row_numbers.extend(block.table.row_numbers)
        whole = TextTable(first.table, first.columns)
        self._blocks = iter([whole])
        return whole

    def run(self, model: Predictor) -> None:
        """Go through the table only to count it."""
        for _ in self._answered_blocks(model):
            pass

    def rows(
        self, model: Predictor, decimals: int = 8, bar: tqdm | None = None, with_hidden: bool = True
    ) -> Iterator[list[Any]]:
        """Give each of the table's rows, followed by its predictions. Without a ``bar``, it shows its own."""
        # What is written has its header in row 1.
        number = 1
        if not self._is_quiet:
            verdict = Verdict.of(self._model)
            # The shares bring their own verdict, which an audit may change.
            warn(*verdict.cautions if self._groups is None else ())
            say(*verdict.notes)
        for block, answers in self._answered_blocks(model, bar):
            table, added = block.table, (self._cells(answers, decimals), self._marks(block.texts))
            for row, source_row, cells, marks in zip(table.rows, table.row_numbers, *added, strict=True):
                number += 1
                if source_row in table.hidden.rows:
                    self.hidden.rows.add(number)
                    if not with_hidden:
                        continue
                if cells[0] is None and cells[1] is not None:
                    self.unsure += 1
                else:
                    self.counts[cells[0]] += 1
                yield [*row, *cells, *marks]
        if self._novelty and not self._is_quiet and self._known_bags is None:
            sample = (self._novelty.probabilities, self._novelty.sample)
            warn(*shift_warnings(self._stream.name, *sample, self._model.description, Statistics.of(self._model)))

    def _answered_blocks(self, model: Predictor, bar: tqdm | None = None) -> Iterator[tuple[TextTable, Predictions]]:
        """Run the model on each block of texts, and at last tell the user what was unusual about them."""
        if self._additions.unlike:
            self._read_whole()
        texts, truncated = 0, 0.0
        if self._additions.explain and not model.explains_at_once:
            say("This model does not read a plain mean of tokens, so each word is weighed by a pass without it.")
        with progress_bar("Labelling", "texts") if bar is None else nullcontext(bar) as bar:
            for block in self._blocks:
                if not (texts or self._is_quiet):
                    say(self.headline)
                    warn(*language_warnings(model.to_tokens, block.texts, "the model's encoder"))
                yield block, model.predict_batch(block.texts, bar, self._additions.explain, partial(self._watch, block))
                texts += len(block.texts)
                if not self._is_quiet:
                    inputs = model.inputs(block.texts)
                    truncated += model.to_tokens.truncated_share(inputs) * len(block.texts)
        if truncated:
            limit = model.to_tokens.for_text(inputs[0]).most_tokens
            say(f"About {truncated / texts:.1%} of the texts were truncated to {limit} tokens.")
        if self._novelty and not self._is_quiet:
            warn(*self._novelty.warnings(self._stream.name, is_marked=self._additions.unlike))

    def _watch(self, block: TextTable, places: Integers, probabilities: Floats, vectors: np.ndarray | None) -> None:
        cells = None
        if self._groups:
            cells = self._groups.add(TextTable(block.table.at(places), block.columns), probabilities, vectors)
        if self._novelty and vectors is not None:
            self._novelty.add(vectors, probabilities, cells)
            if self._additions.unlike:
                self._vectors.append(vectors)

    def _marks(self, texts: Sequence[Text]) -> list[list[Any]]:
        """Return each text's cells under ``unlike`` and ``theme``, if there are such columns."""
        if not self._additions.unlike:
            return [[]] * len(texts)
        marks: list[list[Any]] = [[None, None]] * len(texts)
        if self._novelty and self._vectors:
            places = filled_rows(texts)
            filled = [texts[place] for place in places]
            themes = with_themes_of_copies(filled, self._novelty.themes_of(np.concatenate(self._vectors)))
            names = theme_names(filled, themes)
            for place, theme in zip(places.tolist(), themes.tolist(), strict=True):
                marks[place] = [theme != NO_LABEL, names.get(theme)]
            self.themes.update(names[theme] for theme in themes[themes != NO_LABEL].tolist())
        return marks

    def _cells(self, answers: Predictions, decimals: int) -> Iterator[list[Any]]:
        probabilities = answers.probabilities
        if self._known_bags is not None:
            probabilities = meet_counts(probabilities, self._known_bags)
        description = self._model.description
        cells = prediction_cells(probabilities, description, decimals)
        for place, (label, confidence, *rest) in enumerate(cells):
            if confidence is not None and confidence < (self._additions.min_confidence or 0):
                label = None
            if self._additions.explain:
                chosen = np.flatnonzero(description.task.chosen(probabilities[[place]])[0]).tolist()
                rest.append(label and LABEL_SEPARATOR.join(answers.reasons[place].get(number, "") for number in chosen))
            yield [label, confidence, *rest]
