"""Distillation as a LightningModule: a few layers learn to give a larger model's answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from llp_lightning._utils.texts import Text
from llp_lightning.models.heads.head import Head
from llp_lightning.models.text_model import TextModel
from llp_lightning.modules.optimizing import scheduler

_WARMUP_FRACTION = 0.05
# The ridge penalty of the first linear maps, for each text. A feature has a variance of about 1.
_PENALTY = 0.01


class Lessons(NamedTuple):
    """Some texts, with a teacher's ``logits`` for each, and its standardised ``vectors``, which may have no columns."""

    texts: Sequence[Text]
    logits: Tensor
    vectors: Tensor


class StudentModule(LightningModule):
    """Trains a model to give a teacher's logits, by squared error.

    A linear map of its features also learns the teacher's vectors, which say far more of each text. That map is not
    part of the model. The embeddings stay as they are, and nothing is dropped out.

    Args:
        student: The model, with an encoder and a new ``Head``.
        vector_width: The length of the teacher's vectors.
        lr: AdamW's peak rate.
    """

    def __init__(self, student: TextModel, vector_width: int, lr: float = 5e-4) -> None:
        super().__init__()
        self.student = student.eval().requires_grad_(True)
        self.to_vectors = nn.Linear(student.dimension, max(1, vector_width))
        self.lr = lr
        self.logit_variance = 1.0
        student.encoder.transformer.get_input_embeddings().requires_grad_(False)

    @property
    def head(self) -> Head:
        return self.student.get_submodule("head")  # type: ignore[return-value]

    @torch.no_grad()
    def start_from(self, lessons: Lessons, own_vectors: Tensor) -> None:
        """Fit both linear maps to the untrained student's vectors of some texts, by ridge regression."""
        self.head.center.copy_(own_vectors.mean(0))
        features = self.head.features(own_vectors).double()
        mean = features.mean(0)
        centred = features - mean
        gram = centred.T @ centred + _PENALTY * len(features) * torch.eye(len(mean))
        for layer, targets in ((self.head.linear, lessons.logits), (self.to_vectors, lessons.vectors)):
            if targets.numel():
                layer.weight.copy_(weight := torch.linalg.solve(gram, centred.T @ targets.double()).T)
                layer.bias.copy_(targets.mean(0) - weight @ mean)
        self.logit_variance = max(1e-6, float(lessons.logits.var(0, correction=0).mean()))

    def training_step(self, batch: Lessons, batch_idx: int) -> Tensor:
        features = self.head.features(self.student.embed(batch.texts))
        with torch.autocast(self.device.type, enabled=False):
            loss = mse_loss(self.head.logits(features), batch.logits) / self.logit_variance
            if batch.vectors.numel():
                loss = loss + mse_loss(self.to_vectors(features), batch.vectors)
        self.log("train_loss", loss, prog_bar=True, batch_size=len(batch.texts))
        return loss

    def configure_optimizers(self) -> Any:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, self.lr, weight_decay=0.0, fused=self.trainer.precision != "16-mixed")
        return {"optimizer": optimizer, "lr_scheduler": scheduler("linear", _WARMUP_FRACTION, optimizer, self.trainer)}
