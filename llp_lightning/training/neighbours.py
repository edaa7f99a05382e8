"""Find each text's neighbours: those nearest in meaning, and those nearest in wording."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.texts import Text, joined
from llp_lightning.supervision.neighbours import Neighbours

# Neighbours are sought among this many texts at most, which keeps the time linear in the corpus.
_CANDIDATES = 20_000
_TEXTS_A_BLOCK = 1024
# In a small corpus, the neighbours would be most of a class.
_TEXTS_A_NEIGHBOUR = 20
_CHARACTERS_READ = 4000
# A word in more of the texts than this share says little about their class.
_COMMON_WORD = 0.05

#: Gives, for some texts' places, their cosine with each candidate.
_Cosines = Callable[[Tensor], Tensor]


def nearest(
    texts: Sequence[Text] | None, vectors: Tensor, count: int, class_count: int, generator: np.random.Generator
) -> Neighbours:
    """Find up to ``count`` others for each text, by each measure. Without ``texts``, only the vectors count."""
    candidates = torch.from_numpy(np.sort(generator.permutation(len(vectors))[:_CANDIDATES]))
    count = min(count, len(candidates) // (class_count * _TEXTS_A_NEIGHBOUR))

    def by(cosines: _Cosines | None) -> Integers:
        if cosines is None:
            return np.zeros((len(vectors), 0), np.int64)
        found = []
        for block in torch.arange(len(vectors)).split(_TEXTS_A_BLOCK):
            best = cosines(block).masked_fill_(block[:, None] == candidates, -torch.inf).topk(count)
            found.append(candidates[best.indices].where(best.values > 0, block[:, None]))
        return torch.cat(found).numpy()

    by_vectors = by(_of_vectors(vectors, candidates) if count else None)
    return Neighbours(by_vectors, by(_of_words(texts, candidates) if texts and count else None))


def _of_vectors(vectors: Tensor, candidates: Tensor) -> _Cosines:
    center = vectors.mean(0)
    theirs = normalize(vectors[candidates] - center, dim=-1).T
    return lambda block: normalize(vectors[block] - center, dim=-1) @ theirs


def _of_words(texts: Sequence[Text], candidates: Tensor) -> _Cosines | None:
    def starts(places: Tensor) -> list[str]:
        return [joined(texts[place])[:_CHARACTERS_READ] for place in places.tolist()]

    words = TfidfVectorizer(sublinear_tf=True, min_df=2, max_df=_COMMON_WORD, dtype=np.float32)
    try:
        theirs = words.fit_transform(starts(candidates)).T.tocsr()
    except ValueError:
        # No rare word is shared.
        return None
    return lambda block: torch.from_numpy((words.transform(starts(block)) @ theirs).toarray())
