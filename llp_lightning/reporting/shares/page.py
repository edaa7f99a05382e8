"""The shares as one page that needs no network and runs no script."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from llp_lightning.reporting.shares import findings, panels
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.templating import render

_MOST_ROWS = 2000
_MOST_TRENDS = 60
# A chart's size, in the units of its SVG.
_WIDTH, _HEIGHT = 150, 80


def shares_page(table: SharesTable, warnings: Sequence[str]) -> str:
    shown, left_out = panels.panels_of(table)
    classes = panels.shown_classes(table)
    return render(
        "shares.html",
        table=table,
        wording=table.verdict.wording,
        panels=panels,
        findings=findings,
        warnings=findings.all_warnings(table, warnings),
        trends=range(min(len(table.trends.firsts), _MOST_TRENDS) if table.trends else 0),
        tested=[number for number in table.verdict.wording.telling_classes(table.model.classes) if number in classes],
        are_marked=panels.are_marked(table),
        shown=shown,
        left_out=left_out,
        classes=classes,
        chart=_chart,
        rows=range(min(len(table.sizes), _MOST_ROWS)),
    )


def _chart(panel: panels.Panel, number: int) -> dict[str, Any]:
    """Lay out one class's line, and a band wherever it has intervals."""
    highest = np.fmax(panel.shares.values, panel.shares.high)[:, number].max()
    steps = 10 if highest > 0.1 else 50
    top = max(1, math.ceil(steps * highest - 1e-9)) / steps
    days = panel.days
    across = _WIDTH * (days - days[0]) / np.ptp(days) if len(days) > 1 else np.array([_WIDTH / 2])
    line, low, high = (np.c_[across, _HEIGHT * (1 - part[:, number] / top)].round(1) for part in panel.shares)
    runs = groupby(range(len(days)), lambda point: np.isnan(low[point, 1]))
    spans = [list(points) for is_missing, points in runs if not is_missing]
    bands = [np.r_[low[points], high[points][::-1]].tolist() for points in spans]
    return {"ticks": [0, top / 2, top], "line": line.tolist(), "bands": bands}
