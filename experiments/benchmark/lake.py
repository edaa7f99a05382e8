"""Many texts: how many a fit needs, its memory on ten million, a refit's time, and labelling on Ray."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from experiments.benchmark.findings import Findings
from experiments.benchmark.made_up import TWO_LAYERS, tables
from experiments.benchmark.sets import counts_of, whole_table
from experiments.benchmark.settings import Kinds, Settings, tables_of
from experiments.benchmark.timing import command, seconds
from llp_lightning.models.text_model import new_store

Scores = dict[str, float]
_ROWS_A_SHARD = 500_000


def run(settings: Settings) -> Findings:
    curves = [(name, size) for name in ("airline_tweets", "clothing_reviews", "banking77") for size in (32, 256)]
    kinds: Kinds = {
        "curve": (_curve, curves),
        "memory": (_memory, [(10_000_000,)]),
        "refit": (_refit, [(4000,)]),
        "ray": (_ray, [(24_000,)]),
    }
    return tables_of(settings, "lake", kinds)


def _curve(settings: Settings, name: str, size: int) -> Scores:
    """F1 on 1,500 other texts, by ``max_texts``, in random groups of this size."""
    table = whole_table(name).sample(frac=1, random_state=0)
    unseen, seen = table[:1500], table[1500:].assign(group=lambda own: np.arange(len(own)) // size)
    scores = {}
    for most in (2600, 5200, 10_400):
        model = settings.fit(seen[["group", "text"]], proportions=counts_of(seen), max_texts=most)
        with model.reading_from(new_store(model.model)):
            scores[f"{most:,}"] = 100 * f1_score(unseen["label"], model.predict(unseen["text"]), average="weighted")
    return scores


def _write_lake(folder: Path, count: int, rows_a_shard: int) -> None:
    """Write made-up texts as Parquet shards, and their groups' counts. Each shard has groups of its own."""
    texts, counts = tables(min(count, rows_a_shard))
    (folder / "lake").mkdir(exist_ok=True)
    starts = len(counts) * np.arange(max(1, count // rows_a_shard))
    for start in starts:
        shard = texts.assign(group=texts["group"] + start, text=texts["text"] + f" {start}")
        shard.to_parquet(folder / f"lake/part-{start}.parquet")
    pd.concat(counts.assign(group=counts["group"] + start) for start in starts).to_csv(
        folder / "counts.csv", index=False
    )


def _memory(settings: Settings, count: int) -> Scores:
    _write_lake(settings.scratch, settings.scaled(count), _ROWS_A_SHARD)
    flags = ["--texts=lake", "--proportions=counts.csv", f"--encoder={settings.encoder or TWO_LAYERS}", "--out=large"]
    with settings.empty_cache():
        done = command(settings.scratch, "fit", *flags)
    return {"fit, s": done.seconds, "peak, GB": done.megabytes / 1000}


def _first_fit(settings: Settings, count: int) -> list[str]:
    """Fit a model to real texts in groups of 25, and return the command that does so again."""
    table = whole_table("rotten_tomatoes")[: settings.scaled(count)].assign(group=lambda own: own.index // 25)
    table[["group", "text"]].to_csv(settings.scratch / "texts.csv", index=False)
    counts_of(table).to_csv(settings.scratch / "shares.csv", index=False)
    arguments = ["fit", "--texts=texts.csv", "--proportions=shares.csv", "--out=model", "--overwrite"]
    arguments += [f"--encoder={settings.encoder}"] if settings.encoder else []
    command(settings.scratch, *arguments)
    return arguments


def _refit(settings: Settings, count: int) -> Scores:
    arguments = _first_fit(settings, count)
    bare = partial(subprocess.run, [sys.executable, "-c", "import lightning"], check=True)
    rounds = [(command(settings.scratch, *arguments).seconds, seconds(bare)) for _ in range(settings.repeats)]
    return {"fit, s": median(ours for ours, _ in rounds), "times the import": median(a / b for a, b in rounds)}


def _ray(settings: Settings, count: int) -> Scores:
    """Whole commands on eight shards. Each engine's start is measured on shards of a few texts."""
    _first_fit(settings, 4000)
    texts = whole_table("airline_tweets")["text"].sample(settings.scaled(count), replace=True, random_state=0)
    texts = pd.DataFrame({"text": [f"{text} {number}" for number, text in enumerate(texts)]})
    for name, own in {"many": texts, "few": texts[:16]}.items():
        (settings.scratch / name).mkdir()
        for part in range(8):
            own[part::8].to_parquet(settings.scratch / name / f"part-{part}.parquet")
    scores: Scores = {}
    for engine in ("local", "ray"):
        whole, start = (
            command(settings.scratch, "label", "model", name, f"--out={name}-{engine}", f"--engine={engine}").seconds
            for name in ("many", "few")
        )
        scores |= {f"{engine}: start, s": start, f"{engine}: texts/s after it": len(texts) / max(whole - start, 0.1)}
    return scores
