"""The data sets, from ``$LLP_LIGHTNING_DATA`` or the hub."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import demo
from llp_lightning import data
from llp_lightning.data import SimulatedDataModule
from llp_lightning.data.public import PublicDataModule


class Banking77(PublicDataModule):
    """Questions to a bank, in 77 intents (Casanueva et al. 2020)."""

    hub_id, folder = "legacy-datasets/banking77", "banking77"


class AirlineTweets(SimulatedDataModule):
    """Tweets to US airlines (CrowdFlower 2015), from a table of ``text``, ``label``, ``airline`` and ``day``."""

    def __init__(self, **options: Any) -> None:
        super().__init__(local_folder("airline_tweets"), **options)


class UnseenGroups(SimulatedDataModule):
    """A table of ``text``, ``label`` and ``group``. The seed draws a quarter of the groups to score on."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(local_folder(name), group_column="group", **options)

    def load_splits(self) -> Mapping[str, Any]:
        (path,) = super().load_splits().values()
        table = pd.read_json(path, lines=True, dtype=False)[["text", "label", "group"]]
        return dict(zip(("train", "test"), split_groups(table, self.seed), strict=True))


def local_folder(name: str) -> Path:
    return Path(os.environ.get("LLP_LIGHTNING_DATA", "data"), name).absolute()


#: These take a ``bag_size``.
RANDOM_BAGS: dict[str, Callable[..., SimulatedDataModule]] = {
    "rotten_tomatoes": data.RottenTomatoes,
    "ag_news": partial(data.AGNews, train_split="test", test_split=None),
    "financial_phrasebank": data.FinancialPhraseBank,
    "20news_coarse": partial(data.NewsgroupsCoarse, train_split="test", test_split=None, max_texts=4000),
    "banking77": Banking77,
}
UNSEEN_GROUPS = ("topic_tweets", "restaurant_reviews", "clothing_reviews")
NATURAL_BAGS = (*UNSEEN_GROUPS, "demo", "tweets")


def whole_table(name: str, split: str = "") -> pd.DataFrame:
    """A local data set's splits, or the one that is named."""
    files = sorted(local_folder(name).glob(f"{split}*.jsonl.gz"))
    if not files:
        raise SystemExit(f"{local_folder(name)} holds no data. Set LLP_LIGHTNING_DATA to the folder of the data sets.")
    table = pd.concat([pd.read_json(file, lines=True, dtype=False) for file in files], ignore_index=True)
    return table[table["text"].str.strip() != ""].reset_index(drop=True)


def some_of(name: str) -> pd.DataFrame:
    """The same 2,500 random rows of a data set for every part, so that they share cached vectors and answers."""
    return whole_table(name).sample(frac=1, random_state=0)[:2500]


def seen_and_unseen(name: str, folder: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tables of ``text``, ``label`` and ``group``. The seed draws a quarter of the groups for the second."""
    if name == "demo":
        table = pd.DataFrame(demo.fetch_reviews(folder)).rename(columns={"film": "group"})
    elif name == "tweets":
        table = whole_table("airline_tweets").assign(group=lambda t: t["airline"] + " " + t["day"])
    else:
        table = whole_table(name)
    return split_groups(table, seed)


def split_groups(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    groups = np.random.default_rng(seed).permutation(table["group"].unique().tolist())
    unseen = table["group"].isin(groups[: len(groups) // 4])
    return table[~unseen].reset_index(drop=True), table[unseen].reset_index(drop=True)


def counts_of(table: pd.DataFrame) -> pd.DataFrame:
    """The table of proportions that a user would have."""
    return pd.crosstab(table["group"], table["label"]).rename_axis(columns=None).reset_index()


def natural_bags(name: str, folder: Path, **options: Any) -> SimulatedDataModule:
    if name == "tweets":
        return AirlineTweets(group_column=["airline", "day"], **options)
    if name in UNSEEN_GROUPS:
        return UnseenGroups(name, **options)
    seen, unseen = demo.split_films(demo.fetch_reviews(folder), 0)
    splits = {"train": pd.DataFrame(seen), "test": pd.DataFrame(unseen)}
    return SimulatedDataModule(splits, group_column="film", **options)
