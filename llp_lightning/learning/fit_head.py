"""The stage that fits a linear head to the constraints, and lets held-out ones decide how far to trust each opinion."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from llp_lightning.common.arrays import NO_LABEL, Integers
from llp_lightning.common.errors import counted, in_prose, option
from llp_lightning.common.randomness import Stream
from llp_lightning.common.texts import filled_rows
from llp_lightning.evidence.opinions import Likeness, Opinion, Votes, covers_all_classes
from llp_lightning.heads.bag_classifier import BagClassifier, Center
from llp_lightning.heads.candidates import STRENGTHS
from llp_lightning.heads.features import Features
from llp_lightning.heads.head import Head
from llp_lightning.heads.linear import fit_path
from llp_lightning.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.learning.run import Run
from llp_lightning.learning.runtime.prediction import last_validation, validate_in_full
from llp_lightning.losses.builtin import DLLPLoss, WithLabels
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.bags import Bags

# Gives a class's centroid about the weight of a fitted head.
_CENTROID_SCALE = 10.0
# The penalty on a head that is fitted to votes grows with their number, as more of them make an opinion no surer.
_PENALTY_A_VOTE = 5e-4
# Beside labels alone, so many other texts show where the classes' clouds lie.
_MOST_UNLABELLED = 5000


def fit_head(run: Run) -> None:
    """Fit the head to the training bags. Without validation bags, those take turns to judge it too."""
    fit_head_to(run, run.data.training_bags(0), measure_error=run.corpus.validation is None)
    if run.corpus.validation is not None and not run.module.finetune:
        validate_in_full(run.trainers, run.module, run.data)
        run.held_out = last_validation(run.module, run.data)


def fit_head_to(run: Run, bags: Bags, measure_error: bool) -> None:
    """Fit the head to these bags, and begin the summary anew. ``measure_error`` adds a nested cross-validation."""
    module = run.module
    options = run.settings.select
    are_labels = run.corpus.are_labels(bags)
    counts = {"group": int((~are_labels).sum()), "label": int(are_labels.sum())}
    # A lone group cannot be held out, and nor can the texts beside labels alone.
    never_held_out = None
    if counts["label"] and counts["group"] <= 1:
        never_held_out = bags.take(np.flatnonzero(~are_labels)) or _unlabelled_bag(run)
        bags = bags.take(np.flatnonzero(are_labels))
        measure_error = False
    rows = bags.joined(never_held_out).rows if never_held_out else bags.rows
    features = _features(run, rows)
    centers = {one.name: Center(one.log_odds, partial(_head_of_opinion, one, module, rows)) for one in run.opinions}
    loss = WithLabels(module.loss, bags.task) if counts["label"] else module.loss
    fitted = BagClassifier(options.strengths, options.folds, loss, "rows", run.data.seed, options.basis, options.refine)
    fitted.fit_bags(
        features,
        bags.renumbered(),
        centers,
        measure_error,
        never_held_out and never_held_out.renumbered(len(bags.rows)),
    )
    install_head(fitted.head_, module)

    held_out = fitted.held_out_
    run.held_out = held_out and replace(held_out, bags=replace(held_out.bags, rows=rows[held_out.bags.rows]))
    run.metrics |= {"strength": fitted.strength_, "refinement": fitted.refinement_}
    run.metrics |= {f"{name}_trust": trust for name, trust in fitted.trust_.items()}
    run.summary = _summary(run, counts, fitted.trust_, could_choose=len(bags) >= FEWEST_TO_CHOOSE)
    if min(options.strengths) > max(STRENGTHS):
        run.suspect_setting = f"The penalties are all very strong. Remove {option('select.strengths')}."


def _unlabelled_bag(run: Run) -> Bags | None:
    corpus = run.corpus
    rows = np.setdiff1d(filled_rows(corpus.texts), corpus.labelled_rows)
    rows = run.data.generator(Stream.UNLABELLED).permutation(rows)[:_MOST_UNLABELLED]
    return Bags.unknown(rows, len(corpus.classes), corpus.task) if len(rows) > 1 else None


def _features(run: Run, rows: Integers) -> Features:
    texts = [run.corpus.texts[row] for row in rows]
    # A Trainer leaves its module on the CPU, and the vectors' precision was chosen for the device.
    run.module.to(run.trainers.device).cache_vectors(texts)
    return Features.in_place_of(run.module.embed_frozen(texts))


def _head_of_opinion(opinion: Opinion, module: LLPModule, rows: Integers, features: Features) -> Tensor:
    """Return the weights of a head that agrees with an opinion. ``features`` are those of the corpus's ``rows``."""
    if isinstance(opinion, Likeness):
        return module.label_task.likeness_factor * features.toward(_vectors_of_words(opinion.words, module))
    all_labels = cast(Votes, opinion).labels
    labels = all_labels[rows]
    values = torch.as_tensor(features.values)
    class_count = len(module.classes)
    if covers_all_classes(all_labels, class_count) and (labels != NO_LABEL).any():
        bags = Bags.of_single_texts(labels, class_count)
        return fit_path(values, bags, DLLPLoss(), [_PENALTY_A_VOTE * len(bags)], basis=features.total_basis)[0].weight
    # A classifier would take every text for one of the classes that have votes, so their centroids stand in for it.
    centroids = values.new_zeros(class_count, values.shape[1])
    for number in np.unique(labels[labels != NO_LABEL]):
        centroids[number] = _CENTROID_SCALE * values[torch.from_numpy(labels == number)].mean(0)
    return features.likeness(centroids)


def _vectors_of_words(words: Sequence[str | None], module: LLPModule) -> Tensor:
    """Return a vector for each class. That of the remaining texts, which has no words, lies between the others."""
    known = module.embed_frozen([own for own in words if own is not None])
    vectors = iter(known)
    return torch.stack([known.mean(0) if own is None else next(vectors) for own in words])


def install_head(head: Head, module: LLPModule) -> None:
    """Copy a fitted head into the module's own, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    cast(Head, module.head).standardize = head.standardize


def _summary(run: Run, counts: Mapping[str, int], trust: Mapping[str, float], could_choose: bool) -> list[str]:
    """Say what the head has learnt from, and how far it trusts each opinion."""
    sources = " and ".join(counted(count, kind) for kind, count in counts.items() if count)
    judges = " and ".join(f"{kind}s" for kind, count in counts.items() if count > 1) or "groups"
    how = "" if could_choose else f", by a fixed rule, as there are too few {judges} to choose by"
    lines = [f"Learnt from {sources}{how}."]
    if trusts := [f"in the {opinion.plural} at {trust[opinion.name]:.0%}" for opinion in reversed(run.opinions)]:
        who = f"Held-out {judges}" if could_choose else "A fixed rule"
        lines.append(f"{who} put the trust {in_prose(trusts)}.")
    if counts["group"] == 1:
        lines.append("With one group, none can be held out, so the error is unknown.")
    return lines
