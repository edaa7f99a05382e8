"""An encoder and a head as a LightningModule: building, the frozen mode, checkpoints and export."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor

from llp_lightning.classifier import TextClassifier
from llp_lightning.encoders import Head, Pooling, TextEncoder, VectorStore
from llp_lightning.errors import listed, require
from llp_lightning.hardware import best_precision, check_precision
from llp_lightning.modules import checkpoints
from llp_lightning.texts import Text

DEFAULT_ENCODER = "intfloat/e5-small-v2"


class EncodingModule(LightningModule):
    """Maps texts to logits. Its weights are loaded by :meth:`configure_model`, so an unbuilt one is cheap to copy.

    Args:
        encoder: A model's name on the Hugging Face hub, or its folder.
        classes: The class names. By default, the data module's.
        finetune: Whether the encoder is trained too. If not, each text is encoded once, and its vector cached.
        pooling: The mean of a text's tokens, or its first token.
        max_length: Tokens kept of each text. By default 256, or the encoder's limit if that is lower.
        prefix: Put before each text. By default "query: " for a name of the e5 family, and else nothing.
        token_budget: The most tokens whose activations are held at once. Larger steps get an exact gradient in two
            passes. By default 4,096 on a CPU and 16,384 on a GPU.
        dropout: The share of a text's vector that is dropped in training, before the head.
        activation_checkpointing: Whether fine-tuning recomputes each layer's activations, to save memory.
        freeze_word_embeddings: Whether fine-tuning leaves the word embeddings as they are.
    """

    encoder: TextEncoder
    head: Head

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        classes: list[str] | None = None,
        finetune: bool = False,
        pooling: Pooling = "mean",
        max_length: int | None = None,
        prefix: str | None = None,
        token_budget: int | None = None,
        dropout: float = 0.0,
        activation_checkpointing: bool = False,
        freeze_word_embeddings: bool = False,
    ) -> None:
        super().__init__()
        require(0 <= dropout < 1, f"model.dropout must be from 0 to below 1, not {dropout}.")
        require(finetune or not activation_checkpointing, "model.activation_checkpointing needs --finetune.")
        require(finetune or not freeze_word_embeddings, "model.freeze_word_embeddings needs --finetune.")
        self.encoder_name, self.classes, self.finetune = str(encoder), list(classes or []), finetune
        self.encoder_options: dict[str, Any] = {
            "pooling": pooling,
            "max_length": max_length,
            "prefix": prefix,
            "token_budget": token_budget,
        }
        self.dropout = dropout
        self.activation_checkpointing, self.freeze_word_embeddings = activation_checkpointing, freeze_word_embeddings
        self._store: VectorStore | None = None
        self._dropout_seed = 0

    @property
    def is_built(self) -> bool:
        return hasattr(self, "head")

    @property
    def data(self) -> Any:
        """The Trainer's data module, if there is one."""
        return getattr(self._trainer, "datamodule", None)

    def configure_model(self) -> None:
        self.build(getattr(self.data, "classes", None))

    def build(self, classes: Sequence[str] | None = None, encoder: TextEncoder | None = None) -> None:
        """Load the encoder, unless one is given, and make the head. A second call only checks the classes."""
        if classes and self.classes:
            require(
                list(classes) == self.classes,
                f"The model's classes are {listed(self.classes)}, and the data's are {listed(classes)}. "
                "They must be the same, in the same order: --classes sets the data's.",
            )
        if self.is_built:
            return
        self.classes = self.classes or list(classes or [])
        require(len(self.classes) > 1, "There are no classes to learn. Pass --proportions or --keywords.")
        self.hparams["classes"] = self.classes
        self.encoder = encoder or TextEncoder(self.encoder_name, **self.encoder_options)
        self._set_encoder_mode()
        if self.activation_checkpointing:
            self.encoder.transformer.activation_checkpointing_enable()
        self.head = self.build_head()
        self._dropout_seed = int(torch.randint(2**31, ()))

    def _set_encoder_mode(self) -> None:
        # from_pretrained leaves a model in eval mode, and so would Lightning: dropout would be off.
        self.encoder.requires_grad_(self.finetune).train(self.finetune)
        if self.freeze_word_embeddings:
            self.encoder.transformer.get_input_embeddings().requires_grad_(False)

    @contextmanager
    def lending_encoder(self, frozen: "EncodingModule") -> Iterator[None]:
        """Build a frozen module on this one's encoder and vectors, to use within the block."""
        device = self.device
        frozen.build(self.classes, self.encoder)
        frozen._store = self.vectors()
        try:
            yield
        finally:
            self.to(device)._set_encoder_mode()

    def build_head(self) -> Head:
        return Head(self.encoder.dimension, len(self.classes), standardize=not self.finetune, dropout=self.dropout)

    def build_like(self, other: "EncodingModule") -> None:
        """Build with a fresh head. A frozen encoder, its vectors and their centre are shared with ``other``."""
        shares = not self.finetune and not other.finetune
        self.build(other.classes, other.encoder if shares else None)
        if shares:
            self._store = other._store
            self.head.center.copy_(other.head.center)

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """``[N, C]`` logits."""
        return self.head(self.embed(texts))

    def embed(self, texts: Sequence[Text]) -> Tensor:
        """``[N, D]`` vectors: from the encoder when it is fine-tuned, and else from the cache."""
        return self.encoder(texts) if self.finetune else self.vectors()[texts].to(self.device, non_blocking=True)

    def vectors(self, precision: str | None = None) -> VectorStore:
        """The cached vectors. They are those of the encoder as it was at the first call."""
        if self._store is None:
            precision = precision or (self._trainer and self.trainer.precision) or best_precision(self.device)
            self._store = VectorStore(self.encoder, str(precision))
        return self._store

    def setup(self, stage: str) -> None:
        check_precision(str(self.trainer.precision))

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch alone, so a run that is resumed ends as one that never stopped.
        torch.manual_seed(self._dropout_seed + self.current_epoch * self.trainer.world_size + self.global_rank)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.describe(
            checkpoint,
            type(self),
            standardize=self.head.standardize,
            dropout_seed=self._dropout_seed,
            frozen_encoder=None if self.finetune else self.encoder.identity(),
        )
        if not self.finetune:
            state = checkpoint["state_dict"]
            checkpoint["state_dict"] = {name: value for name, value in state.items() if not name.startswith("encoder.")}

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        # Before the module is made: a newer format may hold settings that this release does not know.
        if isinstance(checkpoint_path, str | Path) and Path(checkpoint_path).is_file():
            with suppress(checkpoints.UnreadableError):
                checkpoints.read_checkpoint(Path(checkpoint_path))
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        ours = checkpoints.own_part(checkpoint)
        self.head.standardize, self._dropout_seed = ours["standardize"], ours["dropout_seed"]
        if ours["frozen_encoder"]:
            require(
                ours["frozen_encoder"] == self.encoder.identity(),
                f"The checkpoint's head was trained on other vectors than {self.encoder_name} now gives. "
                "Use the same encoder, pooling, max_length and prefix.",
            )
            checkpoint["state_dict"].update(self.encoder.state_dict(prefix="encoder."))
        else:
            require(self.finetune, "The checkpoint holds a fine-tuned encoder. Pass --finetune.")
        shapes = [
            {name: value.shape for name, value in s.items()} for s in (self.state_dict(), checkpoint["state_dict"])
        ]
        require(
            shapes[0] == shapes[1], "The checkpoint does not fit this model. Use the config that it was trained with."
        )

    def load_classifier(self, classifier: TextClassifier) -> None:
        """Take the encoder, head and classes of a saved model."""
        self.encoder_name = classifier.encoder.name
        classifier.encoder.token_budget = self.encoder_options["token_budget"]
        self.build(classifier.classes, classifier.encoder)
        self.head = classifier.head

    def to_classifier(
        self, record: dict[str, Any] | None = None, attachments: dict[str, str] | None = None
    ) -> TextClassifier:
        """The trained model, to predict with and to save. It shares this module's encoder."""
        head = Head(self.encoder.dimension, len(self.classes), self.head.standardize)
        head.load_state_dict(self.head.folded_state())
        return TextClassifier(self.encoder, head, self.classes, record, attachments)
