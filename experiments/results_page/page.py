"""Fill in the page. A table stands between a comment with its name and the comment ``end``."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from experiments.benchmark.findings import Table
from experiments.results_page.grid_tables import across, cells_run, finetuned
from experiments.results_page.headline import headline
from experiments.results_page.stored import Results

PAGE = Path(__file__).parents[2] / "docs/results.md"
_PLACE = re.compile(r"(<!-- (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_FINETUNED = ("llp_paper", "lops_tiny", "lops_distilbert")


def with_tables(page: str, results: Results) -> str:
    names = [place[2] for place in _PLACE.finditer(page)]
    summaries: dict[str, Callable[[Results], Table]] = {
        "headline": headline,
        "cells": cells_run,
        "origins": partial(_origins, names),
    }

    def table(name: str) -> Table:
        if name in summaries:
            return summaries[name](results)
        if (results.folder / f"{name}.csv").exists():
            return (finetuned if name in _FINETUNED else across)(results, name)
        return results.table(name)[0]

    return _PLACE.sub(lambda place: f"{place[1]}\n{_unpadded(table(place[2]))}\n\n{place[3]}", page)


def _origins(names: list[str], results: Results) -> Table:
    """A row for each command, with the commits and the hardware that it ran on."""
    rows = []
    for name in names:
        if (results.folder / f"{name}.csv").exists():
            runs = results.runs(name)
            commits, machines = ("; ".join(sorted(set(runs[column]))) for column in ("commit", "hardware"))
            rows.append((name, f"lightning grid experiments/grids/{name}.yaml", commits, machines))
        elif (results.folder / f"{name}.json").exists():
            origin = results.table(name)[1]
            rows.append((name, origin["command"], origin["commit"], origin["hardware"]))
    files = {path.stem: f"[{path.stem}](../experiments/results/{path.name})" for path in results.folder.iterdir()}
    return Table(["file", "command", "commit", "hardware"], [[files[n], f"`{line}`", *rest] for n, line, *rest in rows])


def _unpadded(table: Table) -> str:
    """Without the padding, one changed cell changes one line."""
    return re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", str(table)))
