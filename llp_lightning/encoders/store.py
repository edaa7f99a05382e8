"""A frozen encoder's vectors: computed once, then looked up."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import torch
import xxhash
from torch import Tensor
from tqdm.auto import tqdm

from llp_lightning.encoders.cache import DiskCache
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.hardware import autocast
from llp_lightning.messages import is_quiet, seconds_between_updates
from llp_lightning.texts import Text

# Enough texts to sort by length, and few enough that an interrupted run loses little.
_TEXTS_A_BLOCK = 1024


class VectorStore:
    """The vectors of every text seen so far, in memory and in the disk cache. The encoder must not change."""

    def __init__(self, encoder: TextEncoder, precision: str) -> None:
        self.encoder, self.precision = encoder, precision
        self.fingerprint = encoder.fingerprint()
        #: How many texts went through the encoder, rather than coming from the cache.
        self.encoded = 0
        self._disk = DiskCache(f"{self.fingerprint}-{precision}")
        self._places: dict[Text, int] = {}
        self._vectors = torch.empty(0, encoder.dimension)

    def __getitem__(self, texts: Sequence[Text]) -> Tensor:
        """``[N, D]`` on the CPU."""
        self.add(texts, progress=False)
        return self._vectors[torch.from_numpy(np.fromiter(map(self._places.__getitem__, texts), np.int64, len(texts)))]

    def encode_once(self, texts: Sequence[Text], bar: tqdm | None = None) -> tuple[Tensor, list[bool]]:
        """Like :func:`encode`, but with what a fit has left in the disk cache. Nothing is kept or written."""
        keys = list(map(_key, texts))
        stored = dict(self._disk.read(keys)) if self._disk.path.exists() else {}
        known, new = ([place for place, key in enumerate(keys) if (key in stored) == kind] for kind in (True, False))
        vectors, truncated = torch.empty(len(texts), self.encoder.dimension), np.zeros(len(texts), dtype=bool)
        for place in known:
            vectors.numpy()[place] = np.frombuffer(stored[keys[place]], np.float32)
        truncated[known] = [tokens.truncated for tokens in self.encoder.tokenize([texts[place] for place in known])]
        if bar is not None:
            bar.update(len(known))
        vectors[new], truncated[new] = encode(self.encoder, [texts[place] for place in new], self.precision, bar)
        return vectors, truncated.tolist()

    def __contains__(self, text: Text) -> bool:
        return text in self._places

    def add(self, texts: Iterable[Text], progress: bool = True) -> None:
        """Fetch or compute the vectors that are not in memory yet."""
        new = list(dict.fromkeys(text for text in texts if text not in self._places))
        if not new:
            return
        # Even within validation, these must be ordinary tensors: training reads them later.
        with torch.inference_mode(False), torch.no_grad():
            vectors = torch.empty(len(new), self.encoder.dimension)
            missing = {_key(text): place for place, text in enumerate(new)}
            rows = vectors.numpy()
            for key, value in self._disk.read(list(missing)):
                rows[missing.pop(key)] = np.frombuffer(value, np.float32)
            pending = list(missing.items())
            hidden = not (progress and pending) or is_quiet()
            with tqdm(
                total=len(pending),
                desc="Encoding",
                unit=" texts",
                disable=hidden,
                mininterval=seconds_between_updates(),
            ) as bar:
                for start in range(0, len(pending), _TEXTS_A_BLOCK):
                    block = pending[start : start + _TEXTS_A_BLOCK]
                    places = [place for _, place in block]
                    vectors[places] = encode(self.encoder, [new[place] for place in places], self.precision, bar)[0]
                    self._disk.write([(key, rows[place].tobytes()) for key, place in block])
            self.encoded += len(pending)
            self._places.update(zip(new, range(len(self._vectors), len(self._vectors) + len(new)), strict=True))
            self._vectors = torch.cat([self._vectors, vectors]) if len(self._vectors) else vectors


@torch.no_grad()
def encode(
    encoder: TextEncoder, texts: Sequence[Text], precision: str, bar: tqdm | None = None
) -> tuple[Tensor, list[bool]]:
    """``[N, D]`` vectors on the CPU, without dropout, and whether each text was cut."""
    tokens = encoder.tokenize(texts)
    vectors = torch.empty(len(texts), encoder.dimension)
    was_training = encoder.training
    encoder.eval()
    try:
        with autocast(encoder.device, precision):
            for chunk in encoder.chunks(tokens):
                vectors[chunk] = encoder.encode_chunk([tokens[place] for place in chunk]).cpu()
                if bar is not None:
                    bar.update(len(chunk))
    finally:
        encoder.train(was_training)
    return vectors, [text.truncated for text in tokens]


def _key(text: Text) -> bytes:
    return xxhash.xxh3_128_digest(json.dumps(text).encode())
