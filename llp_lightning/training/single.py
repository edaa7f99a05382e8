"""The recipe ``single``: exactly one ``Trainer.fit``."""

from llp_lightning.errors import counted
from llp_lightning.training.held_out import HeldOut, average_shares, errors_of_shares
from llp_lightning.training.run import Outcome, Run


def single(run: Run) -> Outcome:
    bags, validation = run.data.training_bags(0), run.data.corpus.validation
    module, trainer = run.make_module(), run.trainers.make()
    trainer.fit(module, datamodule=run.data, ckpt_path=run.ckpt_path)
    outcome = Outcome(module, metrics={name: float(value) for name, value in trainer.callback_metrics.items()})
    outcome.metrics.pop("train_step_loss", None)
    what = "the encoder and its head" if module.finetune else "a head on the frozen encoder"
    outcome.summary.append(
        f"Trained {what} with {type(module.loss).__name__} for {counted(trainer.global_step, 'step')}."
    )
    if validation is not None and len(module.validation_bags.get("size", ())) == len(validation):
        errors = module.validation_bags["share_error"].numpy()
        held_out = HeldOut(validation, errors, errors_of_shares(average_shares(bags), validation))
        outcome.summary.append(held_out.sentence())
        outcome.metrics |= held_out.metrics()
    return outcome
