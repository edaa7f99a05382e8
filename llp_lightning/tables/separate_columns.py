"""Tables whose columns no sum holds together: several classes a text, a class for the rest, and mean ratings."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from llp_lightning.common.errors import listed, option
from llp_lightning.supervision.shares import Targets
from llp_lightning.supervision.task import RATING_CLASSES, Task
from llp_lightning.tables.readings import (
    Block,
    Reading,
    Refusal,
    Support,
    Unit,
    WorkedOut,
    fitting_rows,
    seems_a_size,
    seems_no_class,
    shares_of,
    targets_of,
)
from llp_lightning.tables.table import Table, folded
from llp_lightning.tables.wording import names_a_rating, names_percent


@dataclass(frozen=True)
class Wanted:
    """What the user has said of the table. ``other`` is the class of the texts that the columns leave over."""

    key: list[str]
    classes: list[str]
    task: Task
    other: str | None

    def has_separate_columns(self, block: Block) -> bool:
        return not self.task.is_plain or bool(self.other and folded(self.other) not in map(folded, block.headers))

    def holds_labels(self, texts: Table, header: str) -> bool:
        """Whether a column of the texts seems to have their own ratings or classes, and so is no key."""
        if self.task.scale:
            return names_a_rating(header)
        return self.task.multi_label and set(map(folded, texts.strings(header))) <= {"0", "1", "true", "false", ""}

    def read_separately(self, block: Block) -> Reading:
        named = block.places_of([name for name in self.classes if name != self.other])
        places = range(len(block.headers))
        plain = named or [p for p in places if not seems_a_size(block, p) and not seems_no_class(block, p)]
        roles = {place: _role(block, place, plain) for place in places if place not in plain}
        sizes = [place for place, role in roles.items() if role == "size"]
        columns = named or sorted(plain + [place for place, role in roles.items() if role in ("class", "unclear")])
        if self.task.scale:
            return _means(block, columns, *self.task.scale)
        if unclear := [place for place in columns if roles.get(place) == "unclear"]:
            message = (
                f"nothing shows whether {block.listed(unclear)} is a class. Name the classes with {option('classes')}."
            )
            raise Refusal(f"{block.name}: {message}", Support.FLAWED)
        if len(columns) < 1 + self.task.multi_label:
            raise Refusal(f"{block.name}: too few of {listed(block.headers)} look like classes. Give each a column.")
        reading = _each_alone(block, Reading(columns, _unit(block, columns), sizes[0] if sizes else None))
        return _with_rest(block, reading, self.other) if self.other else reading


def _role(block: Block, place: int, classes: list[int]) -> Literal["size", "class", "neither", "unclear"]:
    """What the numbers show of a column whose header is like 'size' or 'code', as a class's may be too."""
    own, others = block.columns([place]), block.columns(classes)
    if not seems_a_size(block, place):
        is_too_large = own.whole and (own.least[:, 0] > block.sizes).any()
        return "neither" if is_too_large or not own.least.any() else "unclear"
    if len(classes) > 1 and np.allclose(own.least.T, others.least.sum(1), rtol=0.02):
        return "size"
    if not own.whole or (others.whole and (own.most < others.least).any()):
        return "class"
    return "size" if (own.most[:, 0] >= block.filled).all() else "unclear"


def _unit(block: Block, columns: list[int]) -> Unit:
    amounts = block.columns(columns)
    if "%" in amounts.marks or ("/" not in amounts.marks and all(names_percent(block.headers[p]) for p in columns)):
        return "percentages"
    return "counts" if amounts.whole else "fractions" if np.mean(amounts.least <= 1) > 0.8 else "percentages"


def _each_alone(block: Block, reading: Reading) -> Reading:
    apart = [replace(reading, columns=[place]) for place in reading.columns]
    for own in apart:
        least = block.least[:, own.columns[0]]
        for row in np.flatnonzero(~fitting_rows(block, own) | (least < 0))[:1]:
            fault = f"but the group has {block.sizes[row]:,} texts" if own.unit == "counts" else "which is no share"
            raise Refusal(
                f"{block.name}, row {block.row_numbers[row]}, column {block.listed(own.columns)} has {least[row]:g}, "
                f"{fault}. Correct it. Percentages need a %, and counts of larger groups a column 'total'.",
                Support.FLAWED,
            )
    lower, upper, sampling = (
        np.stack(part, -1) for part in zip(*(targets_of(block, own) for own in apart), strict=True)
    )
    shares = np.stack([shares_of(block, own)[:, 0] for own in apart], 1)
    return replace(reading, worked_out=WorkedOut(shares, Targets(lower[:, 0], upper[:, 0], sampling.max(1)), (), True))


def _with_rest(block: Block, reading: Reading, other: str) -> Reading:
    shares = shares_of(block, reading)
    lower, upper, sampling = targets_of(block, reading)
    sizes = block.filled[:, None]
    totals = lower.sum(1, keepdims=True) / sizes
    # Rounded shares of a larger group may overshoot a little.
    for row in np.flatnonzero(totals[:, 0] > 1 + 1e-6 + 0.02 * (sampling > 0))[:1]:
        raise Refusal(
            f"{block.name}, row {block.row_numbers[row]}: {block.listed(reading.columns)} sum to "
            f"{totals[row, 0]:.0%} of the group, which leaves nothing for {other!r}. Correct the row.",
            Support.FLAWED,
        )
    lower = lower / totals.clip(min=1)
    least, most = ((sizes - side.sum(1, keepdims=True)).clip(min=0) for side in (upper, lower))
    targets = Targets(np.c_[lower, least], np.c_[upper, most], sampling)
    return replace(reading, worked_out=WorkedOut(np.c_[shares, (1 - shares.sum(1)).clip(min=0)], targets, (other,)))


def _means(block: Block, columns: list[int], lowest: float, highest: float) -> Reading:
    """The ratings are in the one column that mostly lies on the scale, unless another's header speaks against it."""
    is_on_scale = (block.least <= highest) & (block.most >= lowest)
    columns = [
        place for place in columns if is_on_scale[:, place].mean() > 0.5 or names_a_rating(block.headers[place])
    ] or columns
    if len(columns) != 1:
        raise Refusal(
            f"{block.name}: which of {block.listed(columns) or listed(block.headers)} has the mean ratings? Name it "
            f"with {option('classes')}."
        )
    least, most = block.least[:, columns[0]], block.most[:, columns[0]]
    for row in np.flatnonzero((least > highest) | (most < lowest))[:1]:
        raise Refusal(
            f"{block.name}, row {block.row_numbers[row]}, column {block.listed(columns)}: the mean "
            f"{least[row]:g} is not on the scale from {lowest:g} to {highest:g}. Correct it, or {option('scale')}.",
            Support.FLAWED,
        )
    low, high = (((end - lowest) / (highest - lowest)).clip(0, 1) for end in (least, most))
    sizes = block.filled[:, None]
    targets = Targets(np.c_[1 - high, low] * sizes, np.c_[1 - low, high] * sizes, np.zeros(len(low)))
    shares = np.where((low == high)[:, None], np.c_[1 - low, low], np.nan)
    return Reading(columns, "means", worked_out=WorkedOut(shares, targets, RATING_CLASSES))
