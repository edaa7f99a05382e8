"""The results of a grid or a sweep: as a Markdown table, and the settings that made no difference to them."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llp_lightning._utils.markdown import markdown_table
from llp_lightning.cli.studies.grids import Cell, Grid

# From this share of the test texts in one class, a model counts as a constant predictor.
_CONSTANT = 0.99
_SEEDS = ("seed", "seed_everything")


@dataclass(frozen=True)
class CellResult:
    """The runs of one cell. ``outcomes`` has each seed's record or error, and None for one that has not run."""

    cell: Cell
    metric: str
    outcomes: list[dict[str, Any] | None]
    published: str | None = None

    @property
    def finished(self) -> list[dict[str, Any]]:
        return [outcome for outcome in self.outcomes if outcome and self.metric in outcome.get("metrics", {})]

    @property
    def values(self) -> list[float]:
        """The metric of each finished run, in percent."""
        return [100 * outcome["metrics"][self.metric] for outcome in self.finished]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float:
        return statistics.stdev(self.values) if len(self.values) > 1 else 0.0

    @property
    def supervision(self) -> set[str]:
        return {outcome["supervision"] for outcome in self.finished}

    def __str__(self) -> str:
        return f"{self._summary()} ({self.published})" if self.published else self._summary()

    def _summary(self) -> str:
        ran = [outcome for outcome in self.outcomes if outcome]
        if not ran:
            return "not run"
        if not self.values:
            return "failed" if "error" in ran[0] else f"no {self.metric}"
        text = f"{self.mean:.1f}"
        if len(self.values) > 1:
            text += f" ± {self.deviation:.1f}"
        if len(self.values) < len(self.outcomes):
            text += f" [{len(self.values)} of {len(self.outcomes)} seeds]"
        if any(outcome["metrics"].get("test_top_class_share", 0) >= _CONSTANT for outcome in self.finished):
            text += " †"
        return text


def results_table(grid: Grid, results: Sequence[CellResult]) -> str:
    """Return a table with a column for each value of ``grid.columns``, and a row for each of the other cells."""
    varying = [name for name, axis in grid.axes.items() if len(axis.values) > 1 and name != grid.columns]
    rows: dict[tuple[str, ...], list[CellResult]] = {}
    for result in results:
        rows.setdefault(tuple(result.cell[name] for name in varying), []).append(result)
    lines = [
        [*key, " / ".join(sorted(set().union(*(result.supervision for result in row)))), *map(str, row)]
        for key, row in rows.items()
    ]
    across = grid.axes[grid.columns].values if grid.columns else [grid.metric]
    table = markdown_table([*varying, "learnt from", *across], lines)
    fixed = [f"{name} {axis.values[0]}" for name, axis in grid.axes.items() if len(axis.values) == 1]
    notes = [f"{grid.metric} in percent, mean ± sd over the seeds {grid.seeds}{''.join(f'; {f}' for f in fixed)}."]
    if any(result.published for result in results):
        notes.append(f"In brackets, the published figure{''.join(f'; {k} {v}' for k, v in grid.compare_with.items())}.")
    runs = [
        ({**result.cell, "seed": seed}, outcome["metrics"])
        for result in results
        for seed, outcome in zip(grid.seeds, result.outcomes, strict=True)
        if outcome and "metrics" in outcome
    ]
    notes += notes_on_idle_settings(runs)
    if "†" in table:
        notes.append("† A seed gave a constant predictor.")
    return f"{table}\n\n{' '.join(notes)}"


def notes_on_idle_settings(runs: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> list[str]:
    """Name each setting whose values all gave the very same metrics. A run is given as its settings and its metrics.

    >>> notes_on_idle_settings([({"a": a, "b": b}, {"loss": b}) for a in (1, 2) for b in (3, 4)])
    ['a had no effect: runs that differ in it have just the same metrics.']
    """
    are_all_alike = len({repr(metrics) for _, metrics in runs}) == 1
    notes = []
    for name in dict.fromkeys(name for settings, _ in runs for name in settings if not name.endswith(_SEEDS)):
        # The runs that agree in all else. In a random sweep there are none, and only the whole can be judged.
        peers = defaultdict(list)
        for settings, metrics in runs:
            rest = None if are_all_alike else repr({key: value for key, value in settings.items() if key != name})
            peers[rest].append((repr(settings.get(name)), repr(metrics)))
        varied = [group for group in peers.values() if len({value for value, _ in group}) > 1]
        if varied and all(len({metrics for _, metrics in group}) == 1 for group in varied):
            notes.append(f"{name} had no effect: runs that differ in it have just the same metrics.")
    return notes
