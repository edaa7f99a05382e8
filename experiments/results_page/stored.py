"""The results that the repository keeps: JSON for a table of the benchmark or of a sweep, and CSV for a grid."""

import json
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from experiments.benchmark.findings import Table, read_table, write_table
from llp_lightning._utils.errors import InputError, counted
from llp_lightning.cli.studies.grids import Grid, parse_grid
from llp_lightning.cli.studies.sweeps import read_sweep, title_of
from llp_lightning.training.config.files import read_layers

_EXPERIMENTS = Path(__file__).parents[1]
KEPT, _GRIDS, _SWEEPS = _EXPERIMENTS / "results", _EXPERIMENTS / "grids", _EXPERIMENTS / "sweeps"


def grid_named(name: str) -> Grid:
    return parse_grid(read_layers([_GRIDS / f"{name}.yaml"]), name)


@dataclass(frozen=True)
class Results:
    folder: Path

    def table(self, name: str) -> tuple[Table, dict[str, Any]]:
        return read_table(self.folder / f"{name}.json")

    def runs(self, name: str) -> pd.DataFrame:
        """Return a row for each run of a grid, with its ``score`` in percent and any ``published`` one."""
        grid, runs = grid_named(name), self._read_runs(name)
        cells = pd.DataFrame(grid.cells).assign(published=grid.published_figures(_GRIDS))
        return runs.astype({"score": float}).merge(cells, how="left").fillna({"published": ""})

    def _read_runs(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / f"{name}.csv", dtype=str, keep_default_na=False)

    def take_in(self, source: Path, page: str, figures: Path) -> Iterator[Path]:
        """Keep what the page shows of a folder's results, and yield the files that were written."""
        tables = [path for path in sorted(source.glob("benchmark/tables/*.json")) if f"<!-- {path.stem} -->" in page]
        for path in tables:
            _check_nothing_is_lost(path, self.folder / path.name)
        for path in tables:
            yield Path(shutil.copy(path, self.folder))
        for path in sorted(source.glob("benchmark/*.png")):
            if f"]({path.name})" in page:
                yield Path(shutil.copy(path, figures))
        for name in sorted(path.stem for path in _GRIDS.glob("*.yaml")):
            if new := list(_finished_runs(source / name, grid_named(name))):
                yield self._add_runs(name, pd.DataFrame(new))
        for name in sorted(path.stem for path in _SWEEPS.glob("*.yaml")):
            if f"<!-- {name} -->" in page and (source / name / "sweep.png").exists():
                write_table(self.folder / f"{name}.json", *_sweep_table(source / name))
                yield self.folder / f"{name}.json"
                yield Path(shutil.copy(source / name / "sweep.png", figures / f"{name}.png"))

    def _add_runs(self, name: str, new: pd.DataFrame) -> Path:
        """A new run replaces one of the same cell, seed and flags."""
        path, keys = self.folder / f"{name}.csv", [*grid_named(name).axes, "flags", "seed"]
        runs = pd.concat([self._read_runs(name), new]) if path.exists() else new
        runs.drop_duplicates(keys, keep="last").sort_values(keys).to_csv(path, index=False, lineterminator="\n")
        return path


def _check_nothing_is_lost(new: Path, kept: Path) -> None:
    """A run without a peer, or on only some data sets, must not replace a whole table."""
    if not kept.exists():
        return
    ours, theirs = read_table(kept)[0], read_table(new)[0]
    lost = [f"the column {name!r}" for name in ours.header if name not in theirs.header]
    if len(theirs.rows) < len(ours.rows):
        lost.append(counted(len(ours.rows) - len(theirs.rows), "row"))
    if lost:
        raise InputError(
            f"{new} lacks {' and '.join(lost)} of {kept}. Measure it again, with its peers and on all its data sets. "
            "To replace the kept table all the same, delete that first."
        )


def _results_in(folder: Path) -> list[dict[str, Any]]:
    """Return the records of a grid's or a sweep's finished runs, the latest last."""
    paths = sorted(folder.glob("runs/**/result.json"), key=lambda found: found.stat().st_mtime)
    return [run for path in paths if "error" not in (run := json.loads(path.read_bytes()))]


def _sweep_table(folder: Path) -> tuple[Table, dict[str, str]]:
    """Lay out a sweep of two parameters. A cell has the test F1, and in brackets the metric that the sweep ranks by."""
    file = _SWEEPS / f"{folder.name}.yaml"
    sweep, runs = read_sweep(file, None, 0), {run["title"]: run for run in _results_in(folder)}
    down, across = sweep.points[0]
    rows: dict[str, dict[str, str]] = {}
    for point in sweep.points:
        metrics = runs[title_of(point)]["metrics"]
        cell = f"{100 * metrics['test_f1']:.1f} ({metrics[sweep.metric]:.3f})"
        rows.setdefault(str(point[down]), {})[f"`{across}` {point[across]}"] = cell
    header = [f"`{down}`", *next(iter(rows.values()))]
    origin = {"command": f"lightning sweep experiments/sweeps/{file.name}"}
    origin |= {key: "; ".join(sorted({run[key] or "" for run in runs.values()})) for key in ("commit", "hardware")}
    return Table(header, [[value, *cells.values()] for value, cells in rows.items()]), origin


def _finished_runs(folder: Path, grid: Grid) -> Iterator[dict[str, str]]:
    for run in _results_in(folder):
        cell = dict(pair.split("=", 1) for pair in run["title"].split())
        # The seed is the last flag that the grid sets itself.
        flags = run["flags"][run["flags"].index(f"--seed_everything={cell['seed']}") + 1 :]
        yield cell | {
            "flags": shlex.join(flags),
            "epochs": str(yaml.safe_load(run["config"])["trainer"]["max_epochs"] or ""),
            "score": f"{100 * run['metrics'][grid.metric]:.2f}",
            "commit": run["commit"] or "",
            "hardware": run["hardware"],
        }
