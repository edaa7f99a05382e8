"""The stage that fits a linear head to the constraints, and lets held-out ones decide how far to trust each signal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import torch

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import counted, in_prose, option
from llp_lightning._utils.randomness import Stream
from llp_lightning.evidence.class_names import CLASS_NAME
from llp_lightning.evidence.signals import WeakLabels
from llp_lightning.losses.builtin import WithLabels
from llp_lightning.models.heads.bag_classifier import BagClassifier, Center
from llp_lightning.models.heads.candidates import STRENGTHS
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.head import Head
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.bags import Bags
from llp_lightning.training.correct import are_representative, corrected, weight_of_refit
from llp_lightning.training.run import Run
from llp_lightning.training.runtime.prediction import last_validation, validate_in_full
from llp_lightning.training.signal_heads import head_of_votes, weights_of_signal

# Without groups, so many texts show where the classes' clouds lie.
_MOST_UNLABELLED = 20_000
_MOST_UNLABELLED_BESIDE_LABELS = 5000
# Keywords miss some of their class's texts. Where no other class can take those, its log odds are raised by this.
_LOG_ODDS_OF_MISSED = 1.0


@dataclass(frozen=True)
class _Problem:
    """The bags that a head is fitted to. They point at the rows of ``features``, which are the corpus's ``rows``."""

    rows: Integers
    features: Features
    groups: Bags
    labels: Bags
    #: Without groups, one bag of other texts, which may hold any counts.
    unlabelled: Bags


def fit_head(run: Run) -> None:
    """Fit the head to the training bags. Without validation bags, those take turns to judge it too."""
    fit_head_to(run, run.corpus.train and run.data.training_bags(0), measure_error=run.corpus.validation is None)
    if run.corpus.validation is not None and not run.module.finetune:
        validate_in_full(run.trainers, run.module, run.data)
        run.held_out = last_validation(run.module, run.data)


def fit_head_to(run: Run, bags: Bags | None, measure_error: bool) -> None:
    """Fit the head to these bags, and begin the summary anew. ``measure_error`` adds a nested cross-validation.

    The head is first made without any labels, which then only improve on it.
    """
    problem = _problem(run, bags if run.corpus.has_constraints else None)
    run.summary, run.details = [f"Learnt from {_sources(run, problem)}."], []
    run.held_out = None
    if problem.groups:
        fitted = _search(run, problem, problem.groups, measure_error)
        _note_choice(run, problem, fitted, problem.groups)
        if held_out := fitted.held_out_:
            run.held_out = replace(held_out, bags=replace(held_out.bags, rows=problem.rows[held_out.bags.rows]))
        head = fitted.linear_
    elif _votes_asked_for(run):
        head = _head_of_signals(run, problem)
    else:
        fitted = _search(run, problem, problem.labels, measure_error=False)
        _note_choice(run, problem, fitted, problem.labels)
        head = fitted.linear_
    if problem.labels and (problem.groups or _votes_asked_for(run)):
        head = _improved_by_labels(run, problem, head)
    install_head(problem.features.head(head), run.module)
    if min(run.settings.select.strengths) > max(STRENGTHS):
        run.suspect_setting = f"The penalties are all very strong. Remove {option('select.strengths')}."


def _problem(run: Run, bags: Bags | None) -> _Problem:
    corpus = run.corpus
    rows = corpus.shuffled_rows[~np.isin(corpus.shuffled_rows, corpus.labelled_rows)]
    most = _MOST_UNLABELLED_BESIDE_LABELS if bags else _MOST_UNLABELLED
    sample = run.data.generator(Stream.UNLABELLED).permutation(rows)[:most]
    unlabelled = Bags.unknown(sample, len(corpus.classes), corpus.task)
    bags = bags or unlabelled.take([])
    are_labels = corpus.are_labels(bags)
    groups, labels = (bags.take(np.flatnonzero(mask)) for mask in (~are_labels, are_labels))
    if groups or len(rows) < 2:
        unlabelled = unlabelled.take([])
    rows = groups.joined(labels).joined(unlabelled).rows
    texts = [corpus.texts[row] for row in rows]
    # A Trainer leaves its module on the CPU, and the vectors' precision was chosen for the device.
    run.module.to(run.trainers.device).cache_vectors(texts)
    center = run.head_of_signals.center if run.head_of_signals and not groups else None
    features = Features.in_place_of(run.module.embed_frozen(texts), mean=center)
    labels, unlabelled = labels.renumbered(len(groups.rows)), unlabelled.renumbered(len(rows) - len(unlabelled.rows))
    return _Problem(rows, features, groups.renumbered(), labels, unlabelled)


def _search(run: Run, problem: _Problem, bags: Bags, measure_error: bool) -> BagClassifier:
    """Let the groups or the labels choose a head. The labels' heads also learn from all else, which is not held out."""
    module, options = run.module, run.settings.select
    centers = {
        one.name: Center(one.log_odds, partial(weights_of_signal, one, module, problem.rows)) for one in run.signals
    }
    loss, always = module.loss, None
    if bags is problem.labels:
        loss, always = WithLabels(loss, bags.task), problem.groups or problem.unlabelled or None
    fitted = BagClassifier(options.strengths, options.folds, loss, "rows", run.data.seed, options.basis, options.refine)
    return fitted.fit_bags(problem.features, bags, centers, measure_error, always)


def _votes_asked_for(run: Run) -> list[WeakLabels]:
    """Return the votes that come from the user's own evidence. The classes' names are also tried unasked."""
    given = {signal.name for signal in run.corpus.signals}
    return [signal for signal in run.signals if isinstance(signal, WeakLabels) and signal.name in given]


def _head_of_signals(run: Run, problem: _Problem) -> Linear:
    """Return the head that the signals alone give. With several classes a text, it is fitted to their votes."""
    if run.head_of_signals and run.corpus.task.picks_one_class:
        return problem.features.linear(run.head_of_signals)
    heads = []
    for votes in _votes_asked_for(run):
        head = head_of_votes(votes, run.module, problem.rows, problem.features)
        heads.append(head if votes.are_guesses else Linear(head.weight, head.bias + _LOG_ODDS_OF_MISSED))
    return Linear.average(heads, [1.0] * len(heads))


def _improved_by_labels(run: Run, problem: _Problem, head: Linear) -> Linear:
    """Let the labels correct a head. If they may judge it too, another that is fitted to them gets a part."""
    labels = problem.labels
    probabilities = labels.task.probabilities(head.logits(torch.as_tensor(problem.features.values)))
    beside_groups = len(problem.groups) > 1
    head = corrected(head, problem.features, labels, beside_groups)
    run.labels_are_representative = are_representative(probabilities, problem.features, labels, beside_groups)
    if not run.labels_are_representative:
        run.details.append("The labels are few or no random sample, so they correct the model and do not judge it.")
    if not run.labels_are_representative or len(labels) < FEWEST_TO_CHOOSE:
        return head
    fitted = _search(run, problem, labels, measure_error=True)
    if not beside_groups:
        _note_choice(run, problem, fitted, labels)
    held_out = cast(HeldOut, fitted.held_out_)
    part = weight_of_refit(probabilities[held_out.bags.rows], held_out.shares, held_out.bags.counts)
    return Linear.average([head, fitted.linear_], [1 - part, part])


def install_head(head: Head, module: LLPModule) -> None:
    """Copy a fitted head into the module's own, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    cast(Head, module.head).standardize = head.standardize


def _sources(run: Run, problem: _Problem) -> str:
    """Name what the head learns from."""
    counts = {"group": len(problem.groups), "label": len(problem.labels)}
    sources = [counted(count, kind) for kind, count in counts.items() if count]
    # Beside constraints, the classes' names are at most a starting point.
    signals = [signal for signal in run.corpus.signals if signal.name != CLASS_NAME or not sources]
    return in_prose([*sources, *(f"the {signal.plural}" for signal in signals)])


def _note_choice(run: Run, problem: _Problem, fitted: BagClassifier, bags: Bags) -> None:
    """Record what a search has chosen, and say how far it trusts each signal."""
    trust: Mapping[str, float] = fitted.trust_
    run.metrics |= {"strength": fitted.strength_, "refinement": fitted.refinement_}
    run.metrics |= {f"{name}_trust": value for name, value in trust.items()}
    judges = "labels" if bags is problem.labels else "groups"
    could_choose = len(bags) >= FEWEST_TO_CHOOSE
    who = f"Held-out {judges}" if could_choose else f"A fixed rule, as there are too few {judges} to choose by,"
    run.details = [f"{who} put the head's penalty at about {fitted.strength_:.2g}."]
    if trusts := [f"in the {signal.plural} at {trust[signal.name]:.0%}" for signal in reversed(run.signals)]:
        run.details.append(f"{who} put the trust {in_prose(trusts)}.")
    if run.corpus.group_count == 1:
        run.details.append("With one group, none can be held out, so the error is unknown.")
