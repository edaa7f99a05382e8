"""Heads that agree with a signal. They are a search's centres, or the model itself if nothing else is known."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from llp_lightning._utils.arrays import NO_LABEL, Integers
from llp_lightning.evidence.signals import ClassPrompts, WeakLabels, WeakSignal, covers_all_classes
from llp_lightning.losses.builtin import CountLoss, WithLabels
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import Linear, fit_path
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.tasks.task import LABEL_WEIGHT, Task

# Gives a class's centroid about the weight of a fitted head.
_CENTROID_SCALE = 10.0
# The penalty on a head that is fitted to votes grows with their number, as more of them make a signal no surer.
_PENALTY_A_VOTE = 5e-4 * LABEL_WEIGHT


def weights_of_signal(signal: WeakSignal, task: Task, embed: Embed, rows: Integers, features: Features) -> Tensor:
    """Return the weights of a head that agrees with a signal. ``features`` are those of the corpus's ``rows``."""
    if isinstance(signal, ClassPrompts):
        return task.likeness_factor * features.toward(_vectors_of_words(signal.words, embed))
    return head_of_votes(cast(WeakLabels, signal), task, rows, features).weight


def head_of_votes(votes: WeakLabels, task: Task, rows: Integers, features: Features) -> Linear:
    """Fit a head to some votes. ``features`` are those of the corpus's ``rows``."""
    values = torch.as_tensor(features.values)
    class_count = votes.scores.shape[1]
    bags = votes.of_rows(rows).as_bags(task, np.arange(len(rows)))
    if len(bags) and (not task.picks_one_class or covers_all_classes(votes.labels, class_count)):
        loss = WithLabels(CountLoss(), task)
        return fit_path(values, bags, loss, [_PENALTY_A_VOTE * len(bags)], basis=features.total_basis)[0]
    # A classifier would take every text for one of the classes that have votes, so their centroids stand in for it.
    labels = votes.labels[rows]
    centroids = values.new_zeros(class_count, values.shape[1])
    for number in np.unique(labels[labels != NO_LABEL]):
        centroids[number] = _CENTROID_SCALE * values[torch.from_numpy(labels == number)].mean(0)
    return Linear(features.likeness(centroids), values.new_zeros(class_count))


def _vectors_of_words(words: Sequence[str | None], embed: Embed) -> Tensor:
    """Return a vector for each class. That of the remaining texts, which has no words, lies between the others."""
    known = embed([prompt for prompt in words if prompt is not None])
    vectors = iter(known)
    return torch.stack([known.mean(0) if prompt is None else next(vectors) for prompt in words])
