"""An embedder and a head: the only forward pass."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from llp_lightning.common.hardware import evaluating, to_device
from llp_lightning.common.texts import Text, check_pairing, single_texts
from llp_lightning.encoders.compiling import embedder_for
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.store import VectorStore
from llp_lightning.heads.head import Head, is_linear
from llp_lightning.model.pairs import compared, compared_dimension
from llp_lightning.supervision.task import Task

Embed = Callable[[Sequence[Text]], Tensor]


class TextModel(nn.Module):
    """Maps texts to logits. ``LLPModule`` is one that can be trained, and ``TextClassifier`` wraps one.

    Attributes:
        takes_pairs: Whether it was trained on pairs of texts, if that is known.
        pairs_apart: Whether a pair's texts are encoded each alone, and their vectors compared.
        vector_precision: What the encoder runs in, where it is not being trained. None leaves it to the hardware.
        label_task: What the logits mean: one class a text, several, or a rating.
        is_subclassed: Whether a user's class made it, which may have changed any part. Its folder is then checked.
    """

    encoder: TextEncoder
    head: nn.Module
    classes: list[str]
    takes_pairs: bool | None = None
    pairs_apart: bool | None = False
    vector_precision: str | None = None
    label_task = Task()
    is_subclassed = False
    _stand_in: Embed | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.is_subclassed = not cls.__module__.startswith("llp_lightning.")

    def assemble(self, classes: Sequence[str], encoder: TextEncoder) -> None:
        """Put the model together on this encoder, with an untrained head."""
        self.classes, self.encoder = list(classes), encoder
        self.head = Head(self.dimension, len(classes), standardize=False)

    def _embedder(self) -> Embed:
        return self._stand_in or self.encoder

    def embed_with(self, embedder: Embed | None) -> Embed | None:
        """Let a cache stand in for the encoder. Returns what did so before."""
        # Past nn.Module, which would take an encoder for a second child.
        before, vars(self)["_stand_in"] = self._stand_in, embedder
        return before

    def new_store(self, precision: str, keeps: bool = True) -> VectorStore:
        """The vectors of the encoder as it is now, in ``vector_precision`` if there is one."""
        return VectorStore(*embedder_for(self.encoder, self.vector_precision or precision), keeps)

    @contextmanager
    def embedding_with(self, embedder: Embed) -> Iterator[None]:
        before = self.embed_with(embedder)
        try:
            yield
        finally:
            self.embed_with(before)

    @property
    def dimension(self) -> int:
        """That of :meth:`embed`'s vectors."""
        return compared_dimension(self.encoder.dimension) if self.pairs_apart else self.encoder.dimension

    def encoder_inputs(self, texts: Sequence[Text]) -> Sequence[Text]:
        return single_texts(texts) if self.pairs_apart else texts

    def embed(self, texts: Sequence[Text]) -> Tensor:
        """``[N, D]`` vectors."""
        vectors = to_device(self._embedder()(self.encoder_inputs(texts)), self.encoder.device)
        return compared(vectors) if self.pairs_apart else vectors

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """``[N, C]`` logits."""
        self.check_texts(texts)
        return self.head(self.embed(texts))

    def class_probabilities(self, texts: Sequence[Text]) -> Tensor:
        """Return each text's probability of each class, with shape [texts, classes]."""
        # A user's own head gives half precision under autocast.
        logits = self(texts).float()
        return logits.sigmoid() if self.label_task.multi_label else logits.softmax(-1)

    def check_texts(self, texts: Sequence[Text]) -> None:
        check_pairing(texts, self.pairs_apart or self.takes_pairs)

    def overridden(self, *methods: str, of: type | None = None) -> list[str]:
        """Those of the methods that are not the ones of the class ``of``, by default this one."""
        return [n for n in methods if getattr(getattr(self, n), "__func__", None) is not getattr(of or TextModel, n)]

    @property
    def own_parts(self) -> list[str]:
        """What a subclass has changed of the forward pass. With any, weights alone do not give its predictions."""
        is_plain = is_linear(self.head) and self.head.linear.weight.shape == (len(self.classes), self.dimension)
        own = {"head": not is_plain, "encoder": type(self.encoder) is not TextEncoder}
        parts = self.overridden("embed", "forward") + [name for name, is_own in own.items() if is_own]
        return parts or ["forward"] * self._is_hooked()

    def _is_hooked(self) -> bool:
        """Hooks change no class, and only the logits show them."""
        texts: list[Any] = [("a", "b") if self.takes_pairs or self.pairs_apart else "a"] * 8
        shape = (len(self.encoder_inputs(texts)), self.encoder.dimension)
        vectors = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        with evaluating(self), self.embedding_with(lambda _: vectors):
            plain = self._plain_head()(TextModel.embed(self, texts).cpu())
            return not torch.allclose(self(texts).cpu(), plain, rtol=1e-2, atol=1e-3)

    def _plain_head(self) -> Head:
        head = cast(Head, self.head)
        return Head.of(head.folded_state(), head.standardize)

    def for_inference(self, shares_encoder: bool = False) -> "TextModel":
        """A copy that predicts the same. Without own parts, it is a plain ``TextModel``."""
        known: dict[int, Any] = {id(self.encoder): self.encoder} if shares_encoder else {}
        if self.own_parts:
            for value in (value for part in self.modules() for value in vars(part).values()):
                # Neither the cache nor an activation that a subclass has kept can be copied.
                if isinstance(value, VectorStore) or (isinstance(value, Tensor) and not value.is_leaf):
                    known[id(value)] = value.detach() if isinstance(value, Tensor) else None
            return copy.deepcopy(self, known)
        plain = TextModel()
        plain.classes, plain.takes_pairs, plain.is_subclassed = list(self.classes), self.takes_pairs, self.is_subclassed
        plain.pairs_apart, plain.vector_precision = bool(self.pairs_apart), self.vector_precision
        plain.label_task = self.label_task
        plain.encoder, plain.head = copy.deepcopy(self.encoder, known), self._plain_head().to(self.encoder.device)
        return plain
