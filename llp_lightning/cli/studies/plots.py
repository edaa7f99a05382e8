"""Pictures of a grid's curves and of a sweep."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from llp_lightning.cli.studies.grids import Grid
from llp_lightning.cli.studies.results import CellResult
from llp_lightning.cli.studies.sweeps import Point


def draw_curves(grid: Grid, along: str, results: Sequence[CellResult], path: Path) -> None:
    """Draw the metric against the axis ``along``, with a line for each value of ``grid.columns``.

    Each combination of the other axes gets a panel.
    """
    lines = grid.columns if grid.columns != along else None
    others = [name for name, axis in grid.axes.items() if len(axis.values) > 1 and name not in (along, lines)]
    panels: dict[str, dict[str, list[CellResult]]] = {}
    for result in results:
        if result.values:
            panel = panels.setdefault(", ".join([*(result.cell[name] for name in others), *result.supervision]), {})
            panel.setdefault(result.cell[lines] if lines else "", []).append(result)
    across = min(3, len(panels))
    down = -(-len(panels) // across)
    figure = Figure((4.6 * across, 3.4 * down), layout="constrained")
    ticks = grid.axes[along].values
    for place, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, place, title=title, xlabel=along, ylabel=f"{grid.metric} (%)")
        for label, line in panel.items():
            places = [ticks.index(result.cell[along]) for result in line]
            axes.errorbar(
                places, [r.mean for r in line], [r.deviation for r in line], marker="o", capsize=3, label=label
            )
        axes.set_xticks(range(len(ticks)), ticks)
        axes.grid(alpha=0.3)
        if lines and place == 1:
            axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def draw_sweep(points: Sequence[Point], scores: Sequence[float], best: int, metric: str, path: Path) -> None:
    """Draw the metric against each parameter that varies, and ring the best run. Two parameters also get a map."""
    names = [name for name in points[0] if len({str(point[name]) for point in points}) > 1] or list(points[0])[:1]
    pairs = [(name, metric) for name in names]
    if len(names) == 2:
        pairs.insert(0, (names[0], names[1]))
    columns: dict[str, Any] = {name: [point[name] for point in points] for name in names} | {metric: list(scores)}
    figure = Figure((4.4 * len(pairs), 3.5), layout="constrained")
    for place, (across, up) in enumerate(pairs, 1):
        axes = figure.add_subplot(1, len(pairs), place, xlabel=across, ylabel=up)
        x = _axis_values(columns[across], axes.set_xscale)
        y = columns[up] if up == metric else _axis_values(columns[up], axes.set_yscale)
        dots = axes.scatter(x, y, c=list(scores), s=40 if up == metric else 160)
        axes.scatter(x[best], y[best], s=320, facecolors="none", edgecolors="crimson", linewidths=2)
        axes.margins(0.12)
        if up != metric:
            figure.colorbar(dots, label=metric)
    figure.savefig(path, dpi=110)


def _axis_values(values: list[Any], set_scale: Any) -> list[Any]:
    """Prepare values for an axis: a tick for each of a few, and a log scale for several orders of magnitude."""
    if len(set(map(str, values))) <= 8 or not all(isinstance(value, int | float) for value in values):
        return list(map(str, values))
    if min(values) > 0 and np.ptp(np.log10(values)) > 1:
        set_scale("log")
    return values
