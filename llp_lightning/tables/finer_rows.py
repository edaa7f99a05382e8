"""Signs that a group's several rows are finer groups, such as its quarters, and not its classes."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from llp_lightning.common.errors import InputError
from llp_lightning.tables import wording
from llp_lightning.tables.keys import keys_of, shown
from llp_lightning.tables.layouts import Layout
from llp_lightning.tables.numbers import is_numeric, possible_amounts
from llp_lightning.tables.periods import names_a_time
from llp_lightning.tables.readings import (
    Block,
    choose_reading,
)
from llp_lightning.tables.table import Table, folded, is_saved_index
from llp_lightning.tables.wording import says


def holds_times(table: Table, column: str) -> bool:
    values = {folded(value) for value in table.strings(column)[:500]}
    return says(wording.TIME, column) or all(names_a_time(v) or not v or says(wording.TOTAL_ROW, v) for v in values)


def has_a_part(table: Table, layout: Layout) -> bool:
    """Whether a long table's counts may be the sizes of finer groups, as another column is a part of each."""
    sample, value = replace(table, rows=table.rows[:500]), layout.numeric[0]
    groups = np.unique(list(map(shown, keys_of(sample, layout.key))), return_inverse=True)[1]
    for header in () if says(wording.CLASS_LIKE, layout.class_column or "") else table.header:
        is_read = header in (*layout.key, *layout.numeric, layout.class_column)
        if is_read or is_saved_index(header) or says(wording.NO_CLASS, header):
            continue
        with suppress(InputError), np.errstate(invalid="ignore"):
            pair = next(possible_amounts(list(zip(*map(sample.column, (header, value)), strict=True)), lambda *_: ""))
            own, counts = (column / np.bincount(groups, column)[groups] for column in pair.least.T)
            if says(wording.SHARE, header):
                # The counts' own shares, of their group or of all, are no part.
                is_part = (np.abs(own - counts) > 0.05).any()
            else:
                is_part = pair.whole and pair.least[:, 0].any() and (pair.least[:, 0] <= pair.most[:, 1]).all()
            if is_part:
                return True
    return False


def rows_sum_up(table: Table, layout: Layout) -> bool:
    """Whether the other numbers are those of a column a class. No column names classes then."""
    sample = replace(table, rows=table.rows[:500])
    headers = [
        h for h in table.header if h and h not in (*layout.key, layout.class_column) and is_numeric(sample.column(h))
    ]
    rows, nowhere = list(zip(*map(sample.column, headers), strict=True)), np.full(len(sample), -1)
    with suppress(InputError):
        for amounts in possible_amounts(rows, lambda *_: "") if len(headers) > 1 else ():
            reading = choose_reading(Block(table.name, table.row_numbers, headers, amounts, nowhere, nowhere))
            return len(reading.columns) > 1 and not reading.doubt
    return False
