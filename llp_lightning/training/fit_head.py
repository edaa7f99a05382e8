"""Fit a linear head to the groups or else to the weak signals, and improve it by a person's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted, option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts
from llp_lightning.models.heads.bag_classifier import BagClassifier
from llp_lightning.models.heads.candidates import STRENGTHS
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
from llp_lightning.training.head_search import HeadProblem, HeadSearch, head_problem, notes_on_choice, search_heads
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Notes, learnt_from
from llp_lightning.training.signal_heads import calibrated_as_guesses, head_of
from llp_lightning.training.spreading import with_spread_labels

_LABELS_ONLY_CORRECT = "The labels are few or no random sample, so they correct the model and do not judge it."


@dataclass(frozen=True)
class FittedHead:
    """A head, and what is known of it.

    Attributes:
        head: It reads the vectors that it was fitted to.
        notes: What it learnt from, and what the search has chosen.
        held_out: The predictions for each group by a head that never saw it, if those were asked for.
        labels_are_representative: Whether the labels may judge a model. Those picked for its mistakes may not.
        pseudo_labels: The label model, if it has a part in the head. It holds the labels if they went through it.
    """

    head: Head
    notes: Notes
    held_out: HeldOut | None
    labels_are_representative: bool
    pseudo_labels: PseudoLabels | None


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
    problem = head_problem(corpus, prompts, pseudo_labels, embed, bags if corpus.has_constraints else None, search.seed)
    counts = {"group": len(problem.groups), "label": len(problem.labels)}
    notes = learnt_from(corpus, pseudo_labels, [counted(count, kind) for kind, count in counts.items() if count])
    held_out = None
    # From a few labels, a label model of one class a text would drift toward the texts' own clusters.
    spreads_labels = corpus.has_only_labels and corpus.task.picks_one_class
    if problem.groups or pseudo_labels is None or spreads_labels:
        judges = problem.groups or problem.labels
        fitted = search_heads(problem, judges, search, measure_error and judges is problem.groups)
        notes += notes_on_choice(problem, fitted, judges is problem.labels, len(judges))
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
            notes = replace(notes, details=[]) + notes_on_choice(problem, refitted, True, len(problem.labels))
    if min(search.options.strengths) > max(STRENGTHS):
        notes += Notes(advice=f"The penalties are all very strong. Remove {option('select.strengths')}.")
    return FittedHead(problem.features.head(head), notes, held_out, is_representative, pseudo_labels)


def install_head(head: Head, module: LLPModule) -> None:
    """Copy a fitted head into the module's own, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    cast(Head, module.head).standardize = head.standardize


def _calibrated_head_of(pseudo_labels: PseudoLabels) -> Linear:
    head = head_of(pseudo_labels)
    return calibrated_as_guesses(head, head.logits(pseudo_labels.features.values), pseudo_labels)


def _improved_by_labels(
    problem: HeadProblem, head: Linear, pseudo_labels: PseudoLabels | None, search: HeadSearch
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
    # Picked mistakes could turn a label model of one class a text toward other clusters. A tag has little to lose.
    if pseudo_labels and not beside_groups and (is_representative or not labels.task.picks_one_class):
        pseudo_labels = pseudo_labels.with_labels(problem.corpus_labels, is_sample)
        with_labels = _calibrated_head_of(pseudo_labels)
        head = with_labels if is_representative else step_toward(with_labels, head, problem.features, labels)
        probabilities = pseudo_labels.guesses.unaided[corpus.distinct_places[problem.rows]]
    else:
        head = corrected(head, problem.features, labels, beside_groups)
    if not is_representative or len(labels) < FEWEST_TO_CHOOSE:
        return head, pseudo_labels, is_representative, None
    refitted = search_heads(problem, labels, search, measure_error=True)
    held_out = cast(HeldOut, refitted.held_out_)
    part = weight_of_refit(probabilities[held_out.bags.rows], held_out.shares, held_out.bags.counts)
    if not labels.task.picks_one_class:
        # The score hardly sees a rare tag, of which a few labels teach least.
        part = min(part, 0.5)
    return Linear.average([head, refitted.linear_], [1 - part, part]), pseudo_labels, True, refitted


def _contradict(probabilities: Floats, labels: Floats) -> bool:
    """Tell whether a class is on the whole less likely in the texts that have it. The signals then mislead."""
    return bool(((probabilities - probabilities.mean(0)) * labels).sum() < 0)
