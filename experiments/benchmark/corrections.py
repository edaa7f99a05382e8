"""What true labels do beside each kind of evidence, however they were picked. They must never make a model worse."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.benchmark.sets import counts_of, some_of, whole_table
from experiments.benchmark.settings import Settings

#: Each data set with its evidence.
CASES = [
    ("banking77", "names"),
    ("topic_tweets", "names"),
    ("ag_news", "keywords"),
    ("financial_phrasebank", "overall"),
    ("airline_tweets", "groups"),
]
_COUNTS = (10, 50, 200)


def _texts(name: str) -> pd.DataFrame:
    if name != "banking77":
        table = some_of(name).reset_index(drop=True)
        return table.assign(group=table["airline"] + " " + table["day"]) if name == "airline_tweets" else table
    table = whole_table(name, "train").assign(label=lambda own: own["label"].str.replace("_", " ").str.lower())
    classes = np.random.default_rng(1).permutation(sorted(table["label"].unique()))[:10]
    return table[table["label"].isin(classes)].sample(800, random_state=0).reset_index(drop=True)


def _evidence(table: pd.DataFrame, name: str, kind: str) -> dict[str, Any]:
    if kind == "groups":
        return {"texts": table[["group", "text"]], "proportions": counts_of(table)}
    known: dict[str, dict[str, Any]] = {
        "names": {"classes": sorted(table["label"].unique())},
        "keywords": {"keywords": Path(os.environ.get("LLP_LIGHTNING_DATA", "data"), name, "seed_words.json")},
        "overall": {"proportions": table["label"].value_counts(normalize=True).round(2).to_dict()},
    }
    return {"texts": table[["text"]], **known[kind]}


def gains_from_labels(settings: Settings, name: str, kind: str) -> dict[str, float]:
    """A gain is in points of accuracy, on the texts that got no label. At most two thirds of the mistakes get one."""
    table = _texts(name)
    evidence = _evidence(table, name, kind)
    before = settings.fit(**evidence).label(table[["text"]])
    was_right = (before["predicted_label"] == table["label"]).to_numpy()
    generator = np.random.default_rng(0)
    mistakes = generator.permutation(np.flatnonzero(~was_right))
    orders = {
        "random": generator.permutation(len(table)),
        "least sure": before["confidence"].argsort().to_numpy(),
        "mistakes": mistakes[: 2 * len(mistakes) // 3],
    }
    gains = {"without": 100 * float(was_right.mean())}
    for picked, order in orders.items():
        for count in _COUNTS:
            labels = table.loc[order[:count], ["text", "label"]]
            is_right = (
                np.array(settings.fit(**evidence, labels=labels).predict(table["text"])) == table["label"].to_numpy()
            )
            others = np.delete(np.arange(len(table)), order[:count])
            gains[f"{picked} {count}"] = 100 * float(is_right[others].mean() - was_right[others].mean())
    return gains
