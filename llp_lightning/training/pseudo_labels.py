"""The one place where weak signals become pseudo-labels: keywords, patterns, votes, names and a teacher alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers
from llp_lightning._utils.errors import option, require
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.class_names import prompts_of
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels, pooled
from llp_lightning.models.heads.features import Features
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.discriminants import Discriminants, centred
from llp_lightning.supervision.knowledge import Knowledge, Sample
from llp_lightning.supervision.label_model import Guesses, fit_label_model
from llp_lightning.supervision.matching import plain_form
from llp_lightning.supervision.votes import Votes
from llp_lightning.training.correct import MOST_WEIGHT_OF_MISTAKES, weight_of_a_label
from llp_lightning.training.neighbours import nearest
from llp_lightning.training.similarity import NON_ANSWERS, nearest_prompts, prompts_without_texts, similarity_scores
from llp_lightning.training.teacher import Lesson

# This share of a teacher's answers may be as good as random.
_TEACHERS_NOISE = 0.3
# Beside a teacher's sample, all the other texts count as this many at most.
_TEXTS_BESIDE_A_SAMPLE = 1000
# A text whose features are this near to those of a non-answer is one.
_COSINE_OF_A_NON_ANSWER = 0.7


@dataclass(frozen=True)
class PseudoLabels:
    """The label model on a corpus's distinct texts. It is fitted when its guesses are first asked for.

    Attributes:
        corpus: The texts.
        signals: Those that have votes, with the teacher's last.
        features: The distinct texts' vectors.
        known: All else that the label model is told.
        non_answers: The features of some texts that say nothing, if such a text can have no class.
        nearest_prompts: If there are only prompts, the class whose words each text is most like.
    """

    corpus: Corpus
    signals: Sequence[WeakLabels]
    features: Features
    known: Knowledge
    non_answers: Tensor
    nearest_prompts: Integers | None = None

    @cached_property
    def guesses(self) -> Guesses:
        return fit_label_model(Discriminants(torch.as_tensor(self.features.values).cpu().numpy()), self.known)

    def likeliest(self, threshold: float) -> Integers:
        """Return a pseudo-label for the first copy of each text whose likeliest class reaches the threshold.

        A text on which several sources are unanimous gets their class or none.
        """
        probabilities = self.guesses.probabilities
        classes = probabilities.argmax(1)
        tallies = self.known.votes.firm().tallies(self.known.class_count)
        overturns = ((tallies > 0).sum(1) == 1) & (tallies.max(1) > 1) & (tallies.argmax(1) != classes)
        labels = np.full(len(self.corpus.texts), NO_LABEL)
        labels[self.corpus.distinct_rows] = np.where(
            (probabilities.max(1) >= threshold) & ~overturns, classes, NO_LABEL
        )
        return labels

    def agreement_with_prompts(self) -> float:
        """Return how often the guesses agree with the nearest prompt, or 1 if they rest on more than prompts.

        Self-training is sure of whatever clusters it has found. Two methods agree about as often as each is right.
        """
        if self.nearest_prompts is None:
            return 1.0
        guessed = self.guesses.probabilities.argmax(1)
        # The class of the remaining texts has no words.
        has_words = np.isin(guessed, self.nearest_prompts)
        return float((guessed == self.nearest_prompts)[has_words].mean()) if has_words.any() else 1.0

    def without(self, rows: Integers) -> "PseudoLabels":
        """Give these texts no say in where the classes lie, as a filter has rejected them."""
        weights = self.known.weights.copy()
        weights[self.corpus.distinct_places[rows]] = 0
        changed = replace(self, known=replace(self.known, weights=weights))
        # The guesses have been filtered, and not fitted again.
        vars(changed)["guesses"] = self.guesses
        return changed

    def with_labels(self, labels: Bags, are_representative: bool) -> "PseudoLabels":
        """Add a person's labels, which are certain. Representative ones also show the classes' shares.

        Others may be the model's mistakes, which say that its prompts mislead where they do not.
        """
        known, count = self.known, len(self.known.weights)
        labels = _on_distinct(labels.merged(self.corpus.distinct_places[labels.rows]), self.corpus)
        weights = known.weights.copy()
        may_lead = are_representative or self.corpus.has_only_labels
        most = (1 if may_lead else MOST_WEIGHT_OF_MISTAKES) * count / len(labels)
        weights[labels.rows] = min(weight_of_a_label(count), most)
        non_answers = known.labels.take(np.flatnonzero(~np.isin(known.labels.rows, labels.rows)))
        known = replace(known, labels=non_answers.joined(labels), weights=weights)
        if may_lead:
            known = replace(known, votes=known.votes.joined(Votes.of_answers("labels", count, labels)))
        if are_representative:
            known = replace(known, samples=[*known.samples, Sample(labels, noise=0.0)])
        return replace(self, known=known)

    def precisions(self) -> Floats:
        """Return the share of each source's votes that seem right, or NaN if it has none."""
        votes = self.known.votes
        cast = np.where(votes.answers >= 0, votes.matrix.sum(0), 0)
        right, total = (
            np.bincount(votes.sources, part, len(votes.names)) for part in (cast * self.guesses.precisions, cast)
        )
        return right / np.where(total > 0, total, np.nan)


def pseudo_label(
    corpus: Corpus,
    lesson: Lesson | None,
    embed: Embed,
    tries_names: bool,
    neighbours: int,
    generator: np.random.Generator,
) -> PseudoLabels | None:
    """Tell the label model all that the weak signals say, and any overall shares. A person's labels have no say yet.

    Args:
        corpus: The texts, with their votes and their classes' prompts.
        lesson: What a teacher has said, if one was asked.
        embed: Gives the texts' vectors.
        tries_names: Whether the classes' names are prompts even if the user has not given them as such.
        neighbours: How many nearest texts have a say in a text's class.
        generator: Draws the texts among which those are sought.

    Returns:
        None if there is nothing to guess from, or if there are only prompts, which several groups use better.
    """
    signals = [*corpus.weak_labels, *([lesson.signal] if lesson else [])]
    takes_prompts = not are_pairs(corpus.texts) and "likeness" not in corpus.task.refusals
    prompts = prompts_of(corpus, tries_names) if takes_prompts else []
    if not (signals or (prompts and corpus.group_count <= 1)):
        return None
    texts = [corpus.texts[row] for row in corpus.distinct_rows]
    vectors = embed(texts)
    features = Features.in_place_of(vectors.clone())
    likeness = np.zeros((len(texts), len(corpus.classes)))
    for words in prompts:
        likeness += (similarity_scores(embed, vectors, features, words) - corpus.task.likeness_needed) / len(prompts)
    require(
        any(signal.votes.matrix.nnz for signal in signals) or corpus.has_constraints or centred(likeness).std() > 1e-6,
        f"The classes' names or descriptions tie on every text, as the encoder cannot tell them apart. Reword them, or "
        f"add {option('keywords')}.",
    )
    votes = pooled(signals, len(corpus.texts)).on_distinct(corpus.distinct_places)
    if corpus.pseudo_labelled and corpus.validation is not None:
        votes = votes.only_on(~corpus.are_held_out[corpus.distinct_rows])
    non_answers = _non_answers(corpus, embed, features)
    cosines = (torch.as_tensor(features.values) @ non_answers.T).cpu().numpy()
    empty_rows = np.flatnonzero((cosines > _COSINE_OF_A_NON_ANSWER).any(1))
    known = Knowledge(
        votes,
        likeness,
        labels=Bags.of_labels(empty_rows, np.zeros_like(likeness[empty_rows]), corpus.task),
        weights=np.ones(len(texts)),
        neighbours=nearest(texts, vectors.cpu(), neighbours, len(corpus.classes), generator),
        overall=_only_group(corpus),
    )
    found = PseudoLabels(corpus, signals, features, _with_lesson(known, lesson, corpus), non_answers)
    if signals or corpus.has_constraints:
        return found
    found = replace(found, nearest_prompts=nearest_prompts(embed, vectors, prompts[-1]))
    are_unfit = prompts_without_texts(embed, vectors, corpus.task.chosen(found.guesses.probabilities), prompts[0])
    if not are_unfit.any():
        return found
    anything = Bags.unknown(np.arange(len(texts)), len(corpus.classes), corpus.task)
    return replace(found, known=replace(known, overall=replace(anything, upper=anything.upper * ~are_unfit)))


def _non_answers(corpus: Corpus, embed: Embed, features: Features) -> Tensor:
    """Return the features of the non-answers that the user has not labelled, if a text may have no class."""
    labelled = {plain_form(corpus.texts[row]) for row in corpus.labelled_rows}
    texts = [text for text in NON_ANSWERS if plain_form(text) not in labelled]
    if corpus.task.picks_one_class or are_pairs(corpus.texts) or not texts:
        return torch.as_tensor(features.values)[:0]
    return torch.as_tensor(Features.in_place_of(embed(texts), mean=features.mean).values)


def _only_group(corpus: Corpus) -> Bags | None:
    if corpus.train is None or corpus.group_count != 1:
        return None
    return _on_distinct(corpus.train.take(np.flatnonzero(~corpus.are_labels(corpus.train))), corpus) or None


def _with_lesson(known: Knowledge, lesson: Lesson | None, corpus: Corpus) -> Knowledge:
    """A teacher votes on a random sample, and so also shows how common each class is."""
    if lesson is None or not lesson.answers:
        return known
    answers = _on_distinct(lesson.answers, corpus)
    weights = known.weights.copy()
    weights[answers.rows] = max(1, len(weights) / _TEXTS_BESIDE_A_SAMPLE)
    abstained = lesson.abstentions / (lesson.abstentions + len(answers))
    return replace(known, weights=weights, samples=[Sample(answers, _TEACHERS_NOISE, abstained)])


def _on_distinct(bags: Bags, corpus: Corpus) -> Bags:
    return replace(bags, rows=corpus.distinct_places[bags.rows])
