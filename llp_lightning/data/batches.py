"""What a step is given. A batch is not a bag: it is flat rows, and a bag for each."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from llp_lightning._utils.texts import Text
from llp_lightning.losses import CountRanges


@dataclass(frozen=True)
class BagBatch:
    """N texts in B bags, for training and validation.

    Attributes:
        texts: N texts or pairs.
        rows: ``[N]``, their places in the corpus.
        bag: ``[N]``, each text's bag, from 0 to B − 1.
        counts: The bags' targets.
        numbers: ``[B]``, the bags' places in their split.
        weights: ``[B]``, what each bag's loss is multiplied by before the sum. They average over the step's bags.
        labels: ``[N]``, true classes, only for a loss that sets ``needs_labels``.
        padding: True for a batch that only keeps this process in step with the others, and counts for nothing.
    """

    texts: list[Text]
    rows: Tensor
    bag: Tensor
    counts: CountRanges
    numbers: Tensor
    weights: Tensor
    labels: Tensor | None = None
    padding: bool = False

    def to(self, device: torch.device, **options: Any) -> "BagBatch":
        names = [name for name in ("rows", "bag", "numbers", "weights", "labels") if getattr(self, name) is not None]
        moved = {name: getattr(self, name).to(device, **options) for name in names}
        return replace(self, counts=self.counts.to(device), **moved)


@dataclass(frozen=True)
class TextBatch:
    """Texts outside any bag, for test and prediction. ``labels`` are class names; the rest is as in a ``BagBatch``."""

    texts: list[Text]
    rows: Tensor
    labels: list[str] | None = None
    padding: bool = False

    def to(self, device: torch.device, **options: Any) -> "TextBatch":
        return replace(self, rows=self.rows.to(device, **options))
