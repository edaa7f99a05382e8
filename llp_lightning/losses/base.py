"""The base class of all losses, and a loss's plain description for configs and checkpoints."""

import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from llp_lightning.errors import InputError, require
from llp_lightning.losses.bags import PredictedBags


class ShapeError(InputError, AssertionError):
    """A user's mistake in a fit, and a failed check in ``check_loss``."""


class BagLoss(nn.Module, ABC):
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

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        loss = super().__new__(cls)
        # Recorded here so that any subclass can be described without writing code for it.
        loss.__dict__["_arguments"] = (args, kwargs)
        return loss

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
        """Return ``[B]``."""


def describe_loss(loss: BagLoss) -> dict[str, Any]:
    """The ``class_path`` and ``init_args`` that build this loss again.

    >>> from llp_lightning.losses import TVLoss
    >>> describe_loss(TVLoss(0.5))
    {'class_path': 'llp_lightning.losses.TVLoss', 'init_args': {'alpha': 0.5}}
    """
    args, kwargs = loss._arguments
    names = list(inspect.signature(type(loss).__init__).parameters)[1:]
    # The public path, so that stored descriptions do not depend on how the package is laid out inside.
    module = type(loss).__module__.replace("llp_lightning.losses.builtin", "llp_lightning.losses")
    arguments = {**dict(zip(names, args, strict=False)), **kwargs}
    return {
        "class_path": f"{module}.{type(loss).__qualname__}",
        "init_args": {name: _plain(value) for name, value in arguments.items()},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, BagLoss):
        return describe_loss(value)
    return value.tolist() if hasattr(value, "tolist") else value


def build_loss(description: Mapping[str, Any]) -> BagLoss:
    """The inverse of :func:`describe_loss`."""
    path = description["class_path"]
    try:
        loss_class = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the loss {path}. Make it importable, or pass a loss in its place.") from error
    require(isinstance(loss_class, type) and issubclass(loss_class, BagLoss), f"{path} is not a BagLoss.")
    arguments = {
        name: build_loss(value) if isinstance(value, Mapping) and "class_path" in value else value
        for name, value in description.get("init_args", {}).items()
    }
    return loss_class(**arguments)
