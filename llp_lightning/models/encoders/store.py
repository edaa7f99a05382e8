"""An embedder's vectors: computed once, then looked up."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from llp_lightning._utils.messages import progress_bar
from llp_lightning._utils.texts import Text
from llp_lightning.models.encoders.embedder import Embedder
from llp_lightning.models.encoders.lookup import Lookup


class VectorStore(Lookup):
    """Maps N texts to ``[N, D]`` on the CPU. What it ``keeps`` stays in memory too."""

    def __init__(self, embedder: Embedder, precision: str, keeps: bool = True) -> None:
        super().__init__(embedder, precision, keeps)
        #: Whether it has been called since this was last set to False.
        self.was_read = False
        self._bar: tqdm | None = None
        self._places: dict[Text, int] = {}
        self._vectors = torch.empty(0, embedder.dimension)

    def __call__(self, texts: Sequence[Text]) -> Tensor:
        self.was_read = True
        if not self.keeps:
            return torch.from_numpy(self.fetch(texts, self._bar))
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
            vectors = torch.from_numpy(self.fetch(new, bar))
            self._places.update(zip(new, range(len(self._vectors), len(self._vectors) + len(new)), strict=True))
            self._vectors = torch.cat([self._vectors, vectors]) if len(self._vectors) else vectors
