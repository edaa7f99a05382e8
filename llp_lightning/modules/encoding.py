"""A ``TextModel`` as a LightningModule: how it is built, and its frozen mode."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, cast

import numpy as np
import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.class_paths import Described
from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning._utils.hardware import check_precision, evaluating
from llp_lightning._utils.messages import say
from llp_lightning._utils.randomness import RandomState, Stream, seeded_state, swap_state
from llp_lightning._utils.texts import Text, are_pairs, is_empty
from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.table import names_in
from llp_lightning.models.encoders.adapting import add_lora, freeze_lowest_layers, has_adapters
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.models.encoders.language import encoder_for
from llp_lightning.models.encoders.pooling import Pooling
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.heads.head import Head
from llp_lightning.models.text_model import Embed, TextModel

# The most texts that stand for the corpus when a model is calibrated or examined. A frozen encoder's vectors are
# there already, but a fine-tuned one has to read each text again.
_SAMPLE_IF_FROZEN = 50_000
_SAMPLE_IF_FINETUNED = 2000
_TEXTS_A_BLOCK = 4096


class EncodingModule(Described, TextModel, LightningModule):
    """Maps texts to logits. Its weights are loaded when they are first needed, so an unbuilt one is cheap to copy.

    Args:
        encoder: A model's name on the Hugging Face hub, or its folder. By default an English one, or a
            multilingual one if a tenth of the data module's texts are in other languages.
        classes: The class names. By default, the data module's.
        finetune: Whether the encoder is trained too. If not, each text is encoded once, and its vector cached.
        pooling: How a text's tokens become one vector. By default the encoder's files decide, and may add layers;
            where they say nothing, it is the mean.
        max_length: Tokens kept of each text. By default the whole text is read, in windows of 256 tokens.
        prefix: Put before each text. By default the encoder's own prompt, or "query: " for the e5 family.
        token_budget: The most tokens whose activations are held at once. Larger steps get an exact gradient in two
            passes. By default 4,096 on a CPU and 16,384 on a GPU.
        dropout: The share of a text's vector that is dropped in training, before the head.
        activation_checkpointing: Whether fine-tuning recomputes each layer's activations, to save memory.
        freeze_word_embeddings: Whether fine-tuning leaves the word embeddings as they are.
        frozen_layers: How many of the lowest layers fine-tuning leaves as they are, together with the embeddings.
        lora_rank: If above 0, fine-tuning trains only LoRA adapters of this rank, on every linear layer. They are
            scaled so that the usual ``lr`` suits them. This needs peft, but the saved model does not.
        pairs_apart: Whether a pair's texts are encoded each alone and their vectors compared, rather than read as one
            input. By default the recipe select does so, unless the encoder is a cross-encoder.
    """

    def __init__(
        self,
        encoder: str | None = None,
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
        frozen_layers: int = 0,
        lora_rank: int = 0,
    ) -> None:
        super().__init__()
        require(0 <= dropout < 1, f"{option('model.dropout')} must be from 0 to below 1, not {dropout}.")
        for_finetuning = {
            "activation_checkpointing": activation_checkpointing,
            "freeze_word_embeddings": freeze_word_embeddings,
            "frozen_layers": frozen_layers,
            "lora_rank": lora_rank,
        }
        for name, value in for_finetuning.items():
            require(value >= 0, f"{option(f'model.{name}')} must be 0 or more, not {value}.")
            require(finetune or not value, f"{option(f'model.{name}')} needs {option('finetune', True)}.")
        self.encoder_name = str(encoder or DEFAULT_ENCODER)
        self._chooses_encoder = not encoder
        self.classes = names_in(classes)
        self.finetune = finetune
        self.encoder_options: dict[str, Any] = {
            "pooling": pooling,
            "max_length": max_length,
            "windows": None if max_length is None else 1,
            "prefix": prefix,
            "token_budget": token_budget,
        }
        self.dropout, self.pairs_apart = dropout, pairs_apart
        self.activation_checkpointing, self.freeze_word_embeddings = activation_checkpointing, freeze_word_embeddings
        self.frozen_layers, self.lora_rank = frozen_layers, lora_rank
        self._store: VectorStore | None = None
        self._dropout_seed = 0
        self._outer_state: RandomState | None = None
        self._is_building = False
        self._shares_encoder = False

    def __getattr__(self, name: str) -> Any:
        # A callback's setup, which is where BaseFinetuning freezes layers, comes before configure_model.
        with suppress(AttributeError):
            return super().__getattr__(name)
        if name == "encoder":
            if isinstance(self.data, BagDataModule):
                self.choose_encoder(self.data.corpus.texts)
            self._attach_encoder(TextEncoder(self.encoder_name, **self.encoder_options))
        elif name == "head" and (self.classes or self.data):
            self._ensure_built()
        return super().__getattr__(name)

    def choose_encoder(self, texts: Sequence[Text]) -> None:
        """Take the encoder that suits the texts' language, unless one was named or is loaded already."""
        if self._chooses_encoder:
            self._chooses_encoder = False
            self.encoder_name, reason = encoder_for(texts)
            self.hparams["encoder"] = self.encoder_name
            say(reason)

    @property
    def is_built(self) -> bool:
        return "head" in dict(self.named_children())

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
            self._attach_encoder(encoder)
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
        # A Trainer makes its own device the default here. On the CPU, a seed gives the same weights for every device.
        with torch.device("cpu"):
            transformer = self.encoder.transformer
            self.head = self.build_head().to(self.encoder.device)
            self._dropout_seed = int(torch.randint(2**31, ()))
        if self.activation_checkpointing:
            # transformers has renamed it, and warns of the older name.
            getattr(transformer, "activation_checkpointing_enable", transformer.gradient_checkpointing_enable)()

    def _attach_encoder(self, encoder: TextEncoder) -> None:
        self.encoder = encoder
        self._chooses_encoder = False
        # from_pretrained leaves a model in eval mode, and so would Lightning: dropout would be off.
        self.encoder.requires_grad_(self.finetune).train(self.finetune)
        self._freeze_parts()

    def _freeze_parts(self) -> None:
        if self.freeze_word_embeddings:
            self.encoder.transformer.get_input_embeddings().requires_grad_(False)
        if self.frozen_layers:
            freeze_lowest_layers(self.encoder, self.frozen_layers)

    def _add_adapters(self) -> None:
        """Add LoRA's adapters, if they are asked for. Until a Trainer needs them, the plain encoder's cache serves."""
        if self.lora_rank and not has_adapters(self.encoder):
            add_lora(self.encoder, self.lora_rank)
            self._freeze_parts()

    def build_head(self) -> nn.Module:
        """Return a module that maps vectors, with shape [texts, dimension], to logits, with shape [texts, classes]."""
        raise NotImplementedError

    def build_like(self, other: "EncodingModule") -> None:
        """Build as another module is built, with a fresh head. A frozen module shares its encoder and its vectors."""
        self._shares_encoder = not self.finetune
        self.encoder_name = other.encoder_name if self._chooses_encoder else self.encoder_name
        self.adopt_description(other.model_description, other.encoder if self._shares_encoder else None)
        if self._shares_encoder:
            self._store = other.vectors()
            if isinstance(self.head, Head) and isinstance(other.head, Head) and type(self) is type(other):
                self.head.center.copy_(other.head.center)

    @contextmanager
    def lending_encoder(self, frozen: "EncodingModule") -> Iterator[None]:
        """Build a frozen module on this one's encoder and vectors, to use within the block."""
        device = self.device
        frozen.build_like(self)
        # Its vectors are frozen, whether or not this module's are.
        cast(Head, frozen.head).standardize = True
        try:
            yield
        finally:
            self.to(device)._attach_encoder(self.encoder)

    def _ensure_built(self) -> None:
        # A subclass's configure_model may itself ask whether there is a head.
        if not self.is_built and not self._is_building:
            self._is_building = True
            try:
                self.configure_model()
            finally:
                self._is_building = False

    def take_corpus(self, corpus: Corpus) -> None:
        """Take on what a corpus says of the model: its task, and whether it reads pairs."""
        self.take_task(corpus.task)
        self.takes_pairs = are_pairs(corpus.texts)

    def start_finetuning(self) -> None:
        """Read texts with the encoder from now on, and not from its cached vectors, as its weights will change."""
        require(
            not self._shares_encoder,
            f"Every round shares one frozen encoder, so it cannot be unfrozen. Pass {option('finetune', True)}.",
        )
        self.finetune, self._store = True, None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._ensure_built()
        return super().__call__(*args, **kwargs)

    def _embedder(self) -> Embed:
        """Return the encoder when it is fine-tuned, and else its cached vectors."""
        self._ensure_built()
        return self._stand_in or (self.encoder if self.finetune else self.vectors())

    def _usual_precision(self) -> str:
        return str(self.attached_trainer.precision) if self.attached_trainer else super()._usual_precision()

    def vectors(self) -> VectorStore:
        """Return the cached vectors. They are those of the encoder as it was at the first call."""
        if self._store is None:
            self._store = self.new_store()
        return self._store

    def cache_vectors(self, texts: Sequence[Text]) -> None:
        """Encode what is not cached yet. Under DDP each process takes a part, and reads the rest from the cache."""
        filled = self.encoder_inputs([text for text in texts if not is_empty(text)])
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.vectors().add(filled[torch.distributed.get_rank() :: torch.distributed.get_world_size()])
            torch.distributed.barrier()
        self.vectors().add(filled)

    def encode_as_saved(self) -> None:
        """Make a fine-tuned module predict in the precision that its folder will. A frozen one always does."""
        if self.finetune and self.vector_precision:
            self.embed_with(self.new_store(keeps=False))

    def representative_rows(self, data: BagDataModule) -> Integers:
        """Draw texts that stand for the corpus. Beside constraints, a frozen module takes those that it has encoded."""
        texts = data.corpus.texts
        rows = data.corpus.shuffled_rows
        if not self.finetune and data.corpus.has_constraints:
            is_encoded = np.array([self.encoder_inputs([texts[row]])[-1] in self.vectors() for row in rows])
            rows = rows[is_encoded] if is_encoded.any() else rows
        most = _SAMPLE_IF_FINETUNED if self.finetune else _SAMPLE_IF_FROZEN
        return data.generator(Stream.SAMPLE).permutation(rows)[:most]

    def calibrate_task(self, data: BagDataModule) -> None:
        """Let the task take what it needs from the present weights, such as each class's threshold."""

        def predict_sample() -> Floats:
            texts = [data.corpus.texts[row] for row in self.representative_rows(data)]
            blocks = [texts[start : start + _TEXTS_A_BLOCK] for start in range(0, len(texts), _TEXTS_A_BLOCK)]
            with evaluating(self):
                return torch.cat([self.class_probabilities(block) for block in blocks]).cpu().double().numpy()

        corpus = data.corpus
        # Labels tell how common a class is only where nothing else does, as they may be no random sample.
        if corpus.train is not None and (corpus.group_count or not corpus.signals):
            self.label_task = self.label_task.calibrated(predict_sample, corpus.train.average_shares)

    def embed_frozen(self, texts: Sequence[Text]) -> Tensor:
        """Return what :meth:`embed` makes of the cached vectors, without dropout or gradients."""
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
        self._add_adapters()

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch alone, so a run that is resumed ends as one that never stopped.
        seed = self._dropout_seed + self.current_epoch * self.trainer.world_size + self.global_rank
        replaced = swap_state(seeded_state(seed, self.device))
        self._outer_state = self._outer_state or replaced

    def on_train_epoch_end(self) -> None:
        if self._outer_state:
            swap_state(self._outer_state)
        self._outer_state = None
