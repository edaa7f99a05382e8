"""Let a text's nearest neighbours vote on its class."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning.supervision.bags import Floats, Integers

# Neighbours are sought among this many texts at most, which keeps the time linear in the corpus.
_CANDIDATES = 20_000
_TEXTS_A_BLOCK = 1024
# In a small corpus, the neighbours would be most of a class.
_TEXTS_A_NEIGHBOUR = 20


def nearest(vectors: Tensor, count: int, class_count: int, generator: np.random.Generator) -> Integers:
    """``[N, k]``: the places of each text and of up to ``count`` others, by the cosine of the centred vectors."""
    center = vectors.mean(0)
    places = torch.from_numpy(np.sort(generator.permutation(len(vectors))[:_CANDIDATES]))
    candidates = normalize(vectors[places] - center, dim=-1)
    count = min(count, len(places) // (class_count * _TEXTS_A_NEIGHBOUR))
    found = []
    for own in torch.arange(len(vectors)).split(_TEXTS_A_BLOCK):
        cosines = ((vectors[own] - center) @ candidates.T).masked_fill_(own[:, None] == places, -torch.inf)
        found.append(torch.cat([own[:, None], places[cosines.topk(count).indices]], 1))
    return torch.cat(found).numpy()


def averaged(probabilities: Floats, neighbours: Integers) -> Floats:
    """``[N, C]``, the mean over each text's row of ``neighbours``."""
    return sum(probabilities[column] for column in neighbours.T) / neighbours.shape[1]
