"""The base class of the tasks, and the usual task, in which each text has one class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import InputError, option, require

if TYPE_CHECKING:
    from torch import Tensor

#: Joins the classes of a text that has several.
LABEL_SEPARATOR = "; "
#: A real group's counts say less than their likelihood claims, as its texts have much in common. A label does not,
#: and so its cross-entropy counts this many times.
LABEL_WEIGHT = 2.0


class LabelCell(Protocol):
    """What a person wrote beside a text. ``place`` names the file, the row and the column."""

    @property
    def place(self) -> str: ...

    @property
    def written(self) -> str: ...

    def names(self, classes: Sequence[str]) -> list[str]:
        """Return the names in the cell, as they were written."""

    def counts_of(self, names: Sequence[str], classes: Sequence[str]) -> Floats:
        """Return 1 for each class that is among the names, and 0 for the others. An unknown name is refused."""

    def rating(self, highest: float) -> tuple[float, float] | None:
        """Return the least and the most that the cell may mean as a rating, or None if it holds no number."""


@dataclass(frozen=True)
class Task:
    """The methods here treat a text's logits as one choice among the classes. A task overrides what it does otherwise.

    Logits and probabilities have the shape [texts, classes], and counts and shares the shape [bags, classes].
    """

    #: The loss of a module that names none.
    default_loss: ClassVar[str] = "llp_lightning.losses.CountLoss"
    #: What a head's weights are multiplied by if they come from the likeness of texts to some words.
    likeness_factor: ClassVar[float] = 1.0
    #: By how many standard deviations a text must be more like a class's words than usual, to start in that class.
    likeness_needed: ClassVar[float] = 0.0
    #: Whether a text's answer is simply its likeliest class, which some methods of learning and checking rely on.
    picks_one_class: ClassVar[bool] = False
    #: The option that asks for this task.
    option_name: ClassVar[str] = ""
    #: What this task cannot bear, each with its reason. A key is what a kind of evidence ``gives``, ``distribution``
    #: for a loss that needs one, ``rounds`` for self-training, or ``accuracy`` for a score against true labels.
    refusals: ClassVar[Mapping[str, str]] = {}

    def stored(self) -> dict[str, Any]:
        """Return the task as a folder or a checkpoint stores it, which is the arguments of ``task_of``."""
        return {"multi_label": False, "scale": None, "thresholds": []}

    def check_supports(self, feature: str, asked_for: str) -> None:
        """Refuse a feature that this task cannot bear. ``asked_for`` is what the user named that needs it."""
        if reason := self.refusals.get(feature):
            raise InputError(f"{option(self.option_name)} and {asked_for} do not go together: {reason}. Remove one.")

    def check_has_accuracy(self) -> None:
        """Refuse to test a trained model in a Trainer, unless this task allows that."""
        if reason := self.refusals.get("accuracy"):
            raise InputError(f"A test scores one class a text, and with this model {reason}. Audit it instead.")

    def check_groups(self, table_name: str, count: int) -> None:
        """Refuse a table with too few groups to learn anything from."""

    # From logits to probabilities.

    def probabilities(self, logits: Floats) -> Floats:
        return np.exp(logits - _log_total(logits))

    def logits_of(self, probabilities: Floats) -> Floats:
        """Return logits that give these probabilities."""
        return np.log(probabilities)

    def log_odds(self, logits: Floats, number: int) -> Floats:
        """Return each text's log odds of one class."""
        return logits[:, number] - _log_total(np.delete(logits, number, 1))[:, 0]

    def tensor_probabilities(self, logits: "Tensor") -> "Tensor":
        # Along a short last axis, a CPU's softmax is many times slower.
        return logits.T.softmax(0).T

    def tensor_log_probabilities(self, logits: "Tensor") -> "Tensor":
        return logits.log_softmax(-1)

    # A task as separate choices, in each of which a text takes exactly one option. Here, there is only one choice.

    def split_logits(self, logits: Any) -> list[Any]:
        """Return the logits of each choice, from an array or a tensor whose last axis runs over the classes."""
        return [logits]

    def split_counts(self, lower: Floats, upper: Floats, sizes: Integers) -> list[tuple[Floats, Floats]]:
        """Return, for each choice, the fewest and the most texts of each bag that take each option."""
        return [(lower, upper)]

    def class_logits(self, of_choice: Any) -> Any:
        """Return the columns that one choice's logits give to the classes' logits."""
        return of_choice

    def class_probabilities(self, of_choice: Floats) -> Floats:
        """Return the columns that one choice's probabilities give to the classes' probabilities."""
        return of_choice

    def as_votes(self, probabilities: Floats) -> tuple[Floats, Integers]:
        """Return how strongly some probabilities vote for each possible answer, and those answers."""
        return probabilities, np.arange(probabilities.shape[1])

    def votes_in_choice(self, answers: Integers, number: int) -> tuple[Integers, Integers]:
        """Return the places of the answers that bear on one choice, and the option that each votes for."""
        return np.arange(len(answers)), answers

    # What a bag's counts add up to.

    def feasible_counts(self, lower: Floats, upper: Floats, sizes: Integers) -> Floats:
        """Return counts within the ranges that add up to each bag's size. All are equally far along their range."""
        widths = upper - lower
        along = (sizes - lower.sum(1)) / np.maximum(widths.sum(1), 1e-12)
        return lower + along[:, None] * widths

    def excess(self, counts: Floats, size: Any) -> Any:
        """Return by how many texts the counts of one bag exceed its size."""
        return counts.sum() - size

    def most_of_unlisted_class(self, sizes: Integers) -> Integers:
        """Return how many texts of each bag may have a class that its table lacks."""
        return np.zeros_like(sizes)

    def share_errors(self, gaps: Any) -> Any:
        """Return each bag's error, from the gaps between two sets of shares, as an array or a tensor.

        It is the total variation distance. With two classes, that is the gap in either.
        """
        return abs(gaps).sum(-1) / 2

    # Learning.

    def label_losses(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """Return each text's loss against a label of its own, which is given as counts."""
        return -LABEL_WEIGHT * (labels * self.tensor_log_probabilities(logits)).sum(-1)

    def starting_bias(self, counts: Floats, texts: int) -> Floats:
        """Return the logits that give each class its share, from its count among all the texts."""
        return np.log(counts) - np.log(counts).mean()

    def penalty_divisor(self, class_count: int) -> int:
        """Return what a head's penalty is divided by. A bag says more about a head that has more outputs."""
        return class_count

    def words_for(self, names: list[str | None]) -> list[str | None]:
        """Return what the texts of each class are like, given the classes' names."""
        return names

    def calibrated(self, predict_sample: Callable[[], Floats], shares: Floats) -> "Task":
        """Return this task with whatever it takes from a trained model.

        Args:
            predict_sample: Gives the model's probabilities for a sample of its training texts.
            shares: Each class's share of the training texts, as the constraints state it.
        """
        return self

    # From a cell to a label, and back.

    def own_classes(self) -> list[str]:
        """Return the classes that the task brings along, if it does."""
        return []

    def read_label(self, cell: LabelCell, classes: Sequence[str]) -> Floats:
        """Return a labelled text's part in each class."""
        names = cell.names(classes)
        require(
            len(names) == 1,
            f"{cell.place}: {cell.written[:100]!r} is not one class. If a text may have several or none, pass "
            f"{option('multi_label', True)}.",
        )
        return cell.counts_of(names, classes)

    def means_no_class(self, name: str) -> bool:
        """Tell whether a name in a label says that its text has none of the classes."""
        return False

    def chosen(self, probabilities: Floats) -> Mask:
        """Return whether each text gets each class."""
        return probabilities.argmax(1)[:, None] == np.arange(probabilities.shape[1])

    def labels(self, probabilities: Floats, classes: Sequence[str]) -> list[str | None]:
        """Return each text's label as it is written, or None for an empty text, whose probabilities are NaN."""
        rows = zip(np.isnan(probabilities[:, 0]).tolist(), self.chosen(probabilities), strict=True)
        return [None if empty else LABEL_SEPARATOR.join(classes[n] for n in own.nonzero()[0]) for empty, own in rows]

    def confidences(self, probabilities: Floats) -> Floats:
        """Return the chance that each text's label is wholly right."""
        return probabilities.max(1)

    def margins(self, probabilities: Floats) -> Floats:
        """Return how far each text is from getting another label."""
        return np.diff(np.sort(probabilities)[:, -2:])[:, 0]

    def extra_columns(self, probabilities: Floats) -> dict[str, Floats]:
        """Return, by header, the columns that a labelled table gets after those of the probabilities."""
        return {}

    def group_columns(self, shares: Floats, classes: Sequence[str]) -> dict[str, Floats]:
        """Return, by header, the columns that state some groups' shares."""
        return {f"share_{name}": column for name, column in zip(classes, shares.T, strict=True)}

    def table_columns(self, classes: list[str], lone_column: str) -> list[str]:
        """Return the columns to read in a table of proportions like the one that a model was trained on."""
        return classes

    # Against a person's labels, which are given as counts.

    def are_right(self, probabilities: Floats, labels: Floats) -> Mask:
        """Return whether each text's answer agrees with its label."""
        return (self.chosen(probabilities) == (labels > 0)).all(1)

    def rating_error(self, probabilities: Floats, labels: Floats) -> float | None:
        """Return by how much the answers are off on average, if they are numbers and not classes."""
        return None

    def variances(self, probabilities: Floats) -> Floats:
        """Return how far each text's label is expected to lie from its probabilities, in squares."""
        return probabilities * (1 - probabilities)

    # As a table states it.

    def notes_on_columns(self, classes: Sequence[str], were_named: bool) -> list[str]:
        """Return what a user has to be told of the classes that were found in their table."""
        return []

    def as_stated(self, share: Any) -> Any:
        """Return a share, or an array of them, as the number that a table states."""
        return share


@dataclass(frozen=True)
class OneClass(Task):
    """Each text has exactly one of the classes."""

    picks_one_class = True


def _log_total(logits: Floats) -> Floats:
    peaks = logits.max(1, keepdims=True)
    return peaks + np.log(np.exp(logits - peaks).sum(1, keepdims=True))
