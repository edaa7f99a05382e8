"""The steps of one round of self-training: probe, select, train a classifier, and label the pool."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers
from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.randomness import Stream
from llp_lightning._utils.texts import Text
from llp_lightning.callbacks import LOPSCallback
from llp_lightning.data import BagDataModule
from llp_lightning.data.base import SINGLE_TEXTS_A_STEP
from llp_lightning.models.heads.head import Head, is_linear
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.subclassing import overridden
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import ProbeRecord, Selector, Stability
from llp_lightning.supervision.learning_order import Round
from llp_lightning.supervision.neighbours import Neighbours
from llp_lightning.training.neighbours import nearest
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.signal_heads import calibrated_as_guesses

# The head's dropout for a selector that samples it, where a frozen encoder has none.
_PROBE_DROPOUT = 0.1
# A head takes this many steps an epoch on any corpus: fewer leave it unsure, and more let it learn the wrong labels.
_HEAD_STEPS = 32
# So many texts calibrate a classifier.
_TEXTS_IF_FROZEN = 20_000
_TEXTS_IF_FINETUNED = 2000


@dataclass(frozen=True)
class Steps:
    """The steps that rounds are made of.

    Attributes:
        data: The corpus.
        trainers: Makes a Trainer for each probe and each classifier.
        new_module: Gives an unbuilt module for each.
        source: A built module, whose frozen vectors and their centre the others share.
        pseudo_labels: The label model's. Without them, the steps follow the LOPS paper.
        batch_size: Texts a step, if the user has said.
    """

    data: BagDataModule
    trainers: Trainers
    new_module: Callable[[], LLPModule]
    source: LLPModule
    pseudo_labels: PseudoLabels | None
    batch_size: int | None = None

    @cached_property
    def rows(self) -> Integers:
        """The places of the texts to learn from. Beside the label model, a repeated text is there once."""
        return self.data.corpus.distinct_rows if self.pseudo_labels else self.data.corpus.shuffled_rows

    @cached_property
    def texts(self) -> list[Text]:
        return [self.data.corpus.texts[row] for row in self.rows]

    def neighbours(self, count: int, by_words: bool = True) -> Neighbours:
        """Find the neighbours of :attr:`texts`, by the encoder as it was before any training."""
        vectors = self.source.vectors()(self.source.encoder_inputs(self.texts)).view(len(self.texts), -1)
        generator = self.data.generator(Stream.NEIGHBOUR)
        return nearest(self.texts if by_words else None, vectors, count, len(self.data.classes), generator)

    def _fresh_module(self, labels: Integers) -> LLPModule:
        module = self.new_module()
        build_like(module, self.source)
        if is_linear(module.head) and not module.finetune:
            # A random start would depend on the order of the classes.
            module.head.linear.weight.data.zero_()
        if self.pseudo_labels and is_linear(module.head):
            # Guesses cover all texts, and so tell how common a class is. A few steps could not teach the bias that.
            counts = np.log1p(np.bincount(labels[labels != NO_LABEL], minlength=len(module.classes)))
            module.head.linear.bias.data.copy_(torch.from_numpy(counts - counts.mean()))
        return module

    def _data(self, labels: Integers, module: LLPModule) -> BagDataModule:
        # Even, and shared out, so that two processes take the same steps as one.
        texts = 2 * math.ceil((labels != NO_LABEL).sum() / (2 * _HEAD_STEPS))
        usual = math.ceil((SINGLE_TEXTS_A_STEP if module.finetune else texts) / self.trainers.processes)
        return self.data.with_pseudo_labels(labels, self.batch_size or usual, balanced=not self.pseudo_labels)

    def select(
        self, labels: Integers, selector: Selector, epochs: int, generator: np.random.Generator, title: str
    ) -> Round:
        """Train a probe on the pseudo-labels, and let the selector choose those to keep."""
        rows = np.flatnonzero(labels != NO_LABEL)
        record = ProbeRecord.untrained(rows, labels[rows])
        if selector.needs_probe:
            record = self._probe(labels, selector, epochs, title)
        if selector.needs_labels:
            record = replace(record, true_labels=self.data.true_labels()[rows])
        kept = rows[selector(record, generator)]
        order = np.full(len(labels), np.nan)
        kept_labels = np.full(len(labels), NO_LABEL)
        order[rows] = record.learning_order
        kept_labels[kept] = labels[kept]
        return Round(labels, order, kept_labels)

    def _probe(self, labels: Integers, selector: Selector, epochs: int, title: str) -> ProbeRecord:
        probe = self._fresh_module(labels)
        if selector.dropout_passes and not probe.finetune and not probe.dropout and isinstance(probe.head, Head):
            probe.head.dropout.p = _PROBE_DROPOUT

        def recorded(stops_by: Selector, max_epochs: int) -> ProbeRecord:
            callback = LOPSCallback(stops_by)
            trainer = self.trainers.make([callback], f"{title}, probe", max_epochs=max_epochs, logger=False)
            trainer.fit(probe, datamodule=self._data(labels, probe))
            return callback.record

        record = recorded(selector, epochs)
        if selector.cycles:
            probe.schedule = "cyclical"
            # Stability never stops a fit early.
            record = replace(record, cyclical_losses=recorded(Stability(), selector.cycles).losses)
        return record

    def train(self, labels: Integers, title: str) -> LLPModule:
        """Return a fresh classifier that has been trained on these pseudo-labels."""
        classifier = self._fresh_module(labels)
        self.trainers.make(title=f"{title}, classifier").fit(classifier, datamodule=self._data(labels, classifier))
        if self.pseudo_labels and is_linear(classifier.head) and not overridden(classifier, "forward"):
            self._calibrate(classifier, classifier.head.linear, self.pseudo_labels)
        return classifier

    def _calibrate(self, classifier: LLPModule, layer: torch.nn.Linear, pseudo_labels: PseudoLabels) -> None:
        """Give a classifier the label model's shares, and an honest confidence. It has only seen the kept texts."""
        texts = self.texts[: _TEXTS_IF_FINETUNED if classifier.finetune else _TEXTS_IF_FROZEN]
        with evaluating(classifier.to(self.trainers.device)):
            logits = classifier(texts).cpu().double().numpy()
        head = calibrated_as_guesses(Linear(layer.weight.data, layer.bias.data), logits, pseudo_labels)
        layer.load_state_dict(vars(head))


def build_like(module: LLPModule, source: LLPModule) -> None:
    """Build a module as another is built, with a fresh head. A frozen one shares that one's encoder and vectors."""
    module.shares_encoder = not module.finetune
    module.encoder_name = module.encoder_name or source.encoder_name
    module.adopt_description(source.model_description, source.encoder if module.shares_encoder else None)
    if module.shares_encoder:
        module.store = source.vectors()
        if isinstance(module.head, Head) and isinstance(source.head, Head) and type(module) is type(source):
            module.head.center.copy_(source.head.center)


def next_labels(kept_labels: Integers, probabilities: Floats, threshold: float) -> Integers:
    """Kept texts keep their label. Of the others, those predicted at ``threshold`` or more get that class.

    >>> next_labels(np.array([1, -1, -1]), np.array([[0.9, 0.1], [0.7, 0.3], [0.5, 0.5]]), 0.6).tolist()
    [1, 0, -1]
    """
    predicted = np.where(probabilities.max(1) >= threshold, probabilities.argmax(1), NO_LABEL)
    return np.where(kept_labels != NO_LABEL, kept_labels, predicted)
