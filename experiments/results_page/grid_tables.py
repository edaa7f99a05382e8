"""The page's tables of the grids' runs."""

import re

import pandas as pd

from experiments.benchmark.findings import TITLES, Table
from experiments.results_page.stored import Results, grid_named

_NAMES = TITLES | {
    "longformer": "Longformer",
    "roberta": "RoBERTa",
    "bert": "BERT",
    "distilbert": "DistilBERT",
    "bert_tiny": "BERT-Tiny",
    "dllp": "DLLP",
    "llpselfclr": "LLPSelfCLR",
    "tv": "TV\\*",
    "tv_ssc": "TV\\* + SSC",
    "centred": "ours",
    "published": "the paper's",
    "nyt_coarse": "NYT",
    "nyt_fine": "NYT, fine",
    "books": "Books",
    "FinancialPhraseBank": "Financial PhraseBank",
    "RottenTomatoes": "Rotten Tomatoes",
}
# The epochs have a column, and the rest only change how long a run takes.
_UNSHOWN_FLAGS = re.compile(
    r"--(precision|trainer\.max_epochs|trainer\.limit_val_batches|model\.token_budget|model\.activation_checkpointing)"
    r"[= ]\S+"
)


def mean_and_deviation(scores: pd.Series) -> str:
    return f"{scores.mean():.1f}" + (f" ± {scores.std():.1f}" if len(scores) > 1 else "")


def across(results: Results, name: str) -> Table:
    """A grid's runs, laid out as ``lightning grid`` prints them. A cell has any published figure in brackets."""
    grid, runs = grid_named(name), results.runs(name)
    assert grid.columns
    down = [axis for axis in grid.axes if axis != grid.columns and runs[axis].nunique() > 1]
    cells = {
        key: mean_and_deviation(seeds["score"])
        + (f" ({published})" if (published := seeds["published"].iloc[0]) else "")
        for key, seeds in runs.groupby([*down, grid.columns])
    }
    keys = dict.fromkeys(tuple(cell[axis] for axis in down) for cell in grid.cells)
    columns = grid.axes[grid.columns].values
    rows = [[*_named(*key), *(cells.get((*key, column), "") for column in columns)] for key in keys]
    return Table([*down, *_named(*columns)], [row for row in rows if any(row[len(down) :])])


def finetuned(results: Results, name: str) -> Table:
    """A row for each way in which a cell has run, with the flags that set it apart from the paper's."""
    runs = results.runs(name)
    axes = [axis for axis in ("data", "encoder", "method", "selector") if axis in runs]
    runs["flags"] = runs["flags"].map(lambda flags: " ".join(_UNSHOWN_FLAGS.sub("", flags).split()))
    rows = [
        [*_named(*key), str(epochs), flags and f"`{flags}`", mean_and_deviation(seeds["score"]), published]
        for (*key, epochs, flags, published), seeds in runs.astype({"epochs": int}).groupby(
            [*axes, "epochs", "flags", "published"]
        )
    ]
    return Table([*axes, "epochs", "other flags", "ours", "published"], rows)


def cells_run(results: Results) -> Table:
    """Which of the papers' methods have been fine-tuned, on each of their data sets and with each encoder."""
    papers = {
        "LLP": ("llp_paper", ["llp_paper"], "method"),
        "LOPS": ("lops_paper", ["lops_tiny", "lops_distilbert"], "selector"),
    }
    encoders = [*grid_named("llp_paper").axes["encoder"].values, "bert_tiny"]
    rows = []
    for paper, (whole, parts, axis) in papers.items():
        methods = pd.concat(map(results.runs, parts)).groupby(["data", "encoder"])[axis].unique()
        for data in grid_named(whole).axes["data"].values:
            found = [", ".join(_named(*methods.get((data, encoder), ()))) or "–" for encoder in encoders]
            rows.append([paper, *_named(data), *found])
    return Table(["paper", "data", *_named(*encoders)], rows)


def _named(*values: str) -> list[str]:
    return [_NAMES.get(value, value) for value in values]
