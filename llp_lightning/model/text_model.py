"""An embedder and a head: the only forward pass."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from torch import Tensor, nn

from llp_lightning.common.errors import require
from llp_lightning.common.texts import Text, are_pairs
from llp_lightning.encoders import TextEncoder, VectorStore
from llp_lightning.heads.head import Head, is_linear

Embed = Callable[[Sequence[Text]], Tensor]


class TextModel(nn.Module):
    """Maps texts to logits. ``LLPModule`` is one that can be trained, and ``TextClassifier`` wraps one.

    Attributes:
        takes_pairs: Whether it was trained on pairs of texts, if that is known.
    """

    encoder: TextEncoder
    head: nn.Module
    classes: list[str]
    takes_pairs: bool | None = None
    _stand_in: Embed | None = None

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
        return self.overridden("embed", "forward") + [name for name, is_own in own.items() if is_own]

    def for_inference(self, shares_encoder: bool = False) -> "TextModel":
        """A copy that predicts the same. Without own parts, it is a plain ``TextModel``."""
        shared = {id(self.encoder): self.encoder} if shares_encoder else {}
        if self.own_parts or not isinstance(self.head, Head):
            stores = {id(value): None for value in vars(self).values() if isinstance(value, VectorStore)}
            return copy.deepcopy(self, {**shared, **stores})
        plain = TextModel()
        plain.classes, plain.takes_pairs, plain.encoder = (
            list(self.classes),
            self.takes_pairs,
            copy.deepcopy(self.encoder, shared),
        )
        plain.head = Head.of(self.head.folded_state(), self.head.standardize)
        return plain
