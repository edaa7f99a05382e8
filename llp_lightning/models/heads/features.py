"""The space in which a head is fitted by L-BFGS, and the way back from it to a ``Head``."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning._utils.errors import require
from llp_lightning.models.heads.head import Head
from llp_lightning.models.heads.linear import Linear, Rows, SparseRows
from llp_lightning.supervision.bags import Bags

Basis = Literal["total", "within", "none"]

# The covariance of more columns than this would take minutes to decompose.
_WIDEST_BASIS = 4096
# Where bags explain less of the variance than this, beyond chance, the two covariances are as good as one.
_LEAST_BETWEEN = 0.02


@dataclass(frozen=True)
class Features:
    """The texts' vectors as a head is fitted on them, and the bases in which its penalty may be taken.

    A basis stretches the directions in which vectors vary most, among all texts or within a bag. Topics and sentiments
    differ along those, so an L2 penalty needs fewer bags. It is the fourth root of the covariance, scaled to keep the
    mean squared length at 1.

    Attributes:
        values: A row of about unit length for each text.
        mean: What was taken from each vector before it was scaled, if anything.
    """

    values: Rows
    mean: Tensor | None = None

    @classmethod
    def in_place_of(cls, vectors: Rows, standardize: bool = True, mean: Tensor | None = None) -> "Features":
        """Centre and scale vectors in place, as they may be most of the memory in use. Sparse ones stay as they are.

        They are centred on their own mean, unless another is given.
        """
        if isinstance(vectors, SparseRows) or not standardize:
            return cls(vectors)
        mean = vectors.mean(0) if mean is None else mean.to(vectors.device)
        return cls(normalize(vectors.sub_(mean), dim=-1, out=vectors), mean)

    @cached_property
    def covariance(self) -> Tensor | None:
        """The values' covariance about zero, on the CPU. It is None for rows that are sparse or very wide."""
        if isinstance(self.values, SparseRows) or self.values.shape[1] > _WIDEST_BASIS:
            return None
        return (self.values.T @ self.values).cpu().double() / len(self.values)

    @cached_property
    def total_basis(self) -> Tensor | None:
        return None if self.covariance is None else self._basis(self.covariance)

    def bases(self, bags: Bags, only: Basis | None = None) -> dict[Basis, Tensor | None]:
        """Return the bases that are worth trying for these bags, the usual one first, or ``only`` that one."""
        if self.covariance is None or only == "none":
            require(only in (None, "none"), f"The basis {only!r} needs dense rows of up to {_WIDEST_BASIS:,} columns.")
            return {"none": None}
        found: dict[Basis, Tensor | None] = {"total": self.total_basis, "none": None}
        values = torch.as_tensor(self.values)
        bag = np.full(self.values.shape[0], len(bags))
        bag[bags.rows] = bags.index
        sums = torch.zeros(len(bags) + 1, values.shape[1]).index_add(0, torch.from_numpy(bag), values.cpu())[:-1]
        between = ((sums.T / torch.from_numpy(bags.sizes)) @ sums).double() / len(values)
        share = between.trace() / self.covariance.trace()
        if only == "within" or _LEAST_BETWEEN + len(bags) / len(values) < share < 1 - _LEAST_BETWEEN:
            found["within"] = self._basis(self.covariance - between)
        return {only: found[only]} if only else found

    def _basis(self, covariance: Tensor) -> Tensor:
        variances, directions = torch.linalg.eigh(covariance)
        basis = (directions * variances.clamp(min=0) ** 0.25) @ directions.T
        length = ((basis @ self.covariance) * basis).sum().sqrt()
        return (basis / length.clamp(min=1e-12)).float().to(self.values.device)

    def likeness(self, targets: Tensor) -> Tensor:
        """Return the weights that give a text's product with each of some vectors, in the total basis."""
        targets = targets.to(self.values.device)
        basis = self.total_basis
        return targets if basis is None else targets @ basis @ basis

    def toward(self, targets: Tensor) -> Tensor:
        """Return weights that score a text by how much liker it is to each vector than to the others.

        They are scaled so that the scores have a spread of 1.
        """
        weight = self.likeness(normalize(targets - targets.mean(0), dim=-1, eps=1e-4))
        spread = Linear(weight, weight.new_zeros(len(weight)))(self.values).square().mean().sqrt()
        return weight / spread.clamp(min=1e-2)

    def head(self, linear: Linear) -> Head:
        """Return the head that gives, from plain vectors, the logits that ``linear`` gives from features."""
        # A head that standardizes scales its vectors to length √D.
        weight = linear.weight if self.mean is None else linear.weight / math.sqrt(len(self.mean))
        center = weight.new_zeros(weight.shape[1]) if self.mean is None else self.mean
        return Head.of({"center": center, "linear.weight": weight, "linear.bias": linear.bias}, self.mean is not None)
