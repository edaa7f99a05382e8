"""Guess every text's class from the classes' names or descriptions, and from how the texts cluster."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts, WeakLabels, WeakSignal, pool_votes
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.head import Head
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.heads.refining import offsets_for_shares, scale_at_which_zero, self_train_lda
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts
from llp_lightning.training.similarity import similarity_scores

# Without groups to learn from, the guesses have to say much more than a single signal does.
_LOG_ODDS_OF_GUESSES = 3.0
# The first scores have a spread of 1, and are multiplied by this to become logits.
_SHARPNESS = 4.0
# What a full vote adds to its class's logit, in every round.
_LOG_ODDS_OF_A_VOTE = 4.0
_SHRINKAGE = 1.0
_ROUNDS = 7
# The class of the rest takes longer to find its own.
_ROUNDS_WITH_A_REST = 9
# The shares that a sample of votes shows are met to within this many standard errors.
_STANDARD_ERRORS = 0.5
# Guesses are surer than they are right, as each round learns from the last. They are wrong about this often where
# they have no doubt at all, and this many times as often as they doubt.
_HIDDEN_DOUBT = 0.08
_MISTAKES_A_DOUBT = 1.15
_MOST_SHARPENING = 4.0


def guess_from_prompts(
    corpus: Corpus, signals: Sequence[WeakSignal], embed: Embed
) -> tuple[Sequence[WeakSignal], Head | None]:
    """Turn the classes' prompts into a weak label for every text, unless there are several groups to learn from.

    The prompts are the descriptions if there are any, and else the names. Other weak labels help, and so do overall
    shares. A person's labels have no say here, so that they can judge the guesses.

    Returns:
        The signals with the guesses in place of the prompts, and a head that agrees with the guesses.
    """
    prompts = [signal for signal in signals if isinstance(signal, ClassPrompts)]
    votes = [signal for signal in signals if isinstance(signal, WeakLabels)]
    if not prompts or corpus.group_count > 1 or are_pairs(corpus.texts) or "likeness" in corpus.task.refusals:
        return signals, None
    if not corpus.class_prompts and not corpus.has_constraints:
        # Nobody asked for the names, and nothing could weigh them against the votes.
        return signals, None
    bag = _only_group(corpus)
    scores = np.zeros((len(corpus.texts), len(corpus.classes)))
    scores[bag.rows], head = _guess_probabilities(corpus, embed, prompts[-1].words, votes, bag)
    guesses = WeakLabels(prompts[-1].name, _LOG_ODDS_OF_GUESSES, scores, needs_filter=False, are_guesses=True)
    # Where nothing can weigh the votes against the guesses, it is enough that they have helped with those.
    has_helped_enough = corpus.task.picks_one_class and corpus.class_prompts and not corpus.group_count
    return [guesses] if has_helped_enough else [guesses, *corpus.votes], head


def _only_group(corpus: Corpus) -> Bags:
    """Return the one group to learn from, or else a bag of all the texts that may hold any counts."""
    if corpus.train and corpus.group_count:
        return corpus.train.take(np.flatnonzero(~corpus.are_labels(corpus.train)))
    return Bags.unknown(corpus.shuffled_rows, len(corpus.classes), corpus.task)


def _with_shares_of(votes: WeakLabels, probabilities: Floats, bag: Bags) -> Bags:
    """Give a bag the shares that the votes on a sample of its texts show.

    A sample has more or fewer of a class by chance. The present guesses show by how much, and that is made up for.
    """
    voted = votes.scores[votes.sample]
    count = len(voted)
    shares = voted.mean(0) * (probabilities.mean(0) + 1 / count) / (probabilities[votes.sample].mean(0) + 1 / count)
    shares = shares / shares.sum() if bag.task.picks_one_class else shares.clip(max=1)
    margin = _STANDARD_ERRORS * np.sqrt((shares + 1 / count) * (1 - shares) / count)
    lower, upper = (bag.sizes[:, None] * ends.clip(0, 1) for ends in (shares - margin, shares + margin))
    return replace(bag, lower=lower, upper=upper)


def _guess_probabilities(
    corpus: Corpus, embed: Embed, words: Sequence[str | None], votes: Sequence[WeakLabels], bag: Bags
) -> tuple[Floats, Head | None]:
    """Score the bag's texts by their likeness to each class's words, and let their own clusters correct that."""
    vectors = embed([corpus.texts[row] for row in bag.rows])
    features = Features.in_place_of(vectors.clone())
    logits = _SHARPNESS * (similarity_scores(embed, vectors, features, words) - bag.task.likeness_needed)
    hints = pool_votes(votes).scores[bag.rows] if votes else 0.0
    # Shares that the user states come before those of a sample.
    samples = [signal.of_rows(bag.rows) for signal in votes if signal.sample is not None and not corpus.group_count]

    def to_labels(logits: Floats) -> Floats:
        counts = _with_shares_of(samples[0], bag.task.probabilities(logits), bag) if samples else bag
        return condition_on_counts(logits + _LOG_ODDS_OF_A_VOTE * hints, counts.renumbered())

    if features.covariance is None:
        return to_labels(logits), None
    values = torch.as_tensor(features.values)
    rounds = _ROUNDS_WITH_A_REST if None in words else _ROUNDS
    head = self_train_lda(values, features.covariance, logits, to_labels, bag.task, rounds, _SHRINKAGE)
    logits = head.logits(values)
    guesses = to_labels(logits)
    return guesses, features.head(calibrated_as_guesses(head, logits, guesses)) if bag.task.picks_one_class else None


def calibrated_as_guesses(head: Linear, logits: Floats, guesses: Floats) -> Linear:
    """Give a head the shares of some guesses, and an honest confidence. ``logits`` are its own, for the same texts."""
    confidence = guesses.max(1).mean()

    def scale_for(logits: Floats, wanted: float) -> float:
        return scale_at_which_zero(lambda scale: softmax(scale * logits, 1).max(1).mean() - wanted, _MOST_SHARPENING)

    # The shares are met at the guesses' own confidence. The doubt comes last, so that it changes no label.
    sharpening = scale_for(logits, confidence)
    offsets = offsets_for_shares(sharpening * logits, guesses.mean(0) + 1e-12)
    # A head that is no surer than chance would have no labels left.
    honest = max(1 - _HIDDEN_DOUBT - _MISTAKES_A_DOUBT * (1 - confidence), (confidence + 1 / logits.shape[1]) / 2)
    doubt = scale_for(sharpening * logits + offsets, honest)
    bias = sharpening * head.bias + torch.from_numpy(offsets).to(head.bias)
    return Linear(doubt * sharpening * head.weight, doubt * bias)
