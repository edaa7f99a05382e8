"""One plain ``Trainer.fit``, with a check on the held-out bags."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning.callbacks.last_epochs import LastEpoch, LastEpochsLoss
from llp_lightning.callbacks.learning_check import LearningCheck
from llp_lightning.data import BagDataModule
from llp_lightning.models.checkpoints import read_checkpoint, restore
from llp_lightning.modules import LLPModule
from llp_lightning.training.results import Fit, Notes, advice_on_rate
from llp_lightning.training.runtime.prediction import predict_held_out, validate_in_full
from llp_lightning.training.runtime.trainers import Trainers

_FEW_STEPS = 50


@dataclass(frozen=True)
class Resuming:
    """Where a fit goes on from.

    Attributes:
        checkpoint: One that the user has named.
        folder: Where the fit keeps its last epoch, for the next run with the same ``config_text``.
        config_text: The whole config.
    """

    checkpoint: str | None
    folder: Path | None
    config_text: str


def train_once(new_module: Callable[[], LLPModule], data: BagDataModule, trainers: Trainers, resuming: Resuming) -> Fit:
    """Train a new module, go back to its best checkpoint if a ``ModelCheckpoint`` monitors a metric, and validate."""
    module, corpus = new_module(), data.corpus
    last_epochs_loss = LastEpochsLoss()
    callbacks: list[Callback] = [last_epochs_loss]
    if module.finetune and corpus.group_count:
        callbacks.append(LearningCheck())
    start = resuming.checkpoint
    # A frozen encoder's epochs are too short to be worth keeping.
    if resuming.folder and module.finetune:
        callbacks.append(last_epoch := LastEpoch(resuming.folder, resuming.config_text))
        if last_epoch.path.exists():
            say("Resuming after the last epoch that this run finished.")
            start = str(last_epoch.path)
    trainer = trainers.make(callbacks)
    trainer.fit(module, datamodule=data, ckpt_path=start)
    require(
        all(weight.isfinite().all() for weight in module.head.parameters()),
        f"Training diverged: the weights are no longer numbers. Lower {option('model.lr')}, or check the loss.",
    )
    notes = _notes_on_training(trainer, module, last_epochs_loss.value)

    if best := _best_checkpoint(trainer, start):
        monitor, checkpoint = best
        if checkpoint["global_step"] != trainer.global_step:
            # A new module, as a checkpoint from before any layer was unfrozen needs the encoder as it was.
            module = new_module()
            module.assemble(corpus.classes)
            restore(module.to(trainers.device), checkpoint)
        kept = f"Kept epoch {checkpoint['epoch']}, counted from 0, which had the best {monitor}."
        notes += Notes([kept], metrics={"best_epoch": checkpoint["epoch"]})

    # A user who switched validation off gets none.
    if not (corpus.validation and trainer.limit_val_batches) or trainers.settings.get("fast_dev_run"):
        return Fit(module, notes)
    notes += Notes(metrics=validate_in_full(trainers, module, data))
    return Fit(module, notes, predict_held_out(trainers, module, data) if corpus.has_constraints else None)


def _notes_on_training(trainer: Trainer, module: LLPModule, last_epochs_loss: float | None) -> Notes:
    metrics = {name: float(value) for name, value in trainer.callback_metrics.items() if name != "train_step_loss"}
    if last_epochs_loss is not None:
        metrics["last_epochs_loss"] = last_epochs_loss
    steps = counted(trainer.global_step, "step")
    what = "the encoder and its head" if module.finetune else "a head on the frozen encoder"
    advice = advice_on_rate(module)
    if not advice and trainer.global_step < _FEW_STEPS:
        advice = f"It was trained for only {steps}. Raise {option('trainer.max_epochs')}."
    return Notes([f"Trained {what} with {type(module.loss).__name__} for {steps}."], metrics=metrics, advice=advice)


def _best_checkpoint(trainer: Trainer, resumed_from: str | None) -> tuple[str, dict[str, Any]] | None:
    """Return the metric that a ``ModelCheckpoint`` monitors, if one does, and the checkpoint that was best by it."""
    savers = (callback for callback in trainer.checkpoint_callbacks if isinstance(callback, ModelCheckpoint))
    keeper = next((saver for saver in savers if saver.monitor), None)
    if keeper is None:
        return None
    states = [keeper.state_dict()]
    if resumed_from:
        # Lightning forgets the earlier best where a resumed run writes to a new folder.
        states.append(read_checkpoint(Path(resumed_from)).get("callbacks", {}).get(keeper.state_key, {}))
    scores = {
        state["best_model_path"]: float(state["best_model_score"])
        for state in states
        if Path(state.get("best_model_path", "")).is_file()
    }
    if not scores:
        return None
    best = (min if keeper.mode == "min" else max)(scores, key=scores.__getitem__)
    # This run wrote the file, and a user's callback may have put any object into it.
    return str(keeper.monitor), trainer.strategy.load_checkpoint(best, weights_only=False)
