"""What a table of shares shows, and how far to believe it, in the words of the page, the workbook and the command."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.errors import counted, in_prose
from llp_lightning.io.table import without_clashes
from llp_lightning.reporting.shares.panels import ALL_TEXTS, group_name, period_name
from llp_lightning.reporting.shares.table import Changes, SharesTable
from llp_lightning.reporting.verdict import Answer

_LEADING = 5


class Finding(NamedTuple):
    """One class's trend, or its change from one period to the next, at a ``place`` among some ``changes``."""

    changes: Changes
    place: int
    number: int
    is_trend: bool

    @property
    def evidence(self) -> float:
        return float(np.nan_to_num(self.changes.evidence[self.place, self.number], nan=-1))

    @property
    def is_marked(self) -> bool:
        return bool(self.changes.are_marked[self.place, self.number])

    @property
    def is_overall(self) -> bool:
        return bool(self.changes.are_overall[self.place])

    @property
    def rows(self) -> tuple[int, int]:
        return self.changes.firsts[self.place], self.changes.lasts[self.place]

    @property
    def change(self) -> list[float]:
        """Its size, and the ends of its interval."""
        return [float(part[self.place, self.number]) for part in self.changes.estimates]


def findings_of(table: SharesTable, with_every_trend: bool = False) -> list[Finding]:
    """Return the marked trends and changes, those with the most evidence first."""
    if table.changes is None or table.trends is None:
        return []
    tested = table.verdict.wording.telling_classes(table.model.classes)
    is_wanted = table.trends.are_marked | (with_every_trend & np.isin(range(len(table.model.classes)), tested))
    found = [Finding(table.trends, place, number, True) for place, number in np.argwhere(is_wanted).tolist()]
    changes = table.changes
    found += [Finding(changes, place, number, False) for place, number in np.argwhere(changes.are_marked).tolist()]
    return sorted(found, key=lambda finding: (not finding.is_marked, -finding.evidence))


def class_name(table: SharesTable, number: int) -> str:
    return table.verdict.wording.share_names(table.model.classes, [number])[number]


def whose(table: SharesTable, finding: Finding) -> str:
    return ALL_TEXTS if finding.is_overall else group_name(table, finding.rows[1])


def leading_sentences(table: SharesTable) -> list[str]:
    """Describe the few findings with the most evidence. Without periods there is nothing to say."""
    if table.changes is None:
        return []
    if found := findings_of(table):
        more = [f"And {len(found) - _LEADING:,} more, with less evidence."] if len(found) > _LEADING else []
        return [*(_sentence(table, finding) for finding in found[:_LEADING]), *more]
    if np.isnan(table.changes.estimates.values).all():
        return [f"No group has texts in more than one {table.period}, so there is nothing to compare."]
    if np.isnan(table.changes.evidence).all():
        return ["No change can be confirmed, as the rows to compare have no intervals."]
    among = "Among the rows that have intervals, nothing" if table.withheld else "Nothing"
    return [f"{among} rose or fell by more than chance explains. A small change may not show."]


def _sentence(table: SharesTable, finding: Finding) -> str:
    wording = table.verdict.wording
    first, last = (period_name(table, row) for row in finding.rows)
    change, *ends = finding.change
    before = finding.changes.before[finding.place, finding.number]
    start, end = (wording.shown_share(share) for share in np.clip([before, before + change], 0, 1))
    least, largest = map(wording.shown_gap, sorted(map(abs, ends)))
    where = [whose(table, finding)] if table.groups[0] else []
    when = f"{first} to {last}" if finding.is_trend else last
    return (
        f"{', '.join([when, *where])}: {class_name(table, finding.number)} {'rose' if change > 0 else 'fell'} from "
        f"{start} to {end}{', along its trend line' if finding.is_trend else ''}. The true change is between "
        f"{least} and {largest} points."
    )


def table_of_changes(table: SharesTable) -> tuple[list[str], list[str | None], list[list[Any]]]:
    """Return the header, the Arrow types and the rows of a table with every trend and each marked change."""
    task, keys = table.model.task, table.key_columns[:-1]
    added = ["class", "kind", "from", "to", "change", "change_low", "change_high", "marked"]
    rows = [
        [
            *([None] * len(keys) if finding.is_overall else table.groups[finding.rows[1]]),
            class_name(table, finding.number),
            "trend" if finding.is_trend else "step",
            *(table.starts[row] for row in finding.rows),
            *(None if np.isnan(end) else round(task.as_stated(end) - task.as_stated(0), 4) for end in finding.change),
            finding.is_marked,
        ]
        for finding in findings_of(table, with_every_trend=True)
    ]
    header = [*without_clashes(keys, added), *added]
    return header, ["float64" if name in added[4:7] else None for name in header], rows


def heading(table: SharesTable) -> str:
    by = [*table.key_columns[: -1 if table.period else None], *([table.period] if table.period else [])]
    what = f"{table.verdict.wording.group_numbers.capitalize()} of {counted(int(table.sizes.sum()), 'text')}"
    return f"{what}, by {' and '.join(by)}" if by else what


def answer_on_figures(table: SharesTable) -> Answer:
    """Say whether this table's figures can be used, and what stands behind them."""
    rows = Counter(table.bases)
    if not table.have_basis.any():
        return Answer("bad", "Not without an audit.", f"{table.withheld} These estimates may be far off.")
    behind = {
        "groups": "groups with known shares, which the model never saw",
        "audit": f"{counted(table.audited, 'label')} that a person gave to random texts of this table",
    }
    checked = (
        f"These are a model's estimates, checked by {in_prose([what for basis, what in behind.items() if rows[basis]])}"
        ". An interval holds the true value nine times in ten."
    )
    if rows["audit"]:
        checked += " The labels correct the model, so their intervals hold for a poor model and for new topics too."
    if not table.withheld:
        return Answer("good", "Yes, with their intervals.", checked)
    return Answer("", "Only those with an interval.", f"{checked} {table.withheld} Those may be far off.")


def audit_advice(table: SharesTable) -> str:
    """Say which audit would give the missing intervals, if any are missing."""
    if not table.withheld:
        return ""
    spread = f", and spreads them over the {table.period}s" if table.period else ""
    return (
        f"To get the missing intervals, label {counted(table.audit_size, 'text')} of this whole table. The command "
        f"`lightning audit MODEL TEXTS --out audit.xlsx --size {table.audit_size}` draws them{spread}. Then pass the "
        "sheet to `lightning shares --audit`."
    )


def all_warnings(table: SharesTable, of_this_run: Sequence[str]) -> list[str]:
    """Return the warnings that the two answers have not given already, with those of the model's fit."""
    answered = {table.withheld, table.verdict.answer.reason}
    of_the_fit = [f"When the model was fitted: {warning}" for warning in table.verdict.warnings]
    return [*(warning for warning in of_this_run if warning not in answered), *of_the_fit]
