"""Learning from label proportions as a LightningModule."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, Self

import torch
from lightning import LightningModule
from torch import Tensor, nn

from llp_lightning._utils.class_paths import Described, arguments_of, build, describe, is_ours
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.hardware import check_precision
from llp_lightning.callbacks.base import attach
from llp_lightning.callbacks.calibration import Calibration
from llp_lightning.callbacks.centering import BAGS_A_STEP, Centering, WholeSteps
from llp_lightning.callbacks.epoch_seeds import EpochSeeds
from llp_lightning.callbacks.frozen_vectors import CachedVectors
from llp_lightning.callbacks.subclass_checks import IfUnsaveable, SubclassChecks
from llp_lightning.callbacks.unfreezing import Unfreezing
from llp_lightning.data import BagBatch, BagDataModule, TextBatch
from llp_lightning.data.loaders import Shard, as_loader
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.io.table import names_in
from llp_lightning.losses import BagLoss, CountLoss, PredictedBags, SSCLoss
from llp_lightning.models.checkpoints import older_defaults, taken_by
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.pooling import Pooling
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.heads.head import Head
from llp_lightning.models.subclassing import for_inference, overridden
from llp_lightning.models.text_model import Embed, TextModel, new_store
from llp_lightning.modules import building, checkpointing
from llp_lightning.modules.arguments import FINETUNING_RATE, HEAD_RATE, check_arguments, check_embeddings_train
from llp_lightning.modules.metrics import BagMetrics, class_numbers, label_metrics, validation_scores
from llp_lightning.modules.optimizing import Schedule, adamw, scheduler
from llp_lightning.modules.unofficial import attached_trainer, replace_predict_source, trains_a_copy
from llp_lightning.supervision.tasks.task import Task


class LLPModule(Described, TextModel, LightningModule):
    """Trains a classifier of single texts on bags, by `loss` + `lambda_` · SSC.

    Making a module loads nothing. A Trainer builds it, and so does `configure_model()` or a first call.
    [Extending](extending.md#your-own-module) says which methods to override.

    Attributes:
        classes: The class names, in the order of the logits.
        loss: The `BagLoss`.
        encoder: Maps texts to vectors. Its `transformer` is the Hugging Face model. Before the module is built, it
            is loaded when it is read, if that needs no download.
        head: Maps vectors to logits. It is built like the encoder.

    Args:
        encoder: A Hugging Face [encoder](proportions.md#encoders), by its name or its folder. None follows the
            language of the data module's texts, and is English without a data module.
        classes: The class names. None takes the data module's.
        finetune: Whether the encoder is trained too. If not, each text is encoded once, and its vector is cached.
        pooling: How a text's tokens become one vector: `mean`, `cls`, `max`, `lasttoken`, `weightedmean`,
            `mean_sqrt_len_tokens` or [`mean_with_words`](methods.md#reading-a-text). None lets the encoder's files
            decide.
        layers: How many of the encoder's first layers are read. [Fewer are faster](results.md#layers). None reads all.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows of 256 tokens.
        prefix: What is put before each text. None is the encoder's own prompt.
        token_budget: The most tokens whose activations are held at once. A larger step gets its exact gradient in two
            passes. None is 4,096 on a CPU and 16,384 on a GPU.
        dropout: The share of a text's vector that is dropped in training, before the head.
        pairs_apart: Whether a pair's texts are encoded each alone, and [compared](proportions.md#pairs). None lets
            the recipe decide.
        activation_checkpointing: Whether fine-tuning recomputes each layer's activations, to save memory.
        freeze_word_embeddings: Whether fine-tuning leaves the word embeddings as they are.
        frozen_layers: How many of the lowest layers fine-tuning leaves as they are, together with the embeddings.
        lora_rank: If above 0, fine-tuning trains only LoRA adapters of this rank, on every linear layer. Their α is
            256, so that the usual `lr` suits them. This needs peft, but the saved model does not.
        loss: Gives a value for each bag. None is `CountLoss()`, or `MeanLoss()` for ratings.
        lambda_: The weight of the contrastive loss SSC.
        lr: AdamW's peak rate. None is 5e-5 for fine-tuning, and 1e-3 for a head alone. A
            [recipe](reference.md#recipes) may set its own.
        weight_decay: AdamW's weight decay, on matrices only.
        warmup_fraction: The share of the steps over which the rate rises.
        schedule: What the rate does after that. `linear` and `cosine` fall to 0 step by step, and `constant` stays.
            `linear_per_epoch` steps once an epoch, like the code that the LLP paper builds on. `cyclical` falls to a
            tenth within each epoch, for O2U-Net. In a fit without an end, the rate stays constant.
        head_lr: The head's peak rate while the encoder is fine-tuned. None gives it `lr`, as the papers do.
        layer_decay: Each layer of the encoder is fine-tuned at this times the rate of the layer above it.
        standardize: Whether fine-tuning [centres each step](methods.md#fine-tuning-on-bags), and starts the head at
            the classes' shares. This needs two bags a step or more. The papers do neither.
    """

    def __init__(
        self,
        *,
        encoder: str | None = None,
        classes: list[str] | None = None,
        finetune: bool = False,
        pooling: Pooling | None = None,
        layers: int | None = None,
        max_length: int | None = None,
        prefix: str | None = None,
        token_budget: int | None = None,
        dropout: float = 0.0,
        pairs_apart: bool | None = None,
        activation_checkpointing: bool = False,
        freeze_word_embeddings: bool = False,
        frozen_layers: int = 0,
        lora_rank: int = 0,
        loss: BagLoss | None = None,
        lambda_: float = 0.0,
        lr: float | None = None,
        weight_decay: float = 0.01,
        warmup_fraction: float = 0.1,
        schedule: Schedule = "linear",
        head_lr: float | None = HEAD_RATE,
        layer_decay: float = 1.0,
        standardize: bool = True,
    ) -> None:
        super().__init__()
        # What the model is.
        self.encoder_name = str(encoder) if encoder else None
        self.encoder_options: dict[str, Any] = {
            "pooling": pooling,
            "depth": layers,
            "max_length": max_length,
            "windows": None if max_length is None else 1,
            "prefix": prefix,
            "token_budget": token_budget,
        }
        self.classes = names_in(classes)
        self.dropout = dropout
        self.pairs_apart = pairs_apart
        # What of it is trained.
        self.finetune = finetune
        self.activation_checkpointing = activation_checkpointing
        self.freeze_word_embeddings = freeze_word_embeddings
        self.frozen_layers = frozen_layers
        self.lora_rank = lora_rank
        # By what loss. A checkpoint holds it as a plain description, so that it opens without pickle.
        self.loss: BagLoss = build(loss, BagLoss) if isinstance(loss, Mapping) else loss or CountLoss()
        self._has_default_loss = loss is None
        self.lambda_ = lambda_
        self.ssc = SSCLoss()
        # By what steps.
        self.lr = lr if lr is not None else FINETUNING_RATE if finetune else HEAD_RATE
        self.weight_decay = weight_decay
        self.warmup_fraction = warmup_fraction
        self.schedule = schedule
        self.head_lr = head_lr
        self.layer_decay = layer_decay
        self.standardize = standardize
        check_arguments(self)

        #: The batch size that a data module takes if it was given none.
        self.usual_bags_a_step = BAGS_A_STEP if finetune and standardize else 1
        self.bag_metrics = BagMetrics()
        #: The latest validation's measures of each bag, and whether the weights are still those of that validation.
        self.validation_bags: dict[str, Tensor] = {}
        self.is_validated = False
        self.if_unsaveable: IfUnsaveable = "warn"
        self.store: VectorStore | None = None
        self.shares_encoder = False
        self._is_building = False
        self._texts_predicted = 0
        # These callbacks keep a state that the optimizer or a checkpoint needs.
        self.unfreezing = Unfreezing(lr or FINETUNING_RATE, weight_decay)
        self.centering = Centering()
        self.calibration = Calibration()
        self.epoch_seeds = EpochSeeds()

        self.save_hyperparameters(ignore=["loss"])
        arguments = dict(self.hparams)
        # A subclass that fixes its loss would be given a second one when its checkpoint is loaded.
        if loss is None or "loss" in arguments_of(self):
            arguments["loss"] = loss
        self.save_hyperparameters({name: describe(value) for name, value in arguments.items()})

    # Training.

    def training_step(self, batch: BagBatch, batch_idx: int) -> Tensor:
        bags = self.predict_bags(batch)
        loss = (self.bag_losses(bags) * batch.weights).sum()
        self.log("train_loss", loss, on_step=False, on_epoch=True, prog_bar=True, batch_size=1, sync_dist=True)
        self.log("train_step_loss", loss, batch_size=1)
        if batch_idx == 0 and self.current_epoch == 0:
            check_embeddings_train(self, bags)
        return loss

    def predict_bags(self, batch: BagBatch) -> PredictedBags:
        """Run `forward` on a batch.

        Args:
            batch: N texts in B bags.

        Returns:
            Their logits, beside their vectors and the bags' targets.
        """
        vectors: list[Tensor] = []
        with self.head.register_forward_pre_hook(lambda _, inputs: vectors.extend(inputs), prepend=True):
            logits = self(batch.texts)
        embeddings = vectors[0] if vectors else None
        # A fine-tuned encoder's vectors stay as they are. Centred and scaled, SSC's gradient would drown the loss's.
        if embeddings is not None and isinstance(self.head, Head) and not self.finetune:
            embeddings = self.head.features(embeddings)
        return PredictedBags(logits, batch.bag, batch.counts, embeddings, batch.labels, batch.rows)

    def bag_losses(self, bags: PredictedBags) -> Tensor:
        """Compute `loss` + `lambda_` · SSC. Override this to add a term of your own.

        Args:
            bags: The predictions and the targets of B bags.

        Returns:
            Each bag's loss, with shape [B].
        """
        losses = self.loss(bags)
        return losses + self.lambda_ * self.ssc(bags) if self.lambda_ else losses

    def probe_step(self, batch: BagBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Predict a batch for `LOPSCallback`.

        Args:
            batch: N texts in B bags.

        Returns:
            The texts' rows [N], their logits [N, C], and as their labels [N] the commonest class of each one's bag.
        """
        return batch.rows, self(batch.texts), batch.counts.upper.argmax(-1)[batch.bag]

    def on_train_batch_start(self, batch: BagBatch, batch_idx: int) -> None:
        # These are called from here, because Lightning's Tuner runs its trials without any callbacks.
        require(self.trainer_precision, f"{type(self).__name__}.setup has to call super().setup(stage).")
        self.is_validated = False
        self.unfreezing.before_step(self, batch_idx)
        self.centering.before_step(self, batch)

    def configure_optimizers(self) -> Any:
        optimizer = adamw(self)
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

    # Validation, test and prediction.

    def validation_step(self, batch: BagBatch, batch_idx: int) -> None:
        bags = self.predict_bags(batch)
        # A subclass's predict_bags shapes its loss, but what is saved, and so what is judged, is the forward pass.
        judged = LLPModule.predict_bags(self, batch) if overridden(self, "predict_bags") else bags
        self.bag_metrics.update(judged, self.bag_losses(bags), batch.numbers, batch.padding)

    def on_validation_epoch_end(self) -> None:
        # torchmetrics squeezes the values of a single bag.
        self.validation_bags = {
            name: torch.atleast_1d(value.cpu()) for name, value in self.bag_metrics.compute().items()
        }
        self.bag_metrics.reset()
        self.is_validated = True
        scores = validation_scores(self.validation_bags, self.data)
        # Every process already has the same values; the maximum leaves them as they are.
        self.log_dict({name: value.to(self.device) for name, value in scores.items()}, sync_dist=True, reduce_fx="max")

    def test_step(self, batch: TextBatch, batch_idx: int) -> None:
        labels = torch.tensor(class_numbers(batch.labels or [], self.classes), device=self.device)
        self.test_metrics.update(self(batch.texts).argmax(-1), torch.full_like(labels, -1) if batch.padding else labels)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self.test_metrics.compute(), sync_dist=True, reduce_fx="max")
        self.test_metrics.reset()

    def predict_step(self, batch: TextBatch | Sequence[str], batch_idx: int) -> dict[str, Tensor]:
        """Predict a batch for `Trainer.predict`, which takes a data module, a list of texts or a DataLoader of strings.

        Args:
            batch: N texts.
            batch_idx: The batch's number, which is not used.

        Returns:
            The texts' `rows` with shape [N], and their `probabilities` with shape [N, C].
        """
        if not isinstance(batch, TextBatch | BagBatch):
            require(
                isinstance(batch, list | tuple) and all(isinstance(text, str) for text in batch),
                "A batch to predict must be a list of strings. For pairs, give Trainer.predict the whole list.",
            )
            batch = TextBatch(list(batch), self._texts_predicted + torch.arange(len(batch)))
            self._texts_predicted += len(batch.texts)
        count = 0 if batch.padding else len(batch.texts)
        return {"rows": batch.rows[:count].cpu(), "probabilities": self.class_probabilities(batch.texts)[:count].cpu()}

    # Building.

    def prepare_data(self) -> None:
        """Download and load the encoder. The other processes then find it on the disk."""
        building.load_encoder(self)

    def setup(self, stage: str) -> None:
        trainer = self.trainer
        self.trainer_precision = str(trainer.precision)
        check_precision(self.trainer_precision)
        require(
            self.is_built or stage != "fit" or not trains_a_copy(trainer),
            "This strategy hands back weights only to a module that is built. Give the module its `classes`, and call "
            "its configure_model() before the fit. Or use the strategy ddp.",
        )
        building.load_encoder(self)
        building.add_adapters(self)
        helpers = [self.unfreezing, CachedVectors(), self.centering, self.calibration, self.epoch_seeds]
        attach(trainer, [*helpers, SubclassChecks(), WholeSteps()])
        if self.data and stage == "fit":
            building.take_corpus(self, self.data.corpus)
        if self.data and stage in ("fit", "validate") and self.loss.needs_labels:
            self.data.reveal_labels()
        if stage == "predict":
            self._texts_predicted = 0
            shard = Shard(self.global_rank, trainer.world_size)
            replace_predict_source(trainer, lambda source: as_loader(source, shard))

    def configure_model(self) -> None:
        """Load the encoder and make the head. A Trainer calls this, and a second call only checks the classes.

        Without a Trainer, the module must have been given its `classes`.
        """
        building.take_classes(self, getattr(getattr(attached_trainer(self), "datamodule", None), "classes", None))
        if self.is_built:
            return
        # A Trainer makes its own device the default here. On the CPU, a seed gives the same weights for every device.
        with torch.device("cpu"):
            building.load_encoder(self)
            self.head = building.with_dropout(self.build_head(), self.dropout).to(self.encoder.device)
            self.epoch_seeds.draw()
        self.test_metrics = label_metrics(len(self.classes))
        # The data, a recipe or a folder may have decided these.
        self.hparams.update(classes=self.classes, pairs_apart=self.pairs_apart or self.hparams["pairs_apart"])

    def build_head(self) -> nn.Module:
        """Make the head. The module puts its `dropout` before any that you return.

        Returns:
            A module that maps vectors with shape [N, D] to logits with shape [N, C].
        """
        needs_projection = not self.finetune and (self.lambda_ > 0 or self.loss.needs_embeddings)
        return Head(self.dimension, len(self.classes), self.standardize, needs_projection)

    def assemble(self, classes: Sequence[str], encoder: TextEncoder | None = None) -> None:
        """Build as a Trainer would, through ``configure_model``, which a subclass may have added to."""
        building.take_classes(self, classes)
        if encoder is not None:
            building.attach_encoder(self, encoder)
        self.configure_model()

    def take_task(self, task: Task) -> None:
        super().take_task(task)
        if self._has_default_loss and type(self.loss) is CountLoss:
            self.loss = build({"class_path": task.default_loss}, BagLoss)

    @property
    def is_built(self) -> bool:
        return "head" in dict(self.named_children())

    @property
    def data(self) -> BagDataModule | None:
        """The Trainer's data module, if it is one of ours."""
        data = getattr(attached_trainer(self), "datamodule", None)
        return data if isinstance(data, BagDataModule) else None

    def vectors(self) -> VectorStore:
        """Return the cached vectors. They are those of the encoder as it was at the first call."""
        if self.store is None:
            self.store = new_store(self)
        return self.store

    def _embedder(self) -> Embed:
        self._ensure_built()
        return self.stand_in or (self.encoder if self.finetune else self.vectors())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._ensure_built()
        return super().__call__(*args, **kwargs)

    def _ensure_built(self) -> None:
        # A subclass's configure_model may itself ask whether there is a head.
        if not self.is_built and not self._is_building:
            self._is_building = True
            try:
                self.configure_model()
            finally:
                self._is_building = False

    def __getattr__(self, name: str) -> Any:
        with suppress(AttributeError):
            return super().__getattr__(name)
        # A callback's setup, in which BaseFinetuning freezes layers, comes before configure_model.
        if name in ("encoder", "head", "dimension"):
            if name == "dimension" or not building.needs_no_download(self):
                raise AttributeError(f"The module has no {name} yet. Build it with configure_model().")
            building.load_encoder(self)
            if name == "head" and (self.classes or self.data):
                self._ensure_built()
        return super().__getattr__(name)

    # Saving and loading.

    def to_classifier(
        self, record: dict[str, Any] | None = None, attachments: dict[str, str] | None = None
    ) -> TextClassifier:
        """Copy the model as it is now, to predict with and to save. Later training leaves the copy alone.

        Args:
            record: What the classifier's `record` is to hold.
            attachments: Further files for its folder, as name and text.

        Returns:
            A classifier, which keeps a subclass's forward pass.
        """
        self._ensure_built()
        return TextClassifier(for_inference(self), record, attachments)

    def to_onnx(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse. Lightning's own would trace a forward pass that takes strings, and write a graph without inputs."""
        raise InputError("A graph of this module needs its tokenizer too. Call to_classifier().export(folder).")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The checkpoint already has the weights, but not as copies, so it gets the new centre too.
        self.centering.settle(self)
        self.calibration.refresh(self)
        checkpointing.add_description(checkpoint, self)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        trainer = attached_trainer(self)
        if trainer and trainer.state.fn == "fit":
            checkpointing.prepare_to_resume(self, checkpoint, trainer)
        elif not trainer:
            checkpointing.check_not_of_a_subclass(self, checkpoint)
        checkpointing.adopt_description(self, checkpoint)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Open a checkpoint as Lightning does.

        Args:
            checkpoint_path (path | file): The checkpoint.
            *args: Lightning's further arguments.
            **kwargs: Lightning's keyword arguments, and any of the module's own to override.

        Returns:
            A module of the class that wrote the checkpoint, if that is a subclass of this one.
        """
        checkpoint = checkpointing.readable_checkpoint(checkpoint_path)
        if checkpoint is None:
            return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)
        if (kind := checkpointing.class_to_load(cls, checkpoint)) is not cls:
            return kind.load_from_checkpoint(checkpoint_path, *args, **kwargs)
        stored = checkpoint["hyper_parameters"]
        taken = stored if is_ours(cls.__module__) else taken_by(cls, {**stored, **kwargs})
        if not stored.keys() <= taken.keys():
            return checkpointing.load_with_fewer_arguments(cls, checkpoint, taken, *args, **kwargs)
        return super().load_from_checkpoint(checkpoint_path, *args, **older_defaults(checkpoint) | kwargs)
