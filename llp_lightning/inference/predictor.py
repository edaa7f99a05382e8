"""Texts in, probabilities out. Every answer of a trained model comes through here, whatever runs it. No torch here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tqdm.auto import tqdm

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.precisions import INT8
from llp_lightning._utils.texts import Text, as_texts, check_pairing, filled_rows, in_blocks, single_texts
from llp_lightning.inference.reasons import (
    Reasons,
    texts_without_each_word,
    vectors_without_each_word,
    weightiest_words,
)
from llp_lightning.models import folder
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.embedder import Encoded
from llp_lightning.models.encoders.lookup import Lookup
from llp_lightning.models.encoders.tokens import Tokenizer
from llp_lightning.models.folder import ModelFolder

_TEXTS_A_BLOCK = 4096
# To explain, every token's state is held, so the blocks are smaller.
_TEXTS_A_BLOCK_EXPLAINED = 512


@dataclass(frozen=True)
class Predictions:
    """A model's answers for some texts.

    Attributes:
        probabilities: Each text's probability of each class. An empty text has a row of NaN.
        reasons: Each text's reasons, if they were asked for.
    """

    probabilities: Floats
    reasons: list[Reasons]


#: Is shown some texts' places, their probabilities, and their ``[n, D]`` vectors if the model reads only those.
Watcher = Callable[[Integers, Floats, np.ndarray | None], None]


class Predictor:
    """Runs a model on texts. A subclass gives the vectors, and the logits that follow from them."""

    #: Whether the logits follow from the encoder's vectors alone. A user's forward pass may read the texts too.
    reads_only_vectors = True

    @property
    def description(self) -> ModelDescription:
        raise NotImplementedError

    def predict(self, texts: Iterable[Text]) -> list[str | None]:
        """Predict each text's class. For ratings, use `label`.

        Args:
            texts: N pairs for a model of pairs, and else N single texts. A number is read as in a table.

        Returns:
            A list of N class names, with None for an empty text. A text's several classes are joined by `; `.
        """
        return self.description.task.labels(self.predict_proba(texts), self.description.classes)

    def predict_proba(self, texts: Iterable[Text]) -> Floats:
        """Predict each text's probability of each class.

        Args:
            texts: N pairs for a model of pairs, and else N single texts. A number is read as in a table.

        Returns:
            An array with shape [N, C]. An empty text gets a row of NaN.
        """
        return self.predict_batch(as_texts(texts)).probabilities

    def predict_batch(
        self, texts: Sequence[Text], bar: tqdm | None = None, explain: bool = False, watch: Watcher | None = None
    ) -> Predictions:
        """Answer for some texts, a block at a time. What a fit has cached is encoded again only to ``explain``."""
        description = self.description
        probabilities = np.full((len(texts), len(description.classes)), np.nan)
        reasons: list[Reasons] = [{} for _ in texts] if explain else []
        step = _TEXTS_A_BLOCK_EXPLAINED if explain else _TEXTS_A_BLOCK
        for places in map(np.array, in_blocks(texts, filled_rows(texts), step)):
            block = [texts[place] for place in places]
            check_pairing(block, description.pairs)
            encoded = self._encode_tokens(block, bar) if explain and self.explains_at_once else []
            vectors = np.stack([tokens.vector for tokens in encoded]) if encoded else self._vectors(block, bar)
            logits = self._logits(block, vectors, bar).astype(np.float64)
            probabilities[places] = description.task.probabilities(logits)
            if watch:
                watch(places, probabilities[places], None if vectors is None else vectors.reshape(len(block), -1))
            if explain:
                each = len(encoded) // len(block)
                for row, place in enumerate(places):
                    reasons[place] = self._reasons(block[row], logits[row], encoded[row * each : (row + 1) * each])
        return Predictions(probabilities, reasons)

    def inputs(self, texts: Sequence[Text]) -> Sequence[Text]:
        """Return what the encoder is given for these texts."""
        return single_texts(texts) if self.description.pairs_apart else texts

    @property
    def explains_at_once(self) -> bool:
        """Whether a word's weight can be read from the tokens' states, or needs a pass without the word."""
        return self.reads_only_vectors and self._lookup.embedder.mean_from is not None and self.to_tokens.has_spans

    def _reasons(self, text: Text, logits: np.ndarray, encoded: Sequence[Encoded]) -> Reasons:
        """Weigh a text's words by its logits without each, from its tokens' states if those are ``encoded``."""
        vectors: np.ndarray | None
        if encoded:
            mean_from = self._lookup.embedder.mean_from or 0
            words, vectors = vectors_without_each_word(self.inputs([text]), encoded, self.to_tokens, mean_from)
            texts = [text] * len(words)
        else:
            words, texts = texts_without_each_word(text, self.to_tokens.max_length)
            vectors = self._vectors(texts)
        return weightiest_words(words, logits, self._logits(texts, vectors), self.description.task) if words else {}

    def _encode_tokens(self, texts: Sequence[Text], bar: tqdm | None) -> list[Encoded]:
        inputs = self.inputs(texts)
        encoded = sorted(self._lookup.embedder.encode_tokens(inputs, self._lookup.precision))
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

    def __init__(self, source: ModelFolder) -> None:
        from llp_lightning.models.encoders.graph import GraphEmbedder, open_session

        self._source = source
        self._embedder = GraphEmbedder(source.read_checked(folder.ENCODER_GRAPH))
        self._head = open_session(source.read_checked(folder.HEAD_GRAPH))

    @property
    def description(self) -> ModelDescription:
        return self._source.description

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._embedder, INT8, keeps=False)

    @property
    def to_tokens(self) -> Tokenizer:
        return self._embedder.tokenizer

    def _logits(self, texts: Sequence[Text], vectors: np.ndarray | None, bar: tqdm | None = None) -> np.ndarray:
        return self._head.run(None, {"vectors": vectors})[0]
