"""The recipe ``select``: a head on cached vectors, regularised as held-out bags prefer, then maybe fine-tuning."""

from llp_lightning.errors import require
from llp_lightning.modules import LLPModule
from llp_lightning.training.fates import FATES, fates_table
from llp_lightning.training.finetuning import describe_choice, finetune
from llp_lightning.training.head_fit import SelectOptions, fit_head
from llp_lightning.training.keyword_prior import learn_keyword_prior
from llp_lightning.training.run import Outcome, Run
from llp_lightning.training.validation import held_out_error, validate_in_full

_FEWEST_TO_JUDGE = 3


def select(run: Run, options: SelectOptions | None = None) -> Outcome:
    options, module = options or SelectOptions(), run.make_module()
    options.check()
    _check_usable(run, module)
    train, validation, matches = run.data.training_bags(0), run.data.corpus.validation, run.data.corpus.matches
    module.build(run.data.classes)
    module.to(run.trainers.device).vectors(run.trainers.precision)
    prior = None if matches is None else learn_keyword_prior(run, module, matches)
    outcome = fit_head(run, module, train, options, prior, judge=validation is None)
    if validation is not None and module.finetune:
        epoch, held_out = finetune(run, module, train, validation)
        if not epoch:
            module.to(run.trainers.device)
            outcome = fit_head(run, module, train.joined(validation), options, prior, judge=False)
        outcome.summary.append(describe_choice(epoch, validation))
        outcome.metrics["finetuned_epochs"], outcome.held_out = epoch, held_out
    elif validation is not None:
        validate_in_full(run.trainers, module, run.data)
        outcome.held_out = held_out_error(module, train, validation)
    if prior and matches:
        outcome.rounds = prior.rounds
        outcome.attachments[FATES] = fates_table(run.data.corpus, matches, prior.rounds)
    if outcome.held_out is None:
        outcome.summary.append("With one group, none can be held out, so the error is unknown.")
    return outcome


def _check_usable(run: Run, module: LLPModule) -> None:
    validation = run.data.corpus.validation
    require(not run.data.redraws_bags, "The recipe 'select' needs fixed bags. For redrawn ones, pass --recipe single.")
    require(not run.data.corpus.pseudo_labelled, "The recipe 'select' needs --proportions. Pass --recipe self_train.")
    require(
        not (module.loss.needs_labels or module.loss.needs_embeddings),
        f"The recipe 'select' cannot fit a head with {type(module.loss).__name__}. Pass --recipe single.",
    )
    require(
        not module.finetune or (validation is not None and len(validation) >= _FEWEST_TO_JUDGE),
        f"--finetune needs {_FEWEST_TO_JUDGE} held-out groups to tell whether it helped. Leave it out, or raise "
        "--data.validation_fraction.",
    )
    require(
        module.finetune or type(module).bag_losses is LLPModule.bag_losses,
        f"The recipe 'select' fits a head without {type(module).__name__}.bag_losses. Pass --recipe single.",
    )
