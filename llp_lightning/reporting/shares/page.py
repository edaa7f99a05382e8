"""The shares as one page that needs no network and runs no script."""

import math
from typing import Any

import numpy as np

from llp_lightning.reporting.shares import panels
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.templating import render
from llp_lightning.reporting.wording import wording_of

_CHANGES_SHOWN = 5
_MOST_ROWS = 2000
# A chart's size, in the units of its SVG.
_WIDTH, _HEIGHT = 150, 80


def shares_page(table: SharesTable) -> str:
    shown, left_out = panels.panels_of(table)
    classes = panels.shown_classes(table)
    return render(
        "shares.html",
        table=table,
        wording=wording_of(table.model.task),
        panels=panels,
        changes=panels.real_changes(table, _CHANGES_SHOWN),
        are_real=panels.are_real(table),
        shown=shown,
        left_out=left_out,
        classes=classes,
        chart=_chart,
        rows=range(min(len(table.sizes), _MOST_ROWS)),
    )


def _chart(table: SharesTable, panel: panels.Panel, number: int) -> dict[str, Any]:
    """Lay out one class's line and band. Every group's chart of a class has the same axis."""
    values, low, high = table.shares if table.has_intervals else [table.shares.values] * 3
    steps = 10 if high[:, number].max() > 0.1 else 50
    top = max(1, math.ceil(steps * high[:, number].max())) / steps
    days = np.array([table.starts[row].toordinal() for row in panel.rows])
    across = _WIDTH * (days - days[0]) / np.ptp(days) if len(days) > 1 else np.array([_WIDTH / 2])

    def places(shares: np.ndarray) -> list[list[float]]:
        return np.c_[across, _HEIGHT * (1 - shares[panel.rows, number] / top)].round(1).tolist()

    return {"ticks": [0, top / 2, top], "line": places(values), "band": places(low) + places(high)[::-1]}
