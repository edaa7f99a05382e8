"""Fit a module's head with ``BagClassifier``, on the vectors that the module gives and toward the priors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from llp_lightning.common.errors import counted, option
from llp_lightning.evidence import Prior
from llp_lightning.heads.bag_classifier import BagClassifier, Center
from llp_lightning.heads.candidates import STRENGTHS
from llp_lightning.heads.features import Features
from llp_lightning.heads.head import Head
from llp_lightning.heads.linear import fit_path
from llp_lightning.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.losses import DLLPLoss
from llp_lightning.modules import LLPModule
from llp_lightning.recipes import RECIPES
from llp_lightning.recipes.config.files import merged
from llp_lightning.recipes.run import Outcome, Run
from llp_lightning.supervision import Bags
from llp_lightning.supervision.bags import Integers
from llp_lightning.supervision.learning_order import Round
from llp_lightning.supervision.matching import NO_LABEL

_CENTROID_SCALE = 10.0
# The penalty grows with the pseudo-labels, as more of them make the keywords no surer.
_STRENGTH_A_TEXT = 5e-4


def fit_head(run: Run, module: LLPModule, bags: Bags, priors: Sequence[Prior], judge: bool) -> Outcome:
    """With ``judge``, the outcome has the nested error on held-out bags. The head is the same without."""
    texts, options = run.data.texts_in(bags), run.options
    module.cache_vectors(texts)
    features = Features.replacing(module.to(run.trainers.device).embed_frozen(texts))
    centers = {prior.name: Center(prior.log_odds, partial(center_of, prior, module, bags.rows)) for prior in priors}
    fitted = BagClassifier(options.strengths, options.folds, module.loss, random_state=run.data.seed)
    fitted.set_params(basis=options.basis, refine=options.refine)
    fitted.fit_bags(features, replace(bags, rows=np.arange(len(texts))), centers, judge)
    install(fitted.head_, module)

    chosen = len(bags) >= FEWEST_TO_CHOOSE
    how = "chosen on held-out groups" if chosen else "by a fixed rule, as there are too few groups to choose by"
    penalty = f"a penalty of about {fitted.strength_:.2g} {'as given' if len(set(options.strengths)) == 1 else how}"
    outcome = Outcome(module, [f"Fitted a head to {counted(len(bags), 'group')}, with {penalty}."])
    if min(options.strengths) > max(STRENGTHS):
        outcome.suspect_setting = f"The penalties are all very strong. Remove {option('select.strengths')}."
    outcome.metrics = {"strength": fitted.strength_, "refinement": fitted.refinement_}
    outcome.metrics |= {f"{name}_trust": v for name, v in fitted.trust_.items()}
    if parts := [f"in the {name.replace('_', ' ')}s at {trust:.0%}" for name, trust in fitted.trust_.items()][::-1]:
        outcome.summary.append(
            f"{'Held-out groups' if chosen else 'A fixed rule'} put the trust {' and '.join(parts)}."
        )
    if held_out := fitted.held_out_:
        outcome.held_out = replace(held_out, bags=replace(held_out.bags, rows=bags.rows[held_out.bags.rows]))
    return outcome


def install(head: Head, module: LLPModule) -> None:
    """Into the module's own head, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    vars(module.head)["standardize"] = head.standardize


def center_of(prior: Prior, module: LLPModule, rows: Integers, features: Features) -> Tensor:
    """``[C, D]`` weights. ``features`` are those of the corpus's ``rows``."""
    if prior.pseudo_labels is None:
        return features.toward(module.embed_frozen(prior.descriptions or []))
    labels, values, class_count = prior.pseudo_labels[rows], torch.as_tensor(features.values), len(module.classes)
    if _covers_all(prior.pseudo_labels, class_count) and (labels != NO_LABEL).any():
        bags = Bags.of_single_texts(labels, class_count)
        return fit_path(values, bags, DLLPLoss(), [_STRENGTH_A_TEXT * len(bags)], basis=features.total_basis)[0].weight
    # A classifier would take every text for one of the classes that have pseudo-labels.
    center = values.new_zeros(class_count, values.shape[1])
    for number in np.unique(labels[labels != NO_LABEL]):
        center[number] = _CENTROID_SCALE * values[torch.from_numpy(labels == number)].mean(0)
    return features.likeness(center)


def filtered(prior: Prior, run: Run, module: LLPModule) -> tuple[Prior, list[Round]]:
    """Self-train a prior's pseudo-labels on frozen vectors. It reads no proportions, so every bag can judge it."""
    if prior.pseudo_labels is None:
        return prior, []
    from llp_lightning.recipes.self_train import SelfTrainOptions
    from llp_lightning.recipes.self_train.round_loop import run_rounds
    from llp_lightning.recipes.self_train.rounds import Steps

    defaults = merged(RECIPES["self_train"].default_files(finetune=False))

    def unbuilt() -> LLPModule:
        return LLPModule(loss=DLLPLoss(), lr=defaults["model"]["init_args"]["lr"])

    source = unbuilt()
    module.cache_vectors(run.data.corpus.texts)
    with module.lending_encoder(source):
        steps = Steps(run.data, run.trainers.with_settings(defaults["trainer"]), unbuilt, source)
        is_complete = _covers_all(prior.pseudo_labels, len(module.classes))
        options = SelfTrainOptions(**defaults.get("self_train", {}) | ({} if is_complete else {"rounds": 1}))
        rounds = run_rounds(steps, prior.pseudo_labels, options, run.config_text)[1]
    return replace(prior, pseudo_labels=rounds[-1].kept_labels), rounds


def _covers_all(labels: Integers, class_count: int) -> bool:
    return len(np.unique(labels[labels != NO_LABEL])) == class_count
