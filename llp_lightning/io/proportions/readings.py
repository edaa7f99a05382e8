"""Decide which columns of a block of numbers are classes, and what unit they are in.

A reading is confirmed if its columns sum to 1, to 100, to each group's number of texts, or to another column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain, combinations, compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, listed, option
from llp_lightning.io.numbers import Amounts
from llp_lightning.io.table import folded
from llp_lightning.io.wording import (
    may_name_a_size,
    names_a_count,
    names_a_rating,
    names_a_share,
    names_a_size,
    names_no_class,
    names_no_value,
    names_percent,
)
from llp_lightning.supervision.shares import Targets, counts_from_shares, counts_in_sample, without_texts

Unit = Literal["counts", "fractions", "percentages", "shares of all texts", "means"]
_WHOLES = {"fractions": 1.0, "percentages": 100.0}
_ROWS_TRIED = 500


class Support(IntEnum):
    """How well the numbers support a reading.

    A sound reading with a few wrong rows is ``FLAWED``. It outranks one that nothing checks, so that the user hears of
    the wrong rows.
    """

    NONE = 0
    UNCONFIRMED = 1
    FLAWED = 2
    CONFIRMED = 3


class Refusal(InputError):
    def __init__(self, message: str, support: Support = Support.NONE) -> None:
        super().__init__(message)
        self.support = support


@dataclass(frozen=True)
class Block(Amounts):
    """The numbers of a table, with a row for each group that has texts.

    Attributes:
        name: What a message calls the table.
        row_numbers: Each row's number in the file.
        headers: The columns' names.
        sizes: How many texts each group has.
        filled: How many of those are not empty.
    """

    name: str
    row_numbers: Sequence[int]
    headers: list[str]
    sizes: Integers
    filled: Integers

    def first_rows(self, count: int) -> "Block":
        return replace(self, **{name: getattr(self, name)[:count] for name in ("least", "most", "sizes", "filled")})

    def places_of(self, classes: Sequence[str]) -> list[int]:
        """Return the places of the columns that the user named, and of any that counts texts of unknown class."""
        places = {folded(header): place for place, header in enumerate(self.headers)}
        for name in classes:
            if folded(name) not in places:
                advice = f"Set {option('classes')} to some of {listed(self.headers)}."
                raise Refusal(f"{self.name} has no column {name!r}. {advice}", Support.FLAWED)
        unknown = [header for header in places if classes and names_no_value(header)]
        return list(dict.fromkeys(places[folded(name)] for name in [*classes, *unknown]))

    def listed(self, places: Sequence[int]) -> str:
        return listed(self.headers[place] for place in places)


@dataclass(frozen=True)
class Reading:
    """One way to read a block.

    Attributes:
        columns: The places of the classes' columns. If there is only one, the rest of each group is a second class.
        unit: What the numbers are.
        size_column: The place of a column that holds each group's total.
        doubt: A warning, if nothing confirms the reading.
        precomputed: The result, where it does not follow from the columns and the unit alone.
    """

    columns: list[int]
    unit: Unit
    size_column: int | None = None
    doubt: str | None = None
    precomputed: "Precomputed | None" = None


@dataclass(frozen=True)
class Precomputed:
    """The result of a reading whose columns are not simply the parts of a whole.

    Attributes:
        shares: As :func:`shares_of` returns them.
        targets: As :func:`targets_of` returns them.
        classes: Any classes beyond those that the headers name.
    """

    shares: Floats
    targets: Targets
    classes: tuple[str, ...] = ()


def choose_reading(block: Block, named: list[int], may_leave_out: bool, is_share: bool = False) -> Reading:
    """Return the reading that the block's sums confirm, or else the only plausible one.

    Args:
        block: The numbers.
        named: The places of the columns that the user named as classes, if any.
        may_leave_out: Whether some columns may be no classes. In a long table, all are.
        is_share: Whether the user has said that a lone column holds a class's shares.
    """
    everything = list(range(len(block.headers)))
    sizes = [place for place in everything if seems_a_size(block, place) and place not in named]
    suspect = [place for place in everything if place not in sizes and may_leave_out and seems_no_class(block, place)]
    # A small class could pass for rounding, but not if the rows sum exactly with it.
    with_suspect = np.delete(block.least[:_ROWS_TRIED], sizes, axis=1).sum(1)
    if np.allclose(with_suspect, 1) or np.allclose(with_suspect, 100):
        suspect = [place for place in suspect if not block.least[:, place].any()]
    likely = named or [place for place in everything if place not in sizes and place not in suspect]
    top = block.first_rows(_ROWS_TRIED)
    if not (block.columns(likely).whole or _read_by_sums(top, likely, sizes, 1.0)) and (
        reading := _read_as_grand_total(block, likely)
    ):
        return reading
    for sets, quorum in _column_sets(top, named or everything, likely, may_leave_out and not named):
        found = [
            reading for columns in sets if len(columns) > 1 and (reading := _read_by_sums(top, columns, sizes, quorum))
        ]
        if found:
            return _checked(block, _only_reading(top, found), Support.FLAWED)
    return _checked(block, _read_without_sums(block, likely, sizes, suspect, bool(named), is_share), Support.NONE)


def _read_as_grand_total(block: Block, likely: list[int]) -> Reading | None:
    """Try to read a pivot table that shows each cell as a share of all the texts.

    Two of three signs confirm it: the cells sum to the whole, the rows to the last column, and the rows' sums follow
    the groups' sizes.
    """
    least = block.least.T
    digit = 10.0 ** -block.decimals.max().clip(max=9)
    classes = [place for place in likely if place < len(least) - 1]
    has_total = np.abs(least[classes].sum(0) - least[-1]).max() <= digit * len(least) / 2
    classes = classes if has_total else likely
    sums = least[classes].sum(0)
    follows_sizes = np.abs(sums - block.sizes * sums.sum() / block.sizes.sum()).max() <= digit * len(least)
    is_whole = np.isclose(sums.sum(), [1, 100], rtol=0.02).any()
    # Groups without texts are missing from the sum.
    is_part = sums.sum() < (100 if "%" in block.marks else 1)
    is_confirmed = (has_total or follows_sizes) if is_whole else is_part and has_total and follows_sizes
    if not (is_confirmed and sums.all() and len(sums) > 1 and len(classes) > 1):
        return None
    shares = (least[classes] / sums).T
    targets = counts_from_shares(shares, shares, digit / np.median(sums), block.sizes)
    precomputed = Precomputed(shares, without_texts(targets, block.sizes, block.sizes - block.filled))
    return Reading(classes, "shares of all texts", precomputed=precomputed)


def seems_a_size(block: Block, place: int) -> bool:
    names = [header.lower() for header in block.headers[:3]]
    # In n_cats and n_dogs, the prefix tells no column from the others.
    stands_out = names_a_size(block.headers[place]) and (len(names) == 1 or not all(map(names_a_size, block.headers)))
    is_no = block.headers[place].lower() == "n" and "y" in names
    return (stands_out and not is_no) or bool((block.least[:, place] == block.sizes).all())


def seems_no_class(block: Block, place: int) -> bool:
    least = block.least[:, place]
    most = block.most[:, place]
    are_years = np.isin(least, range(1900, 2101)).all()
    return bool(names_no_class(block.headers[place]) or are_years or (not least.any() and np.isinf(most).all()))


def _column_sets(
    block: Block, everything: list[int], likely: list[int], may_leave_out: bool
) -> Iterator[tuple[list[list[int]], float]]:
    """Yield the sets of columns that may be the classes, the likeliest first.

    Sets that are equally likely come together, with the share of the rows that must sum up for one to be believed.
    """
    yield [likely], 1.0
    yield [everything], 1.0
    yield [likely], 0.5
    # The largest may be a total under a name of its own.
    by_size = sorted(likely, key=lambda place: block.least[:, place].sum())
    yield [sorted(by_size[:-1])], 0.8 if may_leave_out else 1.0
    if may_leave_out:
        count = len(likely)
        fewer = (1, 2, 3) if count <= 12 else (1,) if count <= 200 else ()
        kept = [list(columns) for left_out in fewer for columns in combinations(likely, max(count - left_out, 0))]
        # Counts and their percentages, in turns or side by side.
        kept += [likely[::2], likely[1::2], likely[: count // 2], likely[count // 2 :]]
        # A class may be called 'N', or 'code'.
        kept += [sorted([*likely, place]) for place in everything[:200] if place not in likely]
        yield kept, 0.8


def _read_by_sums(block: Block, columns: list[int], sizes: list[int], quorum: float) -> Reading | None:
    """Return the reading under which these columns sum to a whole, to the groups' texts, or to another column.

    Returns:
        None if that holds in a smaller share of the rows than ``quorum``.
    """
    amounts = block.columns(columns)
    others = sorted(set(range(len(block.headers))) - set(columns))
    least = amounts.least.sum(1)
    most = amounts.most.sum(1)
    totals = block.least[:, others]
    is_total = ((least[:, None] - 1e-6 <= totals) & (totals <= most[:, None] + 1e-6)).all(0) & (
        np.isfinite(most).sum() > 1
    )
    size_column = next(chain((place for place in sizes if place in others), compress(others, is_total)), None)
    units: list[Unit] = ["counts", "fractions", "percentages"]
    if "%" in amounts.marks:
        units = ["percentages"]
    elif not amounts.whole or all(names_percent(block.headers[place]) for place in columns):
        units = ["fractions", "percentages"]
    readings = [Reading(columns, unit, size_column) for unit in (units[:1] if "n" in amounts.marks else units)]
    best = max(readings, key=lambda reading: fitting_rows(block, reading).sum())
    # A size of 100 beside a fraction sums to about 100 too, but does so alone.
    is_lopsided = (amounts.least == _WHOLES.get(best.unit)).all(0).any() and (least > _WHOLES.get(best.unit, 0)).any()
    if is_lopsided or fitting_rows(block, best).mean() < quorum:
        return None
    if not np.isfinite(most).any():
        return replace(best, doubt="Every row has an unknown cell, so no sum confirms the unit.")
    return best


def _only_reading(block: Block, readings: list[Reading]) -> Reading:
    """Choose among confirmed readings, or refuse them if they give different shares.

    A column of zeros changes no sum, so a reading stands for those whose columns it includes.
    """
    widest = [r for r in readings if not any(set(r.columns) < set(other.columns) for other in readings)]
    first, *others = sorted(widest, key=lambda reading: (reading.doubt is not None, reading.unit != "counts"))
    for other in others:
        if other.doubt == first.doubt and not same_shares(shares_of(block, first), shares_of(block, other)):
            raise Refusal(
                f"{block.name}: {block.listed(first.columns)} sum up, and so do {block.listed(other.columns)}. "
                f"Name the classes with {option('classes')}.",
                Support.FLAWED,
            )
    return first


def same_shares(first: Floats, second: Floats) -> bool:
    """Tell whether two tables of shares differ by no more than rounding."""
    return first.shape == second.shape and not (np.abs(first - second) > 0.051).any()


def _rounding(amounts: Amounts, unit: Unit) -> float:
    """Return half a unit of the last written digit, as a share."""
    decimals = max(int(amounts.decimals.max()), 1 if unit == "fractions" else 0)
    return 0.5 * 10.0 ** -min(decimals, 12) / _WHOLES[unit]


def fitting_rows(block: Block, reading: Reading) -> NDArray[np.bool_]:
    """Tell for each row whether its numbers add up as the reading says that they should."""
    amounts = block.columns(reading.columns)
    least = amounts.least.sum(1)
    # A lone column leaves the rest of the group to a second class.
    most = np.inf if len(reading.columns) == 1 else amounts.most.sum(1)
    if reading.unit == "counts":
        totals = np.array([block.sizes, block.filled, _stated_sizes(block, reading)])
        return ((least <= totals) & (totals <= most)).any(0)
    whole = _WHOLES[reading.unit]
    margin = whole * np.clip(0.999 * len(reading.columns) * _rounding(amounts, reading.unit), 0.0101, 0.1001)
    return (least <= whole + margin) & (whole - margin <= most)


def _stated_sizes(block: Block, reading: Reading) -> Floats:
    """Return each group's size by the table's own column of totals, or else its number of texts."""
    if reading.size_column is None:
        return block.sizes.astype(np.float64)
    least = block.least[:, reading.size_column]
    most = block.most[:, reading.size_column]
    return np.where((least == most) & (least >= block.filled), least, block.sizes)


def _totals(block: Block, reading: Reading) -> Floats:
    """Return the size of each whole group, in the reading's unit.

    For counts with ranges and no column of totals, that is the least that it can be.
    """
    if reading.unit != "counts":
        return np.full(len(block.sizes), _WHOLES[reading.unit])
    amounts = block.columns(reading.columns)
    if amounts.least is amounts.most and len(reading.columns) > 1:
        return amounts.least.sum(1)
    most = np.floor(amounts.most).sum(1) if len(reading.columns) > 1 else np.inf
    return np.clip(_stated_sizes(block, reading), np.ceil(amounts.least).sum(1), most)


def _checked(block: Block, reading: Reading, support: Support) -> Reading:
    """Return the reading, unless it has a negative number or a row that does not add up."""
    amounts = block.columns(reading.columns)
    if (amounts.least < 0).any():
        row, place = np.argwhere(amounts.least < 0)[0]
        where = f"{block.name}, row {block.row_numbers[row]}, column {block.headers[reading.columns[place]]!r}"
        raise Refusal(f"{where} is negative. Correct it.", support)
    are_samples = reading.unit == "counts" and len(reading.columns) > 1
    fits = _totals(block, reading) >= block.filled if are_samples else fitting_rows(block, reading)
    if not fits.all():
        raise Refusal(_describe_bad_rows(block, reading, ~fits), support)
    return reading


def _describe_bad_rows(block: Block, reading: Reading, bad: NDArray[np.bool_], advice: str = "") -> str:
    row = int(bad.argmax())
    total = block.least[row, reading.columns].sum()
    sums = {
        "counts": f"{total:,.0f}, but the group has {block.sizes[row]:,} texts",
        "fractions": f"{total:g}, not 1",
        "percentages": f"{total:g}%, not 100%",
    }[reading.unit]
    more = f" So it is with {bad.sum():,} of {len(bad):,} rows." if bad.sum() > 1 else ""
    advice = advice or f"Correct the row, or name the class columns with {option('classes')}."
    return f"{block.name}, row {block.row_numbers[row]}: {block.listed(reading.columns)} sum to {sums}.{more} {advice}"


def _read_without_sums(
    block: Block, likely: list[int], sizes: list[int], suspect: list[int], are_named: bool, is_share: bool
) -> Reading:
    """Choose a reading where no sum confirms any: one class beside the rest, or counts of larger groups."""
    least = block.least
    name_them = f"Name the classes with {option('classes')}."
    shares = [place for place in likely if names_a_share(block.headers[place]) or block.marks[place] == "%"]
    beside = [place for place in likely if place not in shares]
    is_its_count = len(beside) == 1 and bool(sizes) and block.columns(beside).whole
    if len(shares) == 1 and not are_named and (is_its_count or (least[:, beside] > 1).all()):
        likely = shares
    if likely == shares and len(beside) > 1 and block.columns(beside).whole:
        raise Refusal(
            f"{block.name}: no sum shows whether the classes are {block.listed(beside)} or {block.listed(shares)}. "
            f"{name_them}"
        )
    if not likely:
        raise Refusal(f"{block.name}: none of {listed(block.headers)} looks like a class. {name_them}")
    unsure = [place for place in suspect if not names_no_class(block.headers[place]) and least[:, place].any()]
    if len(likely) == 1 and (are_named or not unsure or least[:, likely].max() <= 100):
        return _read_lone_column(block, likely[0], sizes[0] if sizes else None, is_share)
    amounts = block.columns(likely)
    totals = amounts.least.sum(1)
    is_whole = amounts.whole and not all(names_percent(block.headers[p]) for p in likely)
    # Sums a little under 100 could as well be percentages that lack a class, unless they follow the groups' sizes.
    follows_sizes = np.ptp(block.sizes) > 0 and np.ptp(totals / block.sizes) < 0.1 * np.mean(totals / block.sizes)
    near_100 = (totals.max() <= 102 and np.median(totals) > 50) or abs(np.median(totals) - 100) <= 1
    several = f"If a text can have several classes, pass {option('multi_label', True)}."
    if is_whole and np.mean(amounts.most.sum(1) >= block.filled) > 0.5 and (follows_sizes or not near_100):
        # A total that were one would have confirmed the counts, unless it is only the number of texts.
        doubtful = suspect + [
            p for p in sizes if (block.most[:, p] < totals).any() and (least[:, p] != block.sizes).any()
        ]
        doubtful += [p for p in likely if may_name_a_size(block.headers[p]) and (2 * least[:, p] >= totals).all()]
        if doubtful and not are_named:
            raise Refusal(f"{block.name}: no sum shows whether {block.listed(doubtful)} is a class. {name_them}")
        doubt = (
            f"{block.listed(likely)} are read as counts of larger groups, which no sum confirms. If one is no class, "
            f"name the others with {option('classes')}. A column 'total' of each row's sum would confirm them. "
            f"{several}"
        )
        return Reading(likely, "counts", doubt=doubt)
    unit: Unit = "fractions" if np.median(totals) < 2 and "%" not in amounts.marks else "percentages"
    reading = Reading(likely, "counts" if is_whole and np.mean(totals < block.filled) > 0.5 else unit)
    advice = ""
    if _could_be_ratings(amounts) and not is_whole:
        advice = _ratings_advice()
    elif np.mean(totals < _WHOLES.get(reading.unit, block.filled)) > 0.5:
        advice = (
            f"Is a class missing? Add a column for it, or name it with {option('other')}. {several} If these are "
            "counts of larger groups, add a column 'total' with each row's sum."
        )
    elif np.mean(totals > 1.02 * _WHOLES[unit]) > 0.5:
        advice = f"{several} If a column is no class, name the others with {option('classes')}."
    raise Refusal(_describe_bad_rows(block, reading, ~fitting_rows(block, reading), advice))


def _could_be_ratings(amounts: Amounts) -> bool:
    stated = amounts.least[amounts.least == amounts.most]
    return bool(stated.size and not any(amounts.marks) and stated.min() >= 1 and 1 < stated.max() <= 10)


def _ratings_advice() -> str:
    return f"For mean ratings, name their scale with {option('scale')}. If these are percentages, write them with %."


def _read_lone_column(block: Block, place: int, size_column: int | None, is_named: bool) -> Reading:
    """Find the unit of a table's only column of numbers.

    No sum can check one column, but the groups' sizes can. Either a column of totals holds them, or the shares give
    whole counts of them.
    """
    amounts = block.columns([place])
    header = block.headers[place]
    where = f"{block.name}, column {header!r}"
    # One slip, such as 1.3 among fractions, must not turn all the others into percentages.
    is_small = np.mean(amounts.least <= 1) > 0.8
    is_share = names_a_share(header) or "%" in amounts.marks
    as_counts = Reading([place], "counts", size_column)
    fits_groups = amounts.whole and not is_share and fitting_rows(block, as_counts).all()
    is_rating = _could_be_ratings(amounts) or (names_a_rating(header) and not is_small)
    unit: Unit = "percentages"
    if fits_groups and (size_column is not None or names_a_count(header) or amounts.least.max() > 100):
        unit = "counts"
    elif "n" in amounts.marks or fits_groups or (amounts.whole and not is_share and amounts.least.max() > 100):
        message = (
            f"{where} could hold shares or counts. For shares, write them with %. For counts, add a column 'total' "
            "with each group's size."
        )
        raise Refusal(f"{message} {_ratings_advice()}" if is_rating else message)
    elif is_rating and not (is_share or is_named):
        raise Refusal(f"{where} could hold mean ratings, such as {amounts.least.max():g}. {_ratings_advice()}")
    elif is_small and "%" not in amounts.marks:
        if names_percent(header) and "/" not in amounts.marks and not _gives_counts(block, amounts):
            most = amounts.least.max()
            doubt = f"By its header, {most:g} in {header!r} is {most:g}%. If not, write {most:.0%}."
            return Reading([place], unit, size_column, doubt)
        unit = "fractions"
    reading = _checked(block, Reading([place], unit, size_column), Support.NONE)
    if not targets_of(block, reading).sampling.any() and (unit != "counts" or size_column is not None):
        return reading
    doubt = f"{header!r} is read as one class's {unit}, which the groups' sizes do not confirm."
    return replace(reading, doubt=f"{doubt} A column for the other class would.")


def _gives_counts(block: Block, amounts: Amounts) -> bool:
    """Tell whether one column's fractions are whole counts of the groups' texts, and hardly by chance."""
    counts = amounts.least[:, 0] * block.sizes
    slack = _rounding(amounts, "fractions") * block.sizes
    chance = np.prod((2 * slack).clip(max=1)[counts > 0])
    return bool((np.abs(counts - counts.round()) < 0.99 * slack).all() and chance < 0.01)


def _ranges(block: Block, reading: Reading) -> tuple[Floats, Floats, Floats]:
    """Return the least and the most of each class, with shape [groups, classes], and each group's total."""
    amounts = block.columns(reading.columns)
    totals = _totals(block, reading)
    if amounts.least is amounts.most and len(reading.columns) > 1:
        return amounts.least, amounts.most, totals
    least, most = (
        (np.ceil(amounts.least), np.floor(amounts.most)) if reading.unit == "counts" else (amounts.least, amounts.most)
    )
    most = np.minimum(most, np.maximum(totals[:, None], least))
    if len(reading.columns) == 1:
        least, most = np.c_[least, (totals - most[:, 0]).clip(min=0)], np.c_[most, (totals - least[:, 0]).clip(min=0)]
    return least, most, totals


def shares_of(block: Block, reading: Reading) -> Floats:
    """Return each group's shares, with shape [groups, classes]. A share that is not stated exactly is NaN."""
    if reading.precomputed:
        return reading.precomputed.shares
    least, _, totals = _ranges(block, reading)
    amounts = block.columns(reading.columns)
    exact = amounts.least == amounts.most
    complete = exact.all(1, keepdims=True)
    is_known = complete if reading.unit == "counts" and reading.doubt and len(reading.columns) > 1 else exact
    shares = least / np.where(complete[:, 0], least.sum(1), totals)[:, None]
    np.copyto(shares, np.nan, where=~is_known)
    return shares


def targets_of(block: Block, reading: Reading) -> Targets:
    """Return the counts that the numbers allow among each group's texts."""
    if reading.precomputed:
        return reading.precomputed.targets
    least, most, totals = _ranges(block, reading)
    if reading.unit == "counts":
        sizes = np.where(totals >= block.sizes, block.sizes, block.filled)
        targets = counts_in_sample(least, most, totals, sizes)
    else:
        sizes = block.sizes
        rounding = _rounding(block.columns(reading.columns), reading.unit)
        targets = counts_from_shares(least / totals[:, None], most / totals[:, None], rounding, sizes)
    return without_texts(targets, sizes, sizes - block.filled) if (sizes > block.filled).any() else targets
