"""A ``TextModel`` as a LightningModule: building, the frozen mode, checkpoints and export."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn

from llp_lightning.common.descriptions import Described
from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.common.hardware import best_precision, check_precision, evaluating
from llp_lightning.common.messages import warn
from llp_lightning.common.randomness import RandomState, seeded_state, swap_state
from llp_lightning.common.texts import Text
from llp_lightning.encoders import Pooling, TextEncoder, VectorStore
from llp_lightning.encoders.declared import prefix_by_name
from llp_lightning.encoders.embedder import DEFAULT_ENCODER
from llp_lightning.heads.head import Head
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.model.storage import save_model
from llp_lightning.model.text_model import Embed, TextModel
from llp_lightning.modules import checkpoints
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
    """

    #: Unset once the user knows whether this module can be saved.
    checks_saving = True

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
        self.dropout = dropout
        self.activation_checkpointing, self.freeze_word_embeddings = activation_checkpointing, freeze_word_embeddings
        self._store: VectorStore | None = None
        self._dropout_seed = 0
        self._outer_state: RandomState | None = None

    @property
    def is_built(self) -> bool:
        return hasattr(self, "head")

    @property
    def running(self) -> Trainer | None:
        """The Trainer, if there is one."""
        with suppress(RuntimeError):
            return self.trainer
        return None

    @property
    def data(self) -> Any:
        """The Trainer's data module, if there is one."""
        return getattr(self.running, "datamodule", None)

    def prepare(self, classes: Sequence[str], encoder: TextEncoder | None = None) -> None:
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
        if not hasattr(self, "encoder"):
            self.encoder = TextEncoder(self.encoder_name, **self.encoder_options)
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

    def build_head(self) -> nn.Module:
        """Maps ``[N, D]`` vectors to ``[N, C]`` logits."""
        return Head(self.encoder.dimension, len(self.classes), standardize=not self.finetune, dropout=self.dropout)

    def build_like(self, other: "EncodingModule", shares: bool | None = None) -> None:
        """Build with a fresh head. Frozen modules share their encoder, its vectors and their centre."""
        shares = not (self.finetune or other.finetune) if shares is None else shares
        self.prepare(other.classes, other.encoder if shares else None)
        self.pairs = other.pairs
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

    @property
    def embedder(self) -> Embed:
        """The encoder when it is fine-tuned, and else its cached vectors."""
        self._ensure_built()
        return self.cache or (self.encoder if self.finetune else self.vectors())

    def vectors(self, precision: str | None = None) -> VectorStore:
        """The cached vectors. They are those of the encoder as it was at the first call."""
        if self._store is None:
            precision = precision or (self.running and self.running.precision) or best_precision(self.device)
            self._store = VectorStore(self.encoder, str(precision))
        return self._store

    def embed_frozen(self, texts: Sequence[Text]) -> Tensor:
        """:meth:`embed` on the cached vectors, without dropout or gradients."""
        with self.using(self.vectors()), evaluating(self):
            return self.embed(texts).float()

    def center_on(self, texts: Sequence[Text]) -> None:
        """Centre a frozen module's head on these texts, unless it has a centre."""
        if not self.finetune and isinstance(self.head, Head) and not self.head.center.any():
            center = self.embed_frozen(texts).mean(0)
            self.head.center.copy_(self.running.strategy.reduce(center) if self.running else center)

    def setup(self, stage: str) -> None:
        check_precision(str(self.trainer.precision))

    def on_fit_start(self) -> None:
        if self.checks_saving and self.trainer.is_global_zero and (reason := self.why_not_saveable()):
            warn(f"This model can be trained and used, but not saved as a folder. {reason}")

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch alone, so a run that is resumed ends as one that never stopped.
        seed = self._dropout_seed + self.current_epoch * self.trainer.world_size + self.global_rank
        replaced = swap_state(seeded_state(seed, self.device))
        self._outer_state = self._outer_state or replaced

    def on_train_epoch_end(self) -> None:
        if self._outer_state:
            swap_state(self._outer_state)
        self._outer_state = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.describe(
            checkpoint,
            type(self),
            standardize=getattr(self.head, "standardize", False),
            pairs=self.pairs,
            encoder={name: self.encoder.settings[name] for name in ("pooling", "prefix")},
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
        # Format 1 never read an encoder's own files.
        self._encode_as_recorded(ours.get("encoder", {"pooling": "mean", "prefix": prefix_by_name(self.encoder_name)}))
        self.pairs, self._dropout_seed = ours.get("pairs"), ours["dropout_seed"]
        if isinstance(self.head, Head):
            self.head.standardize = ours["standardize"]
        if ours["frozen_encoder"]:
            require(
                ours["frozen_encoder"] == self.encoder.identity(),
                f"The checkpoint's head was trained on other vectors than {self.encoder_name} now gives. "
                "Use the same encoder, pooling, max_length and prefix.",
            )
            checkpoint["state_dict"].update(self.encoder.state_dict(prefix="encoder."))
        else:
            require(self.finetune, f"The checkpoint holds a fine-tuned encoder. Pass {option('finetune', True)}.")
        shapes = [
            {name: value.shape for name, value in s.items()} for s in (self.state_dict(), checkpoint["state_dict"])
        ]
        require(
            shapes[0] == shapes[1], "The checkpoint does not fit this model. Use the config that it was trained with."
        )

    def _encode_as_recorded(self, recorded: dict[str, Any]) -> None:
        """A checkpoint keeps its pooling and prefix, whatever its encoder's files say today."""
        options = self.encoder_options | {k: v for k, v in recorded.items() if self.encoder_options[k] is None}
        if any(self.encoder.settings[name] != options[name] for name in recorded):
            self.encoder_options, self._store, device = options, None, self.device
            del self.encoder, self.head
            self.configure_model()
            self.to(device)

    def load_classifier(self, classifier: TextClassifier) -> None:
        """Take the encoder, head and classes of a saved model."""
        stored = classifier.model
        self.encoder_name, self.pairs = stored.encoder.name, stored.pairs
        stored.encoder.token_budget = self.encoder_options["token_budget"]
        self.prepare(stored.classes, stored.encoder)
        if stored.own_parts:
            require(
                type(self) is type(stored), f"The folder holds a {type(stored).__name__}. Remove {option('model')}."
            )
            self.load_state_dict(stored.state_dict())
        self.head = stored.head

    def why_not_saveable(self) -> str | None:
        """Tries it, if the forward pass has parts of a subclass's own."""
        if self.own_parts:
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    save_model(self, Path(scratch, "model"), {}, {})
                except InputError as error:
                    return str(error)
        return None

    def to_classifier(
        self, record: dict[str, Any] | None = None, attachments: dict[str, str] | None = None
    ) -> TextClassifier:
        """A copy of the model as it is now, to predict with and to save. It keeps a subclass's forward pass."""
        self._ensure_built()
        return TextClassifier(self.for_inference(), record, attachments)
