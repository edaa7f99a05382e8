"""The space in which a head is fitted by L-BFGS, and the way back from it to a ``Head``."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning.heads.head import Head
from llp_lightning.heads.linear import Linear, Rows, SparseRows

_ROWS_A_BLOCK = 16_384
# The covariance of more columns than this would take minutes to decompose.
_WIDEST_BASIS = 4096


@dataclass(frozen=True)
class Features:
    """``values`` are ``[N, D]`` vectors of about unit length, times the ``[D, D]`` ``basis`` if there is one.

    With a ``mean``, each vector had it taken away and was then scaled to unit length.
    The basis stretches the directions in which vectors vary most. Classes tend to differ along those, so an L2 penalty
    needs fewer bags. It is the fourth root of the covariance, scaled to keep the mean squared length at 1.
    """

    values: Rows
    mean: Tensor | None = None
    basis: Tensor | None = None

    @classmethod
    def replacing(cls, vectors: Rows, standardize: bool = True) -> "Features":
        """Works in place, as ``vectors`` may be most of the memory in use. Sparse ones stay as they are."""
        if isinstance(vectors, SparseRows):
            return cls(vectors)
        mean = vectors.mean(0) if standardize else None
        if mean is not None:
            normalize(vectors.sub_(mean), dim=-1, out=vectors)
        if vectors.shape[1] > _WIDEST_BASIS:
            return cls(vectors, mean)
        variances, directions = torch.linalg.eigh((vectors.T @ vectors).cpu().double() / len(vectors))
        variances = variances.clamp(min=0)
        stretch = variances**0.25 / (variances**1.5).sum().sqrt().clamp(min=1e-12)
        basis = ((directions * stretch) @ directions.T).to(vectors)
        for block in vectors.split(_ROWS_A_BLOCK):
            block.copy_(block @ basis)
        return cls(vectors, mean, basis)

    def toward(self, targets: Tensor) -> Tensor:
        """``[C, D]`` weights that score a text by its likeness to each of C vectors. The scores' spread is 1."""
        weight = self._stretched(normalize(targets - targets.mean(0), dim=-1, eps=1e-4).to(self.values.device))
        spread = Linear(weight, weight.new_zeros(len(weight)))(self.values).square().mean().sqrt()
        return weight / spread.clamp(min=1e-2)

    def head(self, linear: Linear) -> Head:
        """The head that gives, from plain vectors, the logits that ``linear`` gives from features."""
        weight = self._stretched(linear.weight)
        # A head that standardizes scales its vectors to length √D.
        weight = weight if self.mean is None else weight / math.sqrt(len(self.mean))
        center = weight.new_zeros(weight.shape[1]) if self.mean is None else self.mean
        return Head.of({"center": center, "linear.weight": weight, "linear.bias": linear.bias}, self.mean is not None)

    def _stretched(self, weight: Tensor) -> Tensor:
        return weight if self.basis is None else weight @ self.basis
