"""Learning from label proportions as a LightningModule."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import torch
from torch import Tensor, nn

from llp_lightning._utils.class_paths import arguments_of, build, describe
from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import as_texts, filled_rows
from llp_lightning.data import BagBatch, BagDataModule, TextBatch
from llp_lightning.data.loaders import Shard, TextLoader
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.losses import BagLoss, CountLoss, LLPSelfCLRLoss, PredictedBags, SSCLoss
from llp_lightning.models.checkpoints import KEY, own_part
from llp_lightning.models.heads.head import Head
from llp_lightning.modules.centering import BAGS_A_STEP, StepCentering, start_centering
from llp_lightning.modules.metrics import BagMetrics, class_numbers, label_metrics
from llp_lightning.modules.optimizing import Schedule, parameter_groups, scheduler, weights_by_rate
from llp_lightning.modules.stored import StoredModule, check_resumable
from llp_lightning.modules.unfreezing import Unfreezing
from llp_lightning.modules.unofficial import replace_predict_source
from llp_lightning.supervision.tasks.task import Task

FINETUNING_RATE = 5e-5
HEAD_RATE = 1e-3


class LLPModule(StoredModule):
    """Trains a classifier of single texts on bags, by ``loss`` + ``lambda_`` · SSC.

    Args:
        loss: Gives a value a bag. By default the count likelihood, or for ratings the squared error.
        lambda_: The weight of the contrastive loss SSC.
        lr: AdamW's peak rate. By default 5e-5 for fine-tuning, and 1e-3 for a head alone.
        weight_decay: AdamW's weight decay, on matrices only.
        warmup_fraction: The share of the steps over which the rate rises. It then falls to 0.
        schedule: ``linear`` is that, stepped each batch, and ``cosine`` falls along a cosine. ``linear_per_epoch``
            steps once an epoch, like the code that the LLP paper builds on. ``cyclical`` falls to a tenth within each
            epoch, for O2U-Net.
        head_lr: The head's peak rate while the encoder is fine-tuned. None gives it ``lr``, as the papers do.
        layer_decay: Each layer of the encoder is fine-tuned at this times the rate of the layer above it.
        standardize: Whether a fine-tuned encoder's vectors are centred and scaled before the head, which starts at the
            classes' shares. This needs two bags a step or more. The papers do neither.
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
        head_lr: float | None = HEAD_RATE,
        layer_decay: float = 1.0,
        standardize: bool = True,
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
        require(head_lr is None or head_lr > 0, f"{option('model.head_lr')} must be above 0, not {head_lr}.")
        require(
            0 < layer_decay <= 1, f"{option('model.layer_decay')} must be above 0 and at most 1, not {layer_decay}."
        )
        is_changed = {
            "head_lr": head_lr not in (None, HEAD_RATE),
            "layer_decay": layer_decay < 1,
            "standardize": not standardize,
        }
        for name, changed in is_changed.items():
            require(self.finetune or not changed, f"{option(f'model.{name}')} needs {option('finetune', True)}.")
        self.head_lr = head_lr if self.finetune else None
        self.layer_decay = layer_decay
        self.standardize = standardize
        self.schedule = schedule
        self.lambda_ = lambda_
        self.ssc = SSCLoss()
        self.lr = lr or (FINETUNING_RATE if self.finetune else HEAD_RATE)
        self.weight_decay, self.warmup_fraction = weight_decay, warmup_fraction
        self.bag_metrics = BagMetrics()
        #: The latest validation's measures of each bag, as ``BagMetrics`` gives them.
        self.validation_bags: dict[str, Tensor] = {}
        #: Whether the weights are still those of that validation.
        self.is_validated = False
        self._names_loss = loss is not None
        # A callback may start to fine-tune later, and the batch size must not change with that.
        self._starts_unfrozen = self.finetune
        self._needs_calibration = False
        self._unfreezing = Unfreezing(lr or FINETUNING_RATE, weight_decay)
        self._texts_predicted = 0
        self._centering: StepCentering | None = None
        self.save_hyperparameters(ignore=["loss"])
        arguments = dict(self.hparams)
        # A subclass that fixes its loss would be given a second one when its checkpoint is loaded.
        if loss is None or "loss" in arguments_of(self):
            arguments["loss"] = loss
        self.save_hyperparameters({name: describe(value) for name, value in arguments.items()})

    def take_task(self, task: Task) -> None:
        super().take_task(task)
        if not self._names_loss and type(self.loss) is CountLoss:
            self.loss = build({"class_path": task.default_loss}, BagLoss)

    def take_corpus(self, corpus: Corpus) -> None:
        super().take_corpus(corpus)
        if self.loss.needs_distribution:
            corpus.task.check_supports("distribution", type(self.loss).__name__)

    def build(self, classes: Sequence[str] | None = None) -> None:
        super().build(classes)
        if not hasattr(self, "test_metrics"):
            self.test_metrics = label_metrics(len(self.classes))

    @property
    def _uses_embeddings(self) -> bool:
        return self.lambda_ > 0 or self.loss.needs_embeddings

    @property
    def usual_bags_a_step(self) -> int:
        """The batch size that a data module takes if it was given none."""
        return BAGS_A_STEP if self._starts_unfrozen and isinstance(self.head, Head) and self.head.standardize else 1

    def build_head(self) -> nn.Module:
        project = not self.finetune and self._uses_embeddings
        return Head(self.dimension, len(self.classes), self.standardize, project, self.dropout)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.loss.needs_labels and stage in ("fit", "validate") and isinstance(self.data, BagDataModule):
            self.data.reveal_labels()
        if stage == "predict":
            replace_predict_source(self.trainer, self._as_loader)

    def _as_loader(self, source: Any) -> Any:
        """Make batches of a list of texts. Lightning would take each text for a dataloader of letters."""
        if not isinstance(source, list | tuple) or not any(map(_is_text, source)):
            return source
        texts = as_texts(source)
        return TextLoader(texts, filled_rows(texts), Shard(self.global_rank, self.trainer.world_size))

    def predict_bags(self, batch: BagBatch) -> PredictedBags:
        """Run :meth:`forward` on a batch, and return its logits beside their targets."""
        vectors: list[Tensor] = []
        with self.head.register_forward_pre_hook(lambda _, inputs: vectors.extend(inputs), prepend=True):
            logits = self(batch.texts)
        embeddings = vectors[0] if vectors else None
        # A fine-tuned encoder's vectors stay as they are. Centred and scaled, SSC's gradient would drown the loss's.
        if embeddings is not None and isinstance(self.head, Head) and not self.finetune:
            embeddings = self.head.features(embeddings)
        return PredictedBags(logits, batch.bag, batch.counts, embeddings, batch.labels, batch.rows)

    def bag_losses(self, bags: PredictedBags) -> Tensor:
        """Return each bag's loss. Override it to add a term of your own."""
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
        """Give ``LOPSCallback`` each text's row, its logits, and the commonest class of its bag."""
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
        weights = bags["size"] * self._are_groups(bags["number"].long())
        values = {
            "val_loss": bags["loss"].mean(),
            "val_share_error": (bags["share_error"] * weights).sum() / weights.sum(),
            "val_bag_brier": bags["bag_brier"].mean(),
        }
        # Every process already has the same values; the maximum leaves them as they are.
        self.log_dict({name: value.to(self.device) for name, value in values.items()}, sync_dist=True, reduce_fx="max")

    def _are_groups(self, numbers: Tensor) -> Tensor:
        """Tell which validation bags count in the error of shares. As in the report, labels do not, beside groups."""
        if isinstance(self.data, BagDataModule) and len(self.data.corpus.labelled_rows):
            bags = self.data.corpus.validation or self.data.training_bags(0)
            are_groups = torch.from_numpy(~self.data.corpus.are_labels(bags))[numbers]
            if are_groups.any():
                return are_groups
        return torch.ones_like(numbers, dtype=torch.bool)

    def test_step(self, batch: TextBatch, batch_idx: int) -> None:
        labels = torch.tensor(class_numbers(batch.labels or [], self.classes), device=self.device)
        self.test_metrics.update(self(batch.texts).argmax(-1), torch.full_like(labels, -1) if batch.padding else labels)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self.test_metrics.compute(), sync_dist=True, reduce_fx="max")
        self.test_metrics.reset()

    def predict_step(self, batch: TextBatch | Sequence[str], batch_idx: int) -> dict[str, Tensor]:
        """Return the texts' ``rows``, and their ``probabilities`` with shape [texts, classes]."""
        if not isinstance(batch, TextBatch | BagBatch):
            require(
                isinstance(batch, list | tuple) and all(isinstance(text, str) for text in batch),
                "A batch to predict must be a list of strings. For pairs, give Trainer.predict the whole list.",
            )
            batch = TextBatch(list(batch), self._texts_predicted + torch.arange(len(batch)))
            self._texts_predicted += len(batch.texts)
        count = 0 if batch.padding else len(batch.texts)
        return {"rows": batch.rows[:count].cpu(), "probabilities": self.class_probabilities(batch.texts)[:count].cpu()}

    def on_fit_start(self) -> None:
        self._unfreezing.start(self)
        if isinstance(self.data, BagDataModule):
            self.take_corpus(self.data.corpus)
            if not self.finetune:
                train = self.data.training_bags(0)
                self.cache_vectors(self.data.texts_in(train, self.data.corpus.validation))
                self.center_on(self.data.texts_in(train))

    def on_train_batch_start(self, batch: BagBatch, batch_idx: int) -> None:
        self._needs_calibration = True
        if batch_idx == 0:
            # Without a data module, the corpus is unknown: the first batch stands in for it.
            self.center_on(batch.texts)
        has_unfrozen = self._unfreezing.follow(self, self._has_own_optimizer)
        if (has_unfrozen or batch_idx == 0) and not self.finetune and _is_trained(self.encoder):
            self.start_finetuning()
        if self.finetune and self._centering is None:
            self._centering = start_centering(self, batch)
        if self._centering:
            self._centering.batch = batch

    @property
    def _has_own_optimizer(self) -> bool:
        return bool(self.overridden("configure_optimizers", of=LLPModule))

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Callbacks may predict at the end of an epoch, and they come before our own hook there.
        if self._centering and self.trainer.is_last_batch:
            self._centering.settle()

    def on_train_end(self) -> None:
        if self._centering:
            self._centering.end()
        self._unfreezing.end()
        self._calibrate_if_needed()
        self._centering = None

    def _calibrate_if_needed(self) -> None:
        if self._centering:
            self._centering.settle()
        if self._needs_calibration and isinstance(self.data, BagDataModule):
            self.calibrate_task(self.data)
        self._needs_calibration = False

    def on_validation_start(self) -> None:
        # A callback may just have swapped in other weights.
        if self._centering:
            self._centering.settle()
        if self.trainer.state.fn == "validate" and not self.finetune and isinstance(self.data, BagDataModule):
            self.cache_vectors(self.data.texts_in(self.data.corpus.validation or self.data.corpus.train))

    def on_test_start(self) -> None:
        self.label_task.check_has_accuracy()
        if not self.finetune and isinstance(self.data, BagDataModule) and self.data.test_set:
            self.cache_vectors(self.data.test_set.texts)

    def on_predict_start(self) -> None:
        self._texts_predicted = 0
        if not self.finetune and isinstance(self.data, BagDataModule):
            self.cache_vectors(self.data.predict_texts())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The checkpoint already has the weights, but not as copies, so it gets the new centre too.
        self._calibrate_if_needed()
        super().on_save_checkpoint(checkpoint)
        checkpoint[KEY] |= self._unfreezing.stored()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        ours = own_part(checkpoint)
        if self.attached_trainer and self.trainer.state.fn == "fit":
            self._unfreezing.restore(ours)
            if "head_lr" not in checkpoint.get("hyper_parameters", {}) and self.head_lr == HEAD_RATE:
                # Until 0.2.0, the head shared the encoder's groups in the optimizer.
                self.head_lr = self.hparams["head_lr"] = None
            check_resumable(checkpoint, self.hparams, self.trainer, self._has_own_optimizer)
        super().on_load_checkpoint(checkpoint)

    def configure_optimizers(self) -> Any:
        # Weights that were unfrozen in an earlier part of this run keep their own groups, as in its checkpoint.
        later = {name for names in self._unfreezing.added for name in names}
        trained = [weight for name, weight in self.named_parameters() if weight.requires_grad and name not in later]
        # Lightning cannot clip the gradients of a fused optimizer that also unscales them, as in 16-mixed.
        fused = self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed"
        groups = [
            group | {"lr": rate}
            for weights, rate in weights_by_rate(self, trained, self.lr, self.head_lr, self.layer_decay)
            for group in parameter_groups(weights, self.weight_decay)
        ]
        optimizer = torch.optim.AdamW(groups, lr=self.lr, fused=fused)
        for names in self._unfreezing.added:
            self._unfreezing.add_to(optimizer, self, names)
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


def _is_text(item: Any) -> bool:
    return isinstance(item, str) or (isinstance(item, tuple) and all(isinstance(part, str) for part in item))


def _is_trained(part: nn.Module) -> bool:
    return any(weight.requires_grad for weight in part.parameters())
