"""Score texts by how like each class's name or description they are."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning.models.heads.features import Features
from llp_lightning.models.text_model import Embed

# A name may be like any text at all. Its likeness to these shows how much, and this share of that is taken away.
_BLAND_WORDS = ["the", "text", "a thing", "it is", "something", "and then", "one", "word", "Tuesday", "table"]
_BLANDNESS_REMOVED = 2 / 3
#: To an encoder these are much like a class's name, which is as short. A multilingual one finds them in any language.
NON_ANSWERS = ["Nothing.", "No.", "None", "N/A", "No comment", "Did not answer", "Not sure", "I don't know", "-", "OK"]
# A name of up to this many words is put into each of these phrases. Anything longer is a sentence already.
_LONGEST_NAME = 4
_PHRASES = ["{}", "This is {}.", "It is about {}.", "Category: {}", "This text is {}.", "A {} one."]
# The plain cosines count this many times as much as the stretched scores.
_WEIGHT_OF_COSINES = 2
# This share of the texts, those least like any class, start in the class of the rest.
_SHARE_OF_THE_REST = 0.35
# In standard deviations of the texts' likeness to the bland words.
_CLEAR_LEAD = 0.7
# A name's nearest texts, from this quantile on, fit it well if they have this part of the other names' usual lead.
_NEAREST_TEXTS = 0.98
_PART_OF_THE_USUAL = 0.4


def similarity_scores(embed: Embed, vectors: Tensor, features: Features, words: Sequence[str | None]) -> Floats:
    """Score each text for each class, with a spread of about 1."""
    plain, phrased = _directions(embed, [prompt for prompt in words if prompt is not None])
    plain_bland, phrased_bland = _directions(embed, _BLAND_WORDS)

    def stretched(targets: Tensor) -> Tensor:
        scores = torch.as_tensor(features.values) @ features.likeness(normalize(targets, dim=-1, eps=1e-6)).T
        return (scores - scores.mean(0)) / scores.std(0, correction=0).clamp(min=1e-9)

    if None in words:
        scores = stretched(phrased - phrased_bland.mean(0)).cpu()
        place = words.index(None)
        of_the_rest = torch.full((len(scores), 1), float(np.quantile(scores.amax(1), _SHARE_OF_THE_REST)))
        return torch.cat([scores[:, :place], of_the_rest, scores[:, place:]], 1).double().numpy()
    # The stretched scores rank a class's texts best, but only the plain ones can tell that a class is rare.
    cosines = (normalize(vectors, dim=-1) - _BLANDNESS_REMOVED * plain_bland.mean(0)) @ (plain - plain.mean(0)).T
    scores = stretched(phrased - phrased.mean(0)) + _WEIGHT_OF_COSINES * cosines / _spread(cosines)
    return scores.cpu().double().numpy() / _spread(scores)


def nearest_prompts(embed: Embed, vectors: Tensor, words: Sequence[str | None]) -> Integers:
    """Return for each text the class whose words it is most like, beyond the corpus's usual likeness to those."""
    numbers = np.array([number for number, prompt in enumerate(words) if prompt is not None])
    cosines = normalize(vectors, dim=-1) @ _directions(embed, [str(words[number]) for number in numbers])[0].T
    return numbers[(cosines - cosines.mean(0)).argmax(1).cpu().numpy()]


def prompts_without_texts(embed: Embed, vectors: Tensor, chosen: Mask, words: Sequence[str | None]) -> Mask:
    """Tell for each class whether the texts that it was given are less like its words than like any bland word.

    A name that nothing fits would else take whichever cluster of texts the other names fit least.
    """
    numbers = [number for number, prompt in enumerate(words) if prompt is not None and chosen[:, number].any()]
    are_unfit = np.zeros(len(words), bool)
    if len(numbers) < 2:
        return are_unfit
    unit = normalize(vectors, dim=-1)
    phrased, bland = (_directions(embed, names)[1] for names in ([str(words[n]) for n in numbers], _BLAND_WORDS))
    gaps = (unit @ (phrased - bland.mean(0)).T / _spread(unit @ (bland - bland.mean(0)).T)).cpu().numpy()
    leads = gaps.mean(0, where=chosen[:, numbers])
    # A vague name such as "neutral" fits its class badly too, but some texts well.
    best_leads = np.quantile(gaps, _NEAREST_TEXTS, axis=0)
    fits_none = (leads < -_CLEAR_LEAD) & (best_leads < _PART_OF_THE_USUAL * np.median(best_leads))
    # Where most names fit as badly, the encoder does not understand them, and this shows nothing.
    are_unfit[numbers] = fits_none & (np.median(leads) > _CLEAR_LEAD)
    return are_unfit


def _directions(embed: Embed, names: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Return each name's own direction, and the mean direction of a few phrases around it."""
    phrases = [
        phrase.format(name) if len(name.split()) <= _LONGEST_NAME else name for name in names for phrase in _PHRASES
    ]
    unit = normalize(embed(phrases), dim=-1).view(len(names), len(_PHRASES), -1)
    return unit[:, 0], unit.mean(1)


def _spread(scores: Tensor) -> float:
    return max(1e-9, float(scores.std(0, correction=0).mean()))
