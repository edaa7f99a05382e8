"""Fit a module's head with ``BagClassifier``, on the vectors that the module gives and toward the priors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from llp_lightning.common.arrays import NO_LABEL, Integers
from llp_lightning.common.errors import counted, option
from llp_lightning.common.texts import filled_rows
from llp_lightning.evidence.corpus import Prior
from llp_lightning.heads.bag_classifier import BagClassifier, Center
from llp_lightning.heads.candidates import STRENGTHS
from llp_lightning.heads.features import Features
from llp_lightning.heads.head import Head
from llp_lightning.heads.linear import fit_path
from llp_lightning.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.losses import DLLPLoss
from llp_lightning.losses.labelled import WithLabels
from llp_lightning.modules import LLPModule
from llp_lightning.recipes import RECIPES
from llp_lightning.recipes.config.files import merged
from llp_lightning.recipes.run import Outcome, Run
from llp_lightning.supervision import Bags
from llp_lightning.supervision.learning_order import Round

_CENTROID_SCALE = 10.0
# The penalty grows with the pseudo-labels, as more of them make the keywords no surer.
_STRENGTH_A_TEXT = 5e-4
_MOST_UNLABELLED, _UNLABELLED_STREAM = 5000, 8


def fit_head(run: Run, module: LLPModule, bags: Bags, priors: Sequence[Prior], judge: bool) -> Outcome:
    """With ``judge``, the outcome has the nested error on held-out bags. The head is the same without."""
    corpus, options = run.data.corpus, run.options
    is_label = np.isin(bags.first_rows, corpus.labelled_rows)
    sources = {"group": int((~is_label).sum()), "label": int(is_label.sum())}
    rest = None
    if sources["label"] and sources["group"] <= 1:
        # The labels choose. The other texts show where the classes' clouds lie.
        rest = bags.take(np.flatnonzero(~is_label)) or _unlabelled(run)
        bags, judge = bags.take(np.flatnonzero(is_label)), False
    rows = bags.joined(rest).rows if rest else bags.rows
    texts = [corpus.texts[row] for row in rows]
    # A Trainer leaves its module on the CPU, and the vectors' precision was chosen for the device.
    module.to(run.trainers.device).cache_vectors(texts)
    features = Features.replacing(module.embed_frozen(texts))
    centers = {prior.name: Center(prior.log_odds, partial(center_of, prior, module, rows)) for prior in priors}
    loss = WithLabels(module.loss) if sources["label"] and not corpus.task.scale else module.loss
    fitted = BagClassifier(options.strengths, options.folds, loss, random_state=run.data.seed)
    fitted.set_params(basis=options.basis, refine=options.refine)
    own, others = np.split(np.arange(len(rows)), [len(bags.rows)])
    fitted.fit_bags(features, replace(bags, rows=own), centers, judge, rest and replace(rest, rows=others))
    install(fitted.head_, module)

    outcome = Outcome(module, _summary(fitted, options.strengths, sources, len(bags) >= FEWEST_TO_CHOOSE))
    if min(options.strengths) > max(STRENGTHS):
        outcome.suspect_setting = f"The penalties are all very strong. Remove {option('select.strengths')}."
    outcome.metrics = {"strength": fitted.strength_, "refinement": fitted.refinement_}
    outcome.metrics |= {f"{name}_trust": v for name, v in fitted.trust_.items()}
    if held_out := fitted.held_out_:
        outcome.held_out = replace(held_out, bags=replace(held_out.bags, rows=rows[held_out.bags.rows]))
    return outcome


def _unlabelled(run: Run) -> Bags | None:
    corpus = run.data.corpus
    rows = np.setdiff1d(filled_rows(corpus.texts), corpus.labelled_rows)
    rows = run.data.generator(_UNLABELLED_STREAM).permutation(rows)[:_MOST_UNLABELLED]
    bag = replace(Bags.unknown(rows, len(corpus.classes)), multi_label=corpus.task.multi_label)
    return bag if len(rows) > 1 else None


def _summary(fitted: BagClassifier, strengths: Sequence[float], sources: dict[str, int], is_chosen: bool) -> list[str]:
    learnt = " and ".join(counted(count, kind) for kind, count in sources.items() if count)
    judges = " and ".join(f"{kind}s" for kind, count in sources.items() if count > 1)
    how = (
        f"chosen on held-out {judges}"
        if is_chosen
        else f"by a fixed rule, as there are too few {judges or 'groups'} to choose by"
    )
    penalty = f"a penalty of about {fitted.strength_:.2g} {'as given' if len(set(strengths)) == 1 else how}"
    trusts = [f"in the {name.replace('_', ' ')}s at {trust:.0%}" for name, trust in fitted.trust_.items()][::-1]
    each = " and ".join(filter(None, [", ".join(trusts[:-1]), *trusts[-1:]]))
    trust = f"{f'Held-out {judges}' if is_chosen else 'A fixed rule'} put the trust {each}."
    return [f"Fitted a head to {learnt}, with {penalty}.", *[trust] * bool(trusts)]


def install(head: Head, module: LLPModule) -> None:
    """Into the module's own head, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    vars(module.head)["standardize"] = head.standardize


def center_of(prior: Prior, module: LLPModule, rows: Integers, features: Features) -> Tensor:
    """``[C, D]`` weights. ``features`` are those of the corpus's ``rows``."""
    if prior.pseudo_labels is None:
        return _toward(prior.descriptions or [], module, features)
    labels, values, class_count = prior.pseudo_labels[rows], torch.as_tensor(features.values), len(module.classes)
    if _covers_all(prior.pseudo_labels, class_count) and (labels != NO_LABEL).any():
        bags = Bags.of_single_texts(labels, class_count)
        return fit_path(values, bags, DLLPLoss(), [_STRENGTH_A_TEXT * len(bags)], basis=features.total_basis)[0].weight
    # A classifier would take every text for one of the classes that have pseudo-labels.
    center = values.new_zeros(class_count, values.shape[1])
    for number in np.unique(labels[labels != NO_LABEL]):
        center[number] = _CENTROID_SCALE * values[torch.from_numpy(labels == number)].mean(0)
    return features.likeness(center)


def _toward(descriptions: Sequence[str | None], module: LLPModule, features: Features) -> Tensor:
    """The class of the rest, which has no description, lies between the others."""
    known = module.embed_frozen([text for text in descriptions if text is not None])
    vectors = iter(known)
    center = features.toward(torch.stack([known.mean(0) if text is None else next(vectors) for text in descriptions]))
    # A sigmoid's one logit does the work of two.
    return center * (1 + module.label_task.multi_label)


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
