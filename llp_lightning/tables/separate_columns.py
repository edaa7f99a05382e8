"""Tables whose columns no sum holds together: several classes a text, a class for the rest, and mean ratings."""

from dataclasses import dataclass, replace

import numpy as np

from llp_lightning.common.errors import listed, option
from llp_lightning.supervision.shares import Targets
from llp_lightning.supervision.task import RATING_CLASSES, Task
from llp_lightning.tables import wording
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
from llp_lightning.tables.wording import says


@dataclass(frozen=True)
class SeparateColumns:
    """``other`` is the class of the texts that the columns leave over."""

    task: Task
    other: str | None = None

    def reads(self, block: Block) -> bool:
        return not self.task.is_plain or (
            bool(self.other) and folded(self.other or "") not in map(folded, block.headers)
        )

    def holds_labels(self, texts: Table, header: str) -> bool:
        """Whether a column of the texts seems to have their own ratings or classes, and so is no key."""
        if self.task.scale:
            return says(wording.RATING, header)
        return self.task.multi_label and set(map(folded, texts.strings(header))) <= {"0", "1", "true", "false", ""}

    def read(self, block: Block, classes: list[str]) -> Reading:
        places = {folded(header): place for place, header in enumerate(block.headers)}
        classes = [name for name in classes if name != self.other]
        for name in (name for name in classes if folded(name) not in places):
            message = (
                f"{block.name} has no column {name!r}. Set {option('classes')} to some of {listed(block.headers)}."
            )
            raise Refusal(message, Support.FLAWED)
        named = [places[folded(name)] for name in classes]
        sizes = [place for place in places.values() if place not in named and seems_a_size(block, place)]
        columns = named or [p for p in places.values() if p not in sizes and not seems_no_class(block, p)]
        if self.task.scale:
            return _means(block, columns, *self.task.scale)
        if len(columns) < 1 + self.task.multi_label:
            raise Refusal(f"{block.name}: too few of {listed(block.headers)} look like classes. Give each a column.")
        reading = _each_alone(block, Reading(columns, _unit(block, columns), sizes[0] if sizes else None))
        return _with_rest(block, reading, self.other) if self.other else reading


def _unit(block: Block, columns: list[int]) -> Unit:
    amounts = block.amounts[:, columns]
    if "%" in amounts.marks or ("/" not in amounts.marks and all(block.says(wording.PERCENT, p) for p in columns)):
        return "percentages"
    return "counts" if amounts.whole else "fractions" if np.mean(amounts.least <= 1) > 0.8 else "percentages"


def _each_alone(block: Block, reading: Reading) -> Reading:
    apart = [replace(reading, columns=[place]) for place in reading.columns]
    for own in apart:
        least = block.amounts.least[:, own.columns[0]]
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
    shares, (lower, upper, sampling) = shares_of(block, reading), targets_of(block, reading)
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
    columns = [place for place in columns if block.says(wording.RATING, place)] or columns
    if len(columns) != 1:
        raise Refusal(
            f"{block.name}: which of {listed(block.headers)} has the mean ratings? Name it with {option('classes')}."
        )
    amounts = block.amounts[:, columns]
    least, most = amounts.least[:, 0], amounts.most[:, 0]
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
