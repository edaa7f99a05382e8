"""Texts in, vectors out."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm.auto import tqdm

from llp_lightning._utils.texts import Text


class Encoded(NamedTuple):
    """The text at ``place``: its ``[D]`` vector, and the ``[tokens, D]`` states that were pooled into it."""

    place: int
    vector: NDArray[np.float32]
    states: NDArray[np.float32]


class Embedder(Protocol):
    """What a ``VectorStore`` caches. A ``TextEncoder`` is one, and so is the ``GraphEmbedder`` traced from it."""

    dimension: int
    #: Where a vector is the plain mean of its tokens' states, the first token that counts. Else None.
    mean_from: int | None

    def windows_of(self, texts: Sequence[Text]) -> Any:
        """Tokenize some texts, to hand their ``Windows`` to :meth:`encode`. This may run on another thread."""

    def encode(self, texts: Sequence[Text], precision: str, bar: tqdm | None = None, windows: Any = None) -> ArrayLike:
        """Return the texts' vectors on the CPU, without dropout or gradients. ``bar`` counts the texts."""

    def encode_tokens(self, texts: Sequence[Text], precision: str) -> Iterator[Encoded]:
        """Yield each text's vector and its tokens' states, in any order. This needs a ``mean_from``."""

    def fingerprint(self) -> str:
        """Return a digest of everything that the vectors depend on."""
