"""Texts in, vectors out."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor
from tqdm.auto import tqdm

from llp_lightning.common.texts import Text

DEFAULT_ENCODER = "intfloat/e5-small-v2"


class Embedder(Protocol):
    """What a ``VectorStore`` caches. A ``TextEncoder`` is one."""

    dimension: int

    def encode(self, texts: Sequence[Text], precision: str, bar: tqdm | None = None) -> Tensor:
        """``[N, dimension]`` on the CPU, without dropout or gradients. ``bar`` counts the texts."""

    def fingerprint(self) -> str:
        """A digest of everything that the vectors depend on."""
