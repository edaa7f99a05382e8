"""Measure a model on a filled sheet, and what it gains over another model."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.errors import listed, option, require
from llp_lightning.inference.audits.sheets import Sample
from llp_lightning.io.table import folded
from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.wording import wording_of

_STANDARD_ERRORS = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    """A count of ``right`` answers out ``of`` so many, with Wilson's 95% interval. Out of 0, the figures are None."""

    right: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def measured(cls, right: int, of: int) -> "Rate":
        from scipy.stats import binomtest

        if not of:
            return cls(right, of)
        low, high = binomtest(right, of).proportion_ci(method="wilson")
        return cls(right, of, right / of, float(low), float(high))

    def shown(self, skipped: int = 0) -> str:
        """Write the rate for a person, with the number of the sheet's rows that have no label."""
        beside = f"; {skipped:,} skipped" if skipped else ""
        if not self.of:
            return f"no texts{beside}"
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%}; {self.right} of {self.of}{beside})"

    __str__ = shown


@dataclass(frozen=True)
class Gain:
    """By how much one model's accuracy is above another's on the same texts, with a 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def paired(cls, are_right: Mask, were_right: Mask) -> "Gain":
        """Only the texts that just one model gets right count. The interval is Bonett and Price's, of 2012."""
        count = len(are_right)
        mended, broken = (
            (changed.sum() + 1) / (count + 2) for changed in (are_right & ~were_right, were_right & ~are_right)
        )
        middle = float(mended - broken)
        margin = _STANDARD_ERRORS * math.sqrt((mended + broken - middle**2) / (count + 2))
        value = float(are_right.sum() - were_right.sum()) / count
        return cls(value, max(-1.0, min(value, middle - margin)), min(1.0, max(value, middle + margin)))

    def sentence(self, new: str, old: str) -> str:
        """Say which of two models to keep, by their names."""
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
    """

    accuracy: Rate
    precision: dict[str, Rate]
    recall: dict[str, Rate]
    skipped: int
    guessing: float
    rating_error: float | None

    @classmethod
    def of(cls, sample: Sample, probabilities: Floats, model: ModelDescription) -> "Audit":
        task, labels = model.task, sample.labels
        accuracy = Rate.measured(int(task.are_right(probabilities, labels).sum()), len(labels))
        answers = np.unique(labels, axis=0)
        guessing = max(task.are_right(np.tile(answer, (len(labels), 1)), labels).mean() for answer in answers)
        rating_error = task.rating_error(probabilities, labels)
        precision, recall = {}, {}
        if rating_error is None:
            for name, ours, theirs in zip(model.classes, task.chosen(probabilities).T, labels.T > 0, strict=True):
                precision[name] = Rate.measured(int((ours & theirs).sum()), int(ours.sum()))
                recall[name] = Rate.measured(int((ours & theirs).sum()), int(theirs.sum()))
        return cls(accuracy, precision, recall, sample.skipped, float(guessing), rating_error)

    @property
    def accuracy_if_skipped_are_wrong(self) -> float:
        return self.accuracy.right / (self.accuracy.of + self.skipped)


@dataclass(frozen=True)
class Comparison(Audit):
    """A model's scores, and its ``gain`` over an older model on the same texts."""

    gain: Gain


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
