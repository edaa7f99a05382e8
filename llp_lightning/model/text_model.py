"""An embedder and a head: the only forward pass."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from llp_lightning.common.errors import require
from llp_lightning.common.hardware import evaluating
from llp_lightning.common.texts import Text, are_pairs
from llp_lightning.encoders import TextEncoder, VectorStore
from llp_lightning.heads.head import Head, is_linear

Embed = Callable[[Sequence[Text]], Tensor]


class TextModel(nn.Module):
    """Maps texts to logits. ``LLPModule`` is one that can be trained, and ``TextClassifier`` wraps one.

    Attributes:
        takes_pairs: Whether it was trained on pairs of texts, if that is known.
        is_subclassed: Whether a user's class made it, which may have changed any part. Its folder is then checked.
    """

    encoder: TextEncoder
    head: nn.Module
    classes: list[str]
    takes_pairs: bool | None = None
    is_subclassed = False
    _stand_in: Embed | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.is_subclassed = not cls.__module__.startswith("llp_lightning.")

    def assemble(self, classes: Sequence[str], encoder: TextEncoder) -> None:
        """Put the model together on this encoder, with an untrained head."""
        self.classes, self.encoder = list(classes), encoder
        self.head = Head(encoder.dimension, len(classes), standardize=False)

    def _embedder(self) -> Embed:
        return self._stand_in or self.encoder

    def embed_with(self, embedder: Embed | None) -> Embed | None:
        """Let a cache stand in for the encoder. Returns what did so before."""
        # Past nn.Module, which would take an encoder for a second child.
        before, vars(self)["_stand_in"] = self._stand_in, embedder
        return before

    @contextmanager
    def embedding_with(self, embedder: Embed) -> Iterator[None]:
        before = self.embed_with(embedder)
        try:
            yield
        finally:
            self.embed_with(before)

    def embed(self, texts: Sequence[Text]) -> Tensor:
        """``[N, D]`` vectors."""
        vectors, device = self._embedder()(texts), self.encoder.device
        return vectors.to(device, non_blocking=device.type == "cuda")

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """``[N, C]`` logits."""
        self.check_texts(texts)
        return self.head(self.embed(texts))

    def check_texts(self, texts: Sequence[Text]) -> None:
        require(not isinstance(texts, str), "Pass a list of texts, not one string.")
        require(
            self.takes_pairs is None or not len(texts) or are_pairs(texts) == self.takes_pairs,
            "The model was trained on pairs of texts, and was given single ones. Pass two strings for each."
            if self.takes_pairs
            else "The model was trained on single texts, and was given pairs. Pass one string for each.",
        )

    def overridden(self, *methods: str, of: type | None = None) -> list[str]:
        """Those of the methods that are not the ones of the class ``of``, by default this one."""
        return [n for n in methods if getattr(getattr(self, n), "__func__", None) is not getattr(of or TextModel, n)]

    @property
    def own_parts(self) -> list[str]:
        """What a subclass has changed of the forward pass. With any, weights alone do not give its predictions."""
        is_plain = is_linear(self.head) and self.head.linear.weight.shape == (len(self.classes), self.encoder.dimension)
        own = {"head": not is_plain, "encoder": type(self.encoder) is not TextEncoder}
        parts = self.overridden("embed", "forward") + [name for name, is_own in own.items() if is_own]
        return parts or ["forward"] * self._is_hooked()

    def _is_hooked(self) -> bool:
        """Hooks change no class, and only the logits show them."""
        texts: list[Any] = [("a", "b") if self.takes_pairs else "a"] * 8
        vectors = torch.randn(8, self.encoder.dimension, generator=torch.Generator().manual_seed(0))
        with evaluating(self), self.embedding_with(lambda _: vectors):
            return not torch.allclose(self(texts).cpu(), self._plain_head()(vectors), rtol=1e-2, atol=1e-3)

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
        plain.encoder, plain.head = copy.deepcopy(self.encoder, known), self._plain_head().to(self.encoder.device)
        return plain
