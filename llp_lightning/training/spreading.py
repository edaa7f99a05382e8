"""Spread a few labels over the unlabelled texts, from neighbour to neighbour, and fit a head to all of them."""

import numpy as np
from scipy.special import softmax

from llp_lightning.losses.builtin import CountLoss, WithLabels
from llp_lightning.models.heads.linear import Linear, fit_path
from llp_lightning.models.heads.refining import offsets_for_shares
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.discriminants import centred, standardized
from llp_lightning.supervision.label_model import sharpened
from llp_lightning.supervision.neighbours import mean_over
from llp_lightning.supervision.tasks.task import LABEL_WEIGHT
from llp_lightning.training.pseudo_labels import PseudoLabels

# The penalties are weak, and the same in all directions, so that small differences between like classes count.
_PENALTY_ON_LABELS = LABEL_WEIGHT / 30
_PENALTY_ON_ALL = LABEL_WEIGHT / 10
# What the searched head and the classes' names weigh beside a plain head on the labels.
_WEIGHT_OF_HEAD = 0.5
_WEIGHT_OF_NAMES = 0.3
_SHARPNESS = 3.0
_STEPS = 2
_MOST_TEXTS = 20_000
# Spreading helps with many narrow classes, and the searched head suits a few broad ones. The two have equal parts
# where there are this many classes for each label of a class.
_CLASSES_FOR_A_HALF = 2.5


def with_spread_labels(head: Linear, pseudo_labels: PseudoLabels) -> Linear:
    """Improve a head that was fitted to labels alone. ``pseudo_labels`` hold those, and the texts' neighbours."""
    known, values = pseudo_labels.known, pseudo_labels.features.values
    labels = known.labels
    loss = WithLabels(CountLoss(), labels.task)
    logits = head.logits(values)
    (plain,) = fit_path(values, labels, loss, [_PENALTY_ON_LABELS])
    scores = standardized(plain.logits(values)) + _WEIGHT_OF_HEAD * standardized(logits)
    scores = _SHARPNESS * standardized(scores + _WEIGHT_OF_NAMES * standardized(known.likeness))
    shares = labels.average_shares if known.samples else softmax(logits, 1).mean(0)
    probabilities = softmax(scores + offsets_for_shares(scores, shares + 1e-6), 1)
    probabilities[labels.rows] = labels.counts
    neighbours = np.c_[known.neighbours.by_vectors, np.arange(len(logits))]
    for _ in range(_STEPS):
        probabilities = mean_over(probabilities * known.weights[:, None], neighbours)
        probabilities /= probabilities.sum(1, keepdims=True)
        probabilities[labels.rows] = labels.counts
    rows = np.union1d(range(min(len(logits), _MOST_TEXTS)), labels.rows)
    bags = Bags.of_labels(rows, sharpened(sharpened(probabilities[rows])), labels.task)
    (spread,) = fit_path(values, bags, loss, [_PENALTY_ON_ALL])
    # It is made as sure as the searched head is.
    scale = centred(logits).std() / max(centred(spread.logits(values)).std(), 1e-6)
    spread = Linear(scale * spread.weight, scale * spread.bias)
    return Linear.average([head, spread], [len(labels) / known.class_count, known.class_count / _CLASSES_FOR_A_HALF])
