"""What each task needs of a table, where no sum holds its columns together.

That is so for several classes a text, for mean ratings, and beside a class for the remaining texts.
"""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from llp_lightning._utils.errors import listed, option
from llp_lightning.io.numbers import without_scale
from llp_lightning.io.proportions.readings import (
    Block,
    Precomputed,
    Reading,
    Refusal,
    Support,
    Unit,
    fitting_rows,
    seems_a_size,
    seems_no_class,
    shares_of,
    targets_of,
)
from llp_lightning.io.table import Table, folded
from llp_lightning.io.wording import names_a_measure, names_a_rating, names_percent
from llp_lightning.supervision.shares import Targets
from llp_lightning.supervision.tasks.rating import Rating
from llp_lightning.supervision.tasks.several_classes import SeveralClasses
from llp_lightning.supervision.tasks.task import Task


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said of the table, where each text has one class.

    Attributes:
        key: The columns that name a group, if the user has named them.
        classes: The columns that are classes, likewise.
        task: What the bags are for.
        other: The class of the texts that the columns leave over.
    """

    key: list[str]
    classes: list[str]
    task: Task
    other: str | None

    #: How many columns of classes a table needs, if their numbers do not add up.
    fewest_columns: ClassVar[int] = 1

    @staticmethod
    def of(key: list[str], classes: list[str], task: Task, other: str | None) -> "ReadOptions":
        """Return the reader for a task. A task cannot bring its own, as the tables are built on the tasks."""
        readers: dict[type, type[ReadOptions]] = {SeveralClasses: _TagOptions, Rating: _MeanOptions}
        return readers.get(type(task), ReadOptions)(key, classes, task, other)

    @property
    def may_name_one_column(self) -> bool:
        return bool(self.other)

    def cleaned(self, grid: Table) -> Table:
        """Return the table without what stands around its numbers."""
        return grid

    def has_separate_columns(self, block: Block) -> bool:
        return bool(self.other and folded(self.other) not in map(folded, block.headers))

    def holds_labels(self, texts: Table, header: str) -> bool:
        """Tell whether a column of the texts seems to have their own ratings or classes, and so is no key."""
        return False

    def read_separately(self, block: Block) -> Reading:
        columns, roles = self._likely_columns(block)
        if unclear := [place for place in columns if roles.get(place) == "unclear"]:
            message = (
                f"nothing shows whether {block.listed(unclear)} is a class. Name the classes with {option('classes')}."
            )
            raise Refusal(f"{block.name}: {message}", Support.FLAWED)
        if len(columns) < self.fewest_columns:
            raise Refusal(f"{block.name}: too few of {listed(block.headers)} look like classes. Give each a column.")
        size_column = next((place for place, role in roles.items() if role == "size"), None)
        reading = _read_each_alone(block, Reading(columns, _unit(block, columns), size_column))
        return _with_rest(block, reading, self.other) if self.other else reading

    def _likely_columns(self, block: Block) -> tuple[list[int], dict[int, str]]:
        """Return the columns that may be classes, and the role of each column whose header leaves a doubt."""
        named = block.places_of([name for name in self.classes if name != self.other])
        places = [place for place in range(len(block.headers)) if not _repeats_counts(block.headers, place)]
        plain = named or [p for p in places if not seems_a_size(block, p) and not seems_no_class(block, p)]
        roles: dict[int, str] = {place: _role(block, place, plain) for place in places if place not in plain}
        return named or sorted(plain + [place for place in roles if roles[place] in ("class", "unclear")]), roles


class _TagOptions(ReadOptions):
    fewest_columns = 2

    def has_separate_columns(self, block: Block) -> bool:
        return True

    def holds_labels(self, texts: Table, header: str) -> bool:
        return set(map(folded, texts.strings(header))) <= {"0", "1", "true", "false", ""}


class _MeanOptions(ReadOptions):
    task: Rating
    may_name_one_column = True

    def cleaned(self, grid: Table) -> Table:
        return replace(grid, rows=[[without_scale(cell, self.task.highest) for cell in row] for row in grid.rows])

    def has_separate_columns(self, block: Block) -> bool:
        return True

    def holds_labels(self, texts: Table, header: str) -> bool:
        return names_a_rating(header)

    def read_separately(self, block: Block) -> Reading:
        return _read_means(block, self._likely_columns(block)[0], self.task)


def _repeats_counts(headers: list[str], place: int) -> bool:
    """Tell whether a column has percentages of a class that another column has the counts of.

    >>> [_repeats_counts(["food n", "food %", "staff (%)"], place) for place in range(3)]
    [False, True, False]
    """

    def class_of(header: str) -> list[str]:
        return [word for word in re.findall(r"[^\W_]+", folded(header)) if not names_a_measure(word)]

    counts = (header for header in headers if not names_percent(header))
    class_words = class_of(headers[place])
    return names_percent(headers[place]) and bool(class_words) and class_words in map(class_of, counts)


def _role(block: Block, place: int, classes: list[int]) -> Literal["size", "class", "neither", "unclear"]:
    """Tell from its numbers what a column is whose header, such as 'size' or 'code', could also be a class's."""
    column = block.columns([place])
    others = block.columns(classes)
    if not seems_a_size(block, place):
        is_too_large = column.whole and (column.least[:, 0] > block.sizes).any()
        return "neither" if is_too_large or not column.least.any() else "unclear"
    if len(classes) > 1 and np.allclose(column.least.T, others.least.sum(1), rtol=0.02):
        return "size"
    if not column.whole or (others.whole and (column.most < others.least).any()):
        return "class"
    return "size" if (column.most[:, 0] >= block.filled).all() else "unclear"


def _unit(block: Block, columns: list[int]) -> Unit:
    amounts = block.columns(columns)
    if "%" in amounts.marks or ("/" not in amounts.marks and all(names_percent(block.headers[p]) for p in columns)):
        return "percentages"
    return "counts" if amounts.whole else "fractions" if np.mean(amounts.least <= 1) > 0.8 else "percentages"


def _read_each_alone(block: Block, reading: Reading) -> Reading:
    """Read each column by itself, as one class beside the rest of the group."""
    apart = [replace(reading, columns=[place]) for place in reading.columns]
    for single in apart:
        least = block.least[:, single.columns[0]]
        is_wrong = ~fitting_rows(block, single) | (least < 0)
        if is_wrong.any():
            row = int(is_wrong.argmax())
            fault = f"but the group has {block.sizes[row]:,} texts" if single.unit == "counts" else "which is no share"
            raise Refusal(
                f"{block.name}, row {block.row_numbers[row]}, column {block.listed(single.columns)} has "
                f"{least[row]:g}, {fault}. Correct it. Percentages need a %, and counts of larger groups a column "
                "'total'.",
                Support.FLAWED,
            )
    lower, upper, sampling = (
        np.stack(part, -1) for part in zip(*(targets_of(block, single) for single in apart), strict=True)
    )
    shares = np.stack([shares_of(block, single)[:, 0] for single in apart], 1)
    return replace(reading, precomputed=Precomputed(shares, Targets(lower[:, 0], upper[:, 0], sampling.max(1))))


def _with_rest(block: Block, reading: Reading, other: str) -> Reading:
    """Add the class ``other``, which takes what the columns leave of each group."""
    shares = shares_of(block, reading)
    lower, upper, sampling = targets_of(block, reading)
    sizes = block.filled[:, None]
    totals = lower.sum(1, keepdims=True) / sizes
    # Rounded shares of a larger group may overshoot a little.
    is_too_much = totals[:, 0] > 1 + 1e-6 + np.where(sampling > 0, 0.02, 0)
    if is_too_much.any():
        row = int(is_too_much.argmax())
        raise Refusal(
            f"{block.name}, row {block.row_numbers[row]}: {block.listed(reading.columns)} sum to "
            f"{totals[row, 0]:.0%} of the group, which leaves nothing for {other!r}. Correct the row.",
            Support.FLAWED,
        )
    lower = lower / totals.clip(min=1)
    least, most = ((sizes - side.sum(1, keepdims=True)).clip(min=0) for side in (upper, lower))
    targets = Targets(np.c_[lower, least], np.c_[upper, most], sampling)
    return replace(reading, precomputed=Precomputed(np.c_[shares, (1 - shares.sum(1)).clip(min=0)], targets, (other,)))


def _read_means(block: Block, columns: list[int], task: Rating) -> Reading:
    """Read mean ratings from the one column that lies mostly on the scale, or whose header names a rating."""
    lowest, highest = task.lowest, task.highest
    is_on_scale = (block.least <= highest) & (block.most >= lowest)
    columns = [
        place for place in columns if is_on_scale[:, place].mean() > 0.5 or names_a_rating(block.headers[place])
    ] or columns
    if len(columns) != 1:
        raise Refusal(
            f"{block.name}: which of {block.listed(columns) or listed(block.headers)} has the mean ratings? Name it "
            f"with {option('classes')}."
        )
    least = block.least[:, columns[0]]
    most = block.most[:, columns[0]]
    is_off_scale = ~is_on_scale[:, columns[0]]
    if is_off_scale.any():
        row = int(is_off_scale.argmax())
        raise Refusal(
            f"{block.name}, row {block.row_numbers[row]}, column {block.listed(columns)}: the mean "
            f"{least[row]:g} is not on the scale from {lowest:g} to {highest:g}. Correct it, or {option('scale')}.",
            Support.FLAWED,
        )
    low, high = (((end - lowest) / (highest - lowest)).clip(0, 1) for end in (least, most))
    sizes = block.filled[:, None]
    targets = Targets(np.c_[1 - high, low] * sizes, np.c_[1 - low, high] * sizes, np.zeros(len(low)))
    shares = np.where((low == high)[:, None], np.c_[1 - low, low], np.nan)
    return Reading(columns, "means", precomputed=Precomputed(shares, targets, tuple(task.own_classes())))
