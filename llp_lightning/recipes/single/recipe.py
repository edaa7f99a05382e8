"""One fit, and its check on the held-out bags."""

from pathlib import Path

from llp_lightning.callbacks.last_epoch import LastEpoch
from llp_lightning.callbacks.last_epochs_loss import LastEpochsLoss
from llp_lightning.common.errors import counted, option, require
from llp_lightning.common.messages import say
from llp_lightning.recipes.run import Outcome, Run, high_rate
from llp_lightning.recipes.runtime.prediction import held_out_error, validate_in_full

_FEW_STEPS = 50


def fit(run: Run) -> Outcome:
    bags, validation = run.data.training_bags(0), run.data.corpus.validation
    require(
        run.data.corpus.matches is None or run.data.corpus.pseudo_labelled,
        "The recipe 'single' cannot use keywords beside proportions or labels. Remove one, or pass "
        f"{option('recipe', 'select')}.",
    )
    require(
        run.data.corpus.descriptions is None or not (run.data.corpus.pseudo_labelled or run.data.corpus.descriptions),
        "The recipe 'single' cannot use what the classes are called. Pass "
        f"{option('recipe', 'self_train' if run.data.corpus.pseudo_labelled else 'select')}.",
    )
    require(run.ckpt_path is None or Path(run.ckpt_path).is_file(), f"There is no checkpoint file {run.ckpt_path}.")
    papers_rule, start = LastEpochsLoss(), run.ckpt_path
    # A frozen encoder's epochs are too short to be worth keeping.
    keepers = [LastEpoch(run.resumes_in, run.config_text)] if run.resumes_in and run.module.finetune else []
    for path in (keeper.path for keeper in keepers if keeper.path.exists()):
        say("Resuming after the last epoch that this run finished.")
        start = str(path)
    module, trainer = run.make_module(), run.trainers.make([papers_rule, *keepers])
    trainer.fit(module, datamodule=run.data, ckpt_path=start)
    outcome = Outcome(module, metrics={name: float(value) for name, value in trainer.callback_metrics.items()})
    outcome.metrics.pop("train_step_loss", None)
    if papers_rule.value is not None:
        outcome.metrics["last_epochs_loss"] = papers_rule.value
    what = "the encoder and its head" if module.finetune else "a head on the frozen encoder"
    outcome.summary.append(
        f"Trained {what} with {type(module.loss).__name__} for {counted(trainer.global_step, 'step')}."
    )
    require(
        all(parameter.isfinite().all() for parameter in module.head.parameters()),
        f"Training diverged: the weights are no longer numbers. Lower {option('model.lr')}, or check the loss.",
    )
    brief = f"It was trained for only {counted(trainer.global_step, 'step')}. Raise {option('trainer.max_epochs')}."
    outcome.suspect_setting = high_rate(module) or (brief if trainer.global_step < _FEW_STEPS else None)
    # A user who switched validation off gets none.
    if validation is not None and trainer.limit_val_batches and not run.trainers.settings.get("fast_dev_run"):
        outcome.metrics |= validate_in_full(run.trainers, module, run.data)
        if not run.data.corpus.pseudo_labelled:
            outcome.held_out = held_out_error(module, bags, validation)
    return outcome
