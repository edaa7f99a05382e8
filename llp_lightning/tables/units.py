"""Decide, once for a table, which columns are classes and whether they hold fractions, percentages or counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from llp_lightning.common.errors import InputError, listed, option, require
from llp_lightning.supervision.bags import Floats, Integers
from llp_lightning.tables.numbers import Amounts
from llp_lightning.tables.table import folded

Unit = Literal["counts", "fractions", "percentages"]
WHOLES = {"fractions": 1.0, "percentages": 100.0}

#: What people call their texts, and so a column that counts them.
TEXT_NOUNS = "texts|rows|reviews|tweets|posts|messages|responses|respondents|answers|tickets|documents|votes"
_SIZE = re.compile(
    r"n|size|count|sum|all|(.*[ _])?totals?([ _].*)?|(n|num|number|no\.|no of|#)[ _].+|.+[ _]size|gesamt|summe|"
    + TEXT_NOUNS
)
_NOT_A_CLASS = re.compile(r"(.*[ _])?(year|yr|month|week|id|code|rank)|#|nr\.?|no\.")
_PERCENT = re.compile(r".*(percent|pct|%).*")
_SHARE = re.compile(r".*(rate|share|ratio|proportion|fraction|percent|pct|%).*")


@dataclass(frozen=True)
class NumberBlock:
    """The numeric columns of the rows that have texts.

    ``sizes`` counts each group's rows in the table of texts, and ``filled`` those whose text is not empty.
    """

    name: str
    row_numbers: Sequence[int]
    headers: list[str]
    amounts: Amounts
    sizes: Integers
    filled: Integers


@dataclass(frozen=True)
class Reading:
    """``columns`` are places in the block. With one column, the rest of each group is a second class."""

    columns: list[int]
    unit: Unit
    size_column: int | None = None
    #: False for counts that exceed the texts, which no sum can confirm.
    confirmed: bool = True


def rounding_of(amounts: Amounts, unit: Unit) -> float:
    """Half a unit of the last written digit, as a share."""
    decimals = max(int(amounts.decimals.max()), 1 if unit == "fractions" else 0)
    return 0.5 * 10.0 ** -min(decimals, 12) / WHOLES[unit]


def choose_reading(block: NumberBlock, named: list[int] | None) -> Reading:
    """Find the reading under which the rows sum up. ``named`` are the columns that the user picked."""
    everything = list(range(len(block.headers)))
    sizes = [place for place in _size_columns(block) if place not in (named or [])]
    suspect = [place for place in everything if _is_no_class(block, place) and place not in sizes]
    likely = named or [place for place in everything if place not in sizes + suspect]
    for columns, quorum in _column_sets(named or everything, likely, leave_out=not named):
        spare: list[int | None] = [place for place in sizes if place not in columns]
        for size_column in spare or [None]:
            fits = {unit: _fitting_rows(block, Reading(columns, unit, size_column)) for unit in _units(block, columns)}
            unit = max(fits, key=lambda unit: fits[unit].sum())
            if fits[unit].mean() >= quorum:
                return _checked(block, Reading(columns, unit, size_column))
    size_column = sizes[0] if sizes else None
    shares = [place for place in likely if _SHARE.fullmatch(folded(block.headers[place]))]
    if len(shares) == 1 and not named and (block.amounts.least[:, [p for p in likely if p not in shares]] > 1).all():
        likely = shares
    if len(likely) == 1 and (
        named or not any(_has_years(block, place) for place in suspect) or _could_be_shares(block, likely[0])
    ):
        return _checked(block, Reading(likely, _unit_of_one(block, likely[0], size_column), size_column))
    if not likely:
        raise InputError(
            f"{block.name}: none of {listed(block.headers)} looks like a class. Name them with {option('classes')}."
        )
    if _are_counts_of_larger_groups(block, likely) and (named or not suspect):
        for place in [] if named else sizes:
            require(
                (block.amounts.most[:, place] >= block.amounts.least[:, likely].sum(1)).all()
                or (block.amounts.least[:, place] == block.sizes).all(),
                f"{block.name}: {block.headers[place]!r} is too small for a total. Name the classes with "
                f"{option('classes')}.",
            )
        return _checked(block, Reading(likely, "counts", None, confirmed=False))
    raise _no_reading(block, likely, suspect)


def _size_columns(block: NumberBlock) -> list[int]:
    names = list(map(folded, block.headers))
    by_name = [bool(_SIZE.fullmatch(name)) and not (name == "n" and "y" in names) for name in names]
    # In n_good and n_bad, the prefix tells no column from the others.
    trusts_names = not all(by_name) or len(names) == 1
    return [place for place in range(len(names)) if (by_name[place] and trusts_names) or _holds_sizes(block, place)]


def _holds_sizes(block: NumberBlock, place: int) -> bool:
    values = block.amounts.least[:, place]
    if (values == block.sizes).all():
        return True
    if not 2 < len(block.headers) <= 200:
        return False
    least, most = (np.delete(side, place, axis=1).sum(1) for side in (block.amounts.least, block.amounts.most))
    # Among shares, a class with a half in every row is the sum of the others too.
    is_half = np.allclose(values, 0.5) or np.allclose(values, 50)
    return bool(
        np.isfinite(most).sum() > 1 and not is_half and ((least - 1e-6 <= values) & (values <= most + 1e-6)).all()
    )


def _headed_percent(block: NumberBlock, columns: list[int]) -> bool:
    return all(_PERCENT.fullmatch(folded(block.headers[place])) for place in columns)


def _has_years(block: NumberBlock, place: int) -> bool:
    """Whether the numbers look like years, under a header that does not say so."""
    values = block.amounts.least[:, place]
    in_range = ((values >= 1900) & (values <= 2100) & (values % 1 == 0)).all()
    return bool(in_range and not _NOT_A_CLASS.fullmatch(folded(block.headers[place])))


def _could_be_shares(block: NumberBlock, place: int) -> bool:
    return bool(block.amounts.least[:, place].max() <= 100)


def _is_no_class(block: NumberBlock, place: int) -> bool:
    values = block.amounts.least[:, place]
    only_marks = not values.any() and np.isinf(block.amounts.most[:, place]).all()
    return bool(_NOT_A_CLASS.fullmatch(folded(block.headers[place])) or _has_years(block, place) or only_marks)


def _column_sets(everything: list[int], likely: list[int], leave_out: bool) -> Iterator[tuple[list[int], float]]:
    """Sets of two columns or more, each with the share of rows that must sum up for it to be believed."""
    sets = [(likely, 1.0), (everything, 1.0), (likely, 0.5)]
    if leave_out:
        most_left_out = 3 if len(likely) <= 12 else 1 if len(likely) <= 200 else 0
        for count in range(1, most_left_out + 1):
            sets += [(list(kept), 0.8) for kept in combinations(likely, max(len(likely) - count, 0))]
        # A class may be called 'N', or 'code'.
        sets += [(sorted([*likely, place]), 0.8) for place in everything if place not in likely]
    return ((columns, quorum) for columns, quorum in sets if len(columns) > 1)


def _units(block: NumberBlock, columns: list[int]) -> list[Unit]:
    """In order of preference, for rows that fit several."""
    amounts = block.amounts[:, columns]
    if amounts.percent.any():
        return ["percentages"]
    return (
        ["counts", "fractions", "percentages"]
        if amounts.whole and not _headed_percent(block, columns)
        else ["fractions", "percentages"]
    )


def _fitting_rows(block: NumberBlock, reading: Reading) -> NDArray[np.bool_]:
    amounts = block.amounts[:, reading.columns]
    least, most = amounts.least.sum(1), amounts.most.sum(1)
    if len(reading.columns) == 1:
        most = most + np.inf
    if reading.unit == "counts":
        totals = [block.sizes, block.filled, _stated_sizes(block, reading)]
        return np.any([(least <= total) & (total <= most) for total in totals], axis=0)
    whole = WHOLES[reading.unit]
    margin = whole * np.clip(0.999 * len(reading.columns) * rounding_of(amounts, reading.unit), 0.0101, 0.1001)
    return (least <= whole + margin) & (whole - margin <= most)


def _stated_sizes(block: NumberBlock, reading: Reading) -> Floats:
    if reading.size_column is None:
        return block.sizes.astype(np.float64)
    stated = block.amounts[:, reading.size_column]
    return np.where(stated.exact & (stated.least >= block.filled), stated.least, block.sizes)


def group_totals(block: NumberBlock, reading: Reading) -> Floats:
    """For counts: the size of each whole group. With ranges and no size column, the least that it can be."""
    amounts = block.amounts[:, reading.columns]
    most = np.floor(amounts.most).sum(1) if len(reading.columns) > 1 else np.inf
    return np.clip(_stated_sizes(block, reading), np.ceil(amounts.least).sum(1), most)


def _checked(block: NumberBlock, reading: Reading) -> Reading:
    amounts = block.amounts[:, reading.columns]
    for row, place in np.argwhere(amounts.least < 0)[:1]:
        header = block.headers[reading.columns[place]]
        raise InputError(f"{block.name}, row {block.row_numbers[row]}, column {header!r} is negative. Correct it.")
    fits = _fitting_rows(block, reading)
    if reading.unit == "counts" and len(reading.columns) > 1:
        fits = group_totals(block, reading) >= block.filled
    if not fits.all():
        raise _bad_row(block, reading, int(np.argmin(fits)), int((~fits).sum()))
    return reading


def _bad_row(block: NumberBlock, reading: Reading, row: int, count: int, advice: str = "") -> InputError:
    total = block.amounts.least[row, reading.columns].sum()
    sums = {
        "counts": f"{total:,.0f}, but the group has {block.sizes[row]:,} texts",
        "fractions": f"{total:g}, not 1",
        "percentages": f"{total:g}%, not 100%",
    }[reading.unit]
    more = f" So it is with {count:,} of {len(block.sizes):,} rows." if count > 1 else ""
    columns = listed(block.headers[place] for place in reading.columns)
    advice = advice or f"Correct the row, or name the class columns with {option('classes')}."
    return InputError(f"{block.name}, row {block.row_numbers[row]}: {columns} sum to {sums}.{more} {advice}")


def _unit_of_one(block: NumberBlock, place: int, size_column: int | None) -> Unit:
    amounts, header = block.amounts[:, [place]], block.headers[place]
    if amounts.percent.any():
        return "percentages"
    if not amounts.whole or _SHARE.fullmatch(folded(header)):
        # One slip, such as 1.3 among fractions, must not turn all the others into percentages.
        return "fractions" if np.mean(amounts.least <= 1) > 0.8 else "percentages"
    fit_groups = _fitting_rows(block, Reading([place], "counts", size_column)).all()
    if fit_groups and (size_column is not None or "count" in folded(header) or amounts.least.max() > 100):
        return "counts"
    if not fit_groups and amounts.least.max() <= 100:
        return "percentages"
    raise InputError(
        f"{block.name}, column {header!r} could hold shares or counts. "
        "For shares, write them with %. For counts, add a column 'total' with each group's size."
    )


def _are_counts_of_larger_groups(block: NumberBlock, columns: list[int]) -> bool:
    amounts = block.amounts[:, columns]
    totals = amounts.least.sum(1)
    if not amounts.whole or _headed_percent(block, columns) or np.mean(amounts.most.sum(1) >= block.filled) <= 0.5:
        return False
    # Sums a little under 100 could as well be percentages that lack a class, unless they follow the groups' sizes.
    follows_sizes = np.ptp(block.sizes) > 0 and np.ptp(totals / block.sizes) < 0.1 * np.mean(totals / block.sizes)
    near_100 = (totals.max() <= 102 and np.median(totals) > 50) or abs(np.median(totals) - 100) <= 1
    return bool(follows_sizes or not near_100)


def _no_reading(block: NumberBlock, columns: list[int], suspect: list[int]) -> InputError:
    amounts = block.amounts[:, columns]
    totals = amounts.least.sum(1)
    if suspect and _are_counts_of_larger_groups(block, columns):
        names = listed(block.headers[place] for place in suspect)
        return InputError(
            f"{block.name}: no sum shows whether {names} is a class. Name the classes with {option('classes')}."
        )
    unit: Unit = "fractions" if np.median(totals) < 2 and not amounts.percent.any() else "percentages"
    if amounts.whole and not _headed_percent(block, columns) and np.mean(totals < block.filled) > 0.5:
        unit = "counts"
    reading = Reading(columns, unit)
    misfits = ~_fitting_rows(block, reading)
    advice = ""
    if np.mean(totals < WHOLES.get(unit, block.filled)) > 0.5:
        advice = "Is a class missing? Add a column for it, such as 'other'."
        if amounts.whole and unit == "percentages":
            advice += " If these are counts of larger groups, add a column 'total' with each row's sum."
    return _bad_row(block, reading, int(np.argmax(misfits)), int(misfits.sum()), advice)
