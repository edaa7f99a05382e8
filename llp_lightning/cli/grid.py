"""``lightning grid``: a grid of configs over seeds, with its table and its curves."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.staging import check_writable, staged
from llp_lightning.cli import trials
from llp_lightning.cli.shortcuts import overridden
from llp_lightning.cli.studies.grids import Cell, Grid, parse_grid
from llp_lightning.cli.studies.results import CellResult, results_table
from llp_lightning.cli.studies.trials import Trial, require_no_failures, run_trials
from llp_lightning.training.config.files import fill_in, read_layers


def run(command: str, arguments: list[str]) -> None:
    parser = trials.study_parser(
        command,
        "Run what is not finished of a grid, and print its table.",
        "a grid file, such as those in experiments/grids",
    )
    parser.add_argument(
        "--only", metavar="AXIS=A,B", nargs="+", action="extend", default=[], help="some cells or seeds"
    )
    parser.add_argument("--shard", metavar="I/N", help="run only part I of N, from 1; by default a SLURM array's task")
    parser.add_argument("--no-run", action="store_true", help="only show what is finished")
    flags, extra = parser.parse_known_args(arguments)
    layers = read_layers([flags.file])
    grid = parse_grid(fill_in(layers, layers), str(flags.file))
    for choice in flags.only:
        grid.restrict(choice)
    out = flags.out or Path("results", flags.file.stem)
    check_writable(out / "table.md")
    published = grid.published_figures(flags.file.parent)
    by_cell = [[_trial(grid, cell, seed, flags.file.parent, extra, out) for seed in grid.seeds] for cell in grid.cells]
    part, parts = _shard(flags.shard)
    ours = [] if flags.no_run else [trial for seeds in by_cell for trial in seeds][part::parts]
    failures = run_trials(ours, trials.fit, grid.metric)
    results = [
        CellResult(cell, grid.metric, [trial.outcome for trial in seeds], figure)
        for cell, seeds, figure in zip(grid.cells, by_cell, published, strict=True)
    ]
    table = results_table(grid, results)
    if extra:
        table += f" Every run had the flags `{' '.join(extra)}`."
    print(table)
    with staged(out / "table.md") as draft:
        draft.write_text(table + "\n", encoding="utf-8")
    if grid.curve and any(result.values for result in results):
        from llp_lightning.cli.studies.plots import draw_curves

        with staged(out / "curves.png") as draft:
            draw_curves(grid, grid.curve, results, draft)
        say(f"Drew {out / 'curves.png'}.")
    trials.suggest_syncing(ours)
    require_no_failures(failures)


def _trial(grid: Grid, cell: Cell, seed: int, folder: Path, extra: list[str], out: Path) -> Trial:
    title = " ".join(f"{name}={value}" for name, value in (cell | {"seed": str(seed)}).items())
    name = "+".join(quote(value, safe="") for value in cell.values())
    return trials.make_trial(
        title, overridden(grid.flags(cell, seed, folder), extra), out / "runs" / name / f"seed{seed}"
    )


def _shard(given: str | None) -> tuple[int, int]:
    """Return this part's number from 0, and the number of parts."""
    if given is None:
        defaults = {"ID": 0, "MIN": 0, "STEP": 1, "COUNT": 1}
        task, first, step, count = (int(os.environ.get(f"SLURM_ARRAY_TASK_{k}", v)) for k, v in defaults.items())
        require((task - first) // step < count, "The SLURM array has gaps. Use a plain range, or pass --shard I/N.")
        return (task - first) // step, count
    found = re.fullmatch(r"(\d+)/(\d+)", given)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard {given} is no part of a whole. Write it as 1/4, 2/4, 3/4 or 4/4.")
    return int(found[1]) - 1, int(found[2])
