"""A grid file: axes of configs or of a flag's values, and seeds."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from llp_lightning._utils.errors import InputError, listed, option, require

Cell = dict[str, str]


@dataclass
class Axis:
    """One direction of a grid.

    Each value goes into the ``{}`` of the path ``config``, or is given to the setting ``flag``. With neither, the
    values only label the results.
    """

    values: list[str]
    config: str | None = None
    flag: str | None = None


@dataclass
class Grid:
    """The content of a grid file. Its paths are relative to that file.

    Attributes:
        axes: Every combination of their values is a cell. Later ones override earlier ones.
        settings: Flags for every run.
        columns: The axis that goes across the table.
        curve: The axis to draw the metric against.
        published: A CSV of figures, with a column for each axis that tells them apart, and one for the metric.
        compare_with: Values to look figures up by, in place of the cell's own.
    """

    axes: dict[str, Axis]
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    settings: dict[str, str] = field(default_factory=dict)
    metric: str = "test_f1"
    columns: str | None = None
    curve: str | None = None
    published: str | None = None
    compare_with: dict[str, str] = field(default_factory=dict)

    @property
    def cells(self) -> list[Cell]:
        return [
            dict(zip(self.axes, values, strict=True)) for values in product(*(a.values for a in self.axes.values()))
        ]

    def flags(self, cell: Cell, seed: int, folder: Path) -> list[str]:
        """Return the arguments of ``lightning fit`` for one cell and one seed."""
        axes = [(self.axes[name], value) for name, value in cell.items()]
        configs = [f"--config={folder / axis.config.format(value)}" for axis, value in axes if axis.config]
        settings = (
            self.settings | {axis.flag: value for axis, value in axes if axis.flag} | {"seed_everything": str(seed)}
        )
        return [*configs, *(f"--{name}={value}" for name, value in settings.items())]

    def restrict(self, choice: str) -> None:
        """Apply ``AXIS=A,B`` or ``seed=0``."""
        name, _, values = choice.partition("=")
        chosen = values.split(",")
        if name == "seed":
            require(all(value.isdigit() for value in chosen), f"{option('only', choice)}: a seed is a whole number.")
            self.seeds = [int(value) for value in chosen]
            return
        require(name in self.axes, f"{option('only', choice)}: the axes are {listed([*self.axes, 'seed'])}.")
        known = self.axes[name].values
        require(set(chosen) <= set(known), f"{option('only', choice)}: {name} takes {listed(known, 20)}.")
        self.axes[name].values = chosen

    def published_figures(self, folder: Path) -> list[str | None]:
        """Return each cell's published figure as it was printed, or None."""
        rows = []
        if self.published:
            require(
                (folder / self.published).is_file(), f"The published figures {folder / self.published} do not exist."
            )
            with (folder / self.published).open(newline="", encoding="utf-8") as file:
                rows = list(csv.DictReader(file))

        def figure(cell: Cell) -> str | None:
            matching = [row for row in rows if all(row.get(name, value) == value for name, value in cell.items())]
            return matching[0].get(self.metric) if len(matching) == 1 else None

        return [figure(cell | self.compare_with) for cell in self.cells]


def parse_grid(layers: Sequence[Mapping[str, Any]], name: str) -> Grid:
    """Check a grid file. ``layers`` are its content and that of the files that it extends."""
    try:
        grid: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Grid), *map(dict, layers)))
    except (OmegaConfBaseException, TypeError) as error:
        raise InputError(
            f"{name} is not a grid: {str(error).splitlines()[0]}. It needs `axes` with `values`."
        ) from error
    for key in (grid.columns, grid.curve):
        require(key is None or key in grid.axes, f"{name} has no axis {key!r}. Its axes are {listed(grid.axes)}.")
    require(grid.cells and grid.seeds, f"{name} has no runs. Give it a seed, and each axis a value.")
    return grid
