"""Heads that agree with the weak signals. They are a search's centres, or the model itself if nothing else is known."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from llp_lightning._utils.arrays import Floats
from llp_lightning.losses.builtin import CountLoss, WithLabels
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import Linear, fit_path
from llp_lightning.models.heads.refining import offsets_for_shares, scale_at_which_zero
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks.task import LABEL_WEIGHT, Task
from llp_lightning.training.pseudo_labels import PseudoLabels

# More pseudo-labels than this make a head no better, only slower.
_MOST_TEXTS = 20_000
# The penalty grows with the pseudo-labels' number, as more of them make a signal no surer.
_PENALTY_A_TEXT = 2e-4 * LABEL_WEIGHT
# Each non-answer counts as this share of the texts.
_SHARE_A_NON_ANSWER = 0.004
# Guesses are surer than they are right, as each round learns from the last. They are wrong about this often where
# they have no doubt at all, and this many times as often as they doubt.
_HIDDEN_DOUBT = 0.085
_MISTAKES_A_DOUBT = 1.4
# A head that is no surer than chance would have no labels left, so it keeps this part of its lead over that.
_LEAST_LEAD = 0.2
_MOST_SHARPENING = 4.0


def weights_of_prompts(words: Sequence[str | None], task: Task, embed: Embed, features: Features) -> Tensor:
    """Return the weights of a head that scores a text by its likeness to each class's words.

    The class of the remaining texts has no words, and lies between the others.
    """
    known = embed([prompt for prompt in words if prompt is not None])
    vectors = iter(known)
    targets = torch.stack([known.mean(0) if prompt is None else next(vectors) for prompt in words])
    return task.likeness_factor * features.toward(targets)


def head_of(pseudo_labels: PseudoLabels) -> Linear:
    """Fit a logistic head to the label model's guesses, on its features."""
    task, features, probabilities = (
        pseudo_labels.corpus.task,
        pseudo_labels.features,
        pseudo_labels.guesses.probabilities,
    )
    # Each text is drawn as often as its weight says.
    ends = np.cumsum(pseudo_labels.known.weights)
    rows = np.searchsorted(ends, np.arange(0.5, ends[-1], max(1, ends[-1] / _MOST_TEXTS)))
    non_answers = pseudo_labels.non_answers.repeat(math.ceil(_SHARE_A_NON_ANSWER * len(rows)), 1)
    values = torch.cat([torch.as_tensor(features.values)[rows], non_answers])
    bags = Bags.of_labels(np.arange(len(values)), np.pad(probabilities[rows], ((0, len(non_answers)), (0, 0))), task)
    penalty = _PENALTY_A_TEXT * len(rows) / task.penalty_divisor(probabilities.shape[1])
    return fit_path(values, bags, WithLabels(CountLoss(), task), [penalty], basis=features.total_basis)[0]


def calibrated_as_guesses(head: Linear, logits: Floats, pseudo_labels: PseudoLabels) -> Linear:
    """Give a head the guesses' shares and an honest confidence, by its ``logits`` for the first distinct texts."""
    if not pseudo_labels.corpus.task.picks_one_class:
        return head
    guesses = pseudo_labels.guesses.probabilities[: len(logits)]
    confidence = guesses.max(1).mean()

    def scale_for(logits: Floats, wanted: float) -> float:
        return scale_at_which_zero(lambda scale: softmax(scale * logits, 1).max(1).mean() - wanted, _MOST_SHARPENING)

    # The shares are met at the guesses' own confidence. The doubt comes last, so that it changes no label.
    sharpening = scale_for(logits, confidence)
    offsets = offsets_for_shares(sharpening * logits, guesses.mean(0) + 1e-12)
    doubt = 1 - pseudo_labels.guesses.unaided.max(1).mean()
    honest = min(1 - _HIDDEN_DOUBT - _MISTAKES_A_DOUBT * doubt, pseudo_labels.agreement_with_prompts())
    honest = max(honest, _LEAST_LEAD * (1 - doubt) + (1 - _LEAST_LEAD) / logits.shape[1])
    softening = scale_for(sharpening * logits + offsets, honest)
    bias = sharpening * head.bias + torch.from_numpy(offsets).to(head.bias)
    return Linear(softening * sharpening * head.weight, softening * bias)
