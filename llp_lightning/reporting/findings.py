"""What can be known about a trained model without labels, and the warnings that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import counted, listed, option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.reporting.expected_accuracy import ExpectedAccuracy, expected_accuracy
from llp_lightning.reporting.templating import excerpt
from llp_lightning.reporting.verdict import OnGroups
from llp_lightning.supervision.learning_order import Round

# From this share of the texts in one class, a model counts as predicting only that.
_ONE_CLASS = 0.99
# A class that gets less than this part of an even share of the texts fits next to none.
_NEXT_TO_NONE = 0.03
_ENOUGH_GROUPS = 10
# Below this error of guessing the average, the groups' shares hardly differ.
_ALIKE = 0.03
# The report's words come from this many texts at most.
_TEXTS_READ = 20_000


@dataclass(frozen=True)
class Findings:
    """What a fit has seen of its own model.

    Attributes:
        corpus: What it learnt from, with the task as the model has it.
        rows: A random sample of the corpus's texts.
        probabilities: The model's, for those texts.
        held_out: Its predictions for groups that it never saw, if there were any.
        rounds: Those of self-training, if there were any.
    """

    corpus: Corpus
    rows: Integers
    probabilities: Floats
    held_out: HeldOut | None
    rounds: list[Round]
    #: What is wrong with the encoder for these texts. It would explain any other fault.
    encoder_warnings: Sequence[str] = ()
    #: Advice on a setting that would explain a bad model, whatever the evidence.
    suspect_setting: str | None = None
    #: Each keyword, pattern, column and teacher, as the record has it.
    sources: Sequence[dict[str, Any]] = ()

    @cached_property
    def accuracy(self) -> ExpectedAccuracy:
        if reason := self.corpus.task.refusals.get("accuracy"):
            return ExpectedAccuracy(why_none=reason)
        if self.predicts_one_class:
            return ExpectedAccuracy(why_none="the model gives nearly every text the same one")
        return expected_accuracy(self.held_out, self.probabilities.max(1))

    @cached_property
    def chosen(self) -> NDArray[np.bool_]:
        """Whether each text of the sample gets each class."""
        return self.corpus.task.chosen(self.probabilities)

    @property
    def places_to_read(self) -> Integers:
        """The places in the sample of the texts whose words are counted."""
        return np.random.default_rng(0).permutation(len(self.rows))[:_TEXTS_READ]

    @property
    def class_shares(self) -> Floats:
        """The share of the texts that gets each class."""
        return self.chosen.mean(0)

    @property
    def predicts_one_class(self) -> bool:
        # Votes may well have shown that all the other classes are that rare.
        most = 1 if self.corpus.weak_labels and not self.corpus.group_count else _ONE_CLASS
        return self.corpus.task.picks_one_class and bool(self.class_shares.max() >= most)

    @property
    def on_groups(self) -> OnGroups:
        """How the model's shares compare with always guessing the average."""
        if self.held_out is None:
            return "unchecked"
        if self.held_out.error >= self.held_out.constant_error:
            return "no better"
        interval = self.held_out.gain_interval
        return "better" if interval and interval[0] > 0 else "unclear"

    @property
    def warnings(self) -> list[str]:
        lines = list(self.encoder_warnings)
        first = "Change the encoder first." if lines else self.suspect_setting
        if self.held_out and self.on_groups != "better":
            lines.append(
                f"On {counted(len(self.held_out.bags), 'held-out group')}, the model is "
                f"{'no better' if self.on_groups == 'no better' else 'not clearly better'} than always guessing the "
                f"average. {first or self._why_no_better(self.held_out)}"
            )
        if self.predicts_one_class:
            name = self.corpus.classes[self.class_shares.argmax()]
            lines.append(
                f"The model predicts one class, {name!r}, for {self.class_shares.max():.0%} of the texts, so its "
                f"labels say little. {first or self._why_one_class(name)}"
            )
        elif unused := self._classes_that_fit_nothing():
            more = "label more of them, or " if len(self.corpus.labelled_rows) else ""
            lines.append(
                f"Next to no text fits {listed(unused)}. If some should, {more}say what they are like with "
                f"{option('descriptions')} or keywords. If not, leave that out."
            )
        return lines

    def _classes_that_fit_nothing(self) -> list[str]:
        if self.corpus.group_count or "likeness" in self.corpus.task.refusals:
            return []
        classes = self.corpus.classes
        # Beside votes or labels, a class may well be rare.
        is_unused = self.class_shares <= (_NEXT_TO_NONE / len(classes) if self.corpus.starts_from_class_words else 0)
        return [classes[number] for number in np.flatnonzero(is_unused) if classes[number] != self.corpus.other]

    def _why_no_better(self, held_out: HeldOut) -> str:
        train = self.corpus.train
        if len(held_out.bags) < _ENOUGH_GROUPS:
            if self.corpus.validation is not None and train is not None and len(train) > 2 * _ENOUGH_GROUPS:
                return f"So few cannot show much. Raise {option('data.validation_fraction')}, or audit the model."
            return "So few cannot show much. Add more groups if you can, or audit the model."
        if held_out.constant_error < _ALIKE:
            return (
                "The groups' shares hardly differ, so they can neither teach nor check it. Add keywords, and audit it."
            )
        return "Check that each row of proportions belongs to its texts. If so, the texts may not show their class."

    def _why_one_class(self, name: str) -> str:
        train = self.corpus.train
        number = self.corpus.classes.index(name)
        if self.corpus.starts_from_class_words:
            return f"Give each class a sentence, with {option('descriptions')}, or keywords."
        if len(self.corpus.labelled_rows) and not self.corpus.group_count:
            return "Label more texts of the other classes."
        if self.corpus.pseudo_labelled or train is None:
            return "Add keywords for the other classes."
        if (share := train.average_shares[number]) > 0.7:
            return (
                f"In the table it has {share:.0%}. Add keywords for the rarer classes, or groups that are rich in them."
            )
        return "It found nothing that tells the classes apart. Add keywords, or groups whose shares differ more."


@dataclass(frozen=True)
class Excerpts:
    """The one way by which a user's text gets into the report."""

    corpus: Corpus
    allowed: bool

    def of(self, noted_rows: Iterable[tuple[int, str]]) -> list[dict[str, Any]]:
        """Return each row's number, its note, and the start of its text, which is None where texts are left out."""
        return [
            {
                "row": self.corpus.row_number(row),
                "note": note,
                "text": excerpt(self.corpus.texts[row]) if self.allowed else None,
            }
            for row, note in noted_rows
        ]
