"""Opinions: a score for each text and class, which may be wrong. Held-out constraints decide how far to trust one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from llp_lightning.common.arrays import NO_LABEL, Integers, Mask


@dataclass(frozen=True)
class Opinion:
    """The base of the two ways to give such scores.

    Attributes:
        name: What the opinion comes from, in the singular, such as ``keyword``. Its trust is reported by this name.
        log_odds: How much likelier it is to be a good guide than no opinion is, before any constraint has a say.
    """

    name: str
    log_odds: float

    @property
    def plural(self) -> str:
        """What messages call it."""
        return f"{self.name.replace('_', ' ')}s"


@dataclass(frozen=True)
class Votes(Opinion):
    """Scores that are known without an encoder.

    Attributes:
        scores: From 0 to 1, with shape [texts, classes]. A row of zeros says nothing of its text.
        needs_filter: Whether LOPS should drop the doubtful votes before a head learns from them.

    >>> Votes("hunch", 1.0, np.array([[0.2, 0.8], [0, 0], [1, 1]])).labels.tolist()
    [1, -1, -1]
    """

    scores: np.ndarray
    needs_filter: bool = True

    @cached_property
    def labels(self) -> Integers:
        """Each text's pseudo-label: the class with the highest score, or NO_LABEL for a tie."""
        is_best = self.scores == self.scores.max(1, keepdims=True)
        return np.where(is_best.sum(1) == 1, is_best.argmax(1), NO_LABEL)


@dataclass(frozen=True)
class Likeness(Opinion):
    """Scores that the encoder gives: a text scores for a class by how like that class's words it is.

    Attributes:
        words: A name or a sentence for each class. The class of the remaining texts has None.
    """

    words: list[str | None]


def one_hot(labels: Integers, class_count: int) -> Mask:
    """Return the scores that vote for each text's label, and say nothing of a text with NO_LABEL."""
    return labels[:, None] == np.arange(class_count)


def covers_all_classes(labels: Integers, class_count: int) -> bool:
    return len(np.unique(labels[labels != NO_LABEL])) == class_count


def pool_votes(votes: Sequence[Votes]) -> Votes:
    """Add up several opinions, for where no constraint can weigh one against another."""
    return replace(votes[0], scores=sum((other.scores.astype(float) for other in votes[1:]), votes[0].scores))
