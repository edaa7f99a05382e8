"""What a model's logits mean: one class a text, several, or a rating."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llp_lightning.common.arrays import Floats

#: The classes of a model of ratings. The second one's probability is the rating's place on its scale.
RATING_CLASSES = ("low", "high")
SEPARATOR = "; "


@dataclass(frozen=True)
class Task:
    """With ``multi_label``, a text has each class whose probability reaches its entry of ``thresholds``."""

    multi_label: bool = False
    scale: tuple[float, float] | None = None
    thresholds: tuple[float, ...] = ()

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> "Task":
        """From a model's description, where a plain one has none."""
        if not stored:
            return cls()
        return cls(stored["multi_label"], stored["scale"] and tuple(stored["scale"]), tuple(stored["thresholds"]))

    @property
    def is_plain(self) -> bool:
        return not self.multi_label and self.scale is None

    def probabilities(self, logits: Floats) -> Floats:
        """``[N, C]``."""
        return np.exp(logits - (np.logaddexp(0, logits) if self.multi_label else _log_total(logits)))

    def log_odds(self, logits: Floats, number: int) -> Floats:
        """``[N]``, those of one class."""
        return logits[:, number] - (0 if self.multi_label else _log_total(np.delete(logits, number, 1))[:, 0])

    def chosen(self, probabilities: Floats) -> NDArray[np.bool_]:
        """``[N, C]``, whether each text gets each class."""
        if self.multi_label:
            return probabilities >= np.array(self.thresholds or 0.5)
        return probabilities.argmax(1)[:, None] == np.arange(probabilities.shape[1])

    def labels(self, probabilities: Floats, classes: Sequence[str]) -> list[str | None]:
        """None for a row of NaN.

        >>> Task(True, thresholds=(0.2, 0.5)).labels(np.array([[0.3, 0.6], [0.1, 0.4], [np.nan] * 2]), "ab")
        ['a; b', '', None]
        """
        rows = zip(np.isnan(probabilities[:, 0]).tolist(), self.chosen(probabilities), strict=True)
        return [None if empty else SEPARATOR.join(classes[n] for n in own.nonzero()[0]) for empty, own in rows]

    def confidences(self, probabilities: Floats) -> Floats:
        """``[N]``, the chance that a text's label is wholly right."""
        if self.multi_label:
            return np.where(self.chosen(probabilities), probabilities, 1 - probabilities).prod(1)
        return probabilities.max(1)

    def rating(self, high: Any) -> Any:
        """For a probability or a share of the class ``high``."""
        lowest, highest = self.scale or (0, 1)
        return lowest + (highest - lowest) * high

    def shown(self, share: float) -> str:
        return f"{self.rating(share):.1f}" if self.scale else f"{share:.0%}"

    def distance(self, share: float) -> str:
        """A gap between shares, in percentage points or in those of the scale."""
        return f"{self.rating(share) - self.rating(0):.2f}" if self.scale else f"{100 * share:.1f}"


def _log_total(logits: Floats) -> Floats:
    peaks = logits.max(1, keepdims=True)
    return peaks + np.log(np.exp(logits - peaks).sum(1, keepdims=True))
