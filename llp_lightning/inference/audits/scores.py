"""Measure a model on a filled sheet, and what it gains over another model."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.errors import listed, option, require
from llp_lightning.inference.audits.sheets import Sample
from llp_lightning.inference.statistics.intervals import wilson_interval
from llp_lightning.io.table import folded
from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.verdict import RELIABLE, Outcome
from llp_lightning.reporting.wording import wording_of

_STANDARD_ERRORS = NormalDist().inv_cdf(0.975)
# A model that only ties with a constant answer may still find a rare class. From this kappa of Cohen's on, it does.
_FAIR_AGREEMENT = 0.2
# A constant answer that makes fewer mistakes leaves a model nothing to show.
_FEWEST_MISTAKES = 3


@dataclass(frozen=True)
class Rate:
    """A count of ``right`` answers out ``of`` so many, with Wilson's 95% interval. Out of 0, the figures are None.

    The ``value`` is a share of the table's rows, so a text that the table repeats weighs more in it.
    """

    right: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def measured(cls, are_right: Mask, weights: Floats) -> "Rate":
        if not len(are_right):
            return cls(0, 0)
        value = np.average(are_right, weights=weights / weights.min())
        middle, margin = wilson_interval(value, np.array(len(weights)), _STANDARD_ERRORS)
        low, high = np.clip([middle - margin, middle + margin], [0, value], [value, 1]).tolist()
        return cls(int(are_right.sum()), len(are_right), float(value), low, high)

    @property
    def is_weighted(self) -> bool:
        return bool(self.of) and f"{self.value:.0%}" != f"{self.right / self.of:.0%}"

    def shown(self, skipped: int = 0) -> str:
        """Write the rate for a person, with the number of the sheet's rows that have no label."""
        beside = f"; {skipped:,} skipped" if skipped else ""
        if not self.of:
            return f"no texts{beside}"
        count = f"{self.right} of {self.of}{', weighed by their copies' if self.is_weighted else ''}"
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%}; {count}{beside})"

    __str__ = shown


@dataclass(frozen=True)
class Gain:
    """By how much one model's accuracy is above another's on the same texts, with a 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def paired(cls, are_right: Mask, were_right: Mask, weights: Floats) -> "Gain":
        """Only the texts that just one model gets right count. The interval is Bonett and Price's, of 2012."""
        count = len(are_right)
        mends, breaks = (
            np.average(changed, weights=weights) for changed in (are_right & ~were_right, were_right & ~are_right)
        )
        mended, broken = ((share * count + 1) / (count + 2) for share in (mends, breaks))
        middle = float(mended - broken)
        margin = _STANDARD_ERRORS * math.sqrt((mended + broken - middle**2) / (count + 2))
        value = round(float(mends - breaks), 12)
        return cls(value, max(-1.0, min(value, middle - margin)), min(1.0, max(value, middle + margin)))

    def sentence(self, new: str, old: str) -> str:
        """Say which of two models is the better one, by their names."""
        kept, other, sign = (new, old, 1) if self.value > 0 else (old, new, -1)
        low, high = sorted(100 * sign * end for end in (self.low, self.high))
        lead = f"is {abs(100 * self.value):.1f} points more accurate than {other} ({low:+.1f} to {high:+.1f})"
        if low > 0:
            return f"Keep {kept}: it {lead}."
        found = f"it {lead}, which may be chance" if self.value else f"{other} is right just as often"
        return f"Keep {kept} for now: {found}. More labels would tell them apart."


@dataclass(frozen=True)
class Audit:
    """A model's scores on a sheet.

    Attributes:
        accuracy: The texts that the model gets right.
        precision: For each class, those of the model's texts that the person gave it too. Ratings have no classes.
        recall: The other way round.
        skipped: How many texts have no label, and so are in none of the scores.
        guessing: The accuracy of the best answer that is the same for every text.
        rating_error: For ratings, by how much they are off on average.
        outcome: How the model compares with that constant answer.
    """

    accuracy: Rate
    precision: dict[str, Rate]
    recall: dict[str, Rate]
    skipped: int
    guessing: float
    rating_error: float | None
    outcome: Outcome

    @classmethod
    def of(cls, sample: Sample, probabilities: Floats, model: ModelDescription) -> "Audit":
        task, labels, weights = model.task, sample.labels, sample.weights
        are_right = task.are_right(probabilities, labels)
        accuracy = Rate.measured(are_right, weights)
        answers, numbers = np.unique(labels, axis=0, return_inverse=True)
        constants = [np.tile(answer, (len(labels), 1)) for answer in answers]
        by_guessing = max((task.are_right(constant, labels) for constant in constants), key=weights.dot)
        guessing = float(np.average(by_guessing, weights=weights))
        agreements = [np.average(task.are_right(probabilities, constant), weights=weights) for constant in constants]
        by_chance = float(np.average(np.array(agreements)[numbers.ravel()], weights=weights))
        gain = Gain.paired(are_right, by_guessing, weights)
        outcome = _outcome(accuracy, sample.skipped, gain, by_chance, int((~by_guessing).sum()))

        rating_error = task.rating_error(probabilities, labels)
        precision, recall = {}, {}
        if rating_error is None:
            for name, ours, theirs in zip(model.classes, task.chosen(probabilities).T, labels.T > 0, strict=True):
                precision[name] = Rate.measured(theirs[ours], weights[ours])
                recall[name] = Rate.measured(ours[theirs], weights[theirs])
        return cls(accuracy, precision, recall, sample.skipped, guessing, rating_error, outcome)

    @property
    def accuracy_if_skipped_are_wrong(self) -> float:
        return _if_skipped_are_wrong(self.accuracy, self.skipped)


def _if_skipped_are_wrong(accuracy: Rate, skipped: int) -> float:
    return (accuracy.value or 0) * accuracy.of / (accuracy.of + skipped)


def _outcome(accuracy: Rate, skipped: int, gain: Gain, by_chance: float, mistakes_of_guessing: int) -> Outcome:
    """Judge a model by its ``gain`` over a constant answer. ``by_chance`` is its accuracy on shuffled texts."""
    value = accuracy.value or 0
    if (accuracy.low or 0) > value - gain.value:
        return "passed" if _if_skipped_are_wrong(accuracy, skipped) >= RELIABLE else "weak"
    finds_nothing = value - by_chance < _FAIR_AGREEMENT * (1 - by_chance) and mistakes_of_guessing >= _FEWEST_MISTAKES
    return "rejected" if gain.high < 0 or (gain.value <= 0 and finds_nothing) else "unclear"


@dataclass(frozen=True)
class Comparison(Audit):
    """A model's scores, and its ``gain`` over an older model on the same texts."""

    gain: Gain

    def advice(self, new: str, old: str) -> str:
        """Say which of two models to keep, by their names. It is neither if a constant answer does as well."""
        best = (self.accuracy.value or 0) - min(0, self.gain.value)
        if best > self.guessing + 1e-9 or self.guessing == 1:
            return self.gain.sentence(new, old)
        start = "Keep neither" if self.outcome == "rejected" else "Rely on neither yet"
        return (
            f"{start}: the better of {new} and {old} is right {best:.0%} of the time, and one answer for every text "
            f"would be right {self.guessing:.0%}."
        )


def check_comparable(new: ModelDescription, old: ModelDescription) -> None:
    """Refuse two models that do not answer the same question. One may have a class more, as after a new theme."""
    tasks = [model.task.stored() | {"thresholds": None} for model in (new, old)]
    purposes = [wording_of(model.task).purpose(listed(model.classes)) for model in (new, old)]
    require(
        tasks[0] == tasks[1] and set(map(folded, new.classes)) & set(map(folded, old.classes)),
        f"One model {purposes[0]}, and the other {purposes[1]}. Audit each alone, without {option('against')}.",
    )


def right_by_names(sample: Sample, classes: list[str], probabilities: Floats, model: ModelDescription) -> Mask:
    """Tell which of a model's answers agree with labels that were read in other ``classes``, or in another order."""
    is_same = np.array([[folded(theirs) == folded(ours) for ours in model.classes] for theirs in classes])
    has_unknown_class = sample.labels[:, ~is_same.any(1)].any(1)
    return model.task.are_right(probabilities, sample.labels @ is_same) & ~has_unknown_class
