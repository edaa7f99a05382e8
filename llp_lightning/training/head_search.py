"""Set out what a head is fitted to, and let held-out groups or labels choose among the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import in_prose
from llp_lightning._utils.randomness import Stream
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts, WeakSignal
from llp_lightning.losses import BagLoss
from llp_lightning.losses.builtin import WithLabels
from llp_lightning.models.heads.bag_classifier import BagClassifier, Center
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.bags import Bags
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Notes
from llp_lightning.training.settings import SelectOptions
from llp_lightning.training.signal_heads import head_of, weights_of_prompts

# Without groups, so many texts show where the classes' clouds lie.
_MOST_UNLABELLED = 5000
# Without groups to learn from, the guesses have to say much more than a single signal does.
_LOG_ODDS_OF_GUESSES = 3.0


@dataclass(frozen=True)
class HeadSearch:
    """How a head is searched for: among which candidates, by which loss, and with which folds and samples."""

    options: SelectOptions
    loss: BagLoss
    seed: int


@dataclass(frozen=True)
class HeadProblem:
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


def head_problem(
    corpus: Corpus,
    prompts: Sequence[ClassPrompts],
    pseudo_labels: PseudoLabels | None,
    embed: Embed,
    bags: Bags | None,
    seed: int,
) -> HeadProblem:
    """Encode the texts of some groups and labels. Without groups, a sample of the other texts goes with them."""
    unlabelled = Bags.unknown(np.zeros(0, np.int64), len(corpus.classes), corpus.task).take([])
    bags = bags or unlabelled
    are_labels = corpus.are_labels(bags)
    groups, labels = (bags.take(np.flatnonzero(mask)) for mask in (~are_labels, are_labels))
    if not groups:
        # A repeated text weighs as one.
        labels = labels.merged(corpus.distinct_places[labels.rows])
        others = corpus.distinct_rows[~np.isin(corpus.distinct_rows, corpus.labelled_rows)]
        if len(others) >= 2 or not labels:
            sample = np.random.default_rng([seed, Stream.UNLABELLED]).permutation(others)[:_MOST_UNLABELLED]
            unlabelled = Bags.unknown(sample, len(corpus.classes), corpus.task)
    rows = groups.joined(labels).joined(unlabelled).rows
    # The label model's heads then read the same features.
    mean = pseudo_labels.features.mean if pseudo_labels else None
    features = Features.in_place_of(embed([corpus.texts[row] for row in rows]), mean=mean)
    labels, unlabelled = labels.renumbered(len(groups.rows)), unlabelled.renumbered(len(rows) - len(unlabelled.rows))
    centers = _centers(corpus, prompts, pseudo_labels, embed)
    return HeadProblem(corpus, rows, features, groups.renumbered(), labels, unlabelled, centers)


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


def search_heads(problem: HeadProblem, judges: Bags, search: HeadSearch, measure_error: bool) -> BagClassifier:
    """Let the groups or the labels choose a head. The labels' heads also learn from all else, which is not held out."""
    options, loss, always = search.options, search.loss, None
    if judges is problem.labels:
        loss, always = WithLabels(loss, judges.task), problem.groups or problem.unlabelled or None
    fitted = BagClassifier(options.strengths, options.folds, loss, "rows", search.seed, options.basis, options.refine)
    centers = {signals[0].name: center for signals, center in problem.centers}
    return fitted.fit_bags(problem.features, judges, centers, measure_error, always)


def notes_on_choice(problem: HeadProblem, fitted: BagClassifier, by_labels: bool, judge_count: int) -> Notes:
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
