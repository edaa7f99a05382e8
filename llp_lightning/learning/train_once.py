"""The stage that is one plain ``Trainer.fit``, with a check on the held-out bags."""

from lightning import Callback

from llp_lightning.callbacks.last_epochs import LastEpoch, LastEpochsLoss
from llp_lightning.common.errors import counted, option, require
from llp_lightning.common.messages import say
from llp_lightning.learning.run import Run
from llp_lightning.learning.runtime.prediction import last_validation, validate_in_full

_FEW_STEPS = 50


def train_once(run: Run) -> None:
    module = run.module
    papers_rule = LastEpochsLoss()
    callbacks: list[Callback] = [papers_rule]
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
    if papers_rule.value is not None:
        run.metrics["last_epochs_loss"] = papers_rule.value
    steps = counted(trainer.global_step, "step")
    what = "the encoder and its head" if module.finetune else "a head on the frozen encoder"
    run.summary.append(f"Trained {what} with {type(module.loss).__name__} for {steps}.")
    run.suspect_setting = run.advice_on_rate()
    if not run.suspect_setting and trainer.global_step < _FEW_STEPS:
        run.suspect_setting = f"It was trained for only {steps}. Raise {option('trainer.max_epochs')}."

    # A user who switched validation off gets none.
    if run.corpus.validation and trainer.limit_val_batches and not run.trainers.settings.get("fast_dev_run"):
        run.metrics |= validate_in_full(run.trainers, module, run.data)
        if run.corpus.has_constraints:
            run.held_out = last_validation(module, run.data)
