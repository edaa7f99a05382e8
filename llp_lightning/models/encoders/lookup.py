"""An embedder's vectors by way of the disk cache. No torch here."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from llp_lightning._utils.texts import Text, in_blocks
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.encoders.embedder import Embedder

# Enough texts to sort by length, and few enough that an interrupted run loses little.
_TEXTS_A_BLOCK = 1024


class Lookup:
    """Fetches vectors from the disk cache, and has the embedder compute the missing ones. Its weights must not change.

    Args:
        keeps: Whether new vectors stay. Training keeps them; labelling leaves no trace.
    """

    def __init__(self, embedder: Embedder, precision: str, keeps: bool = True) -> None:
        self.embedder = embedder
        self.precision = precision
        self.keeps = keeps
        self.fingerprint = embedder.fingerprint()
        #: How many texts went through the embedder, rather than coming from the cache.
        self.encoded = 0
        self._disk = DiskCache(f"{self.fingerprint}-{precision}")

    def fetch(self, texts: Sequence[Text], bar: tqdm | None = None) -> NDArray[np.float32]:
        """Return the texts' vectors, with shape [texts, dimension]."""
        vectors = np.empty((len(texts), self.embedder.dimension), np.float32)
        keys = list(map(key_of, texts))
        first = {key: place for place, key in enumerate(keys)}
        missing = dict(first)
        # Reading would create the file, and labelling must leave no trace.
        if self.keeps or self._disk.path.exists():
            for key, vector in self._disk.read_numbers(list(first)):
                vectors[missing.pop(key)] = vector
        if bar is not None:
            bar.update(len(texts) - len(missing))
        pending = list(missing.values())
        blocks = list(in_blocks(texts, pending, _TEXTS_A_BLOCK))
        texts_by_block = [[texts[place] for place in places] for places in blocks]
        tokenized = _one_ahead(self.embedder.windows_of, texts_by_block)
        for places, block, windows in zip(blocks, texts_by_block, tokenized, strict=True):
            vectors[places] = self.embedder.encode(block, self.precision, bar, windows)
            if self.keeps:
                self._disk.write([(keys[place], vectors[place].tobytes()) for place in places])
        self.encoded += len(pending)
        return vectors if len(first) == len(keys) else vectors[[first[key] for key in keys]]


def _one_ahead(prepare: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
    """Yield each block as prepared. Another thread prepares the next one meanwhile, so that a GPU need not wait."""
    if len(blocks) <= 1:
        yield from map(prepare, blocks)
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(prepare, blocks[0])
        for block in blocks[1:]:
            ready, coming = coming.result(), thread.submit(prepare, block)
            yield ready
        yield coming.result()
