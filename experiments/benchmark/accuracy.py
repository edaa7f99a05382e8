"""The accuracy suite: each data set in fixed bags of each size, over seeds. A finished cell is kept under ``--out``."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import xxhash

from experiments.benchmark.accuracy_report import draw, gaps, our_scores, table
from experiments.benchmark.findings import Findings
from experiments.benchmark.scores import Cell
from experiments.benchmark.sets import NATURAL_BAGS, RANDOM_BAGS, UNSEEN_GROUPS, natural_bags
from experiments.benchmark.settings import Settings, kept_result
from experiments.benchmark.timing import DEVICE, VECTOR_PRECISION
from llp_lightning.data import SimulatedDataModule
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.modules import LLPModule


def run(settings: Settings) -> Findings:
    known = [*NATURAL_BAGS, *RANDOM_BAGS]
    if unknown := set(settings.sets or []) - set(known):
        raise SystemExit(f"There is no data set {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    results = pd.DataFrame([row for name in settings.sets or known for row in _results(settings, name)])
    if not settings.rivals:
        return {"ours": our_scores(results)}
    draw(results, settings.out / "accuracy.png")
    return {"accuracy": table(results), "accuracy-gaps": gaps(results)}


def _results(settings: Settings, name: str) -> Iterator[dict[str, Any]]:
    encoder, precision = settings.encoder or DEFAULT_ENCODER, settings.precision or VECTOR_PRECISION
    module = LLPModule(encoder=encoder, pooling=settings.pooling)
    variant = f"{xxhash.xxh32_hexdigest(encoder.encode())}-{settings.pooling}-{precision}"

    def cell(size: int | None, seed: int) -> Cell:
        data: SimulatedDataModule = (
            RANDOM_BAGS[name](bag_size=size, seed=seed) if size else natural_bags(name, settings.out, seed=seed)
        )
        module.assemble(data.classes)
        module.to(DEVICE).vector_precision = precision
        return Cell(data, module)

    def kept(part: str, size: int | None, seed: int) -> dict[str, float]:
        path = settings.cell("accuracy", f"{variant}-{name}-{size}-{seed}-{part}")
        return kept_result(path, lambda: getattr(cell(size, seed), part)())

    sizes = settings.bags if name in RANDOM_BAGS else [None]
    for size in sizes:
        for seed in range(settings.repeats):
            scores = kept("ours", size, seed)
            if settings.rivals:
                # The ceiling depends on the seed only where that draws the split.
                scores |= kept("rivals", size, seed) | kept("ceiling", sizes[0], seed * (name in UNSEEN_GROUPS))
            yield {"data": name, "bags": size or "real", "seed": seed, **scores}
