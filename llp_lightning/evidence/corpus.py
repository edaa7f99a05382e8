"""The texts, and all that is known about them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from llp_lightning.common.arrays import Integers
from llp_lightning.common.texts import Text
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.matching import Matches
from llp_lightning.supervision.task import Task
from llp_lightning.tables.groups import Groups
from llp_lightning.tables.table import TableSource
from llp_lightning.tables.texts import TextTable


@dataclass(frozen=True)
class Prior:
    """A guess at the head, from ``descriptions`` or from ``pseudo_labels``. Held-out bags decide how far to trust it.

    Attributes:
        name: What it comes from, in the singular.
        log_odds: How much likelier it is to be the best guess than no guess is, before the bags have their say.
        descriptions: A text for each class, which that class's texts are like. None for the class of the rest.
        pseudo_labels: ``[N]``, a noisy class for each text, or −1.
    """

    name: str
    log_odds: float
    descriptions: list[str | None] | None = None
    pseudo_labels: Integers | None = None


@dataclass(frozen=True)
class Corpus:
    """Everything that training may see. It holds no true labels, but those that its user hands over to learn from.

    Attributes:
        classes: The class names.
        texts: The texts that the bags' rows point at.
        train: The bags to learn from.
        validation: Bags that are never trained on.
        matches: Where keywords occur in the texts.
        pseudo_labelled: Whether the bags are single texts with their keywords' class, for want of proportions and
            labels. Without keywords, they say nothing, and a recipe guesses the classes from ``descriptions``.
        priors: Guesses at the head.
        groups: The table of proportions, as it was read.
        row_numbers: Each text's row as its owner sees it, if that is not its place counted from 1.
        columns: The headers that the texts were under.
        notes: How the data was read.
        warnings: What may spoil the result.
        task: Whether a text has one class, several, or a rating.
        descriptions: The classes' sentences. Empty if the user gave only names, and None if not even those.
        other: The class of the texts that are in no other.
        labelled_rows: The texts that the user labelled. Each is a bag of one.
    """

    classes: list[str]
    texts: list[Text]
    train: Bags | None = None
    validation: Bags | None = None
    matches: Matches | None = None
    pseudo_labelled: bool = False
    priors: tuple[Prior, ...] = ()
    groups: Groups | None = None
    row_numbers: list[int] | None = None
    columns: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    task: Task = field(default_factory=Task)
    descriptions: dict[str, str] | None = None
    other: str | None = None
    labelled_rows: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def group_count(self) -> int:
        """The bags that are neither labels nor pseudo-labels."""
        splits = () if self.pseudo_labelled else filter(None, (self.train, self.validation))
        return sum(int((~np.isin(bags.first_rows, self.labelled_rows)).sum()) for bags in splits)

    @property
    def is_guessed(self) -> bool:
        """Whether the first pseudo-labels come from what the classes are called."""
        return self.pseudo_labelled and self.descriptions is not None

    def with_keywords(self, keywords: TableSource, encoding: str | None = None) -> "Corpus":
        """This corpus with the keywords' matches. If it has no bags, each matched text becomes one."""
        from llp_lightning.evidence.keywords import Keywords

        return Keywords(keywords, encoding).add_to(self)

    def row_number(self, row: int) -> int:
        return self.row_numbers[row] if self.row_numbers else row + 1


class Evidence(Protocol):
    """One kind of knowledge about the texts."""

    def add_to(self, corpus: Corpus) -> Corpus:
        """The corpus with this kind's bags, priors, notes and warnings."""


def gather(texts: TextTable, evidence: Iterable[Evidence] = ()) -> Corpus:
    corpus = Corpus(
        [],
        texts.texts,
        row_numbers=texts.table.row_numbers,
        columns=texts.columns,
        notes=texts.describe(),
        warnings=texts.table.warnings,
    )
    for kind in evidence:
        corpus = kind.add_to(corpus)
    return corpus


@dataclass(frozen=True)
class LabelledTexts:
    """Texts with their true classes' names, to score a model on."""

    texts: list[Text]
    labels: list[str]
