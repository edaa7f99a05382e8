"""Pictures of a grid's curves and of a sweep."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from llp_lightning.cli.studies.grids import Grid
from llp_lightning.cli.studies.results import CellResult
from llp_lightning.cli.studies.sweeps import Point, title_of

# The most ticks or curves that a panel shows one by one.
_FEW = 8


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
    has_map = len(names) == 2
    figure = Figure((4.4 * (len(names) + has_map), 3.8), layout="constrained")
    panels = list(figure.subplots(1, len(names) + has_map, squeeze=False)[0])
    if has_map:
        axes = panels.pop(0)
        x, y = _places(points, names[0], axes, "x"), _places(points, names[1], axes, "y")
        figure.colorbar(axes.scatter(x, y, c=list(scores), s=160), label=metric)
        _ring(axes, x[best], y[best])
    for name, axes in zip(names, panels, strict=True):
        x, y = _places(points, name, axes, "x"), np.array(scores)
        curves = _curves(points, [other for other in names if other != name])
        if len(curves) > min(_FEW, len(points) - 1):
            axes.scatter(x, y)
        else:
            for label, runs in curves.items():
                ordered = sorted(runs, key=x.__getitem__)
                axes.plot(x[ordered], y[ordered], marker="o", label=label)
            if len(curves) > 1:
                axes.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        axes.set_ylabel(metric)
        _ring(axes, x[best], y[best])
    figure.savefig(path, dpi=110)


def _curves(points: Sequence[Point], fixed: Sequence[str]) -> dict[str, list[int]]:
    """Group the runs that agree in the parameters ``fixed``, under their values of those."""
    curves: dict[str, list[int]] = {}
    for run, point in enumerate(points):
        curves.setdefault(title_of({name: point[name] for name in fixed}), []).append(run)
    return curves


def _places(points: Sequence[Point], name: str, axes: Axes, direction: str) -> np.ndarray:
    """Set up an axis for a parameter, and return each run's place on it.

    A few round values get a tick each, and several orders of magnitude a log scale.
    """
    values = [point[name] for point in points]
    are_numbers = all(isinstance(value, int | float) for value in values)
    ticks = list(dict.fromkeys(map(str, sorted(values) if are_numbers else values)))
    axes.set(**{f"{direction}label": name})
    if not are_numbers or (len(ticks) <= _FEW and all(value == round(value, 8) for value in values)):
        axes.set(**{f"{direction}ticks": range(len(ticks)), f"{direction}ticklabels": ticks})
        return np.array([ticks.index(str(value)) for value in values])
    if min(values) > 0 and np.ptp(np.log10(values)) > 1:
        axes.set(**{f"{direction}scale": "log"})
    return np.array(values)


def _ring(axes: Axes, x: float, y: float) -> None:
    axes.scatter(x, y, s=320, facecolors="none", edgecolors="crimson", linewidths=2)
    axes.margins(0.12)
