"""The losses as functions of tensors. N texts, B bags, C classes, D dimensions; each returns ``[B]``.

``bag`` holds each row's bag, from 0 to ``bag_count - 1``, in any order.
Equation numbers are those of Chauhan, Wang and Wang, "Learning under Label Proportions for Text Classification".
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

# Keeps the variance above zero for sure predictions, and stands in for the gap between whole counts.
_VARIANCE_FLOOR = 0.25
# Below this a difference in shares counts as none, which bounds TV*'s gradient for alpha < 1.
_NO_DIFFERENCE = 1e-12
# TV* grows like C^(2/alpha). Above this it would overflow float32 when a gradient's norm is taken.
_LARGEST_LOG_TV = math.log(1e12)


def dllp(log_predicted: Tensor, target: Tensor) -> Tensor:
    """Compute KL(target ‖ predicted) in nats, from log shares and shares of shape [B, C].

    >>> dllp(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[1.0, 0.0]]))
    tensor([0.6931])
    """
    return (torch.xlogy(target, target) - target * log_predicted).sum(-1)


def tv_star(predicted: Tensor, target: Tensor, alpha: float) -> Tensor:
    """Compute equation 3, ½ (Σ_c |target_c − predicted_c|^α)^(2/α), from shares of shape [B, C].

    The gradient at a zero difference is 0. A value above 10¹², which takes a tiny α, is scaled down to that along
    with its gradient.

    >>> tv_star(torch.tensor([[0.5, 0.5]]), torch.tensor([[0.9, 0.1]]), alpha=1)
    tensor([0.3200])
    """
    difference = (predicted - target).abs()
    differs = difference > _NO_DIFFERENCE
    any_differs = differs.any(-1)
    # In logs, so that no power under- or overflows. Masked entries get harmless inputs: 0 × inf would be NaN.
    log_powers = (alpha * difference.where(differs, 1.0).log()).where(differs | ~any_differs[..., None], -torch.inf)
    log_value = (2 / alpha) * log_powers.logsumexp(-1) - math.log(2)
    capped = log_value.detach().clamp(max=_LARGEST_LOG_TV) + (log_value - log_value.detach())
    return capped.exp() * any_differs


def count_nll(mean: Tensor, variance: Tensor, target: Tensor) -> Tensor:
    """Compute −log N(target; mean, variance + ¼) in nats, summed over the classes, from counts of shape [B, C].

    >>> count_nll(torch.tensor([[2.0]]), torch.tensor([[0.75]]), torch.tensor([[3.0]]))
    tensor([1.4189])
    """
    variance = variance + _VARIANCE_FLOOR
    return 0.5 * ((target - mean).square() / variance + (2 * math.pi * variance).log()).sum(-1)


def ssc(embeddings: Tensor, bag: Tensor, bag_count: int, max_texts: int = 256) -> Tensor:
    """Compute equation 5, the mean over a bag's texts j of log Σ_k exp(cos(e_j, e_k)) − 1, from [N, D] embeddings.

    The cost is quadratic, so a bag of over ``max_texts`` is sampled.

    >>> ssc(torch.eye(2), torch.tensor([0, 0]), 1)
    tensor([0.3133])
    """
    rows = bag_grid(bag, bag_count, max_texts)
    present = rows >= 0
    directions = normalize(embeddings[rows], dim=-1, eps=1e-6)
    cosines = directions @ directions.mT
    per_text = cosines.masked_fill(~present[:, None, :], -torch.inf).logsumexp(-1) - cosines.diagonal(dim1=1, dim2=2)
    return (per_text * present).sum(-1) / present.sum(-1)


@torch.no_grad()
def nearest_counts(predicted: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """Return the [B, C] counts within the ranges that have the prediction's total and lie nearest to it.

    >>> nearest_counts(torch.tensor([[6.0, 3.0, 1.0]]), torch.zeros(1, 3), torch.tensor([[4.0, 10.0, 10.0]]))
    tensor([[4., 4., 2.]])
    """
    # On a GPU, asking would stall the step.
    if lower.is_cpu and torch.equal(lower, upper):
        return lower
    # The answer is clamp(predicted + shift). Its total is piecewise linear in the shift: each class adds 1 to the
    # slope on leaving its lower bound, and takes it away on reaching its upper bound.
    knots, order = torch.cat([lower - predicted, upper - predicted], -1).sort(stable=True)
    slopes = torch.where(order < predicted.shape[-1], 1, -1).cumsum(-1)[:, :-1]
    widths = knots.diff()
    gains = slopes * widths
    missing = (predicted - lower).sum(-1, keepdim=True) - (gains.cumsum(-1) - gains)
    advances = torch.where(slopes > 0, missing / slopes.clamp(min=1), widths * (missing > 0))
    shift = knots[:, :1] + advances.clamp(min=0).minimum(widths).sum(-1, keepdim=True)
    in_range = ((lower <= predicted) & (predicted <= upper)).all(-1, keepdim=True)
    return predicted.where(in_range, (predicted + shift).clamp(lower, upper))


def bag_sum(values: Tensor, bag: Tensor, bag_count: int) -> Tensor:
    """Sum ``[N, ...]`` to ``[B, ...]``.

    >>> bag_sum(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2., 5.])
    """
    # A float32 running sum over 100,000 rows drifts by whole counts. Apple's GPUs have no float64.
    wide = values if values.device.type == "mps" else values.double()
    return wide.new_zeros((bag_count, *values.shape[1:])).index_add(0, bag, wide).to(values.dtype)


def bag_sizes(bag: Tensor, bag_count: int) -> Tensor:
    """Count each bag's texts. Unlike ``torch.bincount``, this does not make the host wait for a GPU."""
    return bag.new_zeros(bag_count).index_add(0, bag, torch.ones_like(bag))


def bag_logsumexp(values: Tensor, bag: Tensor, bag_count: int) -> Tensor:
    """Return the log of each bag's sum of ``exp(values)``, from [N, C] to [B, C], without underflow."""
    peaks = values.new_full((bag_count, values.shape[1]), -torch.inf)
    peaks = peaks.scatter_reduce(0, bag[:, None].expand_as(values), values.detach(), "amax")
    return bag_sum((values - peaks[bag]).exp(), bag, bag_count).log() + peaks


def bag_grid(bag: Tensor, bag_count: int, most: int) -> Tensor:
    """Return each bag's row numbers as a [B, K] grid, padded with -1. A bag of over ``most`` rows is sampled."""
    sizes = bag_sizes(bag, bag_count)
    # On a GPU, a bound on the largest bag costs less than waiting for its size.
    largest = int(sizes.max()) if bag.is_cpu else len(bag) - bag_count + 1
    rows = (torch.randperm if largest > most else torch.arange)(len(bag), device=bag.device)
    rows = rows[bag[rows].argsort(stable=True)]
    places = torch.arange(min(largest, most), device=bag.device)
    starts = sizes.cumsum(0) - sizes
    return rows[(starts[:, None] + places).clamp(max=len(bag) - 1)].where(places < sizes[:, None], -1)
