"""Fit a linear head to bags by L-BFGS, along a path of penalties."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from llp_lightning._utils.arrays import Floats
from llp_lightning.losses import BagLoss, CountRanges, PredictedBags
from llp_lightning.losses.functional import bag_sum
from llp_lightning.models.heads.lbfgs import batched_lbfgs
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
    return fit_paths(features, [bags], loss, penalties, center, basis)[0]


def fit_paths(
    features: Rows,
    problems: Sequence[Bags],
    loss: BagLoss,
    penalties: Sequence[float],
    center: Tensor | None,
    basis: Tensor | None,
) -> list[list[Linear]]:
    """Do :func:`fit_path` for several sets of bags. They share each pass over the features, which is far faster."""
    device = features.device
    width = features.shape[1]
    losses_of = _SummedLosses(features, problems, loss)
    bag_counts = torch.tensor([len(bags) for bags in problems], device=device)

    def changes_in(points: Tensor) -> tuple[Tensor, Tensor]:
        """Each problem's point holds a row for each class: its u, and then its bias."""
        rows = points.view(len(problems), -1, width + 1)
        return _WEIGHT_UNIT * rows[..., :-1], rows[..., -1]

    def weights_of(changes: Tensor) -> Tensor:
        weights = changes if basis is None else changes @ basis
        return weights if center is None else center + weights

    def objective(penalty: float, points: Tensor) -> Tensor:
        changes, biases = changes_in(points)
        return (losses_of(weights_of(changes), biases) + penalty / 2 * changes.square().sum((1, 2))) / bag_counts

    starts = np.stack([bags.task.starting_bias(bags.counts.sum(0) + 0.5, len(bags.rows)) for bags in problems])
    points = pad(torch.from_numpy(starts).float()[..., None], (width, 0)).flatten(1).to(device)
    paths: list[list[Linear]] = [[] for _ in problems]
    for penalty in penalties:
        points = batched_lbfgs(partial(objective, penalty), points)
        changes, biases = changes_in(points)
        for path, weight, bias in zip(paths, weights_of(changes), biases, strict=True):
            path.append(Linear(weight, bias.contiguous()))
    return paths


class _SummedLosses:
    """Maps a head for each problem to the summed loss of that problem's bags. The loss is called once for all."""

    def __init__(self, features: Rows, problems: Sequence[Bags], loss: BagLoss) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(features.device)

        bags = reduce(Bags.joined, problems)
        owners = np.repeat(range(len(problems)), [len(problem) for problem in problems])
        used, places = np.unique(bags.rows, return_inverse=True)
        self._features = _take_rows(features, tensor(used))
        # Every head predicts every text that is used. These are the predictions that the problems need.
        self._needed = tensor(owners[bags.index] * len(used) + places)
        self._owners, self._index, self._rows = map(tensor, (owners, bags.index, bags.rows))
        self._bag_weights = 1 if loss.is_likelihood else tensor(bags.sizes)
        self._ranges = CountRanges.of(bags).to(features.device)
        self._loss = loss

    def __call__(self, weights: Tensor, biases: Tensor) -> Tensor:
        """``weights`` has the shape [problems, classes, dimensions], and ``biases`` [problems, classes]."""
        count, class_count = biases.shape
        # A row for each class, as a CPU is many times slower along a short last axis.
        all_heads = Linear(weights.transpose(0, 1).flatten(0, 1), biases.T.flatten())
        logits = all_heads(self._features).T.reshape(class_count, -1).gather(1, self._needed.expand(class_count, -1))
        losses = self._loss(PredictedBags(logits.T, self._index, self._ranges, rows=self._rows))
        return bag_sum(losses * self._bag_weights, self._owners, count)


def _take_rows(features: Rows, rows: Tensor) -> Rows:
    """Copy some rows. Dense ones are laid out by column, which some CPUs multiply several times as fast."""
    if isinstance(features, SparseRows):
        return features[rows]
    taken = features.new_empty(features.shape[1], len(rows)).T
    for part, part_rows in zip(taken.split(_ROWS_A_COPY), rows.split(_ROWS_A_COPY), strict=True):
        part.copy_(features[part_rows])
    return taken
