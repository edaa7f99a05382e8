"""The recipe ``select``: a head on cached vectors, regularised as held-out bags prefer, then maybe fine-tuning."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from llp_lightning.errors import counted, require
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import Bags
from llp_lightning.supervision.bags import FEWEST_TO_CHOOSE
from llp_lightning.training.fates import FATES, fates_table
from llp_lightning.training.finetuning import describe_choice, finetune
from llp_lightning.training.held_out import HeldOut, average_shares
from llp_lightning.training.keyword_prior import KeywordPrior, learn_keyword_prior
from llp_lightning.training.linear import Linear, emphasis, fit_linear
from llp_lightning.training.run import Outcome, Run
from llp_lightning.training.search import search

_FOLDS_STREAM = 4
# The prior over strengths is log-normal.
_USUAL_STRENGTH, _STRENGTH_SPREAD = 0.6, 1.2
_FEWEST_TO_JUDGE = 3
# Before the bags have their say, keywords count as four or five times likelier to help than to harm.
_KEYWORDS_LOG_ODDS = 1.5


@dataclass
class SelectOptions:
    """Options of the recipe select.

    Args:
        strengths: The L2 penalties to try, on the weights of vectors of unit length.
        folds: The parts that the bags are split into.
    """

    strengths: list[float] = field(default_factory=lambda: [10.0, 3.0, 1.0, 0.3, 0.1])
    folds: int = 4


def select(run: Run, options: SelectOptions | None = None) -> Outcome:
    options = options or SelectOptions()
    require(options.strengths and min(options.strengths) > 0, "select.strengths must be numbers above 0.")
    require(options.folds >= 3, f"select.folds must be at least 3, not {options.folds}.")
    require(not run.data.redraws_bags, "The recipe 'select' needs fixed bags. For redrawn ones, pass --recipe single.")
    require(not run.data.corpus.pseudo_labelled, "The recipe 'select' needs --proportions. Pass --recipe self_train.")
    module, train, validation = run.make_module(), run.data.training_bags(0), run.data.corpus.validation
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
    module.build(run.data.classes)
    module.to(run.trainers.device).vectors(run.trainers.precision)
    matches = run.data.corpus.matches
    prior = None if matches is None else learn_keyword_prior(run, module, matches)
    outcome, held_out = _fit_head(run, module, train, options, prior)
    if validation is not None and module.finetune:
        epoch, held_out = finetune(run, module, train, validation)
        if not epoch:
            module.to(run.trainers.device)
            outcome, _ = _fit_head(run, module, train.joined(validation), options, prior)
        outcome.summary.append(describe_choice(epoch, validation))
        outcome.metrics["finetuned_epochs"] = epoch
    elif validation is not None:
        held_out = _score(run, module, train, validation)
    if prior and matches:
        outcome.rounds = prior.rounds
        outcome.attachments[FATES] = fates_table(run.data.corpus, matches, prior.rounds)
    if held_out is None:
        outcome.summary.append("With one group, none can be held out, so the error is unknown.")
    outcome.held_out = held_out
    return outcome


def _fit_head(
    run: Run, module: LLPModule, bags: Bags, options: SelectOptions, prior: KeywordPrior | None
) -> tuple[Outcome, HeldOut | None]:
    texts, head = run.data.texts_in(bags), module.head
    module.cache_vectors(texts)
    features = module.vectors()[texts].to(run.trainers.device)
    head.standardize = True
    head.center.copy_(features.mean(0))
    features = torch.nn.functional.normalize(features.sub_(head.center), dim=-1, out=features)
    basis = emphasis(features)
    features = features @ basis
    strengths = sorted(set(options.strengths), reverse=True)
    centers = [None, prior.center(features, bags.rows, len(module.classes))] if prior else [None]

    def fit_path(some: Bags) -> list[Linear]:
        path: list[Linear] = []
        for center in centers:
            for place, strength in enumerate(strengths):
                path.append(fit_linear(features, some, module.loss, strength, path[-1] if place else None, center))
        return path

    log_prior = [-0.5 * (math.log(strength / _USUAL_STRENGTH) / _STRENGTH_SPREAD) ** 2 for strength in strengths]
    log_prior += [value + _KEYWORDS_LOG_ODDS for value in log_prior] if prior else []
    numbered = replace(bags, rows=np.arange(len(texts)))
    found = search(features, numbered, fit_path, log_prior, options.folds, run.data.generator(_FOLDS_STREAM))
    # The head's features have length √D.
    head.linear.load_state_dict(
        {"weight": (basis @ found.head.weight).T / math.sqrt(features.shape[1]), "bias": found.head.bias}
    )
    weights = found.weights.reshape(len(centers), -1)
    strength = math.exp(weights.sum(0) @ np.log(strengths))
    how = "chosen on held-out groups"
    if len(strengths) == 1:
        how = "as given"
    elif len(bags) < FEWEST_TO_CHOOSE:
        how = "by a fixed rule, as there are too few groups to choose by"
    summary = f"Fitted a head to {counted(len(bags), 'group')}, with a penalty of about {strength:.2g} {how}."
    outcome = Outcome(module, [summary], metrics={"strength": strength})
    if prior:
        trust = outcome.metrics["keyword_trust"] = float(weights[1].sum())
        who = "Held-out groups" if len(bags) >= FEWEST_TO_CHOOSE else "A fixed rule"
        outcome.summary.append(f"{who} put the trust in the keywords at {trust:.0%}.")
    return outcome, found.held_out and replace(found.held_out, bags=bags)


def _score(run: Run, module: LLPModule, train: Bags, validation: Bags) -> HeldOut:
    run.trainers.make().validate(module, datamodule=run.data, verbose=False)
    return HeldOut(validation, module.validation_bags["shares"].numpy(), average_shares(train))
