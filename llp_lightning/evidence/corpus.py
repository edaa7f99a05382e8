"""The texts, and all that is known about them: constraints, which are believed, and signals, which may be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL, Integers, Mask
from llp_lightning._utils.errors import in_prose, listed, require
from llp_lightning._utils.texts import Text, content_keys, filled_rows
from llp_lightning.evidence.signals import ClassPrompts, TeacherRequest, WeakLabels, WeakSignal, pooled
from llp_lightning.io.keywords import FoundKeywords, read_keywords
from llp_lightning.io.proportions.group_warnings import without_keyword_advice
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.table import TableSource
from llp_lightning.io.votes import FoundVotes
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.learning_order import Round
from llp_lightning.supervision.matching import Matches, plain_form
from llp_lightning.supervision.shares import without_labelled
from llp_lightning.supervision.tasks.task import OneClass, Task
from llp_lightning.supervision.votes import Votes, majority

# Keywords and rules are the user's own choice, and so are trusted more than the classes' names are.
_LOG_ODDS_OF_VOTES = 2.5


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
    def has_only_labels(self) -> bool:
        return self.has_constraints and not (self.group_count or self.signals)

    @property
    def weak_labels(self) -> list[WeakLabels]:
        return [signal for signal in self.signals if isinstance(signal, WeakLabels)]

    @cached_property
    def votes(self) -> Votes:
        """Those of all keywords, patterns and columns."""
        return pooled(self.weak_labels, len(self.texts))

    @cached_property
    def majority_votes(self) -> Integers:
        """Each text's class with the most votes, or NO_LABEL for none or a tie."""
        return majority(self.votes.tallies(len(self.classes)))

    @property
    def class_prompts(self) -> list[ClassPrompts]:
        return [signal for signal in self.signals if isinstance(signal, ClassPrompts)]

    @property
    def starts_from_class_words(self) -> bool:
        """Whether there are no bags, and the first pseudo-labels have to be guessed from the classes' words."""
        return self.train is None and bool(self.class_prompts)

    @cached_property
    def text_keys(self) -> np.ndarray:
        """Learning takes texts and bags in the order of these, so that the order of a table's rows changes nothing."""
        return content_keys(self.texts)

    @cached_property
    def shuffled_rows(self) -> Integers:
        """The places of the texts that are not empty, in the order of :attr:`text_keys`."""
        rows = filled_rows(self.texts)
        return rows[self.text_keys[rows].argsort(kind="stable")]

    @cached_property
    def distinct_places(self) -> Integers:
        """Each text's place among :attr:`distinct_rows`, which its copies share, or NO_LABEL if it is empty."""
        places = np.full(len(self.texts), NO_LABEL)
        seen: dict[str, int] = {}
        for row in self.shuffled_rows.tolist():
            places[row] = seen.setdefault(plain_form(self.texts[row]), len(seen))
        return places

    @cached_property
    def distinct_rows(self) -> Integers:
        """The first copy of each text, in the order of :attr:`shuffled_rows`."""
        return self.shuffled_rows[np.unique(self.distinct_places[self.shuffled_rows], return_index=True)[1]]

    @cached_property
    def are_held_out(self) -> Mask:
        """Whether each text is in a validation bag, or is a copy of one that is."""
        if self.validation is None:
            return np.zeros(len(self.texts), bool)
        return np.isin(self.distinct_places, self.distinct_places[self.validation.rows])

    def are_labels(self, bags: Bags) -> Mask:
        """Tell whether each of these bags is a labelled text."""
        return np.isin(bags.first_rows, self.labelled_rows)

    def fate_of_votes(self, first: Round) -> Round:
        """Tell what a first round made of the majority votes. One is kept if the label model and the selector agree."""
        if not self.weak_labels:
            return first
        labels = self.majority_votes.copy()
        if self.pseudo_labelled:
            labels[self.are_held_out] = NO_LABEL
        order = np.where(first.labels == labels, first.learning_order, np.nan)
        return Round(labels, order, np.where(first.kept_labels == labels, labels, NO_LABEL))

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
        return self.with_matches(found).with_pseudo_label_bags()

    def with_matches(self, found: FoundKeywords) -> "Corpus":
        """Add the votes of keywords that have been found in the texts."""
        votes = FoundVotes(found.classes, found.matches.as_votes(), found.notes, found.warnings)
        return replace(self, matches=found.matches).with_votes("keyword", votes)

    def with_votes(self, kind: str, found: FoundVotes) -> "Corpus":
        """Add the votes of some sources of one kind, and take the classes that they were read with."""
        corpus = replace(self, classes=found.classes, warnings=without_keyword_advice(self.warnings))
        signal = WeakLabels(kind, _LOG_ODDS_OF_VOTES, found.votes)
        return corpus.with_notes(found.notes, found.warnings).with_signal(signal)

    def with_pseudo_label_bags(self) -> "Corpus":
        """Without constraints, make each text a bag of one with its majority vote, for a plain Trainer."""
        if self.has_constraints or not self.weak_labels:
            return self
        rows = self.shuffled_rows
        if self.task.picks_one_class:
            rows = rows[self.majority_votes[rows] != NO_LABEL]
            counts = self.majority_votes[rows, None] == np.arange(len(self.classes))
        else:
            counts = self.votes.tallies(len(self.classes))[rows] > 0
        if counts.any(0).all():
            return replace(self, train=Bags.of_labels(rows, counts.astype(float), self.task), pseudo_labelled=True)
        # Such a class may still be found by its name, or by votes that others outnumber.
        bare = [name for number, name in enumerate(self.classes) if number not in self.votes.answers]
        kinds = in_prose([signal.plural for signal in self.weak_labels], "or")
        require(self.class_prompts or not bare, f"There are no {kinds} for {listed(bare)} that any text has. Add some.")
        return self


@dataclass(frozen=True)
class LabelledTexts:
    """Holds texts with their true classes, to score a model on.

    Args:
        texts: The N texts or pairs.
        labels: The name of each one's class.
    """

    texts: list[Text]
    labels: list[str]
