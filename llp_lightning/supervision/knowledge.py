"""All that the label model is told about some distinct texts, beside their vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.neighbours import Neighbours
from llp_lightning.supervision.votes import Votes

# The shares that a sample shows are met to within this many standard errors.
_STANDARD_ERRORS = 0.5


@dataclass(frozen=True)
class Sample:
    """Answers on a random sample of the texts, which show how common each class is.

    Attributes:
        answers: A bag of one for each text of the sample.
        noise: The most that may have been given at random, as a share. Such answers make a rare class seem commoner.
        abstained: The share of the sample that got no answer. Those texts may all be of one class.
    """

    answers: Bags
    noise: float
    abstained: float = 0.0

    def share_ranges(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Return each class's lowest and highest share.

        A sample has more or fewer of a class by chance. All texts' ``probabilities`` show by how much.
        """
        one_text = 1 / len(self.answers)
        chance = (probabilities[self.answers.rows].mean(0) + one_text) / (probabilities.mean(0) + one_text)
        shares = (self.answers.average_shares + one_text / 2) / chance
        shares /= shares.sum()
        without_noise = ((shares - self.noise / len(shares)) / (1 - self.noise)).clip(min=0)
        margin = _STANDARD_ERRORS * np.sqrt(shares * (1 - shares) * one_text)
        lowest, highest = np.minimum(shares, without_noise) - margin, np.maximum(shares, without_noise) + margin
        return lowest * (1 - self.abstained), highest * (1 - self.abstained) + self.abstained


@dataclass(frozen=True)
class Knowledge:
    """What is known about N texts and C classes.

    Attributes:
        votes: What the sources say of the texts.
        likeness: How like each class's prompt each text is, with shape [N, C]. It is all zero without prompts.
        labels: A bag of one for each text whose classes are certain. There may be none.
        weights: How many times each text counts in its class's mean, with shape [N].
        neighbours: The texts that are most like each.
        samples: Those that show the classes' shares. Where they disagree, the last is believed.
        overall: One bag with the shares that a user has stated. It has a repeated text as often as that occurs.
    """

    votes: Votes
    likeness: Floats
    labels: Bags
    weights: Floats
    neighbours: Neighbours
    samples: Sequence[Sample] = ()
    overall: Bags | None = None

    @property
    def class_count(self) -> int:
        return self.likeness.shape[1]

    def choices(self) -> Iterator[tuple[Integers, "Knowledge"]]:
        """Yield, for each of the task's separate choices, the numbers of the rules that bear on it, and what is known.

        Where a text may have several classes, each is a choice between no and yes.
        """
        task, votes = self.labels.task, self.votes
        samples = [(sample, sample.answers.choices()) for sample in self.samples]
        overall = self.overall and self.overall.choices()
        parts = zip(self.labels.choices(), task.split_logits(self.likeness), strict=True)
        for number, (labels, likeness) in enumerate(parts):
            rules, options = task.votes_in_choice(votes.answers, number)
            known = replace(
                self,
                # A keyword that occurs twice is no surer than one that occurs once.
                votes=Votes(votes.names, votes.matrix[:, rules].minimum(1), votes.sources[rules], options),
                likeness=likeness,
                labels=labels,
                samples=[replace(sample, answers=answers[number]) for sample, answers in samples],
                overall=overall[number] if overall else None,
            )
            yield rules, known
