"""Linear discriminants: the best linear head if each class's texts form a cloud of one shape."""

import numpy as np
import torch
from torch import Tensor

from llp_lightning.heads.linear import Linear


def discriminants(values: Tensor, covariance: Tensor, labels: np.ndarray, shrinkage: float) -> Linear:
    """From ``[N, D]`` values, their covariance about zero, and soft ``[N, C]`` labels.

    ``shrinkage`` is added to the classes' covariance, as a share of the mean variance.
    """
    soft = torch.from_numpy(labels).double()
    counts = soft.sum(0) + 0.5
    means = (soft.float().to(values.device).T @ values).cpu().double() / counts[:, None]
    within = covariance - (means.T * counts) @ means / len(values)
    ridge = shrinkage * covariance.diag().mean().clamp(min=1e-12) * torch.eye(len(covariance))
    weight = torch.linalg.solve(within + ridge, means.T).T
    bias = counts.log() - (weight * means).sum(1) / 2
    return Linear(*((part - part.mean(0)).float().to(values.device) for part in (weight, bias)))
