"""What the charts of the shares show. The workbook and the page both use this."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from llp_lightning._utils.arrays import Integers, Mask
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.keys import key_text
from llp_lightning.reporting.shares.table import Estimates, SharesTable

ALL_TEXTS = "All texts"
_MOST_CLASSES = 12
_MOST_GROUPS = 30
# Over time, the groups get this many charts between them. If that is too few, only what is marked gets one.
_MOST_CHARTS = 12
_PERIOD_NAMES = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%b %Y", "year": "%Y"}


@dataclass(frozen=True)
class Panel:
    """Some points that share a chart: the periods of one group or of all, or else the groups.

    Attributes:
        title: What it shows.
        classes: The numbers of the classes to chart, with their names.
        labels: Each point's name.
        days: Each point's first day as a number, if it is a period.
        sizes: Its number of texts.
        shares: Its shares.
        have_basis: Whether something has checked those.
        are_marked: Whether each of them has a marked change from the period before.
    """

    title: str
    classes: dict[int, str]
    labels: list[str]
    days: Integers
    sizes: Integers
    shares: Estimates
    have_basis: Mask
    are_marked: Mask


def shown_classes(table: SharesTable) -> dict[int, str]:
    """Return the numbers of the largest classes and first of any that changed, with what to call their shares."""
    has_changed = are_marked(table).any(0) | (table.trends.are_marked.any(0) if table.trends else False)
    largest = np.lexsort((-(table.sizes @ table.shares.values), ~has_changed))[:_MOST_CLASSES]
    return table.verdict.wording.share_names(table.model.classes, sorted(largest.tolist()))


def are_marked(table: SharesTable) -> Mask:
    """Tell for each row and class whether its change from the period before is marked."""
    return table.changes.are_marked if table.changes else np.zeros(table.shares.values.shape, bool)


def panels_of(table: SharesTable) -> tuple[list[Panel], str]:
    """Return the panels, and a sentence on what they leave out, if anything."""
    telling = table.verdict.wording.telling_classes(table.model.classes)
    classes = {number: name for number, name in shown_classes(table).items() if number in telling}
    cut = [f"{_MOST_CLASSES} of the {len(telling):,} classes"] if len(telling) > _MOST_CLASSES else []
    if table.period:
        panels, are_all = _over_time(table, classes)
        cut += [] if are_all else ["single groups only where a trend or a change is marked"]
    else:
        rows = np.sort(np.argsort(-table.sizes, kind="stable")[:_MOST_GROUPS])
        labels = [group_name(table, row) for row in rows]
        panels = [_panel(table, " / ".join(table.key_columns) or ALL_TEXTS, classes, labels, rows)]
        cut += [f"the {_MOST_GROUPS} largest of {len(table.sizes):,} groups"] if len(rows) < len(table.sizes) else []
    return panels, f"The charts show {', and '.join(cut)}." if cut else ""


def _over_time(table: SharesTable, classes: dict[int, str]) -> tuple[list[Panel], bool]:
    """Return a panel for all the texts and those of some groups, and whether they are all the groups."""
    rows_of = defaultdict(list)
    for row, group in enumerate(table.groups):
        rows_of[group].append(row)
    are_few = len(rows_of) * len(classes) <= _MOST_CHARTS or len(rows_of) == 1
    charted = dict.fromkeys(rows_of, classes) if are_few else _with_marks(table, classes)
    panels = [_of_all_groups(table, classes)] if len(rows_of) > 1 else []
    for group, own_classes in charted.items():
        rows = np.array(rows_of[group])
        labels = [period_name(table, row) for row in rows]
        panels.append(_panel(table, group_name(table, rows[0]), dict(sorted(own_classes.items())), labels, rows))
    return panels, are_few


def _with_marks(table: SharesTable, classes: dict[int, str]) -> dict[tuple[object, ...], dict[int, str]]:
    """Return the groups and the classes of the marks with the most evidence."""
    marks = [
        (-changes.evidence[place, number], changes.lasts[place], number)
        for changes in filter(None, (table.trends, table.changes))
        for place, number in np.argwhere(changes.are_marked & ~changes.are_overall[:, None]).tolist()
        if number in classes
    ]
    charted: dict[tuple[object, ...], dict[int, str]] = defaultdict(dict)
    for group, number in list(dict.fromkeys((table.groups[row], n) for _, row, n in sorted(marks)))[:_MOST_CHARTS]:
        charted[group][number] = classes[number]
    return charted


def _panel(table: SharesTable, title: str, classes: dict[int, str], labels: list[str], rows: Integers) -> Panel:
    days = np.array([table.starts[row].toordinal() for row in rows] if table.period else [])
    shares = Estimates(*(part[rows] for part in table.shares))
    marks = are_marked(table)[rows]
    return Panel(title, classes, labels, days, table.sizes[rows], shares, table.have_basis[rows], marks)


def _of_all_groups(table: SharesTable, classes: dict[int, str]) -> Panel:
    """Add up each period's rows. That gives no intervals, and counts as checked if most of its texts are."""
    days, firsts = np.unique([start.toordinal() for start in table.starts], return_index=True)
    sizes = np.add.reduceat(table.sizes, firsts)
    values = np.add.reduceat(table.sizes[:, None] * table.shares.values, firsts) / sizes[:, None]
    have_basis = np.add.reduceat(table.sizes * table.have_basis, firsts) > sizes / 2
    shares = Estimates(values, values * np.nan, values * np.nan)
    labels = [period_name(table, row) for row in firsts]
    return Panel(ALL_TEXTS, classes, labels, days, sizes, shares, have_basis, np.zeros(values.shape, bool))


def group_name(table: SharesTable, row: int) -> str:
    group = table.groups[row]
    return (key_text(tuple(map(cell_text, group))) or "(blank)") if group else ALL_TEXTS


def period_name(table: SharesTable, row: int) -> str:
    start: date = table.starts[row]
    return start.strftime(_PERIOD_NAMES.get(table.period or "", f"Q{(start.month + 2) // 3} %Y"))
