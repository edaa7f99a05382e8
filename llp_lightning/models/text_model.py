"""An embedder and a head: the only forward pass."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from llp_lightning._utils.hardware import best_precision, evaluating, to_device
from llp_lightning._utils.precisions import INT8, is_cpu
from llp_lightning._utils.texts import Text, check_pairing, single_texts
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.adapting import without_adapters
from llp_lightning.models.encoders.compiling import embedder_for
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.heads.head import Head, is_linear
from llp_lightning.supervision.tasks.task import OneClass, Task

Embed = Callable[[Sequence[Text]], Tensor]


class TextModel(nn.Module):
    """Maps texts to logits. ``LLPModule`` is one that can be trained, and ``TextClassifier`` wraps one.

    Attributes:
        takes_pairs: Whether it was trained on pairs of texts, if that is known.
        pairs_apart: Whether a pair's texts are encoded each alone, and their vectors compared.
        vector_precision: What the encoder should run in where it is not being trained, as a user has asked or a
            stored model says. None leaves it to the hardware. :attr:`encoder_precision` is what follows from it.
        label_task: What the logits mean: one class a text, several, or a rating.
        is_subclassed: Whether a user's class made it, which may have changed any part. Its folder is then checked.
    """

    encoder: TextEncoder
    head: nn.Module
    classes: list[str]
    takes_pairs: bool | None = None
    pairs_apart: bool | None = False
    vector_precision: str | None = None
    label_task: Task = OneClass()
    is_subclassed = False
    _stand_in: Embed | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.is_subclassed = not cls.__module__.startswith("llp_lightning.")

    def assemble(self, classes: Sequence[str], encoder: TextEncoder | None) -> None:
        """Put the model together, with an untrained head. Only a module can load an encoder by itself."""
        self.classes = list(classes)
        self.encoder = cast(TextEncoder, encoder)
        self.head = Head(self.dimension, len(classes), standardize=False)

    @property
    def model_description(self) -> ModelDescription:
        return ModelDescription(
            classes=list(self.classes),
            task=self.label_task,
            pairs=self.pairs_apart or self.takes_pairs,
            pairs_apart=bool(self.pairs_apart),
            precision=self.vector_precision,
            encoder=self.encoder.settings,
            standardize=bool(getattr(self.head, "standardize", False)),
        )

    def adopt_description(self, description: ModelDescription, encoder: TextEncoder | None) -> None:
        """Become the described model, but for its weights. A precision that was asked for before stays."""
        self.take_task(description.task)
        self.takes_pairs, self.pairs_apart = description.pairs, description.pairs_apart
        self.vector_precision = self.vector_precision or description.precision
        self.assemble(description.classes, encoder)
        if isinstance(self.head, Head):
            self.head.standardize = description.standardize

    def take_task(self, task: Task) -> None:
        self.label_task = task

    @property
    def encoder_precision(self) -> str:
        """What the encoder runs in where it is not being trained. This is the only place that decides it."""
        if self.vector_precision == INT8 and not is_cpu(self.encoder.device):
            return self._usual_precision()
        return self.vector_precision or self._usual_precision()

    def _usual_precision(self) -> str:
        return best_precision(self.encoder.device)

    def _embedder(self) -> Embed:
        return self._stand_in or self.encoder

    def embed_with(self, embedder: Embed | None) -> Embed | None:
        """Let a cache stand in for the encoder. Returns what did so before."""
        # Past nn.Module, which would take an encoder for a second child.
        before, vars(self)["_stand_in"] = self._stand_in, embedder
        return before

    def new_store(self, keeps: bool = True) -> VectorStore:
        """Make a store of the vectors that the encoder gives as it is now. It ``keeps`` them for later, or not."""
        return VectorStore(*embedder_for(without_adapters(self.encoder), self.encoder_precision), keeps)

    @contextmanager
    def embedding_with(self, embedder: Embed) -> Iterator[None]:
        before = self.embed_with(embedder)
        try:
            yield
        finally:
            self.embed_with(before)

    @property
    def dimension(self) -> int:
        """The length of the vectors that :meth:`embed` gives."""
        return 3 * self.encoder.dimension + 1 if self.pairs_apart else self.encoder.dimension

    def encoder_inputs(self, texts: Sequence[Text]) -> Sequence[Text]:
        return single_texts(texts) if self.pairs_apart else texts

    def embed(self, texts: Sequence[Text]) -> Tensor:
        """Return a vector for each text, with shape [texts, dimension]."""
        vectors = to_device(self._embedder()(self.encoder_inputs(texts)), self.encoder.device)
        return pair_features(vectors) if self.pairs_apart else vectors

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """Return each text's logit of each class, with shape [texts, classes]."""
        check_pairing(texts, self.pairs_apart or self.takes_pairs)
        return self.head(self.embed(texts))

    def class_probabilities(self, texts: Sequence[Text]) -> Tensor:
        """Return each text's probability of each class, with shape [texts, classes]."""
        # A user's own head gives half precision under autocast.
        return self.label_task.tensor_probabilities(self(texts).float())

    def overridden(self, *methods: str, of: type | None = None) -> list[str]:
        """List those of the methods that a subclass has replaced in the class ``of``, by default this one."""
        return [n for n in methods if getattr(getattr(self, n), "__func__", None) is not getattr(of or TextModel, n)]

    @property
    def own_parts(self) -> list[str]:
        """What a subclass has changed of the forward pass. With any, weights alone do not give its predictions."""
        parts = self.overridden("embed", "forward")
        if not (is_linear(self.head) and self.head.linear.weight.shape == (len(self.classes), self.dimension)):
            parts.append("head")
        if type(self.encoder) is not TextEncoder:
            parts.append("encoder")
        if not parts and self._is_hooked():
            parts.append("forward")
        return parts

    def _is_hooked(self) -> bool:
        """Tell whether a hook changes the logits. Hooks change no class, so only a trial shows them."""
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
        """Return a copy that predicts the same, with any adapters merged. Without own parts it is a ``TextModel``."""
        encoder = without_adapters(self.encoder)
        if encoder is self.encoder and not shares_encoder:
            encoder = copy.deepcopy(encoder)
        known: dict[int, Any] = {id(self.encoder): encoder}
        if self.own_parts:
            for value in (value for part in self.modules() for value in vars(part).values()):
                # Neither the cache nor an activation that a subclass has kept can be copied.
                if isinstance(value, VectorStore) or (isinstance(value, Tensor) and not value.is_leaf):
                    known[id(value)] = value.detach() if isinstance(value, Tensor) else None
            return copy.deepcopy(self, known)
        plain = TextModel()
        with torch.random.fork_rng(devices=[]):
            plain.adopt_description(self.model_description, encoder)
        plain.head = self._plain_head().to(self.encoder.device)
        plain.is_subclassed = self.is_subclassed
        return plain


def pair_features(vectors: Tensor) -> Tensor:
    """Compare the two texts of each pair, whose vectors u and v follow each other.

    Returns:
        For each pair u, v, |u − v| and ‖u − v‖, with u and v at unit length.

    >>> pair_features(torch.tensor([[2.0], [-3.0]]))
    tensor([[ 1., -1.,  2.,  2.]])
    """
    unit = normalize(vectors.float(), dim=-1)
    first = unit[0::2]
    second = unit[1::2]
    difference = first - second
    return torch.cat([first, second, difference.abs(), difference.norm(dim=-1, keepdim=True)], -1)
