"""Simulated bags over a labelled data set. The labels build the bags and score the result, and do nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from llp_lightning._utils.arrays import Integers, Mask
from llp_lightning._utils.errors import counted, listed, option, require
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.randomness import Stream
from llp_lightning._utils.texts import Text
from llp_lightning.data import sources
from llp_lightning.data.base import BagDataModule
from llp_lightning.data.protocols import BagProtocol, skewed_bags, with_noisy_shares
from llp_lightning.evidence.corpus import Corpus, LabelledTexts
from llp_lightning.io.keys import first_spellings, keys_of
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.io.table import TableSource, names_in
from llp_lightning.io.texts import read_texts
from llp_lightning.supervision.bags import Bags

_DEFAULT_BAG_SIZE = 32


@dataclass(frozen=True)
class _Split:
    texts: list[Text]
    labels: list[str]
    groups: list[tuple[str, ...]]

    def take(self, rows: Any) -> "_Split":
        return _Split([self.texts[r] for r in rows], [self.labels[r] for r in rows], [self.groups[r] for r in rows])


class SimulatedDataModule(BagDataModule):
    """Hides a data set's true labels behind bags. For a new data set, subclass it and write `load_splits`.

    Its built-in subclasses load the [papers' data sets](papers.md#data-sets).

    Args:
        source (name | folder | table): A data set's name on the Hugging Face hub, a folder of splits such as
            `train.jsonl.gz`, a `DatasetDict`, or one table.
        subset: The configuration's name, for a data set on the hub that has several.
        bag_size: The texts of a bag. None is 32, or no bags beside `keywords`.
        protocol: [How the bags are drawn](experiments.md#your-own-labelled-data). `fixed` bags are what users have.
            `redrawn` ones are shuffled anew each epoch, as in the LLP paper. `skewed` ones draw their shares from a
            Dirichlet distribution. With `overlapping`, each training text is in two bags.
        group_column: The column or columns that name natural bags, in place of random ones.
        text_column: The column of texts, if that is neither `text` nor the only prose.
        pair_column: The column of second texts, for pairs, if that is not `text_pair`.
        label_column: The column of true labels. A row without one is left out.
        train_split: The split to learn from, or `all` for all of them together.
        test_split: The split to score on. None, or a missing `test`, is the training split's last fifth. If the table
            is sorted by label, it is the last fifth of each class.
        max_texts: The most texts of each split, drawn at random.
        keywords: A few words a class, as for `fit`. Without `bag_size` or `group_column`, they are all there is to
            learn from.
        encoding: The encoding of the text files that are not UTF-8 or UTF-16.
        share_noise: The standard deviation of normal noise on each share of each bag, as in 0.05 for five points.
    """

    has_true_labels = True
    #: Whether the published training split has test texts too, which are then not trained on.
    has_leaky_split = False

    def __init__(
        self,
        source: str | Any = None,
        subset: str | None = None,
        bag_size: int | None = None,
        protocol: BagProtocol = "fixed",
        group_column: str | list[str] | None = None,
        text_column: str | None = None,
        pair_column: str | None = None,
        label_column: str = "label",
        train_split: str = "train",
        test_split: str | None = "test",
        max_texts: int | None = None,
        keywords: TableSource | None = None,
        encoding: str | None = None,
        share_noise: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(train_split is not None, f"{option('data.train_split')} must name a split.")
        require(
            protocol in get_args(BagProtocol),
            f"{option('data.protocol')} must be one of {listed(get_args(BagProtocol))}, not {protocol!r}.",
        )
        require(0 <= share_noise <= 1, f"{option('data.share_noise')} must be from 0 to 1, not {share_noise}.")
        require(bag_size is None or bag_size >= 1, f"{option('data.bag_size')} must be at least 1, not {bag_size}.")
        require(max_texts is None or max_texts >= 1, f"{option('data.max_texts')} must be at least 1, not {max_texts}.")
        require(
            not group_column or (bag_size is None and protocol == "fixed"),
            f"{option('data.group_column')} gives natural bags, which have no bag_size and no protocol. Remove one "
            "of them.",
        )
        self.keywords = keywords
        self._has_bags = keywords is None or bool(bag_size or group_column)
        require(
            keywords is None or protocol != "redrawn",
            f"{option('data.keywords')} need fixed bags. Remove {option('data.protocol')}.",
        )
        require(
            self._has_bags or (protocol == "fixed" and not share_noise),
            f"{option('data.protocol')} and {option('data.share_noise')} are for bags. Add {option('data.bag_size')}.",
        )
        self.share_noise = share_noise
        self.source = source
        self.subset = subset
        self.protocol = protocol
        self.encoding = encoding
        self.bag_size = bag_size or _DEFAULT_BAG_SIZE
        self.group_columns = names_in(group_column)
        self.text_column = text_column
        self.pair_column = pair_column
        self.label_column = label_column
        self.train_split = train_split
        self.test_split = test_split
        self.max_texts = max_texts

    def load_splits(self) -> Mapping[str, Any]:
        """Read the labelled data.

        Returns:
            A dict of tables, with the keys `train`, and maybe `validation` and `test`.
        """
        require(self.source is not None, f"Name a labelled data set with {option('data.source')}.")
        return sources.load_splits(self.source, self.subset)

    def class_of(self, label: str) -> str:
        """Map a row's label to its class. Override this to rename, merge or drop labels.

        Args:
            label: The row's cell in `label_column`, as a string.

        Returns:
            The class's name, or `""` to leave the row out.
        """
        return label

    @cached_property
    def _splits(self) -> dict[str, _Split]:
        tables = dict(self.load_splits())
        if len(tables) == 1 and self.train_split == "train":
            tables = {"train": next(iter(tables.values()))}
        for flag, name, default in (("train_split", self.train_split, None), ("test_split", self.test_split, "test")):
            require(
                name in tables or name in (default, "all", None),
                f"There is no split {name!r}. Set data.{flag} to one of {listed(tables)}.",
            )

        def read(name: str) -> _Split:
            parts = [self._read(table) for table in ([tables[name]] if name in tables else tables.values())]
            return _Split(*([item for part in parts for item in getattr(part, f.name)] for f in fields(_Split)))

        train = read(self.train_split)
        if self.test_split is not None and self.test_split in (*tables, "all"):
            test = train if self.test_split == self.train_split else read(self.test_split)
        else:
            is_test = _last_fifth(train.labels)
            train, test = train.take(np.flatnonzero(~is_test)), train.take(np.flatnonzero(is_test))
        if self.has_leaky_split and test is not train:
            tested = set(test.texts)
            train = train.take([row for row, text in enumerate(train.texts) if text not in tested])
        splits = {"train": train, "test": test}
        if "validation" in tables and not {"validation", "all"} & {self.train_split, self.test_split}:
            splits["validation"] = self._read(tables["validation"])
        return {name: self._limited(split) for name, split in splits.items()}

    def _read(self, source: Any) -> _Split:
        read = read_texts(source, self.text_column, self.pair_column, self.encoding)
        warn(*read.table.warnings)
        labels = [
            self.class_of(label.strip())
            for label in read.table.strings(read.table.need(self.label_column, "data.label_column"))
        ]
        groups: list[Any] = keys_of(read.table, self.group_columns) if self.group_columns else [()] * len(labels)
        rows = [row for row, label in enumerate(labels) if label and not read.empty[row]]
        return _Split(read.texts, labels, groups).take(rows)

    def _limited(self, split: _Split) -> _Split:
        if self.max_texts is None or len(split.texts) <= self.max_texts:
            return split
        # The same subset for every seed, so that runs can be compared.
        return split.take(np.sort(np.random.default_rng(Stream.SUBSET).permutation(len(split.texts))[: self.max_texts]))

    @cached_property
    def _classes(self) -> list[str]:
        classes = sorted({label for split in self._splits.values() for label in split.labels})
        require(
            len(classes) > 1,
            f"Column {self.label_column!r} needs two classes or more. Set {option('data.label_column')}.",
        )
        return classes

    @cached_property
    def _seen(self) -> list[_Split]:
        """The splits whose texts make up the corpus, in its order."""
        return [self._splits[name] for name in ("train", "validation") if name in self._splits]

    @cached_property
    def _labels(self) -> Integers:
        numbers = {name: number for number, name in enumerate(self._classes)}
        return np.array([numbers[label] for split in self._seen for label in split.labels], dtype=np.int64)

    def true_labels(self) -> Integers:
        return self._labels

    def load_corpus(self) -> Corpus:
        texts = [text for split in self._seen for text in split.texts]
        if not self._has_bags:
            return Corpus(self._classes, texts).with_keywords(self.keywords, self.encoding)
        ends = np.cumsum([len(split.texts) for split in self._seen])
        bags = [
            self._bags(np.arange(end - len(split.texts), end), 0) for split, end in zip(self._seen, ends, strict=True)
        ]
        how = f"by {listed(self.group_columns)}" if self.group_columns else f"of {self.bag_size}"
        count = len(bags[0]) * (2 if self.protocol == "overlapping" else 1)
        note = (
            f"{counted(int(ends[0]), 'training text')} in {counted(count, f'{self.protocol} bag')} {how}, "
            f"with the classes {listed(self._classes)}."
        )
        corpus = Corpus(self._classes, texts, bags[0], bags[1] if len(bags) > 1 else None, notes=[note])
        return corpus if self.keywords is None else corpus.with_keywords(self.keywords, self.encoding)

    def _bags(self, rows: Integers, draw: int) -> Bags:
        """Put these texts into bags, and count their labels."""
        bag_of_text = np.full(len(self._labels), -1)
        generator = self.generator(Stream.DRAW, draw)
        if self.group_columns:
            groups = [group for split in self._seen for group in split.groups]
            spellings = first_spellings(groups, self.group_columns)
            numbers: dict[tuple[str, ...], int] = {}
            bag_of_text[rows] = [numbers.setdefault(spellings[groups[row]], len(numbers)) for row in rows]
        elif self.protocol == "skewed":
            bag_of_text[rows] = skewed_bags(self._labels[rows], self.bag_size, generator)
        else:
            bag_of_text[rows] = generator.permutation(len(rows)) // self.bag_size
        return self._count_labels(bag_of_text, draw)

    def _count_labels(self, bag_of_text: Integers, draw: int) -> Bags:
        bags = Bags.from_labels(bag_of_text, self._labels, len(self._classes))
        if not self.share_noise:
            return bags
        # The first text tells the splits apart, so that each has noise of its own.
        return with_noisy_shares(bags, self.share_noise, self.generator(Stream.NOISE, draw, int(bags.rows[0])))

    def _hold_out(self, corpus: Corpus) -> Corpus:
        """Hold out bags first and overlap the others after, so that no text is both learnt from and judged."""
        corpus = super()._hold_out(corpus)
        train = corpus.train
        if train is None or not self._has_bags:
            return corpus
        validation = corpus.validation and self._without_texts_of(train, corpus.validation, corpus.texts)
        if self.protocol == "overlapping":
            train = train.joined(self._bags(np.sort(train.rows), draw=1))
        return replace(corpus, train=train, validation=validation)

    def _without_texts_of(self, train: Bags, validation: Bags, texts: Sequence[Text]) -> Bags | None:
        """Return the validation bags, counted again without the texts that are repeated in the training bags."""
        known = {digest_of(texts[row]) for row in train.rows}
        is_new = np.array([digest_of(texts[row]) not in known for row in validation.rows])
        if is_new.all():
            return validation
        say(f"  Left out of validation: {counted(int((~is_new).sum()), 'text')} that training has too.")
        bag_of_text = np.full(len(texts), -1)
        bag_of_text[validation.rows[is_new]] = np.unique(validation.index[is_new], return_inverse=True)[1]
        return self._count_labels(bag_of_text, draw=0) if is_new.any() else None

    @property
    def _kind_of_bags(self) -> str:
        return f"{self.protocol} bags with noisy shares" if self.share_noise else f"{self.protocol} bags"

    @property
    def redraws_bags(self) -> bool:
        return self.protocol == "redrawn"

    def training_bags(self, epoch: int) -> Bags:
        bags = super().training_bags(epoch)
        return self._bags(np.sort(bags.rows), epoch) if self.redraws_bags and epoch else bags

    def load_test(self) -> LabelledTexts | None:
        test = self._splits["test"]
        return LabelledTexts(test.texts, test.labels) if test.texts else None

    def predict_texts(self) -> list[Text]:
        return self._splits["test"].texts


def _last_fifth(labels: Sequence[str]) -> Mask:
    """Mark a table's last fifth. If the table is sorted by its labels, mark the last fifth of each class.

    >>> np.flatnonzero(_last_fifth("ababababab")), np.flatnonzero(_last_fifth("aaaaabbbbb"))
    (array([8, 9]), array([4, 9]))
    """
    _, classes, counts = np.unique(list(labels), return_inverse=True, return_counts=True)
    changes = np.count_nonzero(np.diff(classes))
    changes_if_shuffled = len(labels) - np.square(counts).sum() / max(1, len(labels))
    is_sorted = changes < max(len(counts), changes_if_shuffled / 10) and counts.max(initial=0) >= 5
    is_test = np.zeros(len(labels), bool)
    parts = classes if is_sorted else np.zeros_like(classes)
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        is_test[rows[len(rows) - len(rows) // 5 :]] = True
    return is_test
