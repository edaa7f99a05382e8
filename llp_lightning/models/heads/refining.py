"""Improve a head by its own labels: sharpen them, fit linear discriminants to them, and repeat.

A bag gives only a number a class, but every text shows where the classes' clouds lie. This makes use of that.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import softmax
from torch import Tensor

from llp_lightning._utils.arrays import Floats
from llp_lightning.models.heads.linear import Linear
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts
from llp_lightning.supervision.tasks.task import Task

_ROUNDS = 2
_SHARPENING = 2.0
_SHRINKAGE = 0.2
# The refined head is right a little more often than the first, and keeps this share of its doubt.
_DOUBT = 0.9
_MOST_TEXTS_TO_CALIBRATE = 20_000
_SCALING_STEPS = 30


def self_train_lda(
    values: Tensor,
    covariance: Tensor,
    logits: Floats,
    to_labels: Callable[[Floats], Floats],
    task: Task,
    rounds: int,
    shrinkage: float,
    weights: Floats | None = None,
) -> Linear:
    """Turn logits into soft labels, fit discriminants to those, and go on from their logits.

    Args:
        values: A row of features for each text.
        covariance: That of the values, about zero.
        logits: The texts' logits to start from.
        to_labels: Gives soft labels for some logits. It may sharpen them, and make them meet known counts.
        task: Each of its separate choices gets discriminants of its own.
        rounds: How often discriminants are fitted.
        shrinkage: What is added to the classes' covariance, as a share of the mean variance.
        weights: How many times each text counts in its class's mean. By default once.
    """
    for _ in range(rounds):
        labels = to_labels(logits)
        choices = task.split_counts(labels, labels, np.ones(len(labels), np.int64))
        head = _joined(
            [_fit_discriminants(values, covariance, choice_labels, shrinkage, weights) for choice_labels, _ in choices],
            task,
        )
        logits = head.logits(values)
    return head


def _joined(heads: list[Linear], task: Task) -> Linear:
    """Make one head of those of a task's separate choices."""
    weight = torch.cat([task.class_logits(head.weight.T).T for head in heads])
    return Linear(weight, torch.cat([task.class_logits(head.bias) for head in heads]))


def _fit_discriminants(
    values: Tensor, covariance: Tensor, labels: Floats, shrinkage: float, weights: Floats | None
) -> Linear:
    """Return the best linear head for these soft labels, if each class's texts form a cloud of one shape."""

    def counts_and_means(labels: Floats) -> tuple[Tensor, Tensor]:
        soft = torch.from_numpy(labels).double()
        counts = soft.sum(0) + 0.5
        return counts, (soft.float().to(values.device).T @ values).cpu().double() / counts[:, None]

    counts, means = counts_and_means(labels)
    within = covariance - (means.T * counts) @ means / len(values)
    if weights is not None:
        _, means = counts_and_means(labels * weights[:, None])
    ridge = shrinkage * covariance.diag().mean().clamp(min=1e-12) * torch.eye(len(covariance))
    weight = torch.linalg.solve(within + ridge, means.T).T
    bias = counts.log() - (weight * means).sum(1) / 2
    return Linear(*((part - part.mean(0)).float().to(values.device) for part in (weight, bias)))


def refine_head(values: Tensor, covariance: Tensor, head: Linear, bags: Bags) -> Linear:
    """Give a head that was fitted to bags its second stage, for each of the task's separate choices."""
    if len(bags.rows) < len(values):
        # Held-out texts have no labels here, so their spread is no class's.
        values = values[torch.from_numpy(bags.rows).to(values.device)]
        bags = bags.renumbered()
        covariance = (values.T @ values).cpu().double() / len(values)
    task = bags.task
    choices = zip(task.split_logits(head.weight.T), task.split_logits(head.bias), bags.choices(), strict=True)
    return _joined(
        [_refine_choice(values, covariance, Linear(w.T, bias), choice_bags) for w, bias, choice_bags in choices], task
    )


def _refine_choice(values: Tensor, covariance: Tensor, head: Linear, bags: Bags) -> Linear:
    """Return the mean of ``head`` and its discriminants, about as sure as ``head`` and with the same overall shares."""

    def to_labels(logits: Floats) -> Floats:
        labels = condition_on_counts(_SHARPENING * logits[bags.rows], bags, tolerance=0.05, most_steps=15)
        return labels[bags.rows.argsort()]

    logits = head.logits(values)
    second = self_train_lda(values, covariance, logits, to_labels, bags.task, _ROUNDS, _SHRINKAGE)
    mean = Linear.average([head, second], [1, 1])
    sample = bags.rows[:: math.ceil(len(values) / _MOST_TEXTS_TO_CALIBRATE)]
    scale, offsets = _calibration(mean.logits(values)[sample], softmax(logits[sample], axis=1))
    return Linear(scale * mean.weight, scale * mean.bias + torch.from_numpy(offsets).to(mean.bias))


def _calibration(logits: Floats, target: Floats) -> tuple[float, Floats]:
    """Return the factor and each class's offset that give logits about the confidence and the mean of ``target``."""
    confidence = 1 - _DOUBT * (1 - target.max(1).mean())
    shares = target.mean(0) + 1e-12

    # The root finder needs the same answer whenever it asks about a scale, so this depends on nothing else.
    @cache
    def excess(scale: float) -> float:
        shifted = scale * logits + offsets_for_shares(scale * logits, shares)
        return float(softmax(shifted, axis=1).max(1).mean() - confidence)

    scale = scale_at_which_zero(excess, 1.0)
    return scale, offsets_for_shares(scale * logits, shares)


def scale_at_which_zero(excess: Callable[[float], float], most: float) -> float:
    """Return the scale from 0 to ``most`` at which a rising function is nearest to zero."""
    if excess(most) <= 0:
        return most
    return 0.0 if excess(0.0) >= 0 else brentq(excess, 0.0, most, xtol=5e-3)


def offsets_for_shares(logits: Floats, shares: Floats) -> Floats:
    """Find by iterative scaling what to add to each class's logits to bring the mean probabilities to ``shares``."""
    odds = softmax(logits, axis=1) + 1e-30
    factors = np.ones(len(shares))
    for _ in range(_SCALING_STEPS):
        factors = shares * len(odds) / (odds.T @ (1 / (odds @ factors)))
    return np.log(factors) - np.log(factors).mean()
