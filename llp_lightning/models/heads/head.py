"""The linear layer on top of an encoder."""

import math
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

_PROJECTION_RANK = 32


class Head(nn.Module):
    """Maps ``[N, D]`` vectors to ``[N, C]`` logits, in float32.

    Args:
        dimension: D.
        class_count: C.
        standardize: Whether vectors are centred on ``center`` and scaled to length √D first. A sentence encoder's
            vectors share a large mean, which hides their differences.
        project: Whether a trainable low-rank change of the vectors comes first, for SSC to act on when they are frozen.
    """

    center: Tensor

    def __init__(self, dimension: int, class_count: int, standardize: bool, project: bool = False) -> None:
        super().__init__()
        self.standardize = standardize
        self.register_buffer("center", torch.zeros(dimension))
        self.linear = nn.Linear(dimension, class_count)
        self.dropout = nn.Dropout(0.0)
        self.projection: nn.Sequential | None = None
        nn.init.normal_(self.linear.weight, std=0.02 / math.sqrt(dimension) if standardize else 0.02)
        nn.init.zeros_(self.linear.bias)
        if project:
            up = nn.Linear(_PROJECTION_RANK, dimension, bias=False)
            nn.init.zeros_(up.weight)
            self.projection = nn.Sequential(nn.Linear(dimension, _PROJECTION_RANK, bias=False), up)

    @classmethod
    def of(cls, state: dict[str, Tensor], standardize: bool) -> "Head":
        """Make a head without a projection from its weights, on the CPU."""
        class_count, dimension = state["linear.weight"].shape
        with torch.random.fork_rng(devices=[]):
            head = cls(dimension, class_count, standardize)
        head.load_state_dict(state)
        return head.eval()

    def features(self, vectors: Tensor) -> Tensor:
        """Return what the last layer reads: the vectors, standardised and projected if this head does so."""
        with torch.autocast(vectors.device.type, enabled=False):
            vectors = vectors.float()
            if self.standardize:
                vectors = normalize(vectors - self.center, dim=-1) * math.sqrt(len(self.center))
            return vectors if self.projection is None else vectors + self.projection(vectors)

    def logits(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.linear(self.dropout(features))

    def forward(self, vectors: Tensor) -> Tensor:
        return self.logits(self.features(vectors))

    @torch.no_grad()
    def folded_state(self) -> dict[str, Tensor]:
        """Return the weights of a head without a projection that gives the same logits."""
        weight = self.linear.weight
        if self.projection is not None:
            down, up = self.projection.parameters()
            weight = weight + weight @ up @ down
        state = {"center": self.center, "linear.weight": weight, "linear.bias": self.linear.bias}
        return {name: tensor.detach().cpu().clone() for name, tensor in state.items()}


def is_linear(head: nn.Module) -> TypeGuard[Head]:
    """Tell whether a head is ours as we make it, which :meth:`Head.folded_state` describes in full."""
    kinds = [type(part) for part in head.modules()]
    return (
        kinds[:3] == [Head, nn.Linear, nn.Dropout]
        and kinds[3:] in ([], [nn.Sequential, nn.Linear, nn.Linear])
        and "linear.bias" in head.state_dict()
    )
