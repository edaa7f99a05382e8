"""How far a model's shares are off on groups that it never saw, beside always guessing the average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from llp_lightning.data.batches import count_ranges
from llp_lightning.errors import counted
from llp_lightning.losses.functional import nearest_counts
from llp_lightning.supervision.bags import Bags, Floats


def average_shares(bags: Bags) -> Floats:
    """``[C]``, each class's share of all the bags' texts."""
    return bags.counts.sum(0) / bags.sizes.sum()


def errors_of_shares(shares: Floats, bags: Bags) -> Floats:
    """``[B]``, how far ``[B, C]`` or ``[C]`` shares lie from what the bags allow, as a total variation distance."""
    predicted = torch.from_numpy(shares * bags.sizes[:, None]).float()
    ranges = count_ranges(bags)
    return (predicted - nearest_counts(predicted, ranges.lower, ranges.upper)).abs().sum(1).numpy() / (2 * bags.sizes)


@dataclass(frozen=True)
class HeldOut:
    """``errors`` are the model's and ``constant_errors`` the average's, for each of the ``bags``."""

    bags: Bags
    errors: Floats
    constant_errors: Floats

    @property
    def error(self) -> float:
        return float(np.average(self.errors, weights=self.bags.sizes))

    @property
    def constant_error(self) -> float:
        return float(np.average(self.constant_errors, weights=self.bags.sizes))

    def sentence(self) -> str:
        return (
            f"On {counted(len(self.bags), 'held-out group')}, the predicted shares are off by {100 * self.error:.1f} "
            f"points on average. Always guessing the average is off by {100 * self.constant_error:.1f}."
        )

    def metrics(self) -> dict[str, Any]:
        return {
            "held_out_groups": len(self.bags),
            "held_out_share_error": self.error,
            "constant_share_error": self.constant_error,
        }
