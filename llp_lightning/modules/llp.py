"""Learning from label proportions as a LightningModule."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import torch
from torch import Tensor, nn

from llp_lightning.common.class_paths import build, describe
from llp_lightning.common.errors import listed, option, require
from llp_lightning.common.messages import warn
from llp_lightning.common.texts import Text, are_pairs, is_empty
from llp_lightning.data import BagBatch, BagDataModule, TextBatch
from llp_lightning.heads.head import Head
from llp_lightning.losses import BagLoss, CountLoss, LLPSelfCLRLoss, PredictedBags, SSCLoss
from llp_lightning.modules.metrics import BagMetrics, class_numbers, label_metrics
from llp_lightning.modules.resuming import check_resumable
from llp_lightning.modules.schedules import Schedule, scheduler
from llp_lightning.modules.stored import StoredModule


class LLPModule(StoredModule):
    """Trains a classifier of single texts on bags, by ``loss`` + ``lambda_`` · SSC.

    Args:
        loss: Gives a value a bag. By default the count likelihood.
        lambda_: The weight of the contrastive loss SSC.
        lr: AdamW's peak rate. By default 5e-5 for fine-tuning, and 1e-3 for a head alone.
        weight_decay: AdamW's weight decay, on matrices only.
        warmup_fraction: The share of the steps over which the rate rises. It then falls to 0.
        schedule: ``linear`` is that, stepped each batch. ``linear_per_epoch`` steps it once an epoch, like the code
            that the LLP paper builds on. ``cyclical`` falls to a tenth within each epoch, for O2U-Net.
    """

    def __init__(
        self,
        *,
        loss: BagLoss | None = None,
        lambda_: float = 0.0,
        lr: float | None = None,
        weight_decay: float = 0.01,
        warmup_fraction: float = 0.1,
        schedule: Schedule = "linear",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # A checkpoint holds the loss as a plain description, so that it opens without pickle.
        self.loss: BagLoss = build(loss, BagLoss) if isinstance(loss, Mapping) else loss or CountLoss()
        require(isinstance(self.loss, BagLoss), f"The loss must be a BagLoss, such as TVLoss(), not {loss!r}.")
        require(lambda_ >= 0, f"{option('model.lambda_')} must be 0 or more, not {lambda_}.")
        require(
            not (lambda_ and isinstance(self.loss, LLPSelfCLRLoss)),
            f"LLPSelfCLRLoss has an SSC term of its own. Set {option('model.loss.lambda_')} in place of "
            f"{option('model.lambda_')}.",
        )
        require(lr is None or lr > 0, f"{option('model.lr')} must be above 0, not {lr}.")
        require(weight_decay >= 0, f"{option('model.weight_decay')} must be 0 or more, not {weight_decay}.")
        require(
            0 <= warmup_fraction <= 1, f"{option('model.warmup_fraction')} must be from 0 to 1, not {warmup_fraction}."
        )
        require(
            schedule in get_args(Schedule), f"{option('model.schedule')} must be one of {listed(get_args(Schedule))}."
        )
        self.schedule = schedule
        self.lambda_, self.ssc = lambda_, SSCLoss()
        self.lr = lr or (5e-5 if self.finetune else 1e-3)
        self.weight_decay, self.warmup_fraction = weight_decay, warmup_fraction
        self.bag_metrics = BagMetrics()
        #: The latest validation: ``[B]`` ``size``, ``loss``, ``share_error`` and ``bag_brier``; ``[B, C]`` ``shares``.
        self.validation_bags: dict[str, Tensor] = {}
        #: Whether the weights are still those of that validation.
        self.is_validated = False
        self.save_hyperparameters(ignore=["loss"], logger=False)
        # A subclass that fixes its loss would be given a second one when its checkpoint is loaded.
        fixes_loss = loss is not None and "loss" not in describe(self)["init_args"]
        arguments = {**self.hparams, **({} if fixes_loss else {"loss": self.loss})}
        self.save_hyperparameters({name: describe(value) for name, value in arguments.items()}, logger=False)

    def build(self, classes: Sequence[str] | None = None) -> None:
        super().build(classes)
        if not hasattr(self, "test_metrics"):
            self.test_metrics = label_metrics(len(self.classes))

    @property
    def _uses_embeddings(self) -> bool:
        return self.lambda_ > 0 or self.loss.needs_embeddings

    def build_head(self) -> nn.Module:
        project = not self.finetune and self._uses_embeddings
        return Head(self.dimension, len(self.classes), not self.finetune, project, self.dropout)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.loss.needs_labels and stage in ("fit", "validate") and isinstance(self.data, BagDataModule):
            self.data.reveal_labels()

    def predict_bags(self, batch: BagBatch) -> PredictedBags:
        """:meth:`forward` on a batch, beside its targets."""
        self._ensure_built()
        vectors: list[Tensor] = []
        with self.head.register_forward_pre_hook(lambda _, inputs: vectors.extend(inputs)):
            logits = self(batch.texts)
        embeddings = (
            (self.head.features(vectors[0]) if isinstance(self.head, Head) else vectors[0]) if vectors else None
        )
        return PredictedBags(logits, batch.bag, batch.counts, embeddings, batch.labels)

    def bag_losses(self, bags: PredictedBags) -> Tensor:
        """``[B]``. Override it to add a term of your own."""
        losses = self.loss(bags)
        return losses + self.lambda_ * self.ssc(bags) if self.lambda_ else losses

    def training_step(self, batch: BagBatch, batch_idx: int) -> Tensor:
        bags = self.predict_bags(batch)
        if batch_idx == 0 and self.current_epoch == 0:
            self._check_embeddings_train(bags)
        loss = (self.bag_losses(bags) * batch.weights).sum()
        self.log("train_loss", loss, on_step=False, on_epoch=True, prog_bar=True, batch_size=1, sync_dist=True)
        self.is_validated = False
        self.log("train_step_loss", loss, batch_size=1)
        return loss

    def _check_embeddings_train(self, bags: PredictedBags) -> None:
        if self._uses_embeddings and bags.embeddings is not None and not bags.embeddings.requires_grad:
            term = option("model.lambda_") if self.lambda_ else f"{type(self.loss).__name__}'s term on the embeddings"
            warn(
                f"{term} has no effect, as {type(self).__name__} trains nothing before its head. Pass "
                f"{option('finetune', True)}, or move the head's first layers into embed."
            )

    def probe_step(self, batch: BagBatch) -> tuple[Tensor, Tensor, Tensor]:
        """For ``LOPSCallback``: each text's row, its logits, and the commonest class of its bag."""
        return batch.rows, self(batch.texts), batch.counts.upper.argmax(-1)[batch.bag]

    def validation_step(self, batch: BagBatch, batch_idx: int) -> None:
        bags = self.predict_bags(batch)
        # A subclass's predict_bags shapes its loss, but what is saved, and so what is judged, is the forward pass.
        judged = LLPModule.predict_bags(self, batch) if self.overridden("predict_bags", of=LLPModule) else bags
        self.bag_metrics.update(judged, self.bag_losses(bags), batch.numbers, batch.padding)

    def on_validation_epoch_end(self) -> None:
        # torchmetrics squeezes the values of a single bag.
        bags = self.validation_bags = {
            name: torch.atleast_1d(v.cpu()) for name, v in self.bag_metrics.compute().items()
        }
        self.bag_metrics.reset()
        self.is_validated = True
        values = {
            "val_loss": bags["loss"].mean(),
            "val_share_error": (bags["share_error"] * bags["size"]).sum() / bags["size"].sum(),
            "val_bag_brier": bags["bag_brier"].mean(),
        }
        # Every process already has the same values; the maximum leaves them as they are.
        self.log_dict({name: value.to(self.device) for name, value in values.items()}, sync_dist=True, reduce_fx="max")

    def test_step(self, batch: TextBatch, batch_idx: int) -> None:
        labels = torch.tensor(class_numbers(batch.labels or [], self.classes), device=self.device)
        self.test_metrics.update(self(batch.texts).argmax(-1), torch.full_like(labels, -1) if batch.padding else labels)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self.test_metrics.compute(), sync_dist=True, reduce_fx="max")
        self.test_metrics.reset()

    def predict_step(self, batch: TextBatch, batch_idx: int) -> dict[str, Tensor]:
        """The texts' ``rows`` and their ``[N, C]`` ``probabilities``."""
        count = 0 if batch.padding else len(batch.texts)
        return {"rows": batch.rows[:count].cpu(), "probabilities": self.class_probabilities(batch.texts)[:count].cpu()}

    def on_fit_start(self) -> None:
        if isinstance(self.data, BagDataModule):
            self.takes_pairs, train = are_pairs(self.data.corpus.texts), self.data.training_bags(0)
            self.label_task = self.data.corpus.task
            if not self.finetune:
                self.cache_vectors(self.data.texts_in(train, self.data.corpus.validation))
                self.center_on(self.data.texts_in(train))

    def on_train_batch_start(self, batch: BagBatch, batch_idx: int) -> None:
        # Without a data module, the corpus is unknown: the first batch stands in for it.
        if batch_idx == 0:
            self.center_on(batch.texts)

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "validate" and not self.finetune and isinstance(self.data, BagDataModule):
            self.cache_vectors(self.data.texts_in(self.data.corpus.validation or self.data.corpus.train))

    def on_test_start(self) -> None:
        require(self.label_task.is_plain, "A test scores one class a text, and this model gives several, or a rating.")
        if not self.finetune and isinstance(self.data, BagDataModule) and self.data.test_set:
            self.cache_vectors(self.data.test_set.texts)

    def on_predict_start(self) -> None:
        if not self.finetune and isinstance(self.data, BagDataModule):
            self.cache_vectors(self.data.predict_texts())

    def cache_vectors(self, texts: Sequence[Text]) -> None:
        """Encode what is not cached yet. Under DDP each process takes a part, and reads the rest from the cache."""
        filled = self.encoder_inputs([text for text in texts if not is_empty(text)])
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.vectors().add(filled[torch.distributed.get_rank() :: torch.distributed.get_world_size()])
            torch.distributed.barrier()
        self.vectors().add(filled)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.attached_trainer and self.trainer.state.fn == "fit":
            has_own_optimizer = bool(self.overridden("configure_optimizers", of=LLPModule))
            check_resumable(checkpoint, self.hparams, self.trainer, has_own_optimizer)
        super().on_load_checkpoint(checkpoint)

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        # Lightning cannot clip the gradients of a fused optimizer that also unscales them, as in 16-mixed.
        fused = self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed"
        optimizer = torch.optim.AdamW(groups, lr=self.lr, fused=fused)
        return {
            "optimizer": optimizer,
            "lr_scheduler": scheduler(self.schedule, self.warmup_fraction, optimizer, self.trainer),
        }

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        # Lightning refuses to clip for a fused optimizer under any mixed precision, though bf16 scales nothing.
        if not gradient_clip_val:
            return
        plugin = self.trainer.precision_plugin
        clip = plugin.clip_grad_by_value if gradient_clip_algorithm == "value" else plugin.clip_grad_by_norm
        clip(optimizer, gradient_clip_val)
