"""The data sets that promises are tried on. Each is a table of ``text``, ``label`` and ``group``."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from experiments.benchmark.sets import local_folder, seen_and_unseen, split_groups, whole_table
from experiments.benchmark.settings import Settings

_RANDOM_GROUP = 24


@dataclass(frozen=True)
class Corpus:
    """Texts in groups to learn from, and in other groups to judge by. A label is written as a person would.

    Attributes:
        seen: The groups to learn from.
        unseen: The other groups.
        task: The arguments of ``fit`` that say what a label is.
        keywords: Some for each class, if the data set comes with any.
    """

    seen: pd.DataFrame
    unseen: pd.DataFrame
    task: dict[str, Any] = field(default_factory=dict)
    keywords: dict[str, list[str]] | None = None

    @property
    def classes(self) -> list[str]:
        if "scale" in self.task:
            return ["low", "high"]
        return sorted(set(self.seen["label"].str.split("; ").explode()) - {"none"})

    def truth(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return each text's label as numbers, under the headers that ``shares`` gives their means."""
        if "scale" in self.task:
            return pd.DataFrame({"mean_rating": table["label"].astype(float)})
        counts = table["label"].str.get_dummies("; ").reindex(columns=self.classes, fill_value=0)
        return counts.add_prefix("share_")

    def proportions(self, table: pd.DataFrame, as_shares: bool = False) -> pd.DataFrame:
        """Return the table that a user would have of these groups."""
        groups = self.truth(table).rename(columns=lambda name: name.removeprefix("share_")).groupby(table["group"])
        return (groups.mean().round(3) if as_shares or "scale" in self.task else groups.sum()).reset_index()


#: Gives a data set by its name and a seed.
Corpora = Callable[[str, int], Corpus]


def real_corpus(settings: Settings, name: str, seed: int) -> Corpus:
    """The seed draws a quarter of the groups to judge by. A data set without groups gets random ones."""
    if name in ("demo", "tweets"):
        return Corpus(
            *seen_and_unseen(name, settings.out, seed), keywords=_keywords("airline_tweets", name == "tweets")
        )
    source, _, variant = name.partition(":")
    table = whole_table(source, "test" if source in ("imdb", "20newsgroups") else "")
    task: dict[str, Any] = {}
    if variant == "stars":
        table, task = table.assign(label=table["stars"].astype(str)), {"scale": (1, 5)}
    if "labels" in table:
        table, task = table.assign(label=table["labels"].str.join("; ").replace("", "none")), {"multi_label": True}
    if "date" in table:
        table = table[table["date"].str.startswith(variant)]
        table = table.assign(group=table["group"] + " " + table["date"].str[:7])
    if source == "imdb":
        table = table[table.groupby("movie")["text"].transform("size") >= 4]
        table = table.assign(group=table["movie"], text=table["text"].str[:600])
    if source == "20newsgroups":
        table = table.assign(label=table["label_coarse"], text=table["text"].str[:600]).dropna(subset="label")
    if "group" not in table:
        table = table.sample(frac=1, random_state=seed).assign(group=np.arange(len(table)) // _RANDOM_GROUP)
    return Corpus(*split_groups(table, seed), task, _keywords(source, not task))


def _keywords(source: str, are_wanted: bool) -> dict[str, list[str]] | None:
    files = sorted(local_folder(source).glob("seed_words*.json"))
    return json.loads(files[0].read_text()) if files and are_wanted else None
