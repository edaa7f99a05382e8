"""Run a model that is loaded in torch. Its encoder may still run as an int8 graph."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import numpy as np
import torch
from tqdm.auto import tqdm

from llp_lightning._utils.hardware import autocast, best_device, usable_device
from llp_lightning._utils.precisions import EXACT, INT8, Precision, check_placement
from llp_lightning._utils.texts import Text
from llp_lightning.inference.predictor import Predictions, Predictor, Watcher
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.encoders.tokens import Tokenizer
from llp_lightning.models.subclassing import overridden
from llp_lightning.models.text_model import TextModel, new_store

# A call swaps a model's embedder, so threads take turns. The locks lie here, so that a model can still be pickled.
_LOCKS: "WeakKeyDictionary[TextModel, threading.RLock]" = WeakKeyDictionary()


class TorchPredictor(Predictor):
    def __init__(self, model: TextModel, precision: Precision | None = None) -> None:
        self.model = model.to(model.encoder.device).eval()
        self.reads_only_vectors = not overridden(model, "embed", "forward")
        self._store: VectorStore | None = None
        if precision:
            self.precision = precision

    @property
    def description(self) -> ModelDescription:
        return self.model.model_description

    @property
    def encoder(self) -> TextEncoder:
        return self.model.encoder

    @property
    def precision(self) -> str:
        """The precision that was asked for or stored, if the device has it, and else the device's fastest."""
        return self.model.encoder_precision

    @precision.setter
    def precision(self, precision: str) -> None:
        check_placement(precision, self.encoder.device)
        self.model.vector_precision, self._store = precision, None

    @property
    def to_tokens(self) -> Tokenizer:
        return self.encoder.to_tokens

    @property
    def _lookup(self) -> VectorStore:
        if self._store is None:
            self._store = self.model.stand_in = new_store(self.model, keeps=False)
        return self._store

    def predict_batch(
        self, texts: Sequence[Text], bar: tqdm | None = None, explain: bool = False, watch: Watcher | None = None
    ) -> Predictions:
        with _LOCKS.setdefault(self.model, threading.RLock()):
            return super().predict_batch(texts, bar, explain, watch)

    @contextmanager
    def reading_from(self, store: VectorStore | None) -> Iterator[None]:
        """Within the block, use the vectors that a fit still holds."""
        before = self._store
        self._store = store or self._store
        try:
            yield
        finally:
            self._store = before

    def _fetch(self, inputs: Sequence[Text], bar: tqdm | None) -> np.ndarray:
        with self._lookup.counting(bar):
            return self._lookup(inputs).numpy()

    @torch.no_grad()
    def _logits(self, texts: Sequence[Text], vectors: np.ndarray | None, bar: tqdm | None = None) -> np.ndarray:
        store = self._lookup
        with (
            self.model.embedding_with(store if vectors is None else lambda _: torch.from_numpy(vectors)),
            autocast(self.encoder.device, EXACT if store.precision == INT8 else store.precision),
            store.counting(bar),
        ):
            return self.model(texts).cpu().double().numpy()


def on_best_device(model: TextModel, device: str | torch.device | None, precision: Precision | None) -> TextModel:
    if device is None:
        # A model stays in the precision that it was fitted in, and so labels alike on every machine.
        device = "cpu" if (precision or model.vector_precision) == INT8 else best_device()
    return model.to(usable_device(device))
