"""What the command line tells each part."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from unittest.mock import patch

import pandas as pd

import llp_lightning as llp
from experiments.benchmark.findings import TITLES, Findings, Table


@dataclass(frozen=True)
class Settings:
    scratch: Path
    out: Path = Path("results/benchmark")
    encoder: str | None = None
    repeats: int = 3
    scale: float = 1.0
    pooling: Literal["mean", "cls"] = "mean"
    precision: str | None = None
    rivals: bool = True
    peer_python: Path | None = None
    sets: Sequence[str] | None = None
    bags: Sequence[int] = (16, 32, 128, 512)
    commit: str | None = None

    def cell(self, part: str, name: str) -> Path:
        """Where one result of a part is kept. Another commit has its own."""
        return self.out / "cells" / str(self.commit) / f"{part}-{Path(self.encoder or 'default').name}" / f"{name}.json"

    def fit(self, texts: Any, **evidence: Any) -> "llp.TextClassifier":
        """Fit with the defaults and this run's encoder, and write no report."""
        return llp.fit(texts, encoder=self.encoder, settings={"save_model": False}, **evidence)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @contextmanager
    def empty_cache(self) -> Iterator[None]:
        with TemporaryDirectory(dir=self.scratch) as folder, patch.dict(os.environ, LLP_LIGHTNING_CACHE=folder):
            yield


def kept_result(path: Path, compute: Callable[[], Any]) -> Any:
    """Computed once, so that a long run can be resumed, or shared among processes."""
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
        print(path.stem, result, file=sys.stderr, flush=True)
    return json.loads(path.read_text())


#: For each kind of a part's results, what measures one, and the arguments of each.
Kinds = dict[str, tuple[Callable[..., dict[str, float]], list[tuple[Any, ...]]]]


def tables_of(settings: Settings, part: str, kinds: Kinds) -> Findings:
    """Measure the kinds that ``settings.sets`` names, or all, and return a table for each."""
    tables = {}
    for kind in settings.sets or kinds:
        measure, cases = kinds[kind]
        cells = [settings.cell(part, "-".join(map(str, (kind, *case)))) for case in cases]
        scores = [kept_result(cell, partial(measure, settings, *case)) for cell, case in zip(cells, cases, strict=True)]
        titles = [", ".join(str(TITLES.get(value, value)) for value in case) for case in cases]
        tables[f"{part}-{kind}"] = Table.of_scores("data", pd.DataFrame(scores, titles))
    return tables


def over_seeds(measure: Callable[..., dict[str, float]]) -> Callable[..., dict[str, float]]:
    """Make a measure whose last argument is a seed give its means over ``settings.repeats`` seeds."""

    def means(settings: Settings, *case: Any) -> dict[str, float]:
        return pd.DataFrame(measure(settings, *case, seed) for seed in range(settings.repeats)).mean().to_dict()

    return means
