"""A model's accuracy on the sample that a person labelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import binomtest


@dataclass(frozen=True)
class Rate:
    """``right`` out of ``of``, with Wilson's 95% interval. The figures are None for a rate out of 0."""

    right: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def measured(cls, right: int, of: int) -> "Rate":
        if not of:
            return cls(right, of)
        low, high = binomtest(right, of).proportion_ci(method="wilson")
        return cls(right, of, right / of, float(low), float(high))

    def __str__(self) -> str:
        return (
            f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%}; {self.right} of {self.of})"
            if self.of
            else "no texts"
        )


@dataclass(frozen=True)
class Audit:
    accuracy: Rate
    precision: dict[str, Rate]
    recall: dict[str, Rate]

    @classmethod
    def of(cls, labels: Sequence[str], predictions: Sequence[str | None], classes: Sequence[str]) -> "Audit":
        right = Counter(label for label, predicted in zip(labels, predictions, strict=True) if label == predicted)
        precision, recall = (
            {name: Rate.measured(right[name], totals[name]) for name in classes}
            for totals in (Counter(predictions), Counter(labels))
        )
        return cls(Rate.measured(right.total(), len(labels)), precision, recall)
