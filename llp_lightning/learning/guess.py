"""The stage that guesses every text's class from the classes' words, and from how the texts cluster."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning.common.arrays import NO_LABEL, Floats
from llp_lightning.common.texts import Text, filled_rows
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.opinions import Likeness, Votes, one_hot, pool_votes
from llp_lightning.heads.features import Features
from llp_lightning.heads.refining import refit_to_own_labels
from llp_lightning.learning.run import Run
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts

# Without groups to learn from, the guesses have to say much more than a single opinion does.
_LOG_ODDS_OF_GUESSES = 3.0
# A name may be like any text at all. Its likeness to these shows how much, and this share of that is taken away.
_BLAND_WORDS = ["the", "text", "a thing", "it is", "something", "and then", "one", "word", "Tuesday", "table"]
_BLANDNESS_REMOVED = 2 / 3
# A name of up to this many words is put into each of these phrases. Anything longer is a sentence already.
_LONGEST_NAME = 4
_PHRASES = ["{}", "This is {}.", "It is about {}.", "Category: {}", "This text is {}.", "A {} one."]
# The first scores have a spread of 1, and are multiplied by this to become logits.
_SHARPNESS = 4.0
# The plain cosines count this many times as much as the stretched scores.
_WEIGHT_OF_COSINES = 2
# What a full vote adds to its class's logit, in every round.
_LOG_ODDS_OF_A_VOTE = 4.0
_SHRINKAGE = 1.0
_ROUNDS = 7
# This share of the texts, those least like any class, start in the class of the rest. It takes longer to find its own.
_SHARE_OF_THE_REST = 0.35
_ROUNDS_WITH_A_REST = 9


def guess(run: Run) -> None:
    """Turn the opinions of likeness into a vote on every text, unless there are several groups to learn from.

    The words are those of the last such opinion in the order of ``KINDS``: the descriptions if there are any, and else
    the names. Any votes help, and so do overall shares. Labels have no say here, so that they can judge the guesses.
    """
    corpus, module = run.corpus, run.module
    likenesses = [opinion for opinion in run.opinions if isinstance(opinion, Likeness)]
    if not likenesses or corpus.group_count > 1 or module.takes_pairs or not corpus.task.picks_one_class:
        return
    bag = _only_group(corpus)
    texts = run.data.texts_in(bag)
    module.cache_vectors(texts)
    hints = pool_votes(corpus.votes).scores[bag.rows] if corpus.votes else 0.0
    labels = np.full(len(corpus.texts), NO_LABEL)
    labels[bag.rows] = _guess_probabilities(module, texts, likenesses[-1].words, hints, bag.renumbered()).argmax(1)
    guesses = Votes(likenesses[-1].name, _LOG_ODDS_OF_GUESSES, one_hot(labels, len(corpus.classes)), needs_filter=False)
    # Where nothing can weigh the votes against the guesses, it is enough that they have helped with those.
    run.opinions = [guesses, *corpus.votes] if corpus.has_constraints else [guesses]


def _only_group(corpus: Corpus) -> Bags:
    """Return the one group to learn from, or else a bag of all the texts that may hold any counts."""
    if corpus.train and not (are_labels := corpus.are_labels(corpus.train)).all():
        return corpus.train.take(np.flatnonzero(~are_labels))
    return Bags.unknown(filled_rows(corpus.texts), len(corpus.classes), corpus.task)


def _guess_probabilities(
    module: LLPModule, texts: Sequence[Text], words: Sequence[str | None], hints: np.ndarray | float, bag: Bags
) -> Floats:
    """Score the texts by their likeness to each class's words, and let their own clusters correct that."""
    vectors = module.embed_frozen(texts)
    features = Features.in_place_of(vectors.clone())
    logits = _SHARPNESS * _likeness_scores(module, vectors, features, words).double().numpy()

    def to_labels(logits: Floats) -> Floats:
        return condition_on_counts(logits + _LOG_ODDS_OF_A_VOTE * hints, bag)

    if features.covariance is not None:
        values = torch.as_tensor(features.values)
        rounds = _ROUNDS_WITH_A_REST if None in words else _ROUNDS
        logits = refit_to_own_labels(values, features.covariance, logits, to_labels, rounds, _SHRINKAGE).logits(values)
    return to_labels(logits)


def _likeness_scores(module: LLPModule, vectors: Tensor, features: Features, words: Sequence[str | None]) -> Tensor:
    """Score each text for each class, on the CPU and with a spread of about 1."""
    plain, phrased = _directions(module, [own for own in words if own is not None])
    plain_bland, phrased_bland = _directions(module, _BLAND_WORDS)

    def stretched(targets: Tensor) -> Tensor:
        scores = torch.as_tensor(features.values) @ features.likeness(normalize(targets, dim=-1, eps=1e-6)).T
        return (scores - scores.mean(0)) / scores.std(0, correction=0).clamp(min=1e-9)

    if None in words:
        scores = stretched(phrased - phrased_bland.mean(0)).cpu()
        place = words.index(None)
        of_the_rest = torch.full((len(scores), 1), float(np.quantile(scores.amax(1), _SHARE_OF_THE_REST)))
        return torch.cat([scores[:, :place], of_the_rest, scores[:, place:]], 1)
    # The stretched scores rank a class's texts best, but only the plain ones can tell that a class is rare.
    cosines = (normalize(vectors, dim=-1) - _BLANDNESS_REMOVED * plain_bland.mean(0)) @ (plain - plain.mean(0)).T
    scores = stretched(phrased - phrased.mean(0)) + _WEIGHT_OF_COSINES * cosines / _spread(cosines)
    return scores.cpu() / _spread(scores)


def _directions(module: LLPModule, names: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Return each name's own direction, and the mean direction of a few phrases around it."""
    phrases = [
        phrase.format(name) if len(name.split()) <= _LONGEST_NAME else name for name in names for phrase in _PHRASES
    ]
    unit = normalize(module.embed_frozen(phrases), dim=-1).view(len(names), len(_PHRASES), -1)
    return unit[:, 0], unit.mean(1)


def _spread(scores: Tensor) -> float:
    return max(1e-9, float(scores.std(0, correction=0).mean()))
