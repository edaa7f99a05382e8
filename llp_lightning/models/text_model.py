"""An encoder and a head: the only forward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from llp_lightning._utils.hardware import best_precision, to_device
from llp_lightning._utils.precisions import INT8, is_cpu
from llp_lightning._utils.texts import Text, check_pairing, single_texts
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.adapting import without_adapters
from llp_lightning.models.encoders.compiling import embedder_for
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.heads.head import Head
from llp_lightning.supervision.tasks.task import OneClass, Task

#: Maps N texts to vectors with shape [N, D].
Embed = Callable[[Sequence[Text]], Tensor]


class TextModel(nn.Module):
    """Maps texts to logits. ``LLPModule`` is one that can be trained, and ``TextClassifier`` wraps one.

    Attributes:
        label_task: What the logits mean: one class a text, several, or a rating.
        takes_pairs: Whether it was trained on pairs of texts, if that is known.
        pairs_apart: Whether a pair's texts are encoded each alone, and their vectors compared.
        vector_precision: What the encoder should run in where it is not being trained, as a user has asked or a
            stored model says. :attr:`encoder_precision` is what follows from it.
        trainer_precision: That of the Trainer that runs the model, if there is one.
        stand_in: What gives the vectors in place of the encoder, such as a cache.
        stems_from_subclass: Whether it is a plain copy of a user's subclass, which may have changed the encoder.
    """

    encoder: TextEncoder
    head: nn.Module
    classes: list[str]
    label_task: Task = OneClass()
    takes_pairs: bool | None = None
    pairs_apart: bool | None = False
    vector_precision: str | None = None
    trainer_precision: str | None = None
    stand_in: Embed | None = None
    stems_from_subclass = False

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """Compute the logits of some texts.

        Args:
            texts: N texts, or N pairs of texts.

        Returns:
            Each text's logit of each class, with shape [N, C].
        """
        check_pairing(texts, self.pairs_apart or self.takes_pairs)
        vectors = self.embed(texts)
        return self.head(vectors)

    def embed(self, texts: Sequence[Text]) -> Tensor:
        """Compute the vectors that the head reads.

        Args:
            texts: N texts, or N pairs of texts.

        Returns:
            A vector for each, with shape [N, D].
        """
        vectors = to_device(self._embedder()(self.encoder_inputs(texts)), self.encoder.device)
        return pair_features(vectors) if self.pairs_apart else vectors

    def class_probabilities(self, texts: Sequence[Text]) -> Tensor:
        """Return each text's probability of each class, with shape [N, C]."""
        # A user's own head gives half precision under autocast.
        return self.label_task.tensor_probabilities(self(texts).float())

    @property
    def dimension(self) -> int:
        """D, the length of the vectors that `embed` gives. It is `encoder.dimension`, but for pairs apart."""
        return 3 * self.encoder.dimension + 1 if self.pairs_apart else self.encoder.dimension

    def encoder_inputs(self, texts: Sequence[Text]) -> Sequence[Text]:
        """Return what the encoder is given for these texts: themselves, or each pair's two texts in turn."""
        return single_texts(texts) if self.pairs_apart else texts

    @property
    def encoder_precision(self) -> str:
        """What the encoder runs in where it is not being trained. This is the only place that decides it."""
        usual = self.trainer_precision or best_precision(self.encoder.device)
        if self.vector_precision == INT8 and not is_cpu(self.encoder.device):
            return usual
        return self.vector_precision or usual

    def _embedder(self) -> Embed:
        return self.stand_in or self.encoder

    @contextmanager
    def embedding_with(self, embedder: Embed) -> Iterator[None]:
        """Within the block, take the vectors from this function."""
        before, self.stand_in = self.stand_in, embedder
        try:
            yield
        finally:
            self.stand_in = before

    @property
    def model_description(self) -> ModelDescription:
        """All that gives the weights their meaning, as a folder, a checkpoint and an export store it."""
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
        """Read the logits as this task does from now on."""
        self.label_task = task

    def assemble(self, classes: Sequence[str], encoder: TextEncoder | None) -> None:
        """Put the model together, with an untrained head. Only a module can load an encoder by itself."""
        self.classes = list(classes)
        self.encoder = cast(TextEncoder, encoder)
        self.head = Head(self.dimension, len(classes), standardize=False)


def new_store(model: TextModel, keeps: bool = True) -> VectorStore:
    """Make a store of the vectors that a model's encoder gives as it is now. It ``keeps`` them for later, or not."""
    return VectorStore(*embedder_for(without_adapters(model.encoder), model.encoder_precision), keeps)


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
