"""The stage that is one plain ``Trainer.fit``, with a check on the held-out bags."""

from pathlib import Path

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning.callbacks.last_epochs import LastEpoch, LastEpochsLoss
from llp_lightning.callbacks.learning_check import LearningCheck
from llp_lightning.models.checkpoints import read_checkpoint
from llp_lightning.training.run import Run
from llp_lightning.training.runtime.prediction import last_validation, validate_in_full

_FEW_STEPS = 50


def train_once(run: Run) -> None:
    module = run.module
    last_epochs_loss = LastEpochsLoss()
    callbacks: list[Callback] = [last_epochs_loss]
    if module.finetune and run.corpus.group_count:
        callbacks.append(LearningCheck())
    start = run.settings.ckpt_path
    # A frozen encoder's epochs are too short to be worth keeping.
    if run.resumes_in and module.finetune:
        callbacks.append(last_epoch := LastEpoch(run.resumes_in, run.config_text))
        if last_epoch.path.exists():
            say("Resuming after the last epoch that this run finished.")
            start = str(last_epoch.path)
    trainer = run.trainers.make(callbacks)
    trainer.fit(module, datamodule=run.data, ckpt_path=start)
    require(
        all(weight.isfinite().all() for weight in module.head.parameters()),
        f"Training diverged: the weights are no longer numbers. Lower {option('model.lr')}, or check the loss.",
    )

    run.metrics |= {name: float(value) for name, value in trainer.callback_metrics.items() if name != "train_step_loss"}
    if last_epochs_loss.value is not None:
        run.metrics["last_epochs_loss"] = last_epochs_loss.value
    steps = counted(trainer.global_step, "step")
    what = "the encoder and its head" if module.finetune else "a head on the frozen encoder"
    run.summary.append(f"Trained {what} with {type(module.loss).__name__} for {steps}.")
    _go_back_to_best(run, trainer, start)
    run.suspect_setting = run.advice_on_rate()
    if not run.suspect_setting and trainer.global_step < _FEW_STEPS:
        run.suspect_setting = f"It was trained for only {steps}. Raise {option('trainer.max_epochs')}."

    # A user who switched validation off gets none.
    if run.corpus.validation and trainer.limit_val_batches and not run.trainers.settings.get("fast_dev_run"):
        run.metrics |= validate_in_full(run.trainers, run.module, run.data)
        if run.corpus.has_constraints:
            run.held_out = last_validation(run.module, run.data)


def _go_back_to_best(run: Run, trainer: Trainer, resumed_from: str | None) -> None:
    """Where a ``ModelCheckpoint`` monitors a metric, go on with the module that was best by it."""
    keepers = [one for one in trainer.checkpoint_callbacks if isinstance(one, ModelCheckpoint) and one.monitor]
    if not keepers:
        return
    keeper = keepers[0]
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
        return
    best = (min if keeper.mode == "min" else max)(scores, key=scores.__getitem__)
    # This run wrote the file, and a user's callback may have put any object into it.
    checkpoint = trainer.strategy.load_checkpoint(best, weights_only=False)
    if checkpoint["global_step"] != trainer.global_step:
        # A new module, as a checkpoint from before any layer was unfrozen needs the encoder as it was.
        run.module = run.built_module()
        run.module.restore_checkpoint(checkpoint)
    run.metrics["best_epoch"] = checkpoint["epoch"]
    run.summary.append(f"Kept epoch {checkpoint['epoch']}, counted from 0, which had the best {keeper.monitor}.")
