"""Validate a moving average of the weights, and end on it."""

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

# The average reaches back over about this share of an epoch.
_HORIZON = 0.25


class AveragedWeights(Callback):
    """A step on one bag tilts all predictions toward that bag's shares. The average of many steps has no such tilt.

    Lightning's ``WeightAveraging`` would copy the whole module, with its cached vectors, and swap the weights back
    before other callbacks can keep them.
    """

    def __init__(self) -> None:
        self._trained: list[Tensor] = []
        self._average: list[Tensor] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._trained = [parameter.data for parameter in pl_module.parameters() if parameter.requires_grad]
        self._average = [tensor.clone() for tensor in self._trained]

    def on_train_batch_end(self, trainer: Trainer, *_: object) -> None:
        share = min(1.0, 1 / (_HORIZON * trainer.num_training_batches))
        for average, trained in zip(self._average, self._trained, strict=True):
            average.lerp_(trained, share)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._swap()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._swap()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._swap()

    def _swap(self) -> None:
        for trained, average in zip(self._trained, self._average, strict=True):
            kept = trained.clone()
            trained.copy_(average)
            average.copy_(kept)
