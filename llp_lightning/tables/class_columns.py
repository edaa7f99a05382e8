"""The numbers in a table of proportions, as classes with shares and count targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llp_lightning.common.errors import InputError, counted, listed, option, require
from llp_lightning.common.texts import cell_text
from llp_lightning.supervision.bags import Floats, Integers
from llp_lightning.supervision.shares import Targets, counts_from_shares, counts_in_sample, without_texts
from llp_lightning.tables.keys import NOTES
from llp_lightning.tables.limits import MAX_CLASSES
from llp_lightning.tables.long_form import is_numeric
from llp_lightning.tables.numbers import DECIMAL_MARKS, Amounts, parse_amount
from llp_lightning.tables.table import Table, folded, is_blank, is_saved_index
from llp_lightning.tables.units import WHOLES, NumberBlock, Reading, choose_reading, group_totals, rounding_of

_PERCENT_SIGN = re.compile(r"^%[ _]*|(?<![\d ,_])[ ,_]*(\(%\)|%)$")


@dataclass(frozen=True)
class ClassColumns:
    """``shares`` is ``[B, C]``, with NaN where a share is not stated exactly. ``headers`` are the columns read."""

    classes: list[str]
    headers: list[str]
    unit: str
    shares: Floats
    targets: Targets
    notes: list[str]


def numeric_columns(table: Table, key: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The columns that could be classes or sizes."""
    named = {table.find(name) for name in classes}
    others = [header for header in table.header if header not in key and not is_saved_index(header)]
    numeric = [
        header
        for header in others
        if header in named or (is_numeric(table.column(header)) and not NOTES.fullmatch(folded(header)))
    ]
    require(numeric, f"{table.name} has no column of numbers beside {listed(key)}. Add a column for each class.")
    require(len(numeric) <= MAX_CLASSES, f"{table.name} has over {MAX_CLASSES:,} classes. Merge some.")
    return numeric


def read_class_columns(
    table: Table, key: Sequence[str], classes: Sequence[str], sizes: Integers, filled: Integers
) -> ClassColumns:
    """Read a table with a row for each group of ``sizes`` texts, of which ``filled`` are not empty."""
    headers = numeric_columns(table, key, classes)
    named = _named_columns(table, headers, classes)
    readings, errors = [], []
    for amounts in _parsed(table, headers):
        block = NumberBlock(table.name, table.row_numbers, headers, amounts, sizes, filled)
        try:
            readings.append((block, choose_reading(block, named)))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    block, reading = max(readings, key=lambda found: found[1].confirmed)
    chosen = [headers[place] for place in reading.columns]
    if len(chosen) > 1 and classes and not named:
        table.need(next(name for name in classes if table.find(name) is None), "classes")
    rest = "rest" if folded(chosen[0]) == "other" else "other"
    names = _without_percent_signs(chosen) if len(chosen) > 1 else list(classes) or [chosen[0], rest]
    if len(chosen) == 1 and classes and table.find(classes[1]) == chosen[0]:
        names.reverse()
    shares, targets = _targets(block, reading)
    notes = _notes(table, key, block, reading, targets)
    return ClassColumns(names, chosen, reading.unit, shares, targets, notes)


def _without_percent_signs(headers: list[str]) -> list[str]:
    """A sign that every header has is their unit, and no part of a class's name.

    >>> _without_percent_signs(["Good %", "Bad (%)"]), _without_percent_signs(["0-50%", "51-100%"])
    (['Good', 'Bad'], ['0-50%', '51-100%'])
    """
    names = [_PERCENT_SIGN.sub("", header) for header in headers]
    all_signed = all(name and name != header for name, header in zip(names, headers, strict=True))
    return names if all_signed and len(set(map(folded, names))) == len(names) else headers


def _named_columns(table: Table, headers: list[str], classes: Sequence[str]) -> list[int] | None:
    if not classes:
        return None
    require(
        len(set(map(folded, classes))) == len(classes) > 1,
        f"{option('classes')} needs two names or more, all different.",
    )
    found = [header for name in classes if (header := table.find(name)) in headers]
    # Two names for one column of shares need not be headers.
    if len(classes) > 2 or len(found) == 2:
        found = [table.need(name, "classes") for name in classes]
        require(
            set(found) <= set(headers),
            f"{table.name}: {option('classes')} names the column of the groups. Leave it out.",
        )
    elif found and len(headers) > 1 and sum(folded(h) not in ("n", "total") for h in headers) > 1:
        return None
    return [headers.index(header) for header in found if header] or None


def _parsed(table: Table, headers: list[str]) -> list[Amounts]:
    """The cells under each decimal mark that can read them all."""
    blocks, faults = [], []
    cells = _with_percent_signs([table.column(header) for header in headers])
    for mark in DECIMAL_MARKS:
        columns = [[parse_amount(cell, mark) for cell in column] for column in cells]
        unread = [(row, place) for place, column in enumerate(columns) for row, cell in enumerate(column) if not cell]
        faults.append(unread)
        if not unread:
            blocks.append(Amounts.of([[amount for amount in column if amount] for column in columns]))
    if not blocks:
        row, place = min(sorted(faults, key=len)[0])
        cell = cell_text(table.column(headers[place])[row])
        raise InputError(
            f"{table.where(row, headers[place])}: cannot read {cell[:40]!r}. Write a number with the same decimal mark "
            "as the others, a range such as 10-20 or <5, or * if it is unknown."
        )
    return blocks


def _with_percent_signs(columns: list[list[Any]]) -> list[list[Any]]:
    """A workbook stores 20% as 0.2, but a typed <5% as it stands. Beside one, the fractions get their sign back."""

    def are_fractions(column: list[Any]) -> bool:
        return not any(isinstance(cell, int | float) and cell > 1 for cell in column)

    signed = [column for column in columns if any(isinstance(cell, str) and "%" in cell for cell in column)]
    if not signed or not all(map(are_fractions, signed)):
        return columns
    return [
        [f"{100 * cell:.10g}%" if isinstance(cell, int | float) and cell == cell else cell for cell in column]
        if are_fractions(column)
        else column
        for column in columns
    ]


def _targets(block: NumberBlock, reading: Reading) -> tuple[Floats, Targets]:
    amounts = block.amounts[:, reading.columns]
    are_counts = reading.unit == "counts"
    totals = group_totals(block, reading) if are_counts else np.full(len(block.sizes), WHOLES[reading.unit])
    least, most = (np.ceil(amounts.least), np.floor(amounts.most)) if are_counts else (amounts.least, amounts.most)
    most = np.minimum(most, np.maximum(totals[:, None], least))
    exact = amounts.exact
    if len(reading.columns) == 1:
        least, most = np.c_[least, (totals - most[:, 0]).clip(min=0)], np.c_[most, (totals - least[:, 0]).clip(min=0)]
        exact = np.c_[exact, exact]
    complete = exact.all(1)
    shares = np.where(exact, least / np.where(complete, least.sum(1), totals)[:, None], np.nan)
    if are_counts:
        if not reading.confirmed:
            shares[~complete] = np.nan
        sizes = np.where(totals >= block.sizes, block.sizes, block.filled)
        targets = counts_in_sample(least, most, totals, sizes)
    else:
        sizes = block.sizes
        targets = counts_from_shares(
            least / totals[:, None], most / totals[:, None], rounding_of(amounts, reading.unit), sizes
        )
    return shares, without_texts(targets, sizes, sizes - block.filled)


def _notes(table: Table, key: Sequence[str], block: NumberBlock, reading: Reading, targets: Targets) -> list[str]:
    notes = []
    used = [block.headers[place] for place in reading.columns]
    size = [] if reading.size_column is None else [block.headers[reading.size_column]]
    if size:
        notes.append(f"Column {size[0]!r} is a total, not a class.")
    if not reading.confirmed:
        notes.append(
            f"No sum confirms that all of these are classes. If one is not, name the others with {option('classes')}."
        )
    unused = [
        h for h in table.header if h not in (*key, *used, *size) and (h or not all(map(is_blank, table.column(h))))
    ]
    if unused:
        notes.append(f"Left out, as not classes: {counted(len(unused), 'column')}, {listed(unused)}.")
    inexact = int((~block.amounts[:, reading.columns].exact).sum())
    if inexact:
        notes.append(f"Read as a range or as unknown, not as 0: {counted(inexact, 'cell')}.")
    sampled = int((targets.sampling > 0).sum())
    if sampled:
        notes.append(
            f"In {counted(sampled, 'group')} the numbers describe more texts than are here; their shares are used."
        )
    return notes
