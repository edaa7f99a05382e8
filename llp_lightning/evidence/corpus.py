"""The texts, and all that is known about them: constraints, which are believed, and signals, which may be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import Integers, Mask
from llp_lightning._utils.errors import InputError, listed
from llp_lightning._utils.texts import Text, content_keys, filled_rows
from llp_lightning.evidence.signals import ClassPrompts, TeacherRequest, WeakLabels, WeakSignal, one_hot, pool_votes
from llp_lightning.io.keywords import read_keywords
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.table import TableSource
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.matching import Matches
from llp_lightning.supervision.shares import without_labelled
from llp_lightning.supervision.tasks.task import OneClass, Task

# Keywords are the user's own choice, and so are trusted more than the classes' names are.
_LOG_ODDS_OF_KEYWORDS = 2.5


@dataclass(frozen=True)
class Corpus:
    """Holds everything that training may see. It has no true labels, but those that its user hands over to learn from.

    Its further arguments are not public.

    Args:
        classes: The class names.
        texts: The texts that the bags' rows point at.
        train: The bags to learn from. Each has a range of counts for every class.
        validation: The bags that are never trained on.
    """

    classes: list[str]
    texts: list[Text]
    train: Bags | None = None
    validation: Bags | None = None
    #: Scores for each text and class, which may be wrong.
    signals: tuple[WeakSignal, ...] = ()
    #: Whether a text has one class, several, or a rating.
    task: Task = field(default_factory=OneClass)
    #: The texts that the user labelled. Each is a bag of one.
    labelled_rows: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    #: Whether the bags are no constraints, but single texts with the class that votes gave them.
    pseudo_labelled: bool = False
    #: How the data was read.
    notes: list[str] = field(default_factory=list)
    #: What may spoil the result.
    warnings: list[str] = field(default_factory=list)
    #: Who is to be asked for one more signal, on a sample of the texts.
    teacher: TeacherRequest | None = None

    # The rest tells where all that came from. Learning does not depend on it, but `check` and the report show it.

    #: The headers that the texts were under.
    columns: tuple[str, ...] = ()
    #: Each text's row as its owner sees it, if that is not its place counted from 1.
    row_numbers: list[int] | None = None
    #: Whether the table has more texts, which were too many to learn from.
    is_sample: bool = False
    #: Whether the table is a workbook that hides some of them.
    has_hidden_rows: bool = False
    #: The table of proportions, as it was read.
    groups: Groups | None = None
    #: Where keywords occur in the texts.
    matches: Matches | None = None
    #: The sentences that describe some of the classes.
    descriptions: dict[str, str] = field(default_factory=dict)
    #: The class of the texts that are in no other.
    other: str | None = None

    @property
    def has_constraints(self) -> bool:
        return self.train is not None and not self.pseudo_labelled

    @property
    def group_count(self) -> int:
        """The number of constraints that are not labels."""
        splits = [bags for bags in (self.train, self.validation) if bags and self.has_constraints]
        return sum(int((~self.are_labels(bags)).sum()) for bags in splits)

    @property
    def votes(self) -> list[WeakLabels]:
        return [signal for signal in self.signals if isinstance(signal, WeakLabels)]

    @property
    def class_prompts(self) -> list[ClassPrompts]:
        return [signal for signal in self.signals if isinstance(signal, ClassPrompts)]

    @property
    def starts_from_class_words(self) -> bool:
        """Whether there are no constraints, and the first pseudo-labels have to be guessed from the classes' words."""
        return not self.has_constraints and bool(self.class_prompts)

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Learning takes texts and bags in the order of these, so that the order of a table's rows changes nothing."""
        return content_keys(self.texts)

    @cached_property
    def shuffled_rows(self) -> Integers:
        """The places of the texts that are not empty, in the order of :attr:`text_keys`."""
        rows = filled_rows(self.texts)
        return rows[self.text_keys[rows].argsort(kind="stable")]

    def are_labels(self, bags: Bags) -> Mask:
        """Tell whether each of these bags is a labelled text."""
        return np.isin(bags.first_rows, self.labelled_rows)

    def row_number(self, row: int) -> int:
        return self.row_numbers[row] if self.row_numbers else row + 1

    def with_notes(self, notes: Sequence[str] = (), warnings: Sequence[str] = ()) -> "Corpus":
        return replace(self, notes=[*self.notes, *notes], warnings=[*self.warnings, *warnings])

    def with_groups(self, bags: Bags) -> "Corpus":
        """Add constraints on groups of texts."""
        bags = bags.sorted_by(self.text_keys)
        return replace(self, train=bags if self.train is None else self.train.joined(bags))

    def with_labels(self, labels: Bags) -> "Corpus":
        """Add constraints on single texts. Each leaves its group and takes its count along, so that it counts once."""
        labels = labels.sorted_by(self.text_keys)
        train = labels if self.train is None else without_labelled(self.train, labels)[0].joined(labels)
        return replace(self, train=train, labelled_rows=np.concatenate([self.labelled_rows, labels.rows]))

    def with_signal(self, signal: WeakSignal) -> "Corpus":
        """Add a signal, in place of any of the same name."""
        return replace(self, signals=(*(other for other in self.signals if other.name != signal.name), signal))

    def with_keywords(self, keywords: TableSource, encoding: str | None = None) -> "Corpus":
        """Add keywords as evidence. If there are no bags, each text that they match becomes one.

        Args:
            keywords: A few words a class, as a dict, a path or a table, as for `fit`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            A new corpus.
        """
        found = read_keywords(keywords, self.texts, self.classes or None, encoding)
        corpus = replace(self, classes=found.classes).with_notes(found.notes, found.warnings)
        return corpus.with_matches(found.matches).with_pseudo_label_bags()

    def with_matches(self, matches: Matches) -> "Corpus":
        """Add the signal of keywords that have been found in the texts."""
        count = len(self.classes)
        scores = one_hot(matches.labels, count) if self.task.picks_one_class else matches.by_class(count)
        votes = WeakLabels("keyword", _LOG_ODDS_OF_KEYWORDS, scores)
        return replace(self, matches=matches).with_signal(votes)

    def with_pseudo_label_bags(self) -> "Corpus":
        """Where votes are all that is known, make each voted text a bag of one, for a plain Trainer to learn from."""
        if self.has_constraints or self.class_prompts or not self.votes:
            return self
        votes = pool_votes(self.votes)
        bags = votes.as_bags(self.task, self.shuffled_rows)
        if bare := [name for name, count in zip(self.classes, bags.lower.sum(0), strict=True) if not count]:
            raise InputError(f"There are no {votes.plural} for {listed(bare)}. Add some.")
        return replace(self, train=bags, pseudo_labelled=True)


@dataclass(frozen=True)
class LabelledTexts:
    """Holds texts with their true classes, to score a model on.

    Args:
        texts: The N texts or pairs.
        labels: The name of each one's class.
    """

    texts: list[Text]
    labels: list[str]
