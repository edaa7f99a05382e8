"""A SciPy sparse matrix in the place of a tensor of features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor


@dataclass(frozen=True)
class SparseRows:
    """``matrix`` is CSR, in float32. torch's own sparse tensors cannot take rows, and sort at every backward pass."""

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
