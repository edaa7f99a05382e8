"""Check that the module and the evidence suit the recipe, fit the head, and maybe fine-tune."""

import numpy as np

from llp_lightning.common.errors import option, require
from llp_lightning.common.messages import warn
from llp_lightning.evidence.class_names import ClassNames, best_words
from llp_lightning.evidence.corpus import Prior
from llp_lightning.heads.head import is_linear
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.guessing import guessed_labels
from llp_lightning.recipes.run import Outcome, Run, high_rate
from llp_lightning.recipes.runtime.prediction import held_out_error, validate_in_full
from llp_lightning.recipes.select.finetuning import describe_choice, finetune
from llp_lightning.recipes.select.head_fit import filtered, fit_head
from llp_lightning.recipes.self_train.fates import FATES, fates_table

_FEWEST_TO_JUDGE = 3
# Log odds, as in a ``Prior``.
_DESCRIBED, _GUESSED = 1.5, 3.0
_TRAINER_HOOKS = ("predict_bags", "training_step", "configure_optimizers")


def fit(run: Run) -> Outcome:
    _check_evidence(run)
    module = _built_module(run)
    corpus = run.data.corpus
    train, validation = run.data.training_bags(0), corpus.validation
    _check_module(module)
    module.to(run.trainers.device).vectors(run.trainers.precision)
    learnt = [filtered(prior, run, module) for prior in corpus.priors]
    priors = _priors_from_words(run, module) + [prior for prior, _ in learnt]
    outcome = fit_head(run, module, train, priors, judge=validation is None)
    if validation is not None and module.finetune:
        epoch, held_out = finetune(run, module, train, validation)
        if epoch:
            outcome.held_out, outcome.suspect_setting = held_out, high_rate(module)
        else:
            outcome = fit_head(run, module, train.joined(validation), priors, judge=True)
        advice = None if epoch else high_rate(module)
        outcome.summary.append(" ".join(filter(None, [describe_choice(epoch, validation), advice])))
        outcome.metrics["finetuned_epochs"] = epoch
    elif validation is not None:
        validate_in_full(run.trainers, module, run.data)
        outcome.held_out = held_out_error(module, train, validation)
    outcome.rounds = next((rounds for _, rounds in learnt if rounds), [])
    if outcome.rounds and corpus.matches:
        outcome.attachments[FATES] = fates_table(corpus, outcome.rounds)
    if outcome.held_out is None and corpus.group_count == 1:
        outcome.summary.append("With one group, none can be held out, so the error is unknown.")
    return outcome


def _priors_from_words(run: Run, module: LLPModule) -> list[Prior]:
    corpus = run.data.corpus
    # A name says nothing of how two texts compare.
    require(
        not (corpus.descriptions and module.pairs_apart),
        f"{option('descriptions')} say nothing of how two texts compare. Remove them.",
    )
    priors = [*ClassNames().add_to(corpus).priors[:1]] if run.options.class_names and not module.pairs_apart else []
    priors += [Prior("description", _DESCRIBED, descriptions=best_words(corpus))] if corpus.descriptions else []
    if priors and corpus.group_count <= 1 and corpus.task.is_plain and not module.takes_pairs:
        # With no groups to learn from, the words have to say much more.
        train = run.data.training_bags(0)
        overall = train.take(np.flatnonzero(~np.isin(train.first_rows, corpus.labelled_rows)))
        return [Prior(priors[-1].name, _GUESSED, pseudo_labels=guessed_labels(corpus, module, overall or None))]
    return priors


def _built_module(run: Run) -> LLPModule:
    module = run.built_module()
    is_open = module.takes_pairs and module.pairs_apart is None and not module.own_parts
    if is_open and not module.encoder.is_cross_encoder and not module.overridden("build_head", of=LLPModule):
        module.pairs_apart = True
        del module.head
        module.configure_model()
    return module


def _check_evidence(run: Run) -> None:
    validation, loss, single = run.data.corpus.validation, run.module.loss, option("recipe", "single")
    require(not run.data.redraws_bags, f"The recipe 'select' needs fixed bags. For redrawn ones, pass {single}.")
    require(
        not run.data.corpus.pseudo_labelled,
        f"The recipe 'select' needs {option('proportions')} or {option('labels')}. "
        f"Pass {option('recipe', 'self_train')}.",
    )
    require(
        not (loss.needs_labels or loss.needs_embeddings),
        f"The recipe 'select' cannot fit a head with {type(loss).__name__}. Pass {single}.",
    )
    require(
        not run.module.finetune or (validation is not None and len(validation) >= _FEWEST_TO_JUDGE),
        f"{option('finetune', True)} needs {_FEWEST_TO_JUDGE} held-out groups to tell whether it helped. Leave it out, "
        "or raise "
        f"{option('data.validation_fraction')}.",
    )


def _check_module(module: LLPModule) -> None:
    """The head is fitted on what ``embed`` gives, by L-BFGS. A Trainer follows only to fine-tune."""
    name, single = type(module).__name__, option("recipe", "single")
    needed = module.overridden("forward", *["bag_losses"] * (not module.finetune), of=LLPModule)
    # A hook shows only where nothing else is the subclass's own.
    needed += ["forward"] * (module.own_parts == ["forward"]) + ["head"] * (not is_linear(module.head))
    for part in needed:
        require(False, f"The recipe 'select' fits a linear head, without {name}.{part}. Pass {single}.")
    trained = {key.partition(".")[0] for key, value in module.named_parameters() if value.requires_grad} - {"head"}
    if not module.finetune and (unused := module.overridden(*_TRAINER_HOOKS, of=LLPModule) + sorted(trained)):
        warn(
            f"The recipe 'select' fits the head alone, without {name}'s {', '.join(unused)}. For those, pass {single}."
        )
