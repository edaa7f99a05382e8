"""Remember how the held-out bags rated each epoch, and the weights that they liked best."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor


class BestEpoch(Callback):
    """Remembers each check's ``LLPModule.validation_bags`` in ``history``, and which has the lowest bag Brier."""

    def __init__(self) -> None:
        self.history: list[dict[str, Tensor]] = []
        #: How many batches had been trained on at each check.
        self.batches: list[int] = []
        self.best = 0
        self._batches = 0
        self._weights: dict[str, Tensor] = {}

    def on_train_batch_end(self, *_: object) -> None:
        self._batches += 1

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        self.history.append(pl_module.validation_bags)
        self.batches.append(self._batches)
        if len(self.history) == 1 or self.history[-1]["bag_brier"].mean() < self.history[self.best]["bag_brier"].mean():
            self.best = len(self.history) - 1
            trained = [(name, value) for name, value in pl_module.named_parameters() if value.requires_grad]
            # The head's centre follows the encoder.
            changing = [*trained, *pl_module.head.named_buffers("head")]
            self._weights = {name: value.detach().to("cpu", copy=True) for name, value in changing}

    def restore(self, module: LightningModule) -> None:
        module.load_state_dict(self._weights, strict=False)
