"""Texts in, vectors out."""

from collections.abc import Sequence
from typing import Protocol

from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from llp_lightning.common.texts import Text

DEFAULT_ENCODER = "intfloat/e5-small-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Embedder(Protocol):
    """What a ``VectorStore`` caches. A ``TextEncoder`` is one, and so is the ``GraphEmbedder`` traced from it."""

    dimension: int

    def encode(self, texts: Sequence[Text], precision: str, bar: tqdm | None = None) -> ArrayLike:
        """``[N, dimension]`` on the CPU, without dropout or gradients. ``bar`` counts the texts."""

    def fingerprint(self) -> str:
        """A digest of everything that the vectors depend on."""
