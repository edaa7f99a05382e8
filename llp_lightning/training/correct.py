"""What labels do to a model that was made without them.

People label mistakes and hard cases. A head that took such labels for a sample would learn that the model is always
wrong, and turn it around. So labels only move the classes' clouds, unless they may judge it.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from scipy.stats import binom, rankdata

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.heads.refining import self_train_lda
from llp_lightning.models.heads.search import t_statistic
from llp_lightning.supervision.bags import Bags

_ROUNDS = 3
_SHRINKAGE = 4.0
# A label counts as this share of the texts, and as three texts at least.
_WEIGHT_A_TEXT = 0.0015
_LEAST_WEIGHT = 3.0
# All the labels that contradict the model count as this share of the texts at most. Most mistakes of a model that
# has learnt from groups are in texts that nobody could place, and teach nothing.
MOST_WEIGHT_OF_MISTAKES = 0.1
_MOST_WEIGHT_BESIDE_GROUPS = 0.03
# A correction that changes too many answers for what it mends is cut to these parts.
_STEPS = (1.0, 0.5, 0.25)
_HARMLESS_CHANGE = 0.01
# A model is taken to be wrong this often, however sure it is.
_LEAST_ERROR_RATE = 0.1

# The ranks of a random sample have a mean of 0.5 and this deviation. Those of a model's mistakes have a mean of 0.35
# or less, unless the model is hardly better than chance.
_DEVIATION_OF_RANKS = 12**-0.5
_RANK_OF_MISTAKES = 0.35
_RANKS_OF_A_SAMPLE = (0.45, 0.6)
_UNLIKELY = 0.01
# To take picked mistakes for a sample does more harm than the opposite, so less is needed to suspect them.
_SUSPICIOUS = 0.05
# How much less often than it expects a model may be right on hard texts that were not picked for its mistakes.
_OVERCONFIDENCE = 0.2
_AGREEMENT_IF_MIXED_UP = 0.9
# The mean vector of a random sample is within this many standard deviations of its usual distance from that of all.
_DEVIATIONS_OF_A_SAMPLE = 3.0
# Fewer labels cannot show that another head is better than one that knows something.
FEWEST_TO_JUDGE = 30
# So many labels show the classes, however they were picked, unless that was for the model's mistakes.
_PLENTY = 500
# With this many fair labels, a head that is fitted to them is as likely to be better as not.
_LABELS_FOR_EVEN_ODDS = 100
_LOG_ODDS_A_STANDARD_ERROR = 1.5


def weight_of_a_label(text_count: int) -> float:
    """Return how many texts a label counts as, in its class's mean."""
    return max(_LEAST_WEIGHT, _WEIGHT_A_TEXT * text_count)


def corrected(head: Linear, features: Features, labels: Bags, beside_groups: bool) -> Linear:
    """Move a head as far as the labels move the discriminants of its own predictions.

    Those are fitted with the labels held fixed, and without them. Only the difference counts, so a label that the
    model agrees with changes next to nothing. A correction spreads to the texts like it, a little further each round.
    """
    values = torch.as_tensor(features.values)
    if features.covariance is None:
        return head
    task = labels.task
    logits = head.logits(values)
    uncorrected = task.probabilities(logits)
    mistakes = _are_wrong(uncorrected, labels).sum()
    most = (_MOST_WEIGHT_BESIDE_GROUPS if beside_groups else MOST_WEIGHT_OF_MISTAKES) * len(values) / max(1, mistakes)
    weight = min(weight_of_a_label(len(values)), most)
    weights = np.ones(len(values))
    weights[labels.rows] = max(1, weight)

    def with_labels(logits: Floats) -> Floats:
        probabilities = task.probabilities(logits)
        probabilities[labels.rows] += min(1, weight) * (labels.counts - probabilities[labels.rows])
        return probabilities

    def refitted(to_labels: Callable[[Floats], Floats], weights: Floats | None) -> Linear:
        covariance = torch.as_tensor(features.covariance)
        return self_train_lda(values, covariance, logits, to_labels, task, _ROUNDS, _SHRINKAGE, weights)

    before, after = refitted(task.probabilities, None), refitted(with_labels, weights)
    scale = _spread(logits, labels) / max(1e-6, _spread(before.logits(values), labels))
    return step_toward(Linear.average([head, after, before], [1, scale, -scale]), head, features, labels)


def step_toward(target: Linear, head: Linear, features: Features, labels: Bags) -> Linear:
    """Move a head toward a corrected one, but less far if that changes too many answers for what it mends."""
    before = labels.task.probabilities(head.logits(features.values))
    for step in _STEPS:
        moved = Linear.average([head, target], [1 - step, step])
        if _mends_more_than_it_breaks(before, labels.task.probabilities(moved.logits(features.values)), labels):
            break
    return moved


def _are_wrong(probabilities: Floats, labels: Bags) -> Mask:
    """Tell for each label whether a model with these probabilities, for all the texts, answers otherwise."""
    return (labels.task.chosen(probabilities[labels.rows]) != labels.task.chosen(labels.counts)).any(1)


def _mends_more_than_it_breaks(before: Floats, after: Floats, labels: Bags) -> bool:
    """Judge a change by its share of the known mistakes that it mends. Whatever else it changes, it breaks."""
    task = labels.task
    were_wrong = _are_wrong(before, labels)
    mended = (were_wrong & ~_are_wrong(after, labels)).sum() / max(1, were_wrong.sum())
    error_rate = max(_LEAST_ERROR_RATE, 1 - task.confidences(before).mean())
    changed = (task.chosen(before) != task.chosen(after)).any(1).mean()
    return bool(changed <= 2 * mended * error_rate + _HARMLESS_CHANGE)


def _spread(logits: Floats, labels: Bags) -> float:
    """Return how far apart the options of a choice are, whatever they have in common."""
    return float(
        np.mean([(choice - choice.mean(1, keepdims=True)).std() for choice in labels.task.split_logits(logits)])
    )


def are_representative(probabilities: Floats, features: Features, labels: Bags, beside_groups: bool) -> bool:
    """Tell whether the labels may judge a model, and have another fitted to them.

    Args:
        probabilities: The model's, for all the rows of ``features``.
        features: Those of the labelled texts, and of others.
        labels: A bag of one for each labelled text.
        beside_groups: Whether groups will keep the classes' shares right.
    """
    task = labels.task
    count = len(labels)
    rank = (rankdata(task.margins(probabilities))[labels.rows].mean() - 0.5) / len(probabilities)
    rank_error = _DEVIATION_OF_RANKS / count**0.5
    table, usual_shares = _confusions(probabilities, labels)
    agreed = table.trace()
    by_chance = binom(count, usual_shares @ table.sum(0) / count)

    is_below_chance = by_chance.cdf(agreed) < _SUSPICIOUS
    if is_below_chance or agreed <= by_chance.mean() / 2:
        # Either they are mistakes alone, or they are spread over all the texts and the evidence has misled.
        lowest, highest = _RANKS_OF_A_SAMPLE
        is_spread = max(lowest, _RANK_OF_MISTAKES + 2.5 * rank_error) < rank < highest
        is_mixed_up = table[linear_sum_assignment(table, maximize=True)].sum() >= _AGREEMENT_IF_MIXED_UP * count
        return bool(is_spread and (is_mixed_up or not is_below_chance))
    are_hard = rank < 0.5 - 2 * rank_error
    if not are_hard and by_chance.sf(agreed - 1) > _UNLIKELY:
        # The model knows nothing, as when its classes' names are mere codes.
        return True
    if count < FEWEST_TO_JUDGE:
        return False
    if are_hard:
        # If the model is right about as often as it expects, they were not picked for being wrong.
        expected = task.confidences(probabilities[labels.rows]).mean()
        return bool((beside_groups or count >= _PLENTY) and agreed / count > expected - _OVERCONFIDENCE)
    return beside_groups or count >= _PLENTY or lie_as_a_sample(features, labels)


def lie_as_a_sample(features: Features, labels: Bags) -> bool:
    """Tell whether the labelled texts' mean vector is as near that of all texts as a random sample's would be."""
    values = torch.as_tensor(features.values)
    if features.covariance is None:
        return True
    distance = len(labels) * (values[labels.rows].mean(0) - values.mean(0)).square().sum().item()
    deviation = (2 * features.covariance.square().sum()).sqrt()
    return bool(distance < features.covariance.trace() + _DEVIATIONS_OF_A_SAMPLE * deviation)


def _confusions(probabilities: Floats, labels: Bags) -> tuple[Integers, Floats]:
    """Count the labelled texts by their predicted and their true answer. An answer is a set of classes.

    Returns:
        That table, and the share of all the texts for which each answer is predicted.
    """
    chosen = labels.task.chosen(np.vstack([probabilities, labels.counts]))
    answers, numbers = np.unique(chosen, axis=0, return_inverse=True)
    predicted, true = np.split(numbers.ravel(), [len(probabilities)])
    # Of many tags' combinations, only those of the labelled texts need a row.
    met, places = np.unique([predicted[labels.rows], true], return_inverse=True)
    table = np.zeros((len(met), len(met)), np.int64)
    np.add.at(table, tuple(places.reshape(2, -1)), 1)
    return table, np.bincount(predicted, minlength=len(answers))[met] / len(predicted)


def weight_of_refit(before: Floats, refitted: Floats, labels: Floats) -> float:
    """Return the part that a head which was fitted to fair labels should have, beside the one that they corrected.

    Args:
        before: The labelled texts' probabilities by the model that was made without labels.
        refitted: Those by heads that were fitted to the other labels.
        labels: The true ones.
    """
    gains = np.square(before - labels).sum(1) - np.square(refitted - labels).sum(1)
    prior = np.log(len(labels) / _LABELS_FOR_EVEN_ODDS)
    return float(expit(prior + _LOG_ODDS_A_STANDARD_ERROR * t_statistic(gains)))
