"""Weak signals: a score for each text and class, which may be wrong. Held-out constraints decide their weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL, Integers, Mask
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks.task import Task


@dataclass(frozen=True)
class WeakSignal:
    """The base of the two ways to give such scores.

    Attributes:
        name: What the signal comes from, in the singular, such as ``keyword``. Its trust is reported by this name.
        log_odds: How much likelier it is to be a good guide than no signal is, before any constraint has a say.
    """

    name: str
    log_odds: float

    @property
    def plural(self) -> str:
        """What messages call it."""
        return f"{self.name.replace('_', ' ')}s"


@dataclass(frozen=True)
class WeakLabels(WeakSignal):
    """Scores that are known without an encoder.

    Attributes:
        scores: From 0 to 1, with shape [texts, classes]. A row of zeros says nothing of its text, or, where a
            text may have several classes, that it seems to have none.
        needs_filter: Whether LOPS should drop the doubtful votes before a head learns from them.
        are_guesses: Whether the scores are every text's probabilities, as guessed from the classes' words.
        sample: If only a random sample of the texts was voted on, its rows. It then shows how common a class is.

    >>> WeakLabels("hunch", 1.0, np.array([[0.2, 0.8], [0, 0], [1, 1]])).labels.tolist()
    [1, -1, -1]
    """

    scores: np.ndarray
    needs_filter: bool = True
    are_guesses: bool = False
    sample: Integers | None = None

    @cached_property
    def labels(self) -> Integers:
        """Each text's pseudo-label: the class with the highest score, or NO_LABEL for a tie."""
        is_best = self.scores == self.scores.max(1, keepdims=True)
        return np.where(is_best.sum(1) == 1, is_best.argmax(1), NO_LABEL)

    def of_rows(self, rows: Integers) -> "WeakLabels":
        """Return the votes on these texts alone, numbered anew."""
        sample = None if self.sample is None else np.flatnonzero(np.isin(rows, self.sample))
        return replace(self, scores=self.scores[rows], sample=sample)

    def as_bags(self, task: Task, rows: Integers) -> Bags:
        """Make a bag of one for each of these texts that has a vote, with its pseudo-label as the counts."""
        if self.sample is not None:
            rows = rows[np.isin(rows, self.sample)]
        if not task.picks_one_class:
            return Bags.of_labels(rows, self.scores[rows].clip(max=1).astype(float), task)
        rows = rows[self.labels[rows] != NO_LABEL]
        return Bags.of_labels(rows, one_hot(self.labels[rows], self.scores.shape[1]).astype(float), task)


@dataclass(frozen=True)
class ClassPrompts(WeakSignal):
    """Scores that the encoder gives: a text scores for a class by how like that class's words it is.

    Attributes:
        words: A name or a sentence for each class. The class of the remaining texts has None.
    """

    words: list[str | None]


@dataclass(frozen=True)
class TeacherRequest:
    """A model that is to vote on a sample of the texts.

    Attributes:
        model: The name of an entailment model, or a function from texts and classes to probabilities. None asks for
            the default, which is left out where it is not known to help.
    """

    model: str | Callable[[list[str], list[str]], Any] | None


def one_hot(labels: Integers, class_count: int) -> Mask:
    """Return the scores that vote for each text's label, and say nothing of a text with NO_LABEL."""
    return labels[:, None] == np.arange(class_count)


def covers_all_classes(labels: Integers, class_count: int) -> bool:
    return len(np.unique(labels[labels != NO_LABEL])) == class_count


def pool_votes(votes: Sequence[WeakLabels]) -> WeakLabels:
    """Add up several signals, for where no constraint can weigh one against another."""
    return replace(votes[0], scores=sum((other.scores.astype(float) for other in votes[1:]), votes[0].scores))
