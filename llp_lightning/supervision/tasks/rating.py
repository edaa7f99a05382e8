"""The task in which each text gets a number on a scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.errors import InputError, option, require
from llp_lightning.supervision.tasks.task import LabelCell, Task

if TYPE_CHECKING:
    from torch import Tensor

#: The variance of a single rating around its prediction, on a scale from 0 to 1.
RATING_VARIANCE = 0.06
#: The number of the class at the top of the scale.
HIGH = 1
_NEAR_ENOUGH = 0.25


@dataclass(frozen=True)
class Rating(Task):
    """The two classes are the ends of the scale. The probability of ``high`` is a rating's place between them.

    A group's mean rating is then that class's share, and so is learnt like any other share.
    """

    lowest: float
    highest: float

    default_loss = "llp_lightning.losses.MeanLoss"
    option_name = "scale"
    refusals: ClassVar = {
        "votes": "a rating has no classes to match",
        "likeness": "a rating has no classes to describe",
        "rest": "every text has a rating",
        "accuracy": "a text gets a rating",
    }

    def as_stated(self, share: Any) -> Any:
        """Return the rating for a probability or a share of the class ``high``."""
        return self.lowest + (self.highest - self.lowest) * share

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"scale": [self.lowest, self.highest]}

    def check_groups(self, table_name: str, count: int) -> None:
        require(
            count > 1, f"{table_name} has one mean rating, which says nothing of single texts. Give one for each group."
        )

    def label_losses(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """Return each text's squared error, which is also the loss of a group's mean."""
        return (self.tensor_probabilities(logits) - labels).square().sum(-1) / (2 * RATING_VARIANCE)

    def words_for(self, names: list[str | None]) -> list[str | None]:
        """Return what the ends of a scale usually mean. Held-out groups tell whether they mean that here."""
        return ["negative", "positive"]

    def own_classes(self) -> list[str]:
        return ["low", "high"]

    def read_label(self, cell: LabelCell, classes: Sequence[str]) -> Floats:
        ends = cell.rating(self.highest)
        if ends is None or not self.lowest <= ends[0] <= ends[1] <= self.highest:
            raise InputError(
                f"{cell.place}: {cell.written!r} is no rating on the scale. Correct it, or {option('scale')}."
            )
        high = (np.mean(ends) - self.lowest) / (self.highest - self.lowest)
        return np.array([1 - high, high])

    def extra_columns(self, probabilities: Floats) -> dict[str, Floats]:
        return {"predicted_rating": self.as_stated(probabilities[:, HIGH]).round(3)}

    def group_columns(self, shares: Floats, classes: Sequence[str]) -> dict[str, Floats]:
        return {"mean_rating": self.as_stated(shares[:, HIGH])}

    def table_columns(self, classes: list[str], lone_column: str) -> list[str]:
        return [lone_column]

    def are_right(self, probabilities: Floats, labels: Floats) -> Mask:
        return abs(probabilities - labels)[:, HIGH] <= _NEAR_ENOUGH

    def rating_error(self, probabilities: Floats, labels: Floats) -> float | None:
        return float((self.highest - self.lowest) * abs(probabilities - labels)[:, HIGH].mean())

    def variances(self, probabilities: Floats) -> Floats:
        # The loss takes a larger one, as the texts of a group have much in common.
        return np.full_like(probabilities, RATING_VARIANCE / 2)
