"""What one plain fit keeps of its last epochs: a checkpoint to go on from, and the LLP paper's score."""

from pathlib import Path
from typing import Any

import xxhash
from lightning import Callback, LightningModule, Trainer

from llp_lightning._utils.staging import staged

_PREFIX = "unfinished-"
_EPOCHS_SCORED = 3


class LastEpoch(Callback):
    """Keeps an unfinished fit's last epoch, and removes it once the fit has ended.

    Its ``path`` is named after the ``config``, so that only the same config goes on from it.
    """

    def __init__(self, folder: Path, config: str) -> None:
        self.path = folder / f"{_PREFIX}{xxhash.xxh32_hexdigest(config.encode())}.ckpt"

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.current_epoch + 1 != trainer.max_epochs and not trainer.should_stop:
            with staged(self.path, keeps=False) as draft:
                trainer.save_checkpoint(draft, weights_only=False)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for path in self.path.parent.glob(f"{_PREFIX}*.ckpt"):
            path.unlink()


class LastEpochsLoss(Callback):
    """The LLP paper's rule for choosing hyperparameters without labels.

    Its ``value`` is the training plus the validation loss, averaged over the last three epochs. α and λ rescale it.
    """

    def __init__(self) -> None:
        self._sums: list[float] = []

    @property
    def value(self) -> float | None:
        return sum(self._sums) / len(self._sums) if self._sums else None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = trainer.callback_metrics
        if "train_loss" in metrics and "val_loss" in metrics:
            self._sums = [*self._sums, float(metrics["train_loss"] + metrics["val_loss"])][-_EPOCHS_SCORED:]

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self._sums}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._sums = state_dict["sums"]
