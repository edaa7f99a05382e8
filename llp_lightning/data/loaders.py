"""Batches of whole bags or of texts, shared out among processes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.texts import Text, as_texts, filled_rows
from llp_lightning.data.batches import BagBatch, TextBatch
from llp_lightning.losses import CountRanges
from llp_lightning.supervision.bags import Bags


@dataclass(frozen=True)
class Shard:
    """This process's place among all of them."""

    rank: int = 0
    processes: int = 1

    def steps(self, items: int, batch_size: int) -> int:
        return math.ceil(items / (batch_size * self.processes))

    def split(self, order: Integers, batch_size: int) -> Iterator[tuple[Integers, int, bool]]:
        """Yield for each step this process's items, how many all processes have, and whether ours are only padding.

        Every process takes the same number of steps, and no item counts twice.

        >>> [(ours.tolist(), *rest) for ours, *rest in Shard(1, 2).split(np.arange(5), 2)]
        [([1, 3], 4, False), ([4], 1, True)]
        """
        for start in range(0, len(order), batch_size * self.processes):
            step = order[start : start + batch_size * self.processes]
            ours = step[self.rank :: self.processes]
            yield (ours if len(ours) else step[:1]), len(step), not len(ours)


@dataclass(frozen=True)
class BagLoader:
    """Loads batches of whole bags. ``plan`` gives the bags and their order, and is called anew for every epoch."""

    texts: Sequence[Text]
    plan: Callable[[], tuple[Bags, Integers]]
    batch_size: int
    shard: Shard
    weights: Floats | None = None
    labels: Integers | None = None

    def __len__(self) -> int:
        return self.shard.steps(len(self.plan()[0]), self.batch_size)

    def __iter__(self) -> Iterator[BagBatch]:
        all_bags, order = self.plan()
        for numbers, total, padding in self.shard.split(order, self.batch_size):
            bags = all_bags.take(numbers)
            weights = np.ones(len(bags)) if self.weights is None else self.weights[numbers]
            # DDP averages the processes' gradients, whatever number of bags each had.
            weights = weights * (0 if padding else self.shard.processes / total)
            yield BagBatch(
                texts=[self.texts[row] for row in bags.rows],
                rows=torch.from_numpy(bags.rows),
                bag=torch.from_numpy(bags.index),
                counts=CountRanges.of(bags),
                numbers=torch.tensor(numbers),
                weights=torch.from_numpy(weights).float(),
                labels=None if self.labels is None else torch.from_numpy(self.labels[bags.rows]),
                padding=padding,
            )


@dataclass(frozen=True)
class TextLoader:
    """The texts at ``rows``, in order."""

    texts: Sequence[Text]
    rows: Integers
    shard: Shard
    labels: Sequence[str] | None = None
    batch_size: int = 512

    def __len__(self) -> int:
        return self.shard.steps(len(self.rows), self.batch_size)

    def __iter__(self) -> Iterator[TextBatch]:
        for rows, _, padding in self.shard.split(self.rows, self.batch_size):
            labels = None if self.labels is None else [self.labels[row] for row in rows]
            yield TextBatch([self.texts[row] for row in rows], torch.tensor(rows), labels, padding)


def as_loader(source: Any, shard: Shard) -> Any:
    """Make batches of a list of texts, which Lightning would take for dataloaders of letters. All else stays."""
    if not isinstance(source, list | tuple) or not any(map(_is_text, source)):
        return source
    texts = as_texts(source)
    return TextLoader(texts, filled_rows(texts), shard)


def _is_text(item: Any) -> bool:
    return isinstance(item, str) or (isinstance(item, tuple) and all(isinstance(part, str) for part in item))
