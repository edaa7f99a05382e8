"""The accuracy suite's table, means and plot, from a row for each cell and seed."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.benchmark.findings import TITLES, Table

_LINES = {"ours": ("llp-lightning", "#0b66c3"), "dllp": ("DLLP", "#d9822b"), "copy": ("copying the shares", "#999999")}


def _means(results: pd.DataFrame) -> pd.DataFrame:
    cells = results.groupby(["data", "bags"], sort=False)
    means = cells.mean().assign(deviation=cells["ours"].std()).reset_index()
    return means.assign(gap=means["ceiling"] - means["ours"])


def table(results: pd.DataFrame) -> Table:
    rows = [
        [
            TITLES.get(cell.data, cell.data),
            str(cell.bags),
            f"{cell.ours:.1f}" + ("" if pd.isna(cell.deviation) else f" ± {cell.deviation:.1f}"),
            *(f"{value:.1f}" for value in (cell.ceiling, cell.gap, cell.dllp, cell.copy, cell.calibration)),
        ]
        for cell in _means(results).itertuples()
    ]
    return Table(["data", "groups", "ours", "true labels", "gap", "DLLP", "copy", "ECE"], rows)


def our_scores(results: pd.DataFrame) -> str:
    means = results.groupby(["data", "bags"], sort=False)["ours"].mean()
    rows = [[TITLES[data], str(bags), f"{score:.1f}"] for (data, bags), score in means.items()]
    return f"{Table(['data', 'groups', 'ours'], rows)}\n\nThe mean is {means.mean():.2f}."


def gaps(results: pd.DataFrame) -> Table:
    """The means over the data sets but Banking77, for each kind of groups."""
    means = _means(results).query("data != 'banking77'").groupby("bags", sort=False)
    columns = ["ours", "ceiling", "gap", "dllp"]
    rows = [[str(bags), *(f"{value:.1f}" for value in cells[columns].mean())] for bags, cells in means]
    return Table(["groups", "ours", "true labels", "gap", "DLLP"], rows)


def draw(results: pd.DataFrame, path: Path) -> None:
    panels = list(_means(results).query("bags != 'real'").groupby("data", sort=False))
    if not panels:
        return
    figure = Figure((max(7.0, 2.3 * len(panels)), 3.2), layout="constrained")
    for (name, cells), axes in zip(panels, figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], strict=True):
        sizes = cells["bags"].astype(str)
        axes.axhline(cells["ceiling"].iloc[0], color="black", linestyle="--", linewidth=1, label="with true labels")
        for column, (label, color) in _LINES.items():
            axes.plot(sizes, cells[column], marker="o", markersize=4, color=color, label=label)
        axes.set(title=TITLES[name], xlabel="texts a group", ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
    figure.axes[0].set_ylabel("weighted F1 on unseen texts")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
