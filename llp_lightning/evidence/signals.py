"""Weak signals, which may be wrong. The label model and held-out constraints decide their weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llp_lightning.supervision.votes import Votes

#: How many texts a teacher labels, unless the user says.
TEACHER_TEXTS = 400


@dataclass(frozen=True)
class WeakSignal:
    """The base of the two kinds of signal.

    Attributes:
        name: What the signal comes from, in the singular, such as ``keyword``. Its trust is reported by this name.
        log_odds: How much likelier it is to be a good guide than no signal is, before any constraint has a say.
    """

    name: str
    log_odds: float

    @property
    def plural(self) -> str:
        """What messages call it. There is only one teacher."""
        return self.name if self.name == "teacher" else f"{self.name.replace('_', ' ')}s"


@dataclass(frozen=True)
class WeakLabels(WeakSignal):
    """The votes of some sources of one kind. They are known without an encoder."""

    votes: Votes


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
        model: A model's name, or a function from texts and classes to probabilities. None asks for the default, which
            is left out where it is not known to help.
        url: The server that has that model. Without one, it is an entailment model that runs here.
        text_count: How many texts it labels, if the user has said.
    """

    model: str | Callable[[list[str], list[str]], Any] | None
    url: str | None = None
    text_count: int | None = None


def pooled(signals: Sequence[WeakLabels], text_count: int) -> Votes:
    """Return the votes of all these signals' sources, in their order."""
    return reduce(Votes.joined, (signal.votes for signal in signals), Votes.of([], text_count))
