"""What validation and test measure."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric, MetricCollection
from torchmetrics.classification import (
    MulticlassAccuracy,
    MulticlassF1Score,
    MulticlassPrecision,
    MulticlassRecall,
    MulticlassStatScores,
)
from torchmetrics.utilities import dim_zero_cat

from llp_lightning._utils.errors import listed, require
from llp_lightning.data import BagDataModule
from llp_lightning.losses import PredictedBags


def bag_briers(bags: PredictedBags) -> Tensor:
    """Return the squared error of each bag's counts, divided by its size.

    Over random bags, an unbiased model's mean is its Brier score on single texts, although no label is known.
    """
    return (bags.predicted_counts - bags.target_counts).square().sum(-1) / bags.sizes


class BagMetrics(Metric):
    """Label-free measures of held-out bags. Only ``loss`` depends on the choice of loss, α and λ."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, bags: PredictedBags, losses: Tensor, numbers: Tensor, padding: bool = False) -> None:
        # A batch that is only padding gets the size 0, by which it is left out in the end.
        sizes = torch.zeros_like(bags.sizes) if padding else bags.sizes
        share_errors = bags.counts.task.share_errors(bags.predicted_shares - bags.target_shares)
        columns = [numbers.float(), sizes, losses, share_errors, bag_briers(bags)]
        self.rows.append(torch.cat([torch.stack(columns, 1), bags.predicted_shares], 1).detach().float())

    def compute(self) -> dict[str, Tensor]:
        """Return each bag's measures and its predicted ``shares``, in the bags' order."""
        rows = dim_zero_cat(self.rows)
        rows = rows[rows[:, 1] > 0]
        rows = rows[rows[:, 0].argsort()]
        measures = dict(zip(("number", "size", "loss", "share_error", "bag_brier"), rows[:, :5].unbind(1), strict=True))
        return measures | {"shares": rows[:, 5:]}


def validation_scores(bags: Mapping[str, Tensor], data: BagDataModule | None) -> dict[str, Tensor]:
    """Sum up what ``BagMetrics`` has computed. As in the report, labels do not count in the error beside groups."""
    weights = bags["size"]
    if data and len(data.corpus.labelled_rows):
        are_labels = data.corpus.are_labels(data.corpus.validation or data.training_bags(0))
        are_groups = torch.from_numpy(~are_labels)[bags["number"].long()]
        weights = weights * are_groups if are_groups.any() else weights
    return {
        "val_loss": bags["loss"].mean(),
        "val_share_error": (bags["share_error"] * weights).sum() / weights.sum(),
        "val_bag_brier": bags["bag_brier"].mean(),
    }


class TopClassShare(MulticlassStatScores):
    """The share of the texts that got the most predicted class: 1 for a constant predictor."""

    def compute(self) -> Tensor:
        predicted = super().compute()[:, :2].sum(1)
        return predicted.max() / predicted.sum()


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Return each label's class. Letter case counts only between classes that differ in nothing else."""
    numbers = {name.casefold(): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
    unknown = sorted({label for label in labels if label not in numbers and label.casefold() not in numbers})
    require(not unknown, f"The test labels {listed(unknown)} are not among the classes {listed(classes)}. Rename them.")
    return [numbers[label if label in numbers else label.casefold()] for label in labels]


def label_metrics(class_count: int) -> MetricCollection:
    """Return the scores against true labels. They are weighted by class size, and a label of −1 is skipped."""
    common: dict[str, Any] = {"num_classes": class_count, "ignore_index": -1}
    metrics: dict[str, Any] = {
        "precision": MulticlassPrecision(average="weighted", **common),
        "recall": MulticlassRecall(average="weighted", **common),
        "f1": MulticlassF1Score(average="weighted", **common),
        "macro_f1": MulticlassF1Score(average="macro", **common),
        "accuracy": MulticlassAccuracy(average="micro", **common),
        "top_class_share": TopClassShare(average=None, **common),
    }
    return MetricCollection(metrics, prefix="test_", compute_groups=False)
