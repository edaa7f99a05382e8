"""What a step is given. A batch is not a bag: it is flat rows, and a bag for each."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from llp_lightning._utils.texts import Text
from llp_lightning.losses import CountRanges


@dataclass(frozen=True)
class BagBatch:
    """Holds a step's N texts in B bags, for training and validation.

    Attributes:
        texts: The N texts or pairs.
        rows: Their places in the corpus, with shape [N].
        bag: Each text's bag, from 0 to B − 1, with shape [N].
        counts: The bags' targets, as `CountRanges`.
        weights: What each bag's loss is multiplied by before the sum, with shape [B]. They average over the step's
            bags.
        labels: The true classes, with shape [N]. It is None unless the loss sets `needs_labels`.
    """

    texts: list[Text]
    rows: Tensor
    bag: Tensor
    counts: CountRanges
    #: The bags' places in their split, with shape [B].
    numbers: Tensor
    weights: Tensor
    labels: Tensor | None = None
    #: True for a batch that only keeps this process in step with the others, and counts for nothing.
    padding: bool = False

    def to(self, device: torch.device, **options: Any) -> "BagBatch":
        names = [name for name in ("rows", "bag", "numbers", "weights", "labels") if getattr(self, name) is not None]
        moved = {name: getattr(self, name).to(device, **options) for name in names}
        return replace(self, counts=self.counts.to(device), **moved)


@dataclass(frozen=True)
class TextBatch:
    """Holds N texts outside any bag, to test or predict.

    Attributes:
        texts: The N texts or pairs.
        rows: Their places among all the texts, with shape [N].
        labels: Their classes' names, or None.
    """

    texts: list[Text]
    rows: Tensor
    labels: list[str] | None = None
    padding: bool = False

    def to(self, device: torch.device, **options: Any) -> "TextBatch":
        return replace(self, rows=self.rows.to(device, **options))
