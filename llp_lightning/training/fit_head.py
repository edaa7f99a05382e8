"""Fit a linear head to the constraints, and let held-out ones decide how far to trust each signal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import torch

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import counted, in_prose, option
from llp_lightning._utils.randomness import Stream
from llp_lightning.evidence.class_names import CLASS_NAME
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels
from llp_lightning.losses import BagLoss
from llp_lightning.losses.builtin import WithLabels
from llp_lightning.models.heads.bag_classifier import BagClassifier, Center
from llp_lightning.models.heads.candidates import STRENGTHS
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.head import Head
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.models.text_model import Embed
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.bags import Bags
from llp_lightning.training.correct import are_representative, corrected, weight_of_refit
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Notes
from llp_lightning.training.settings import SelectOptions
from llp_lightning.training.signal_heads import head_of_votes, weights_of_signal

# Without groups, so many texts show where the classes' clouds lie.
_MOST_UNLABELLED = 20_000
_MOST_UNLABELLED_BESIDE_LABELS = 5000
# Keywords miss some of their class's texts. Where no other class can take those, its log odds are raised by this.
_LOG_ODDS_OF_MISSED = 1.0
_LABELS_ONLY_CORRECT = "The labels are few or no random sample, so they correct the model and do not judge it."


@dataclass(frozen=True)
class HeadSearch:
    """How a head is searched for: among which candidates, by which loss, and with which folds and samples."""

    options: SelectOptions
    loss: BagLoss
    seed: int


@dataclass(frozen=True)
class FittedHead:
    """A head, and what is known of it.

    Attributes:
        head: It reads the vectors that it was fitted to.
        notes: What it learnt from, and what the search has chosen.
        held_out: The predictions for each group by a head that never saw it, if those were asked for.
        labels_are_representative: Whether the labels may judge a model. Those picked for its mistakes may not.
    """

    head: Head
    notes: Notes
    held_out: HeldOut | None
    labels_are_representative: bool


@dataclass(frozen=True)
class _Problem:
    """The bags that a head is fitted to. They point at the rows of ``features``, which are the corpus's ``rows``."""

    rows: Integers
    features: Features
    groups: Bags
    labels: Bags
    #: Without groups, one bag of other texts, which may hold any counts.
    unlabelled: Bags
    #: For each weak signal, a head that the penalty may pull toward.
    centers: dict[str, Center]


def fit_head(
    corpus: Corpus,
    pseudo_labels: PseudoLabels,
    embed: Embed,
    search: HeadSearch,
    bags: Bags | None,
    measure_error: bool,
) -> FittedHead:
    """Fit a head to the groups, or else to the weak signals. A person's labels then only improve on it.

    Args:
        corpus: The texts.
        pseudo_labels: What the weak signals say of them.
        embed: Gives their vectors.
        search: How to choose among the candidate heads.
        bags: The groups and the labels to learn from.
        measure_error: Whether to add a nested cross-validation over the groups.
    """
    problem = _problem(corpus, pseudo_labels, embed, bags if corpus.has_constraints else None, search.seed)
    # The classes' names are also tried unasked, and are no model by themselves then.
    given = {signal.name for signal in corpus.signals}
    votes = [signal for signal in pseudo_labels.weak_labels if signal.name in given]
    notes = Notes([f"Learnt from {_sources(corpus, problem)}."])
    held_out = None
    if problem.groups or not votes:
        judges = problem.groups or problem.labels
        fitted = _search(problem, judges, search, measure_error and judges is problem.groups)
        notes += _notes_on_choice(corpus, pseudo_labels, fitted, judges is problem.labels, len(judges))
        head = fitted.linear_
        if problem.groups and (held_out := fitted.held_out_):
            held_out = replace(held_out, bags=replace(held_out.bags, rows=problem.rows[held_out.bags.rows]))
    else:
        head = _head_of_signals(problem, votes, pseudo_labels.head)
    is_representative = True
    if problem.labels and (problem.groups or votes):
        head, is_representative, refitted = _improved_by_labels(problem, head, search)
        if not is_representative:
            notes += Notes(details=[_LABELS_ONLY_CORRECT])
        if refitted and len(problem.groups) <= 1:
            choice = _notes_on_choice(corpus, pseudo_labels, refitted, True, len(problem.labels))
            notes = replace(notes, details=[]) + choice
    if min(search.options.strengths) > max(STRENGTHS):
        notes += Notes(advice=f"The penalties are all very strong. Remove {option('select.strengths')}.")
    return FittedHead(problem.features.head(head), notes, held_out, is_representative)


def install_head(head: Head, module: LLPModule) -> None:
    """Copy a fitted head into the module's own, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    cast(Head, module.head).standardize = head.standardize


def _problem(corpus: Corpus, pseudo_labels: PseudoLabels, embed: Embed, bags: Bags | None, seed: int) -> _Problem:
    rows = corpus.shuffled_rows[~np.isin(corpus.shuffled_rows, corpus.labelled_rows)]
    most = _MOST_UNLABELLED_BESIDE_LABELS if bags else _MOST_UNLABELLED
    sample = np.random.default_rng([seed, Stream.UNLABELLED]).permutation(rows)[:most]
    unlabelled = Bags.unknown(sample, len(corpus.classes), corpus.task)
    bags = bags or unlabelled.take([])
    are_labels = corpus.are_labels(bags)
    groups, labels = (bags.take(np.flatnonzero(mask)) for mask in (~are_labels, are_labels))
    if groups or len(rows) < 2:
        unlabelled = unlabelled.take([])
    rows = groups.joined(labels).joined(unlabelled).rows
    center = pseudo_labels.head.center if pseudo_labels.head and not groups else None
    features = Features.in_place_of(embed([corpus.texts[row] for row in rows]), mean=center)
    labels, unlabelled = labels.renumbered(len(groups.rows)), unlabelled.renumbered(len(rows) - len(unlabelled.rows))
    centers = {
        signal.name: Center(signal.log_odds, partial(weights_of_signal, signal, corpus.task, embed, rows))
        for signal in pseudo_labels.signals
    }
    return _Problem(rows, features, groups.renumbered(), labels, unlabelled, centers)


def _search(problem: _Problem, judges: Bags, search: HeadSearch, measure_error: bool) -> BagClassifier:
    """Let the groups or the labels choose a head. The labels' heads also learn from all else, which is not held out."""
    options, loss, always = search.options, search.loss, None
    if judges is problem.labels:
        loss, always = WithLabels(loss, judges.task), problem.groups or problem.unlabelled or None
    fitted = BagClassifier(options.strengths, options.folds, loss, "rows", search.seed, options.basis, options.refine)
    return fitted.fit_bags(problem.features, judges, problem.centers, measure_error, always)


def _head_of_signals(problem: _Problem, votes: Sequence[WeakLabels], known_head: Head | None) -> Linear:
    """Return the head that the signals alone give. With several classes a text, it is fitted to their votes."""
    task = problem.labels.task
    if known_head and task.picks_one_class:
        return problem.features.linear(known_head)
    heads = []
    for signal in votes:
        head = head_of_votes(signal, task, problem.rows, problem.features)
        heads.append(head if signal.are_guesses else Linear(head.weight, head.bias + _LOG_ODDS_OF_MISSED))
    return Linear.average(heads, [1.0] * len(heads))


def _improved_by_labels(
    problem: _Problem, head: Linear, search: HeadSearch
) -> tuple[Linear, bool, BagClassifier | None]:
    """Let the labels correct a head. If they are representative, another head that is fitted to them gets a part.

    Returns:
        The improved head, whether the labels are representative, and the search among heads for them, if one ran.
    """
    labels = problem.labels
    probabilities = labels.task.probabilities(head.logits(torch.as_tensor(problem.features.values)))
    beside_groups = len(problem.groups) > 1
    head = corrected(head, problem.features, labels, beside_groups)
    is_representative = are_representative(probabilities, problem.features, labels, beside_groups)
    if not is_representative or len(labels) < FEWEST_TO_CHOOSE:
        return head, is_representative, None
    refitted = _search(problem, labels, search, measure_error=True)
    held_out = cast(HeldOut, refitted.held_out_)
    part = weight_of_refit(probabilities[held_out.bags.rows], held_out.shares, held_out.bags.counts)
    return Linear.average([head, refitted.linear_], [1 - part, part]), True, refitted


def _sources(corpus: Corpus, problem: _Problem) -> str:
    """Name what the head learns from."""
    counts = {"group": len(problem.groups), "label": len(problem.labels)}
    sources = [counted(count, kind) for kind, count in counts.items() if count]
    # Beside constraints, the classes' names are at most a starting point.
    signals = [signal for signal in corpus.signals if signal.name != CLASS_NAME or not sources]
    return in_prose([*sources, *(f"the {signal.plural}" for signal in signals)])


def _notes_on_choice(
    corpus: Corpus, pseudo_labels: PseudoLabels, fitted: BagClassifier, by_labels: bool, judge_count: int
) -> Notes:
    """Tell what a search has chosen, and how far it trusts each signal."""
    trust = fitted.trust_
    metrics = {"strength": fitted.strength_, "refinement": fitted.refinement_}
    metrics |= {f"{name}_trust": value for name, value in trust.items()}
    judges = "labels" if by_labels else "groups"
    could_choose = judge_count >= FEWEST_TO_CHOOSE
    who = f"Held-out {judges}" if could_choose else f"A fixed rule, as there are too few {judges} to choose by,"
    details = [f"{who} put the head's penalty at about {fitted.strength_:.2g}."]
    if trusts := [f"in the {signal.plural} at {trust[signal.name]:.0%}" for signal in reversed(pseudo_labels.signals)]:
        details.append(f"{who} put the trust {in_prose(trusts)}.")
    if corpus.group_count == 1:
        details.append("With one group, none can be held out, so the error is unknown.")
    return Notes(details=details, metrics=metrics)
