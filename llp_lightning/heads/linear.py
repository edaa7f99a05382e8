"""Fit a linear head to bags by L-BFGS, along a path of penalties."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from llp_lightning.common.arrays import Floats
from llp_lightning.losses import BagLoss, CountRanges, PredictedBags
from llp_lightning.supervision import Bags


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix, as CSR in float32, that can stand where a tensor of features does.

    torch's own sparse tensors cannot take rows, and sort at every backward pass.
    """

    matrix: Any
    device: ClassVar = torch.device("cpu")

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __getitem__(self, rows: Tensor) -> "SparseRows":
        return SparseRows(self.matrix[rows.numpy()])

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self.matrix, dense)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Any, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return torch.from_numpy(matrix @ dense.detach().numpy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(ctx.matrix.T @ gradient.numpy())


Rows = Tensor | SparseRows

_MOST_ITERATIONS = 25
_ROWS_A_COPY = 256
# Weights are optimised in this unit, which makes a step in them about as strong as one in the bias.
_WEIGHT_UNIT = 10.0


@dataclass(frozen=True)
class Linear:
    """A linear head, whose ``weight`` has the shape [classes, dimensions].

    For few classes, BLAS is five times slower on the transposed layout.
    """

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Rows) -> Tensor:
        if isinstance(features, SparseRows):
            return features @ self.weight.T + self.bias
        return torch.addmm(self.bias[:, None], self.weight, features.T).T

    def logits(self, features: Rows) -> Floats:
        """Return the logits as an array, with shape [texts, classes]."""
        return self(features).cpu().double().numpy()

    @staticmethod
    def average(heads: list["Linear"], weights: list[float]) -> "Linear":
        """Return the weighted mean of some heads."""
        parts = [(head, weight / sum(weights)) for head, weight in zip(heads, weights, strict=True)]
        weight = torch.stack([head.weight * share for head, share in parts]).sum(0)
        return Linear(weight, torch.stack([head.bias * share for head, share in parts]).sum(0))


def predict_bags(head: Linear, features: Rows, bags: Bags) -> PredictedBags:
    """Predict the bags' texts. ``features`` has a row for each text that ``bags.rows`` may point at."""
    rows, index = (torch.from_numpy(array).to(features.device) for array in (bags.rows, bags.index))
    return PredictedBags(head(features[rows]), index, CountRanges.of(bags), rows=rows)


def fit_path(
    features: Rows,
    bags: Bags,
    loss: BagLoss,
    penalties: Sequence[float],
    center: Tensor | None = None,
    basis: Tensor | None = None,
) -> list[Linear]:
    """Fit a head for each penalty, by minimising the bags' summed loss + penalty / 2 · ‖u‖².

    A head's weight is ``center + u @ basis``, so the penalty pulls it toward ``center``. Features should have about
    unit length. Each fit starts from the one before, so give the strongest penalty first.
    """
    device = features.device
    rows, index = (torch.from_numpy(array).to(device) for array in (bags.rows, bags.index))
    features = _take_rows(features, rows)
    ranges = CountRanges.of(bags).to(device)
    bag_weights = torch.ones(len(bags)) if loss.is_likelihood else torch.from_numpy(bags.sizes).float()
    bag_weights = bag_weights.to(device)
    bias = bags.task.starting_bias(bags.counts.sum(0) + 0.5, len(rows))
    zero = torch.zeros(len(bias), features.shape[1], device=device)
    origin = zero if center is None else center

    def head_of(change: Linear) -> Linear:
        return Linear(origin + (change.weight if basis is None else change.weight @ basis), change.bias)

    def minimum(start: Linear, penalty: float) -> Linear:
        def objective(change: Linear) -> Tensor:
            losses = loss(PredictedBags(head_of(change)(features), index, ranges, rows=rows))
            return (losses @ bag_weights + penalty / 2 * change.weight.square().sum()) / len(bags)

        return _minimize(objective, start)

    path = []
    change = Linear(zero, torch.from_numpy(bias).float().to(device))
    for penalty in penalties:
        change = minimum(change, penalty)
        path.append(head_of(change))
    return path


def _take_rows(features: Rows, rows: Tensor) -> Rows:
    """Copy some rows. Dense ones are laid out by column, which some CPUs multiply several times as fast."""
    if isinstance(features, SparseRows):
        return features[rows]
    taken = features.new_empty(features.shape[1], len(rows)).T
    for part, own in zip(taken.split(_ROWS_A_COPY), rows.split(_ROWS_A_COPY), strict=True):
        part.copy_(features[own])
    return taken


def _minimize(objective: Callable[[Linear], Tensor], start: Linear) -> Linear:
    scaled = (start.weight / _WEIGHT_UNIT).contiguous().requires_grad_()
    bias = start.bias.clone().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [scaled, bias],
        max_iter=_MOST_ITERATIONS,
        history_size=10,
        tolerance_grad=1e-4,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        value = objective(Linear(scaled * _WEIGHT_UNIT, bias))
        value.backward()
        return value

    optimizer.step(evaluate)
    return Linear(scaled.detach() * _WEIGHT_UNIT, bias.detach())
