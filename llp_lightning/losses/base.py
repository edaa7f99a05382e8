"""The base class of all losses."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from llp_lightning._utils.class_paths import Described
from llp_lightning._utils.errors import InputError
from llp_lightning.losses.bags import PredictedBags


class ShapeError(InputError, AssertionError):
    """A loss gave the wrong shape. In a fit that is a user's mistake, and in ``check_loss`` a failed check."""


class BagLoss(Described, nn.Module, ABC):
    """A loss with one value a bag. Subclass it and write :meth:`forward`, which runs with autocast off.

    >>> class AbsoluteLoss(BagLoss):
    ...     def forward(self, bags):
    ...         return (bags.predicted_shares - bags.target_shares).abs().sum(-1)
    """

    #: Set it to be given ``bags.labels``. Only simulated bags have them.
    needs_labels: ClassVar[bool] = False
    #: Set it if the loss trains the embeddings, so that a frozen encoder gets a projection to train.
    needs_embeddings: ClassVar[bool] = False
    #: Whether a bag's size is already part of its value. If not, the search for a head weights each bag by its size.
    is_likelihood: ClassVar[bool] = False
    #: Whether it takes a text's probabilities to sum to 1, which they do not where it may have several classes.
    needs_distribution: ClassVar[bool] = False

    def __call__(self, bags: PredictedBags) -> Tensor:
        with torch.autocast(bags.logits.device.type, enabled=False):
            values = super().__call__(bags)
        shape = tuple(getattr(values, "shape", ()))
        if shape != (len(bags),):
            raise ShapeError(
                f"{type(self).__name__}: expected one value a bag, got shape {shape}. Sum over classes, not over bags."
            )
        return values

    @abstractmethod
    def forward(self, bags: PredictedBags) -> Tensor:
        """Return one value for each bag."""
