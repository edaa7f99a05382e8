"""A table in, the same table with predictions out, a block at a time. No torch here, so that mistakes show at once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llp_lightning.common.errors import listed
from llp_lightning.common.messages import progress_bar, say, warn
from llp_lightning.common.texts import single_texts
from llp_lightning.encoders.language import language_warnings
from llp_lightning.inference.known_counts import meeting_counts, read_counts
from llp_lightning.inference.predictions import prediction_cells, prediction_header, without_clashes
from llp_lightning.inference.predictor import Predictor
from llp_lightning.inference.shares import GroupShares
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.share_intervals import ShareIntervals
from llp_lightning.tables import TableSource
from llp_lightning.tables.table import names_in
from llp_lightning.tables.texts import stream_texts


class Labelling:
    """``known`` has a model's ``classes``, ``pairs`` and ``record``, as its folder's description does."""

    def __init__(
        self,
        source: TableSource,
        known: Mapping[str, Any],
        text_column: str | None,
        pair_column: str | None,
        encoding: str | None,
    ) -> None:
        self._known, columns = known, known["record"].get("columns", ())
        self._stream, self._blocks = stream_texts(source, text_column, pair_column, columns, known["pairs"], encoding)
        self._groups: GroupShares | None = None
        self._encoding = encoding
        self._known_bags: Bags | None = None
        #: How many texts have got each label so far.
        self.counts: Counter[str | None] = Counter()
        self.added = prediction_header(known["classes"])
        own, schema = without_clashes(self._stream.header, self.added), self._stream.schema
        if renamed := [name for name in own if name not in self._stream.header]:
            say(f"Renamed to make room for the predictions: {listed(renamed)}.")
        self.header = own + self.added
        self.types = [*(schema.types if schema else [None] * len(own)), None, *["float64"] * (len(self.added) - 1)]

    def count_by(self, group_column: str | Sequence[str]) -> GroupShares:
        """The groups' shares, which fill up as :meth:`rows` goes."""
        columns = [self._stream.take(0).need(name, "group_column") for name in names_in(group_column) or [""]]
        intervals = self._known["record"].get("share_intervals")
        self._groups = GroupShares(columns, self._known["classes"], intervals and ShareIntervals(**intervals))
        return self._groups

    def inform_by(self, proportions: TableSource) -> None:
        """Call it after :meth:`count_by`. A group's texts may stand anywhere, so the table is then read whole."""
        first, *others = self._blocks
        for block in others:
            first.table.rows.extend(block.table.rows)
            first.table.row_numbers.extend(block.table.row_numbers)
        self._blocks, key = iter([first]), self._groups.columns if self._groups else ()
        self._known_bags = read_counts(proportions, first, self._known["classes"], key, self._encoding)

    def rows(self, model: Predictor) -> Iterator[list[Any]]:
        truncated = 0.0
        with progress_bar("Labelling", "texts") as bar:
            for block in self._blocks:
                if not self.counts:
                    say(f"{block.table.name}: labelling column {' and '.join(map(repr, block.columns))}.")
                    warn(*language_warnings(model.to_tokens, block.texts, "the model's encoder"))
                probabilities = model.probabilities(block.texts, bar)
                inputs = single_texts(block.texts) if self._known.get("pairs_apart") else block.texts
                truncated += model.to_tokens.truncated_share(inputs) * len(block.texts)
                if self._groups is not None:
                    self._groups.add(block.table, probabilities)
                if self._known_bags is not None:
                    probabilities = meeting_counts(probabilities, self._known_bags)
                for row, cells in zip(block.table.rows, prediction_cells(probabilities, model.classes), strict=True):
                    self.counts[cells[0]] += 1
                    yield [*row, *cells]
        if truncated:
            share = truncated / self.counts.total()
            say(f"About {share:.1%} of the texts were truncated to {model.to_tokens.max_length} tokens.")
