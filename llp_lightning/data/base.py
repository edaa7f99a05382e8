"""What every data module shares: the corpus, the held-out bags and the loaders."""

import copy
import json
import os
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from lightning import LightningDataModule
from lightning.pytorch.callbacks import BatchSizeFinder

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.class_paths import Described, arguments_of, describe
from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.randomness import Stream
from llp_lightning._utils.texts import Text, filled_rows
from llp_lightning.data.loaders import BagLoader, Shard, TextLoader
from llp_lightning.evidence.corpus import Corpus, LabelledTexts
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.evidence.reading import check_has_evidence, constraint_options
from llp_lightning.supervision.bags import Bags

SINGLE_TEXTS_A_STEP = 32
# Without gradients, a step can take many more small bags.
_TEXTS_A_VALIDATION_STEP = 512
# Stands in a checkpoint for an argument that it does not hold.
_NOT_STORED = "(in memory)"
# The arguments whose lists and dicts say what the classes are, and hold nothing of the texts.
_ABOUT_CLASSES = ("classes", "group_column", "scale", "keywords", "patterns", "descriptions")


class BagDataModule(Described, LightningDataModule):
    """Gives batches of whole bags. A subclass writes `load_corpus`, and `load_test` if it has a test set.

    Args:
        batch_size: The bags of a step, in each process. None is one bag, or four to fine-tune, or 32 single texts.
        validation_fraction: The share of the bags to hold out, where the data has none for validation. From keywords
            alone, it is that of the matched texts. A [recipe](reference.md#recipes) may set its own.
        seed: The seed that decides the bags, their order and which are held out. None is `seed_everything`'s, or 0.
    """

    #: Whether :meth:`true_labels` gives any.
    has_true_labels = False
    #: What :meth:`load_corpus` would give, if the command has read it already.
    early_corpus: Corpus | None = None
    #: The digests of texts whose labels a stored model has learnt from, and which must not score it.
    trained_on: AbstractSet[str] = frozenset()
    #: How many batches are given as one, in place of accumulating their gradients.
    merged_batches = 1
    _balances_classes = True

    def __init__(
        self, batch_size: int | None = None, validation_fraction: float = 0.0, seed: int | None = None
    ) -> None:
        super().__init__()
        require(
            batch_size is None or batch_size >= 1, f"{option('data.batch_size')} must be at least 1, not {batch_size}."
        )
        require(
            0 <= validation_fraction < 1,
            f"{option('data.validation_fraction')} must be from 0 to below 1, not {validation_fraction}.",
        )
        self.batch_size, self.validation_fraction = batch_size, validation_fraction
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        require(self.seed >= 0, f"{option('data.seed')} must be 0 or more, not {seed}.")
        self._reveals_labels = False
        self._save_arguments()

    def _save_arguments(self) -> None:
        """Make the arguments hyperparameters, so that loggers show them and ``load_from_checkpoint`` finds them."""
        arguments = arguments_of(self)
        for name, value in arguments.items():
            require(
                not (isinstance(value, str) and value == _NOT_STORED),
                f"A checkpoint holds no data, and `{name}` was in memory. Pass it to load_from_checkpoint again.",
            )
        # This only turns logging on. Lightning's own search of the callers would find the tables themselves.
        self.save_hyperparameters({})
        for name, value in arguments.items():
            # A subclass may have saved its own already.
            self.hparams.setdefault(name, _storable(name, value))

    @property
    def hparams_initial(self) -> Any:
        """What a logger gets. Lightning refuses a name that the module has too, such as ``classes``."""
        return {f"data.{name}": value for name, value in self.hparams.items() if not isinstance(value, dict)}

    def load_corpus(self) -> Corpus:
        """Read the data. This is called once.

        Returns:
            A `Corpus`, with the texts and their bags.
        """
        raise NotImplementedError

    def load_test(self) -> LabelledTexts | None:
        """Read the texts to score a finished model on.

        Returns:
            `LabelledTexts`, or None if there is no test set.
        """
        return None

    def true_labels(self) -> Integers:
        """Return the class of each text of the corpus, for an oracle."""
        raise InputError("An oracle needs true labels, which only simulated data has. Choose another loss or selector.")

    def training_bags(self, epoch: int) -> Bags:
        """Return the bags of an epoch. Their number must not change."""
        if self.corpus.train is None:
            check_has_evidence(self.corpus)
            raise InputError(
                f"What the classes are called gives no bags to train on or to score. Add {constraint_options()}, or "
                f"fit with {option('recipe', 'self_train')}."
            )
        return self.corpus.train

    @property
    def redraws_bags(self) -> bool:
        """Whether :meth:`training_bags` differ from epoch to epoch."""
        return False

    @property
    def _kind_of_bags(self) -> str:
        return "redrawn bags" if self.redraws_bags else "fixed bags"

    @property
    def supervision(self) -> str:
        """What a model learns from, to name beside its result."""
        kinds = [signal.plural for signal in self.corpus.signals]
        if self.corpus.group_count:
            kinds.insert(0, self._kind_of_bags)
        if len(self.corpus.labelled_rows):
            kinds.append("labels")
        return " and ".join(kinds)

    @cached_property
    def corpus(self) -> Corpus:
        """The `Corpus` that `load_corpus` gives, with `validation_fraction` of its bags held out."""
        corpus = self.early_corpus or self.load_corpus()
        say(*corpus.notes)
        warn(*corpus.warnings)
        return self._hold_out(corpus)

    def _hold_out(self, corpus: Corpus) -> Corpus:
        if corpus.train is None or corpus.validation is not None:
            return corpus
        are_labels = corpus.are_labels(corpus.train)
        # Beside labels, a lone group has most of the texts, and is always learnt from.
        has_lone_group = are_labels.any() and (~are_labels).sum() == 1
        candidates = corpus.train.take(np.flatnonzero(are_labels)) if has_lone_group else corpus.train
        count = min(round(self.validation_fraction * len(candidates)), len(candidates) - 1)
        if count == 0:
            return corpus
        train, validation = candidates.hold_out(count, self.generator(Stream.HOLD_OUT))
        if has_lone_group:
            train = corpus.train.take(np.flatnonzero(~are_labels)).joined(train)
        return replace(corpus, train=train, validation=validation)

    @cached_property
    def test_set(self) -> LabelledTexts | None:
        return self.load_test()

    @property
    def classes(self) -> list[str]:
        """The corpus's class names."""
        return self.corpus.classes

    def generator(self, *stream: int) -> np.random.Generator:
        """Return random numbers that depend on the seed and ``stream`` alone."""
        return np.random.default_rng([self.seed, *stream])

    def reveal_labels(self) -> None:
        """Put true labels into the batches. Only a module whose loss sets ``needs_labels`` calls this."""
        self.true_labels()
        self._reveals_labels = True

    def with_bags(self, train: Bags, validation: Bags | None = None) -> Self:
        """Return the same data with other bags over its texts."""
        other = copy.copy(self)
        other.corpus = replace(self.corpus, train=train, validation=validation)
        return other

    def with_pseudo_labels(self, labels: Integers, batch_size: int | None = None, balanced: bool = True) -> Self:
        """Return the same data with a bag for each text that has a label. If ``balanced``, the classes weigh alike."""
        other = self.with_bags(Bags.of_single_texts(labels, len(self.classes)).sorted_by(self.corpus.text_keys))
        other.corpus = replace(other.corpus, pseudo_labelled=True)
        other.batch_size = batch_size or self.batch_size
        other._balances_classes = balanced
        return other

    def texts_in(self, *splits: Bags | None) -> list[Text]:
        return [self.corpus.texts[row] for bags in splits if bags is not None for row in bags.rows]

    @property
    def _shard(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size) if self.trainer else Shard()

    def _bag_loader(self, bags: Bags) -> BagLoader:
        labels = self.true_labels() if self._reveals_labels else None
        batch_size = max(1, _TEXTS_A_VALIDATION_STEP // int(bags.sizes.max()))
        return BagLoader(
            self.corpus.texts, lambda: (bags, np.arange(len(bags))), batch_size, self._shard, labels=labels
        )

    def _plan_epoch(self) -> tuple[Bags, Integers]:
        # Asked of the Trainer, so that a resumed run goes on with the right epoch's order.
        epoch = self.trainer.current_epoch if self.trainer and not getattr(self.trainer, "overfit_batches", 0) else 0
        bags = self.training_bags(epoch)
        return bags, self.generator(Stream.ORDER, epoch).permutation(len(bags))

    def setup(self, stage: str) -> None:
        # Lightning's Tuner doubles the batch size, and needs a number there to start.
        if any(isinstance(callback, BatchSizeFinder) for callback in getattr(self.trainer, "callbacks", ())):
            self.batch_size = self.batch_size or 1

    def train_dataloader(self) -> BagLoader:
        labels = self.true_labels() if self._reveals_labels else None
        weights = None
        module = self.trainer.lightning_module if self.trainer else None
        batch_size = self.batch_size or getattr(module, "usual_bags_a_step", 1)
        if self.corpus.pseudo_labelled and self.corpus.task.picks_one_class:
            # How many texts a class's keywords match says little about how common the class is.
            weights = self.training_bags(0).balancing_weights() if self._balances_classes else None
        if not self.corpus.group_count:
            batch_size = self.batch_size or SINGLE_TEXTS_A_STEP
        return BagLoader(
            self.corpus.texts, self._plan_epoch, batch_size * self.merged_batches, self._shard, weights, labels
        )

    def val_dataloader(self) -> BagLoader | list[BagLoader]:
        if self.corpus.validation is not None:
            return self._bag_loader(self.corpus.validation)
        if self.trainer and self.trainer.state.fn == "validate":
            bags = self.training_bags(0)
            if self.corpus.pseudo_labelled:
                warn("There are no groups, so the model is scored against the majority vote, which is no accuracy.")
            else:
                say("No groups are held out, so all of them are scored.")
            return self._bag_loader(bags)
        return []

    def test_dataloader(self) -> TextLoader:
        if self.test_set is None:
            raise InputError(
                f"There are no labelled texts to test on. Name a table of them with {option('data.test_texts')}."
            )
        return self.text_loader(self.test_set.texts, self.test_set.labels)

    def predict_dataloader(self) -> TextLoader:
        return self.text_loader(self.predict_texts())

    def predict_texts(self) -> Sequence[Text]:
        """Return the texts that ``Trainer.predict`` labels."""
        return self.corpus.texts

    def text_loader(self, texts: Sequence[Text], labels: Sequence[str] | None = None) -> TextLoader:
        """Return batches of the texts that are not empty."""
        return TextLoader(texts, filled_rows(texts), self._shard, labels)


def _storable(name: str, value: Any) -> Any:
    """Return an argument as a checkpoint may hold it. Any list or object could be the texts themselves."""
    if isinstance(value, os.PathLike | np.generic):
        return describe(value)
    if isinstance(value, str | int | float | None):
        return value
    if name in ("labels", "votes") and not INPUTS[name].is_in_memory(paths := INPUTS[name].checked(value)):
        return paths
    if name in _ABOUT_CLASSES:
        with suppress(TypeError):
            return json.loads(json.dumps(describe(value)))
    return _NOT_STORED
