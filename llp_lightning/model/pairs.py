"""One vector for a pair of texts that were encoded apart."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def compared(vectors: Tensor) -> Tensor:
    """``[2N, D]``, each pair's two vectors in turn, to ``[N, 3D + 1]``: u, v, |u − v| and ‖u − v‖, at unit length.

    >>> compared(torch.tensor([[2.0], [-3.0]]))
    tensor([[ 1., -1.,  2.,  2.]])
    """
    unit = normalize(vectors.float(), dim=-1)
    first, second = unit[0::2], unit[1::2]
    difference = first - second
    return torch.cat([first, second, difference.abs(), difference.norm(dim=-1, keepdim=True)], -1)


def compared_dimension(dimension: int) -> int:
    return 3 * dimension + 1
