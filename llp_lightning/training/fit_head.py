"""Fit a linear head to the constraints, and let held-out ones decide how far to trust each signal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import counted, in_prose, option
from llp_lightning._utils.randomness import Stream
from llp_lightning.evidence.class_names import CLASS_NAME
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts, WeakSignal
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
from llp_lightning.training.correct import (
    FEWEST_TO_JUDGE,
    are_representative,
    corrected,
    lie_as_a_sample,
    step_toward,
    weight_of_refit,
)
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Notes
from llp_lightning.training.settings import SelectOptions
from llp_lightning.training.signal_heads import calibrated_as_guesses, head_of, weights_of_prompts
from llp_lightning.training.spreading import with_spread_labels

# Without groups, so many texts show where the classes' clouds lie.
_MOST_UNLABELLED = 5000
# Without groups to learn from, the guesses have to say much more than a single signal does.
_LOG_ODDS_OF_GUESSES = 3.0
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
        pseudo_labels: The label model, with those labels in it unless there are several groups.
    """

    head: Head
    notes: Notes
    held_out: HeldOut | None
    labels_are_representative: bool
    pseudo_labels: PseudoLabels | None


@dataclass(frozen=True)
class _Problem:
    """The bags that a head is fitted to. They point at the rows of ``features``, which are the corpus's ``rows``."""

    corpus: Corpus
    rows: Integers
    features: Features
    groups: Bags
    labels: Bags
    #: Without groups, one bag of other texts, which may hold any counts.
    unlabelled: Bags
    #: The heads that the penalty may pull toward, each with the weak signals that it agrees with.
    centers: list[tuple[Sequence[WeakSignal], Center]]

    @property
    def corpus_labels(self) -> Bags:
        """The labels, pointing at the corpus's texts."""
        return replace(self.labels, rows=self.rows[self.labels.rows])


def fit_head(
    corpus: Corpus,
    prompts: Sequence[ClassPrompts],
    pseudo_labels: PseudoLabels | None,
    embed: Embed,
    search: HeadSearch,
    bags: Bags | None,
    measure_error: bool,
) -> FittedHead:
    """Fit a head to the groups, or else to the weak signals. A person's labels then only improve on it.

    Args:
        corpus: The texts.
        prompts: The classes' names and descriptions that may be tried.
        pseudo_labels: What the label model makes of all the weak signals.
        embed: Gives the texts' vectors.
        search: How to choose among the candidate heads.
        bags: The groups and the labels to learn from.
        measure_error: Whether to add a nested cross-validation over the groups.
    """
    problem = _problem(corpus, prompts, pseudo_labels, embed, bags if corpus.has_constraints else None, search.seed)
    notes = Notes([f"Learnt from {_sources(corpus, problem)}."])
    held_out = None
    # From a few labels, a label model of one class a text would drift toward the texts' own clusters.
    spreads_labels = corpus.has_only_labels and corpus.task.picks_one_class
    if problem.groups or pseudo_labels is None or spreads_labels:
        judges = problem.groups or problem.labels
        fitted = _search(problem, judges, search, measure_error and judges is problem.groups)
        notes += _notes_on_choice(problem, fitted, judges is problem.labels, len(judges))
        head = fitted.linear_
        if problem.groups and (held_out := fitted.held_out_):
            held_out = replace(held_out, bags=replace(held_out.bags, rows=problem.rows[held_out.bags.rows]))
    else:
        head = _calibrated_head_of(pseudo_labels)
    is_representative = True
    if pseudo_labels and spreads_labels:
        is_sample = len(problem.labels) >= FEWEST_TO_JUDGE and lie_as_a_sample(problem.features, problem.labels)
        head = with_spread_labels(head, pseudo_labels.with_labels(problem.corpus_labels, is_sample))
        pseudo_labels = None
    elif problem.labels and (problem.groups or pseudo_labels):
        head, pseudo_labels, is_representative, refitted = _improved_by_labels(problem, head, pseudo_labels, search)
        if not is_representative:
            notes += Notes(details=[_LABELS_ONLY_CORRECT])
        if refitted and len(problem.groups) <= 1:
            notes = replace(notes, details=[]) + _notes_on_choice(problem, refitted, True, len(problem.labels))
    if min(search.options.strengths) > max(STRENGTHS):
        notes += Notes(advice=f"The penalties are all very strong. Remove {option('select.strengths')}.")
    return FittedHead(problem.features.head(head), notes, held_out, is_representative, pseudo_labels)


def install_head(head: Head, module: LLPModule) -> None:
    """Copy a fitted head into the module's own, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    cast(Head, module.head).standardize = head.standardize


def _problem(
    corpus: Corpus,
    prompts: Sequence[ClassPrompts],
    pseudo_labels: PseudoLabels | None,
    embed: Embed,
    bags: Bags | None,
    seed: int,
) -> _Problem:
    rows = corpus.distinct_rows[~np.isin(corpus.distinct_rows, corpus.labelled_rows)]
    sample = np.random.default_rng([seed, Stream.UNLABELLED]).permutation(rows)[:_MOST_UNLABELLED]
    unlabelled = Bags.unknown(sample, len(corpus.classes), corpus.task)
    bags = bags or unlabelled.take([])
    are_labels = corpus.are_labels(bags)
    groups, labels = (bags.take(np.flatnonzero(mask)) for mask in (~are_labels, are_labels))
    if not groups:
        # A repeated text weighs as one.
        labels = labels.take(np.sort(np.unique(corpus.distinct_places[labels.rows], return_index=True)[1]))
    if bags and (groups or len(rows) < 2):
        unlabelled = unlabelled.take([])
    rows = groups.joined(labels).joined(unlabelled).rows
    # The label model's heads then read the same features.
    mean = pseudo_labels.features.mean if pseudo_labels else None
    features = Features.in_place_of(embed([corpus.texts[row] for row in rows]), mean=mean)
    labels, unlabelled = labels.renumbered(len(groups.rows)), unlabelled.renumbered(len(rows) - len(unlabelled.rows))
    centers = _centers(corpus, prompts, pseudo_labels, embed)
    return _Problem(corpus, rows, features, groups.renumbered(), labels, unlabelled, centers)


def _centers(
    corpus: Corpus, prompts: Sequence[ClassPrompts], pseudo_labels: PseudoLabels | None, embed: Embed
) -> list[tuple[Sequence[WeakSignal], Center]]:
    """Several groups weigh each prompt apart from the votes. Without those, the label model speaks for all."""
    centers: list[tuple[Sequence[WeakSignal], Center]] = []
    if pseudo_labels is None or corpus.group_count > 1:
        for prompt in prompts:
            weights = partial(weights_of_prompts, prompt.words, corpus.task, embed)
            centers.append(([prompt], Center(prompt.log_odds, weights)))
    if pseudo_labels:
        signals: Sequence[WeakSignal] = [*pseudo_labels.signals, *([] if corpus.group_count > 1 else prompts[-1:])]
        log_odds = max(signal.log_odds for signal in signals) if corpus.group_count > 1 else _LOG_ODDS_OF_GUESSES
        centers.append((signals, Center(log_odds, lambda _: head_of(pseudo_labels).weight)))
    return centers


def _search(problem: _Problem, judges: Bags, search: HeadSearch, measure_error: bool) -> BagClassifier:
    """Let the groups or the labels choose a head. The labels' heads also learn from all else, which is not held out."""
    options, loss, always = search.options, search.loss, None
    if judges is problem.labels:
        loss, always = WithLabels(loss, judges.task), problem.groups or problem.unlabelled or None
    fitted = BagClassifier(options.strengths, options.folds, loss, "rows", search.seed, options.basis, options.refine)
    centers = {signals[0].name: center for signals, center in problem.centers}
    return fitted.fit_bags(problem.features, judges, centers, measure_error, always)


def _calibrated_head_of(pseudo_labels: PseudoLabels) -> Linear:
    head = head_of(pseudo_labels)
    return calibrated_as_guesses(head, head.logits(pseudo_labels.features.values), pseudo_labels)


def _improved_by_labels(
    problem: _Problem, head: Linear, pseudo_labels: PseudoLabels | None, search: HeadSearch
) -> tuple[Linear, PseudoLabels | None, bool, BagClassifier | None]:
    """Let the labels correct a head. If they are representative, another head that is fitted to them gets a part.

    Returns:
        The improved head, the label model with the labels in it, whether they are representative, and the search
        among heads for them, if one ran.
    """
    labels, corpus = problem.labels, problem.corpus
    probabilities = labels.task.probabilities(head.logits(problem.features.values))
    beside_groups = len(problem.groups) > 1
    is_representative = are_representative(probabilities, problem.features, labels, beside_groups)
    if is_representative and not beside_groups and _contradict(probabilities[labels.rows], labels.counts):
        doubted = [(signals, center._replace(log_odds=-center.log_odds)) for signals, center in problem.centers]
        problem = replace(problem, centers=doubted)
    is_sample = is_representative and len(labels) >= FEWEST_TO_JUDGE
    # Without other evidence, there was no model whose mistakes could have been picked.
    is_representative |= corpus.has_only_labels
    if pseudo_labels and not beside_groups:
        pseudo_labels = pseudo_labels.with_labels(problem.corpus_labels, is_sample)
        with_labels = _calibrated_head_of(pseudo_labels)
        head = with_labels if is_representative else step_toward(with_labels, head, problem.features, labels)
        probabilities = pseudo_labels.guesses.unaided[corpus.distinct_places[problem.rows]]
    else:
        head = corrected(head, problem.features, labels)
    if not is_representative or len(labels) < FEWEST_TO_CHOOSE:
        return head, pseudo_labels, is_representative, None
    refitted = _search(problem, labels, search, measure_error=True)
    held_out = cast(HeldOut, refitted.held_out_)
    part = weight_of_refit(probabilities[held_out.bags.rows], held_out.shares, held_out.bags.counts)
    if not labels.task.picks_one_class:
        # The score hardly sees a rare tag, of which a few labels teach least.
        part = min(part, 0.5)
    return Linear.average([head, refitted.linear_], [1 - part, part]), pseudo_labels, True, refitted


def _contradict(probabilities: Floats, labels: Floats) -> bool:
    """Tell whether a class is on the whole less likely in the texts that have it. The signals then mislead."""
    return bool(((probabilities - probabilities.mean(0)) * labels).sum() < 0)


def _sources(corpus: Corpus, problem: _Problem) -> str:
    """Name what the head learns from."""
    counts = {"group": len(problem.groups), "label": len(problem.labels)}
    sources = [counted(count, kind) for kind, count in counts.items() if count]
    # Beside constraints, the classes' names are at most a starting point.
    signals = [signal for signal in corpus.signals if signal.name != CLASS_NAME or not sources]
    return in_prose([*sources, *(f"the {signal.plural}" for signal in signals)])


def _notes_on_choice(problem: _Problem, fitted: BagClassifier, by_labels: bool, judge_count: int) -> Notes:
    """Tell what a search has chosen, and how far it trusts each signal."""
    trusted = [(signals, fitted.trust_[signals[0].name]) for signals, _ in problem.centers]
    metrics = {"strength": fitted.strength_, "refinement": fitted.refinement_}
    metrics |= {f"{signal.name}_trust": trust for signals, trust in trusted for signal in signals}
    judges = "labels" if by_labels else "groups"
    could_choose = judge_count >= FEWEST_TO_CHOOSE
    who = f"Held-out {judges}" if could_choose else f"A fixed rule, as there are too few {judges} to choose by,"
    details = [f"{who} put the head's penalty at about {fitted.strength_:.2g}."]
    if trusts := [f"in the {in_prose([s.plural for s in signals])} at {trust:.0%}" for signals, trust in trusted[::-1]]:
        details.append(f"{who} put the trust {in_prose(trusts)}.")
    if problem.corpus.group_count == 1:
        details.append("With one group, none can be held out, so the error is unknown.")
    return Notes(details=details, metrics=metrics)
