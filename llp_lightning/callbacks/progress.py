"""One progress bar for a whole fit, on standard error."""

from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm.auto import tqdm

from llp_lightning._utils.messages import progress_bar


class Progress(ProgressBar):
    """Shows up only for work that takes over two seconds."""

    def __init__(self, title: str = "Training") -> None:
        super().__init__()
        self.title = title
        self._enabled = True
        self._bar: tqdm | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def _open(self, title: str, total: float) -> None:
        self._bar = progress_bar(title, "steps", self._enabled, total=total)

    def _advance(self, *args: Any, **kwargs: Any) -> None:
        if self._bar is not None:
            self._bar.update()

    def _close(self, *args: Any, **kwargs: Any) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epochs = (trainer.max_epochs or -1) - trainer.current_epoch
        total = trainer.num_training_batches * epochs if epochs >= 0 else float("inf")
        if trainer.max_steps >= 0:
            total = min(total, (trainer.max_steps - trainer.global_step) * trainer.accumulate_grad_batches)
        self._open(self.title, total)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        names = [name for name in ("train_loss", "val_share_error") if name in trainer.callback_metrics]
        if self._bar is not None:
            self._bar.set_postfix({name: f"{trainer.callback_metrics[name]:.4g}" for name in names}, refresh=False)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._open("Testing", sum(trainer.num_test_batches))

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._open("Predicting", sum(trainer.num_predict_batches))

    on_train_batch_end = on_test_batch_end = on_predict_batch_end = _advance
    on_train_end = on_test_end = on_predict_end = on_exception = _close
