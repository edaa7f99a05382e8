"""Texts in, probabilities out, whatever runs the model. No torch here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from llp_lightning.answers.reasons import Reasons, pooled_without, weightiest, written_without
from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.precisions import INT8, check_placement, is_cpu
from llp_lightning.common.texts import Text, as_texts, check_pairing, filled_rows, single_texts
from llp_lightning.encoders.embedder import Encoded
from llp_lightning.encoders.lookup import Lookup
from llp_lightning.encoders.tokens import Tokenizer
from llp_lightning.model import folder
from llp_lightning.supervision.task import Task

# To explain, every token's state is held.
_TEXTS_A_BLOCK, _TEXTS_EXPLAINED = 4096, 512


@dataclass(frozen=True)
class Answers:
    """``[N, C]`` probabilities, with NaN for an empty text, and each text's reasons if they were asked for."""

    probabilities: Floats
    reasons: list[Reasons]


#: Is shown some texts' places, their probabilities, and their ``[n, D]`` vectors if the model reads only those.
Watcher = Callable[[Integers, Floats, np.ndarray | None], None]


class Predictor:
    """A subclass gives the vectors, and the logits that follow from them."""

    classes: list[str]
    task = Task()
    pairs_apart = False
    takes_pairs: bool | None = None
    #: Whether the logits follow from the encoder's vectors alone. A user's forward pass may read the texts too.
    reads_only_vectors = True

    def predict(self, texts: Iterable[Text]) -> list[str | None]:
        """Each text's likeliest class, or None for an empty text. A pair is a tuple of two strings.

        Where a text may have several classes, they are joined by "; ".
        """
        return self.task.labels(self.predict_proba(texts), self.classes)

    def predict_proba(self, texts: Iterable[Text]) -> Floats:
        """``[N, C]`` probabilities, with a row of NaN for an empty text."""
        return self.answers(as_texts(texts)).probabilities

    def answers(
        self, texts: Sequence[Text], bar: tqdm | None = None, explain: bool = False, watch: Watcher | None = None
    ) -> Answers:
        """What a fit has left in the cache is not encoded again, but to ``explain``."""
        answers = Answers(np.full((len(texts), len(self.classes)), np.nan), [{} for _ in texts if explain])
        filled, step = filled_rows(texts), _TEXTS_EXPLAINED if explain else _TEXTS_A_BLOCK
        for start in range(0, len(filled), step):
            places = filled[start : start + step]
            own = [texts[place] for place in places]
            check_pairing(own, self.takes_pairs)
            encoded = sorted(self._tokens(self.inputs(own), bar)) if explain and self.explains_at_once else []
            vectors = np.stack([one.vector for one in encoded]) if encoded else self._vectors(own, bar)
            logits = self._logits(own, vectors, bar).astype(np.float64)
            answers.probabilities[places] = self.task.probabilities(logits)
            if watch:
                watch(places, answers.probabilities[places], None if vectors is None else vectors.reshape(len(own), -1))
            each = len(encoded) // len(own)
            for row, place in enumerate(places if explain else ()):
                answers.reasons[place] = self._reasons(own[row], logits[row], encoded[row * each : (row + 1) * each])
        return answers

    def inputs(self, texts: Sequence[Text]) -> Sequence[Text]:
        """What the encoder is given."""
        return single_texts(texts) if self.pairs_apart else texts

    @property
    def explains_at_once(self) -> bool:
        """Whether a word's weight can be read from the tokens' states, or needs a pass without the word."""
        return self.reads_only_vectors and self._lookup.embedder.mean_from is not None and self.to_tokens.has_spans

    def _reasons(self, text: Text, logits: np.ndarray, encoded: Sequence[Encoded]) -> Reasons:
        if encoded:
            mean_from = self._lookup.embedder.mean_from or 0
            words, vectors = pooled_without(self.inputs([text]), encoded, self.to_tokens, mean_from)
            return weightiest(words, logits, self._logits([text] * len(words), vectors), self.task) if words else {}
        words, texts = written_without(text, self.to_tokens.max_length)
        return weightiest(words, logits, self._logits(texts, self._vectors(texts)), self.task) if words else {}

    def _tokens(self, inputs: Sequence[Text], bar: tqdm | None) -> list[Encoded]:
        encoded = list(self._lookup.embedder.encode_tokens(inputs, self._lookup.precision))
        if bar is not None:
            bar.update(len(inputs))
        return encoded

    def _vectors(self, texts: Sequence[Text], bar: tqdm | None = None) -> np.ndarray | None:
        return self._fetch(self.inputs(texts), bar) if self.reads_only_vectors else None

    def _fetch(self, inputs: Sequence[Text], bar: tqdm | None) -> np.ndarray:
        return self._lookup.fetch(inputs, bar)

    def _logits(self, texts: Sequence[Text], vectors: np.ndarray | None, bar: tqdm | None = None) -> np.ndarray:
        raise NotImplementedError

    @property
    def _lookup(self) -> Lookup:
        raise NotImplementedError

    @property
    def to_tokens(self) -> Tokenizer:
        raise NotImplementedError


class GraphPredictor(Predictor):
    """Runs the two graphs that were traced from a folder's model, and reads nothing else of it."""

    def __init__(self, source: Path, description: Mapping[str, Any]) -> None:
        from llp_lightning.encoders.graph import GraphEmbedder, open_session

        self.classes, self.takes_pairs = description["classes"], description["pairs"]
        self.pairs_apart, self.task = bool(description.get("pairs_apart")), Task.read(description.get("task"))
        self._embedder = GraphEmbedder(folder.read_checked(source, description, folder.ENCODER_GRAPH))
        self._head = open_session(folder.read_checked(source, description, folder.HEAD_GRAPH))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._embedder, INT8, keeps=False)

    @property
    def to_tokens(self) -> Tokenizer:
        return self._embedder.tokenizer

    def _logits(self, texts: Sequence[Text], vectors: np.ndarray | None, bar: tqdm | None = None) -> np.ndarray:
        return self._head.run(None, {"vectors": vectors})[0]


def open_predictor(
    source: Path, description: Mapping[str, Any], device: str | None = None, precision: Any = None
) -> Predictor:
    """Importing torch takes seconds, so it is done only for a model or a setting that needs it."""
    check_placement(precision, device)
    if folder.HEAD_GRAPH in description["checksums"] and is_cpu(device) and precision in (None, INT8):
        return GraphPredictor(source, description)

    from llp_lightning.answers.classifier import TextClassifier

    return TextClassifier.of_folder(source, description, device, precision)
