"""A ``TextModel`` as a LightningModule: how it is built, and its frozen mode."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn

from llp_lightning.common.class_paths import Described
from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.common.hardware import best_precision, check_precision, evaluating
from llp_lightning.common.randomness import RandomState, seeded_state, swap_state
from llp_lightning.common.texts import Text
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.encoders.pooling import Pooling
from llp_lightning.encoders.store import VectorStore
from llp_lightning.heads.head import Head
from llp_lightning.model.text_model import Embed, TextModel
from llp_lightning.tables.table import names_in


class EncodingModule(Described, TextModel, LightningModule):
    """Maps texts to logits. Its weights are loaded by :meth:`configure_model`, so an unbuilt one is cheap to copy.

    Args:
        encoder: A model's name on the Hugging Face hub, or its folder.
        classes: The class names. By default, the data module's.
        finetune: Whether the encoder is trained too. If not, each text is encoded once, and its vector cached.
        pooling: How a text's tokens become one vector. By default the encoder's files decide, and may add layers;
            where they say nothing, it is the mean.
        max_length: Tokens kept of each text. By default 256, or the encoder's limit if that is lower.
        prefix: Put before each text. By default the encoder's own prompt, or "query: " for the e5 family.
        token_budget: The most tokens whose activations are held at once. Larger steps get an exact gradient in two
            passes. By default 4,096 on a CPU and 16,384 on a GPU.
        dropout: The share of a text's vector that is dropped in training, before the head.
        activation_checkpointing: Whether fine-tuning recomputes each layer's activations, to save memory.
        freeze_word_embeddings: Whether fine-tuning leaves the word embeddings as they are.
        pairs_apart: Whether a pair's texts are encoded each alone and their vectors compared, rather than read as one
            input. By default the recipe select does so, unless the encoder is a cross-encoder.
    """

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        classes: list[str] | None = None,
        finetune: bool = False,
        pooling: Pooling | None = None,
        max_length: int | None = None,
        prefix: str | None = None,
        token_budget: int | None = None,
        dropout: float = 0.0,
        activation_checkpointing: bool = False,
        freeze_word_embeddings: bool = False,
        pairs_apart: bool | None = None,
    ) -> None:
        super().__init__()
        require(0 <= dropout < 1, f"{option('model.dropout')} must be from 0 to below 1, not {dropout}.")
        require(
            finetune or not activation_checkpointing,
            f"{option('model.activation_checkpointing')} needs {option('finetune', True)}.",
        )
        require(
            finetune or not freeze_word_embeddings,
            f"{option('model.freeze_word_embeddings')} needs {option('finetune', True)}.",
        )
        self.encoder_name, self.classes, self.finetune = str(encoder or DEFAULT_ENCODER), names_in(classes), finetune
        self.encoder_options: dict[str, Any] = {
            "pooling": pooling,
            "max_length": max_length,
            "prefix": prefix,
            "token_budget": token_budget,
        }
        self.dropout, self.pairs_apart = dropout, pairs_apart
        self.activation_checkpointing, self.freeze_word_embeddings = activation_checkpointing, freeze_word_embeddings
        self._store: VectorStore | None = None
        self._dropout_seed = 0
        self._outer_state: RandomState | None = None

    @property
    def is_built(self) -> bool:
        return hasattr(self, "head")

    @property
    def attached_trainer(self) -> Trainer | None:
        """The Trainer, if there is one."""
        with suppress(RuntimeError):
            return self.trainer
        return None

    @property
    def data(self) -> Any:
        """The Trainer's data module, if there is one."""
        return getattr(self.attached_trainer, "datamodule", None)

    def assemble(self, classes: Sequence[str], encoder: TextEncoder | None = None) -> None:
        """Build as a Trainer would, through :meth:`configure_model`, which a subclass may have added to."""
        self._take_classes(classes)
        if encoder is not None:
            self.encoder = encoder
        self.configure_model()

    def _take_classes(self, classes: Sequence[str] | None) -> None:
        require(
            not (classes and self.classes) or list(classes or []) == self.classes,
            f"The model's classes are {listed(self.classes)}, and the data's are {listed(classes or [])}. "
            f"They must be the same, in the same order: {option('classes')} sets the data's.",
        )
        self.classes = self.classes or list(classes or [])

    def configure_model(self) -> None:
        self.build(getattr(self.data, "classes", None))

    def build(self, classes: Sequence[str] | None = None) -> None:
        """Load the encoder and make the head. A second call only checks the classes."""
        self._take_classes(classes)
        if self.is_built:
            return
        require(
            len(self.classes) > 1,
            f"There are no classes to learn. Pass {option('classes')}, {option('proportions')} or "
            f"{option('keywords')}.",
        )
        self.hparams["classes"] = self.classes
        if self.pairs_apart:
            # A recipe or a folder may have decided it.
            self.hparams["pairs_apart"] = True
        if not hasattr(self, "encoder"):
            self.encoder = TextEncoder(self.encoder_name, **self.encoder_options)
        self._set_encoder_mode()
        if self.activation_checkpointing:
            model = self.encoder.transformer
            # Older releases of transformers have only the second name, which newer ones warn of.
            getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)()
        self.head = self.build_head()
        self._dropout_seed = int(torch.randint(2**31, ()))

    def _set_encoder_mode(self) -> None:
        # from_pretrained leaves a model in eval mode, and so would Lightning: dropout would be off.
        self.encoder.requires_grad_(self.finetune).train(self.finetune)
        if self.freeze_word_embeddings:
            self.encoder.transformer.get_input_embeddings().requires_grad_(False)

    def build_head(self) -> nn.Module:
        """Maps ``[N, D]`` vectors to ``[N, C]`` logits."""
        return Head(self.dimension, len(self.classes), standardize=not self.finetune, dropout=self.dropout)

    def build_like(self, other: "EncodingModule", shares: bool | None = None) -> None:
        """Build with a fresh head. Frozen modules share their encoder, its vectors and their centre."""
        shares = not (self.finetune or other.finetune) if shares is None else shares
        self.pairs_apart, self.vector_precision = other.pairs_apart, other.vector_precision
        self.assemble(other.classes, other.encoder if shares else None)
        self.takes_pairs = other.takes_pairs
        if shares:
            self._store = other.vectors()
            if isinstance(self.head, Head) and isinstance(other.head, Head) and type(self) is type(other):
                self.head.center.copy_(other.head.center)

    @contextmanager
    def lending_encoder(self, frozen: "EncodingModule") -> Iterator[None]:
        """Build a frozen module on this one's encoder and vectors, to use within the block."""
        device = self.device
        frozen.build_like(self, shares=True)
        try:
            yield
        finally:
            self.to(device)._set_encoder_mode()

    def _ensure_built(self) -> None:
        if not self.is_built:
            self.configure_model()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._ensure_built()
        return super().__call__(*args, **kwargs)

    def _embedder(self) -> Embed:
        """The encoder when it is fine-tuned, and else its cached vectors."""
        self._ensure_built()
        return self._stand_in or (self.encoder if self.finetune else self.vectors())

    def vectors(self, precision: str | None = None) -> VectorStore:
        """The cached vectors. They are those of the encoder as it was at the first call."""
        if self._store is None:
            precision = (
                precision or (self.attached_trainer and self.attached_trainer.precision) or best_precision(self.device)
            )
            self._store = self.new_store(str(precision))
        return self._store

    def embed_frozen(self, texts: Sequence[Text]) -> Tensor:
        """:meth:`embed` on the cached vectors, without dropout or gradients."""
        with self.embedding_with(self.vectors()), evaluating(self):
            return self.embed(texts).float()

    def center_on(self, texts: Sequence[Text]) -> None:
        """Centre a frozen module's head on these texts, unless it has a centre."""
        if not self.finetune and isinstance(self.head, Head) and not self.head.center.any():
            center = self.embed_frozen(texts).mean(0)
            self.head.center.copy_(self.attached_trainer.strategy.reduce(center) if self.attached_trainer else center)

    def to_onnx(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Lightning's own would trace a forward pass that takes strings, and write a graph without inputs."""
        raise InputError("A graph of this module needs its tokenizer too. Call to_classifier().export(folder).")

    def setup(self, stage: str) -> None:
        check_precision(str(self.trainer.precision))

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch alone, so a run that is resumed ends as one that never stopped.
        seed = self._dropout_seed + self.current_epoch * self.trainer.world_size + self.global_rank
        replaced = swap_state(seeded_state(seed, self.device))
        self._outer_state = self._outer_state or replaced

    def on_train_epoch_end(self) -> None:
        if self._outer_state:
            swap_state(self._outer_state)
        self._outer_state = None
