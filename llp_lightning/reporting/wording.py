"""How messages, pages and workbooks speak of each task, and write its numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted, listed
from llp_lightning.supervision.tasks import Rating, SeveralClasses, Task
from llp_lightning.supervision.tasks.rating import HIGH
from llp_lightning.supervision.tasks.several_classes import NO_CLASS

if TYPE_CHECKING:
    from llp_lightning.models.heads.held_out import HeldOut


@dataclass(frozen=True)
class Wording:
    """The words for a task in which each text has one class."""

    task: Task

    #: What the numbers of a group are called, and the answers for single texts.
    group_numbers = "shares"
    text_answers = "labels"
    #: What :meth:`shown_gap` counts in.
    gap_unit = "percentage points"
    #: How a workbook shows a group's number.
    number_format = "0.0%"
    #: What it takes for an audit to count an answer as right, as a sentence, if that needs saying.
    meaning_of_right = ""
    #: The heading of the report's examples.
    why_question = "Why does it choose each class?"

    def purpose(self, names: str) -> str:
        """End the sentence "It …" with what a model does, given its classes' names."""
        return f"sorts texts into {names}"

    def label_choices(self, classes: Sequence[str]) -> list[str]:
        """Return all that a cell may hold, for a sheet's drop-down list. It is empty if there are too many."""
        return list(classes)

    def label_hint(self, classes: Sequence[str]) -> str:
        """Say what a person should write into a cell."""
        return listed(classes)

    def charts(self, classes: Sequence[str], numbers: list[int]) -> dict[int, str]:
        """Return, of the classes with these numbers, those whose shares are worth a chart, with its title."""
        # With two classes, the second chart would mirror the first.
        return {number: f"Share of {classes[number]}" for number in numbers[: 1 if len(classes) == 2 else None]}

    def telling_classes(self, classes: Sequence[str]) -> list[int]:
        """Return the numbers of the classes whose changes are news. Of two that add up to 1, one says it all."""
        return list(self.charts(classes, list(range(len(classes)))))

    def share_names(self, classes: Sequence[str], numbers: Iterable[int]) -> dict[int, str]:
        """Return, of the classes with these numbers, those that a table of shares has, with what to call each."""
        return {number: classes[number] for number in numbers}

    def furthest_class(self, gaps: Floats, classes: Sequence[str]) -> tuple[int, str]:
        """Return the number and the name of the class that best shows how far one group is off."""
        number = int(gaps.round(6).argmax())
        return number, classes[number]

    def shown_share(self, share: float) -> str:
        return f"{share:.0%}"

    def shown_gap(self, gap: float) -> str:
        """Write a gap between two shares in points."""
        return f"{100 * gap:.1f}"

    def shown_label(self, probabilities: Floats, classes: Sequence[str]) -> str:
        """Write one text's answer, from its probabilities or from its label as counts."""
        return self.task.labels(probabilities[None], classes)[0] or NO_CLASS

    def shown_answer(self, probabilities: Floats, number: int) -> str:
        """Describe one text's answer, under the class with this number."""
        return f"{probabilities[number]:.0%} sure"

    def held_out_error(self, held_out: "HeldOut") -> str:
        """Say in a sentence how far off the held-out groups are."""
        return (
            f"On {counted(len(held_out.bags), 'held-out group')}, the predicted {self.group_numbers} are off by "
            f"{self.shown_gap(held_out.error)} points on average. Always guessing the average is off by "
            f"{self.shown_gap(held_out.constant_error)}."
        )


class _WordingOfTags(Wording):
    meaning_of_right = "A text counts as right if it has just the classes that you gave it."

    def purpose(self, names: str) -> str:
        return f"tags texts with {names}"

    def label_choices(self, classes: Sequence[str]) -> list[str]:
        return []

    def label_hint(self, classes: Sequence[str]) -> str:
        return f"{listed(classes, 30)}, joined by ';', or {NO_CLASS!r}"

    def charts(self, classes: Sequence[str], numbers: list[int]) -> dict[int, str]:
        return {number: f"Share of {classes[number]}" for number in numbers}


class _WordingOfRatings(Wording):
    task: Rating

    group_numbers = "means"
    text_answers = "ratings"
    gap_unit = "points of the scale"
    number_format = "0.00"
    meaning_of_right = "A rating counts as right if it is within a quarter of the scale, such as one star of five."
    why_question = "Why does it rate a text low or high?"

    def purpose(self, names: str) -> str:
        return f"rates texts from {self.task.lowest:g} to {self.task.highest:g}"

    def label_choices(self, classes: Sequence[str]) -> list[str]:
        return []

    def label_hint(self, classes: Sequence[str]) -> str:
        return "a rating"

    def charts(self, classes: Sequence[str], numbers: list[int]) -> dict[int, str]:
        return {HIGH: "Mean rating"}

    def share_names(self, classes: Sequence[str], numbers: Iterable[int]) -> dict[int, str]:
        return {HIGH: "mean rating"}

    def furthest_class(self, gaps: Floats, classes: Sequence[str]) -> tuple[int, str]:
        return HIGH, ""

    def shown_share(self, share: float) -> str:
        return f"{self.task.as_stated(share):.1f}"

    def shown_gap(self, gap: float) -> str:
        return f"{(self.task.highest - self.task.lowest) * gap:.2f}"

    def shown_label(self, probabilities: Floats, classes: Sequence[str]) -> str:
        return self.shown_share(probabilities[HIGH])

    def shown_answer(self, probabilities: Floats, number: int) -> str:
        return f"rated {self.shown_share(probabilities[HIGH])}"


def wording_of(task: Task) -> Wording:
    kinds: dict[type, type[Wording]] = {SeveralClasses: _WordingOfTags, Rating: _WordingOfRatings}
    return kinds.get(type(task), Wording)(task)
