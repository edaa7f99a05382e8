"""The task in which a text may have any of the classes, or none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import listed, option
from llp_lightning.supervision.tasks.task import LabelCell, Task

if TYPE_CHECKING:
    from torch import Tensor

#: What a label says of a text that has none of the classes.
NO_CLASS = "none"
# Where the classes are plain to see, the fitted threshold falls on one of the surest texts, and would lose others
# like it. So it is kept within these limits.
_LOWEST_THRESHOLD = 0.05
_HIGHEST_THRESHOLD = 0.8


@dataclass(frozen=True)
class SeveralClasses(Task):
    """Each class is a choice of its own between no and yes, with one logit and a sigmoid.

    Attributes:
        thresholds: For each class, the probability from which a text gets it. Without any, that is one half.

    >>> SeveralClasses((0.2, 0.5)).labels(np.array([[0.3, 0.6], [0.1, 0.4], [np.nan] * 2]), "ab")
    ['a; b', '', None]
    """

    thresholds: tuple[float, ...] = ()

    # A sigmoid's one logit does the work of a softmax's two.
    likeness_factor = 2.0
    likeness_needed = 1.2
    option_name = "multi_label"
    refusals: ClassVar = {
        "rounds": "a selector keeps or drops a text by its one class",
        "rest": "a text in none of the classes then simply gets none",
        "distribution": "that loss needs one class a text",
        "accuracy": "a text may have several classes",
    }

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"multi_label": True, "thresholds": list(self.thresholds)}

    def probabilities(self, logits: Floats) -> Floats:
        return np.exp(logits - np.logaddexp(0, logits))

    def logits_of(self, probabilities: Floats) -> Floats:
        return np.log(probabilities) - np.log1p(-probabilities)

    def log_odds(self, logits: Floats, number: int) -> Floats:
        return logits[:, number]

    def tensor_probabilities(self, logits: "Tensor") -> "Tensor":
        return logits.sigmoid()

    def tensor_log_probabilities(self, logits: "Tensor") -> "Tensor":
        return -(-logits).logaddexp(logits.new_zeros(()))

    def split_logits(self, logits: Any) -> list[Any]:
        choices = [logits[..., [number, number]] / 2 for number in range(logits.shape[-1])]
        for no_and_yes in choices:
            no_and_yes[..., 0] *= -1
        return choices

    def split_counts(self, lower: Floats, upper: Floats, sizes: Integers) -> list[tuple[Floats, Floats]]:
        return [
            (np.c_[sizes - most, fewest], np.c_[sizes - fewest, most])
            for fewest, most in zip(lower.T, upper.T, strict=True)
        ]

    def class_logits(self, of_choice: Any) -> Any:
        return of_choice[..., 1:] - of_choice[..., :1]

    def class_probabilities(self, of_choice: Floats) -> Floats:
        return of_choice[:, 1:]

    def as_votes(self, probabilities: Floats) -> tuple[Floats, Integers]:
        numbers = np.arange(probabilities.shape[1])
        return np.c_[probabilities, 1 - probabilities], np.r_[numbers, ~numbers]

    def votes_in_choice(self, answers: Integers, number: int) -> tuple[Integers, Integers]:
        places = np.flatnonzero((answers == number) | (answers == ~number))
        return places, (answers[places] == number).astype(np.int64)

    def feasible_counts(self, lower: Floats, upper: Floats, sizes: Integers) -> Floats:
        """Nothing has to add up, so each class takes the count that is nearest to its usual rate."""
        return np.clip(sizes[:, None] * lower.sum(0) / sizes.sum(), lower, upper)

    def excess(self, counts: Floats, size: int) -> Any:
        return counts - size

    def most_of_unlisted_class(self, sizes: Integers) -> Integers:
        return sizes

    def share_errors(self, gaps: Any) -> Any:
        """Return each bag's mean gap over the classes."""
        return abs(gaps).mean(-1)

    def label_losses(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        return super().label_losses(logits, labels) + super().label_losses(-logits, 1 - labels)

    def starting_bias(self, counts: Floats, texts: int) -> Floats:
        return np.log(counts) - np.log(texts + 1 - counts)

    def penalty_divisor(self, class_count: int) -> int:
        # Each class is a choice of two, and its one weight is twice as large as each of theirs would be.
        return 8

    def calibrated(self, predict_sample: Callable[[], Floats], shares: Floats) -> Task:
        """Give each class the threshold that makes it as common as was stated. A rare one seldom reaches a half."""
        thresholds = [
            float(np.clip(np.quantile(column, 1 - share), _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD)) if share else 1.0
            for column, share in zip(predict_sample().T, shares.clip(0, 1), strict=True)
        ]
        return SeveralClasses(tuple(thresholds))

    def read_label(self, cell: LabelCell, classes: Sequence[str]) -> Floats:
        names = cell.names(classes)
        if not any(map(self.means_no_class, classes)):
            names = [name for name in names if not self.means_no_class(name)]
        return cell.counts_of(names, classes)

    def means_no_class(self, name: str) -> bool:
        return name.strip().casefold() == NO_CLASS

    def chosen(self, probabilities: Floats) -> Mask:
        return probabilities >= np.array(self.thresholds or 0.5)

    def confidences(self, probabilities: Floats) -> Floats:
        return np.where(self.chosen(probabilities), probabilities, 1 - probabilities).prod(1)

    def margins(self, probabilities: Floats) -> Floats:
        return np.abs(probabilities - np.array(self.thresholds or 0.5)).min(1)

    def notes_on_columns(self, classes: Sequence[str], were_named: bool) -> list[str]:
        """List all the classes for the user to check, as no sum shows that a column of numbers is one."""
        notes = [f"A text may have several of these classes, or none: {listed(classes, len(classes))}."]
        if not were_named:
            notes.append(f"If one of those is no class, name the others with {option('classes')}.")
        return notes
