"""Texts in, probabilities out, whatever runs the model. No torch here."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from llp_lightning.common.precisions import INT8, check_placement, is_cpu
from llp_lightning.common.texts import Text, as_texts, check_pairing, filled_rows, single_texts
from llp_lightning.encoders.lookup import Lookup
from llp_lightning.encoders.tokens import Tokenizer
from llp_lightning.model import folder
from llp_lightning.supervision.bags import Floats

_TEXTS_A_BLOCK = 4096


class Predictor:
    """A subclass gives the logits."""

    classes: list[str]

    def predict(self, texts: Iterable[Text]) -> list[str | None]:
        """Each text's likeliest class, or None for an empty text. A pair is a tuple of two strings."""
        return [None if np.isnan(row[0]) else self.classes[row.argmax()] for row in self.predict_proba(texts)]

    def predict_proba(self, texts: Iterable[Text]) -> Floats:
        """``[N, C]`` probabilities, with a row of NaN for an empty text."""
        return self.probabilities(as_texts(texts))

    def probabilities(self, texts: Sequence[Text], bar: tqdm | None = None) -> Floats:
        """What a fit has left in the cache is not encoded again."""
        probabilities, filled = np.full((len(texts), len(self.classes)), np.nan), filled_rows(texts)
        for start in range(0, len(filled), _TEXTS_A_BLOCK):
            places = filled[start : start + _TEXTS_A_BLOCK]
            logits = self._logits([texts[place] for place in places], bar).astype(np.float64)
            odds = np.exp(logits - logits.max(1, keepdims=True))
            probabilities[places] = odds / odds.sum(1, keepdims=True)
        return probabilities

    def _logits(self, texts: Sequence[Text], bar: tqdm | None) -> np.ndarray:
        raise NotImplementedError

    @property
    def to_tokens(self) -> Tokenizer:
        raise NotImplementedError


class GraphPredictor(Predictor):
    """Runs the two graphs that were traced from a folder's model, and reads nothing else of it."""

    def __init__(self, source: Path, description: Mapping[str, Any]) -> None:
        from llp_lightning.encoders.graph import GraphEmbedder, open_session

        self.classes, self._description = description["classes"], description
        self._embedder = GraphEmbedder(folder.read_checked(source, description, folder.ENCODER_GRAPH))
        self._head = open_session(folder.read_checked(source, description, folder.HEAD_GRAPH))
        self._vectors = Lookup(self._embedder, INT8, keeps=False)

    @property
    def to_tokens(self) -> Tokenizer:
        return self._embedder.tokenizer

    def _logits(self, texts: Sequence[Text], bar: tqdm | None) -> np.ndarray:
        check_pairing(texts, self._description["pairs"])
        inputs = single_texts(texts) if self._description.get("pairs_apart") else texts
        return self._head.run(None, {"vectors": self._vectors.fetch(inputs, bar)})[0]


def open_predictor(
    source: Path, description: Mapping[str, Any], device: str | None = None, precision: Any = None
) -> Predictor:
    """Importing torch takes seconds, so it is done only for a model or a setting that needs it."""
    check_placement(precision, device)
    if folder.HEAD_GRAPH in description["checksums"] and is_cpu(device) and precision in (None, INT8):
        return GraphPredictor(source, description)

    from llp_lightning.inference.classifier import TextClassifier

    return TextClassifier.of_folder(source, description, device, precision)
