"""The space in which a head is fitted by L-BFGS, and the way back from it to a ``Head``."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning.encoders import Head
from llp_lightning.training.linear import Linear

_ROWS_A_BLOCK = 16_384


@dataclass(frozen=True)
class Features:
    """``values`` are ``[N, D]`` vectors less their ``mean``, at unit length, times the ``[D, D]`` ``basis``.

    The basis stretches the directions in which vectors vary most. Classes tend to differ along those, so an L2 penalty
    needs fewer bags. It is the fourth root of the covariance, scaled to keep the mean squared length at 1.
    """

    values: Tensor
    mean: Tensor
    basis: Tensor

    @classmethod
    def replacing(cls, vectors: Tensor) -> "Features":
        """Works in place, as ``vectors`` may be most of the memory in use."""
        mean = vectors.mean(0)
        normalize(vectors.sub_(mean), dim=-1, out=vectors)
        variances, directions = torch.linalg.eigh((vectors.T @ vectors).cpu().double() / len(vectors))
        variances = variances.clamp(min=0)
        stretch = variances**0.25 / (variances**1.5).sum().sqrt().clamp(min=1e-12)
        basis = ((directions * stretch) @ directions.T).to(vectors)
        for block in vectors.split(_ROWS_A_BLOCK):
            block.copy_(block @ basis)
        return cls(vectors, mean, basis)

    def toward(self, targets: Tensor) -> Tensor:
        """``[C, D]`` weights that score a text by its likeness to each of C vectors. The scores' spread is 1."""
        weight = normalize(targets.to(self.basis) - targets.mean(0).to(self.basis), dim=-1, eps=1e-4) @ self.basis
        spread = (self.values @ weight.T).square().mean().sqrt()
        return weight / spread.clamp(min=1e-2)

    def install(self, linear: Linear, head: Head) -> None:
        """Make ``head`` give, from plain vectors, the logits that ``linear`` gives from features."""
        head.standardize = True
        head.center.copy_(self.mean)
        # The head's own features have length √D.
        weight = linear.weight @ self.basis / math.sqrt(len(self.basis))
        head.linear.load_state_dict({"weight": weight, "bias": linear.bias})
