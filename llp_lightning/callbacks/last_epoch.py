"""Keep an unfinished fit's last epoch, so that the same config goes on from it."""

from pathlib import Path

import xxhash
from lightning import Callback, LightningModule, Trainer

from llp_lightning.common.staging import staged

_PREFIX = "unfinished-"


class LastEpoch(Callback):
    """``path`` is named after ``config``, so that no other one finds it. It is removed once the fit has ended."""

    def __init__(self, folder: Path, config: str) -> None:
        self.path = folder / f"{_PREFIX}{xxhash.xxh32_hexdigest(config.encode())}.ckpt"

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.current_epoch + 1 != trainer.max_epochs and not trainer.should_stop:
            with staged(self.path, keeps=False) as draft:
                trainer.save_checkpoint(draft, weights_only=False)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for path in self.path.parent.glob(f"{_PREFIX}*.ckpt"):
            path.unlink()
