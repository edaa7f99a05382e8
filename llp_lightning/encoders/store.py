"""An embedder's vectors: computed once, then looked up."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
import xxhash
from torch import Tensor
from tqdm.auto import tqdm

from llp_lightning.common.messages import progress_bar
from llp_lightning.common.texts import Text
from llp_lightning.encoders.cache import DiskCache
from llp_lightning.encoders.embedder import Embedder

# Enough texts to sort by length, and few enough that an interrupted run loses little.
_TEXTS_A_BLOCK = 1024


class VectorStore:
    """Maps N texts to ``[N, D]`` on the CPU, through the disk cache. The embedder must not change.

    Args:
        keeps: Whether new vectors stay, in memory and on disk. Training keeps them; labelling leaves no trace.
    """

    def __init__(self, embedder: Embedder, precision: str, keeps: bool = True) -> None:
        self.embedder, self.precision, self.keeps = embedder, precision, keeps
        self.fingerprint = embedder.fingerprint()
        #: How many texts went through the embedder, rather than coming from the cache.
        self.encoded = 0
        self._bar: tqdm | None = None
        self._disk = DiskCache(f"{self.fingerprint}-{precision}")
        self._places: dict[Text, int] = {}
        self._vectors = torch.empty(0, embedder.dimension)

    def __call__(self, texts: Sequence[Text]) -> Tensor:
        if not self.keeps:
            return self._fetch(texts, self._bar)
        self.add(texts, progress=False)
        return self._vectors[torch.from_numpy(np.fromiter(map(self._places.__getitem__, texts), np.int64, len(texts)))]

    @contextmanager
    def counting(self, bar: tqdm | None) -> Iterator[None]:
        self._bar = bar
        try:
            yield
        finally:
            self._bar = None

    def __contains__(self, text: Text) -> bool:
        return text in self._places

    def add(self, texts: Iterable[Text], progress: bool = True) -> None:
        """Fetch or compute the vectors that are not in memory yet."""
        new = list(dict.fromkeys(text for text in texts if text not in self._places))
        if not new:
            return
        # Even within validation, these must be ordinary tensors: training reads them later.
        with torch.inference_mode(False), progress_bar("Encoding", "texts", progress, total=len(new)) as bar:
            vectors = self._fetch(new, bar)
            self._places.update(zip(new, range(len(self._vectors), len(self._vectors) + len(new)), strict=True))
            self._vectors = torch.cat([self._vectors, vectors]) if len(self._vectors) else vectors

    def _fetch(self, texts: Sequence[Text], bar: tqdm | None) -> Tensor:
        vectors, keys = torch.empty(len(texts), self.embedder.dimension), list(map(_key, texts))
        rows, first = vectors.numpy(), {key: place for place, key in enumerate(keys)}
        missing = dict(first)
        for key, value in self._disk.read(list(first)) if self.keeps or self._disk.path.exists() else ():
            rows[missing.pop(key)] = np.frombuffer(value, np.float32)
        if bar is not None:
            bar.update(len(texts) - len(missing))
        pending = list(missing.values())
        for start in range(0, len(pending), _TEXTS_A_BLOCK):
            places = pending[start : start + _TEXTS_A_BLOCK]
            vectors[places] = self.embedder.encode([texts[place] for place in places], self.precision, bar)
            if self.keeps:
                self._disk.write([(keys[place], rows[place].tobytes()) for place in places])
        self.encoded += len(pending)
        return vectors if len(first) == len(keys) else vectors[[first[key] for key in keys]]


def _key(text: Text) -> bytes:
    return xxhash.xxh3_128_digest(json.dumps(text).encode())
