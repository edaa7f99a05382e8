"""A second stage for a head: linear discriminants, fitted to the labels that the head and the bags' counts imply.

The bags give a number a class each, but every text shows where the classes' clouds lie. This stage uses that.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import softmax
from torch import Tensor

from llp_lightning.common.arrays import Floats
from llp_lightning.heads.discriminants import discriminants
from llp_lightning.heads.linear import Linear
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import conditioned

# The result is right a little more often than the head, and keeps this share of its doubt.
_DOUBT = 0.9
_ROUNDS, _SHARPENING = 2, 2.0
_SHRINKAGE = 0.2
_TEXTS_CALIBRATED = 20_000
_SCALING_STEPS = 30


def refined(values: Tensor, covariance: Tensor, head: Linear, bags: Bags) -> Linear:
    """The mean of ``head`` and the discriminants, about as sure as ``head``, and with the same overall shares."""
    if len(bags.rows) < len(values):
        # Held-out texts have no labels here, so their spread is no class's.
        values, bags = (
            values[torch.from_numpy(bags.rows).to(values.device)],
            replace(bags, rows=np.arange(len(bags.rows))),
        )
        covariance = (values.T @ values).cpu().double() / len(values)
    if bags.multi_label:
        both = torch.tensor([-0.5, 0.5], device=values.device)
        apart = [
            refined(values, covariance, Linear(both[:, None] * weight, both * bias), bags.of_class(number))
            for number, (weight, bias) in enumerate(zip(head.weight, head.bias, strict=True))
        ]
        return Linear(
            torch.cat([own.weight.diff(dim=0) for own in apart]), torch.cat([own.bias.diff() for own in apart])
        )

    def logits(of: Linear) -> Floats:
        return of(values).cpu().double().numpy()[bags.rows]

    second = head
    for _ in range(_ROUNDS):
        labels = conditioned(_SHARPENING * logits(second), bags, tolerance=0.05, most_steps=15)
        second = discriminants(values, covariance, labels[bags.rows.argsort()], _SHRINKAGE)
    mean = Linear.average([head, second], [1, 1])
    step = -(-len(values) // _TEXTS_CALIBRATED)
    scale, offsets = _calibration(logits(mean)[::step], softmax(logits(head)[::step], axis=1))
    return Linear(scale * mean.weight, scale * mean.bias + torch.from_numpy(offsets).to(mean.bias))


def _calibration(logits: Floats, target: Floats) -> tuple[float, Floats]:
    """The factor and the ``[C]`` offsets that give logits about the confidence, and the mean, of ``target``."""
    confidence = 1 - _DOUBT * (1 - target.max(1).mean())
    shares = target.mean(0) + 1e-12

    # The root finder needs the same answer whenever it asks about a scale, so this depends on nothing else.
    @cache
    def excess(scale: float) -> float:
        shifted = scale * logits + _offsets_for_shares(scale * logits, shares)
        return float(softmax(shifted, axis=1).max(1).mean() - confidence)

    if excess(1.0) <= 0:
        scale = 1.0
    elif excess(0.0) >= 0:
        scale = 0.0
    else:
        scale = brentq(excess, 0.0, 1.0, xtol=5e-3)
    return scale, _offsets_for_shares(scale * logits, shares)


def _offsets_for_shares(logits: Floats, shares: Floats) -> Floats:
    """What to add to each class's logits to bring the mean probabilities near ``shares``, by iterative scaling."""
    odds = softmax(logits, axis=1) + 1e-30
    factors = np.ones(len(shares))
    for _ in range(_SCALING_STEPS):
        factors = shares * len(odds) / (odds.T @ (1 / (odds @ factors)))
    return np.log(factors) - np.log(factors).mean()
