"""The LLP paper's rule for choosing hyperparameters without labels."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

_EPOCHS = 3


class LastEpochsLoss(Callback):
    """``value`` is the training plus the validation loss, averaged over the last three epochs. α and λ rescale it."""

    def __init__(self) -> None:
        self._sums: list[float] = []

    @property
    def value(self) -> float | None:
        return sum(self._sums) / len(self._sums) if self._sums else None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = trainer.callback_metrics
        if "train_loss" in metrics and "val_loss" in metrics:
            self._sums = [*self._sums, float(metrics["train_loss"] + metrics["val_loss"])][-_EPOCHS:]

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self._sums}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._sums = state_dict["sums"]
