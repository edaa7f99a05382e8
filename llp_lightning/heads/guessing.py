"""Guess every text's class from what the classes are called, and from how the texts cluster."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.heads.discriminants import discriminants
from llp_lightning.heads.features import Features
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import conditioned

# A name may be like any text at all. Its likeness to these shows how much.
_BLAND = ["the", "text", "a thing", "it is", "something", "and then", "one", "word", "Tuesday", "table"]
_PHRASES = ["{}", "This is {}.", "It is about {}.", "Category: {}", "This text is {}.", "A {} one."]
_LONGEST_NAME = 4
_SHARPNESS, _SHRINKAGE, _BIAS_REMOVED = 4.0, 1.0, 2 / 3
# A class that starts from no description takes longer to find its texts.
_ROUNDS, _ROUNDS_WITH_OTHER = 7, 9
# The texts that are least like any class start out in the other one.
_OTHER_SHARE = 0.35
_KEYWORD_LOG_ODDS = 4.0


def guessed(
    embed: Callable[[Sequence[str]], Tensor],
    vectors: Tensor,
    descriptions: Sequence[str | None],
    hints: Integers | None = None,
    overall: Bags | None = None,
) -> Floats:
    """``[N, C]`` probabilities. The class without a description is that of the texts which are in no other.

    ``hints`` are noisy classes or −1. ``overall`` is one bag of all these texts, in their order.
    """
    unit, features = normalize(vectors, dim=-1), Features.replacing(vectors.clone())
    described = [text for text in descriptions if text is not None]
    (plain, phrased), (bland, phrased_bland) = (_directions(embed, texts) for texts in (described, _BLAND))

    def stretched(targets: Tensor) -> Tensor:
        scores = torch.as_tensor(features.values) @ features.likeness(normalize(targets, dim=-1, eps=1e-6)).T
        return (scores - scores.mean(0)) / scores.std(0, correction=0).clamp(min=1e-9)

    if None in descriptions:
        scores, place = stretched(phrased - phrased_bland.mean(0)).cpu(), descriptions.index(None)
        bar = torch.full((len(scores), 1), float(np.quantile(scores.amax(1), _OTHER_SHARE)))
        scores = torch.cat([scores[:, :place], bar, scores[:, place:]], 1)
    else:
        # The stretched scores rank a class's texts best, but only the plain ones can tell that a class is rare.
        cosines = (unit - _BIAS_REMOVED * bland.mean(0)) @ (plain - plain.mean(0)).T
        scores = stretched(phrased - phrased.mean(0)) + 2 * cosines / _spread(cosines)
        scores = scores.cpu() / _spread(scores)
    logits = _SHARPNESS * scores.double().numpy()
    boosts = 0.0 if hints is None else _KEYWORD_LOG_ODDS * (hints[:, None] == np.arange(len(descriptions)))

    def labels() -> Floats:
        return conditioned(logits + boosts, overall) if overall else softmax(logits + boosts, axis=1)

    values, covariance = torch.as_tensor(features.values), features.covariance
    for _ in range(_ROUNDS_WITH_OTHER if None in descriptions else _ROUNDS):
        if covariance is not None:
            logits = discriminants(values, covariance, labels(), _SHRINKAGE)(values).cpu().double().numpy()
    return labels()


def _directions(embed: Callable[[Sequence[str]], Tensor], texts: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Each text's own, and the mean of a few phrases around it. A sentence stays as it is."""
    phrases = [phrase.format(t) if len(t.split()) <= _LONGEST_NAME else t for t in texts for phrase in _PHRASES]
    unit = normalize(embed(phrases), dim=-1).view(len(texts), len(_PHRASES), -1)
    return unit[:, 0], unit.mean(1)


def _spread(scores: Tensor) -> float:
    return max(1e-9, float(scores.std(0, correction=0).mean()))
