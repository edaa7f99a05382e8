"""Fit a linear head to bags by L-BFGS, along a path of penalties."""

from dataclasses import dataclass

import torch
from torch import Tensor

from llp_lightning.data.batches import count_ranges
from llp_lightning.losses import BagLoss, PredictedBags
from llp_lightning.supervision import Bags

_ITERATIONS = 25
# Weights are optimised in this unit, which makes a step in them about as strong as one in the bias.
_WEIGHT_UNIT = 10.0


@dataclass(frozen=True)
class Linear:
    """``weight`` is ``[D, C]`` and ``bias`` is ``[C]``."""

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return torch.addmm(self.bias, features, self.weight)

    @staticmethod
    def average(heads: list["Linear"], weights: list[float]) -> "Linear":
        parts = [(head, weight / sum(weights)) for head, weight in zip(heads, weights, strict=True)]
        return Linear(*(torch.stack([getattr(h, name) * w for h, w in parts]).sum(0) for name in ("weight", "bias")))


def emphasis(features: Tensor) -> Tensor:
    """``[D, D]``, a change of basis that stretches the directions in which centred features vary most.

    Classes tend to differ along those, so an L2 penalty in this basis needs fewer bags. It is the fourth root of
    the covariance, scaled to keep the features' mean squared length at 1.
    """
    variances, directions = torch.linalg.eigh((features.T @ features).cpu().double() / len(features))
    variances = variances.clamp(min=0)
    stretch = variances**0.25 / (variances**1.5).sum().sqrt().clamp(min=1e-12)
    return ((directions * stretch) @ directions.T).to(features)


def predict_bags(head: Linear, features: Tensor, bags: Bags) -> PredictedBags:
    """``features`` has a row for each text that ``bags.rows`` may point at."""
    rows, index = (torch.from_numpy(array).to(features.device) for array in (bags.rows, bags.index))
    return PredictedBags(head(features)[rows], index, count_ranges(bags))


def fit_linear(
    features: Tensor,
    bags: Bags,
    loss: BagLoss,
    strength: float,
    start: Linear | None = None,
    center: Tensor | None = None,
) -> Linear:
    """Minimise Σ_bags loss + strength/2 · ‖weight − center‖², on features of about unit length."""
    device = features.device
    rows, index = (torch.from_numpy(array).to(device) for array in (bags.rows, bags.index))
    features, ranges = features[rows], count_ranges(bags).to(device)
    bag_weights = torch.ones(len(bags)) if loss.is_likelihood else torch.from_numpy(bags.sizes).float()
    bag_weights = bag_weights.to(device)
    center = features.new_zeros(features.shape[1], bags.lower.shape[1]) if center is None else center
    if start is None:
        log_counts = torch.from_numpy(bags.counts.sum(0) + 0.5).float().log().to(device)
        start = Linear(center, log_counts - log_counts.mean())
    scaled, bias = (start.weight / _WEIGHT_UNIT).requires_grad_(), start.bias.clone().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [scaled, bias],
        max_iter=_ITERATIONS,
        history_size=10,
        tolerance_grad=1e-4,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        weight = scaled * _WEIGHT_UNIT
        losses = loss(PredictedBags(Linear(weight, bias)(features), index, ranges))
        total = (losses @ bag_weights + strength / 2 * (weight - center).square().sum()) / len(bags)
        total.backward()
        return total

    optimizer.step(objective)
    return Linear(scaled.detach() * _WEIGHT_UNIT, bias.detach())
