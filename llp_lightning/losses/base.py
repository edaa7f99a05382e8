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
    """The base class of the losses, which give one value a bag.

    Subclass it and write `forward`. The members below are class attributes, and are false unless you set them.

    Attributes:
        needs_labels: Set it to be given `bags.labels`. Only simulated bags have them.
        needs_embeddings: Set it if the loss trains `bags.embeddings`, so that a frozen encoder gets a projection to
            train.
        is_likelihood: Set it if a bag's size is already part of its value. Otherwise the recipe `select` weights each
            bag by its size.
        needs_distribution: Set it if a text's probabilities must sum to 1, so that several classes a text are refused.

    Examples:
        >>> class AbsoluteLoss(BagLoss):
        ...     def forward(self, bags):
        ...         return (bags.predicted_shares - bags.target_shares).abs().sum(-1)
    """

    needs_labels: ClassVar[bool] = False
    needs_embeddings: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = False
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
        """Compute the loss. This runs with autocast off.

        Args:
            bags: The predictions and the targets of B bags.

        Returns:
            Each bag's loss, with shape [B].
        """
