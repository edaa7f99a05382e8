"""What a chart of the shares shows, and the changes in words. The workbook, the page and the command all use this."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning._utils.errors import counted
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.keys import key_text
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.wording import wording_of

_MOST_CLASSES = 12
_MOST_GROUPS_OVER_TIME = 8
_MOST_GROUPS = 30
_ALL = "All texts"
_PERIOD_NAMES = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%b %Y", "year": "%Y"}


@dataclass(frozen=True)
class Panel:
    """Some rows of the table that share a chart: one group's periods, or else the groups. Each row has a label."""

    title: str
    rows: Integers
    labels: list[str]


def shown_classes(table: SharesTable) -> dict[int, str]:
    """Return the numbers of the largest classes, with what to call their shares."""
    largest = np.argsort(-(table.sizes @ table.shares.values), kind="stable")[:_MOST_CLASSES]
    return wording_of(table.model.task).share_names(table.model.classes, sorted(largest.tolist()))


def panels_of(table: SharesTable) -> tuple[list[Panel], str]:
    """Return the panels, and a sentence on what they leave out, if anything."""
    rows_of = defaultdict(list)
    for row, group in enumerate(table.groups):
        rows_of[group].append(row)
    most = _MOST_GROUPS_OVER_TIME if table.period else _MOST_GROUPS
    largest = set(sorted(rows_of, key=lambda group: -table.sizes[rows_of[group]].sum())[:most])
    shown = [rows for group, rows in rows_of.items() if group in largest]
    if table.period:
        panels = [
            Panel(group_name(table, rows[0]), np.array(rows), [period_name(table, row) for row in rows])
            for rows in shown
        ]
    else:
        labels = [group_name(table, row) for (row,) in shown]
        panels = [Panel(" / ".join(table.key_columns) or _ALL, np.ravel(shown), labels)]
    parts = {"groups": (most, len(rows_of)), "classes": (_MOST_CLASSES, len(table.model.classes))}
    cut = [f"the {kept} largest of {count:,} {what}" for what, (kept, count) in parts.items() if kept < count]
    return panels, f"The charts show {' and '.join(cut)}." if cut else ""


def group_name(table: SharesTable, row: int) -> str:
    group = table.groups[row]
    return (key_text(tuple(map(cell_text, group))) or "(blank)") if group else _ALL


def period_name(table: SharesTable, row: int) -> str:
    start: date = table.starts[row]
    return start.strftime(_PERIOD_NAMES.get(table.period or "", f"Q{(start.month + 2) // 3} %Y"))


def are_real(table: SharesTable) -> Mask:
    """Tell for each row and class whether its change is beyond chance."""
    if table.changes is None:
        return np.zeros(table.shares.values.shape, bool)
    return (table.changes.low > 0) | (table.changes.high < 0)


def heading(table: SharesTable) -> str:
    by = [*table.key_columns[: -1 if table.period else None], *([table.period] if table.period else [])]
    what = f"{wording_of(table.model.task).group_numbers.capitalize()} of {counted(int(table.sizes.sum()), 'text')}"
    return f"{what}, by {' and '.join(by)}" if by else what


def how_sure(table: SharesTable) -> str:
    if not table.has_intervals:
        return "These are a model's estimates, and too few groups checked it to give them intervals. An audit would."
    corrected = f", corrected by {counted(table.audited, 'label')}" if table.audited else ""
    return f"These are a model's estimates{corrected}. An interval holds the true value nine times in ten."


def real_changes(table: SharesTable, most: int) -> list[str]:
    """Describe the changes that are beyond chance, the latest first. Without periods there is nothing to say."""
    if table.changes is None:
        return []
    wording = wording_of(table.model.task)
    names = wording.share_names(table.model.classes, range(len(table.model.classes)))
    changes: Floats = table.changes.values
    found = [(row, number) for row, number in np.argwhere(are_real(table)).tolist() if number in names]
    found.sort(key=lambda pair: (table.starts[pair[0]], abs(changes[pair])), reverse=True)
    sentences = []
    for row, number in found[:most]:
        change, now = changes[row, number], table.shares.values[row, number]
        least, largest = sorted(abs(end[row, number]) for end in table.changes[1:])
        where = ", ".join([period_name(table, row), *([group_name(table, row)] if table.groups[row] else [])])
        sentences.append(
            f"{where}: {names[number]} {'rose' if change > 0 else 'fell'} from "
            f"{wording.shown_share(now - change)} to {wording.shown_share(now)}. The true change is between "
            f"{wording.shown_gap(least)} and {wording.shown_gap(largest)} points."
        )
    more = [f"The table has {len(found) - most:,} more."] if len(found) > most else []
    return [*sentences, *more] or [f"No change from one {table.period} to the next is beyond chance."]
