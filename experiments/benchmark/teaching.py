"""What the default teacher gains where it is off by default, with descriptions and with tags; and what others do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from experiments.benchmark.sets import counts_of, some_of, whole_table
from experiments.benchmark.settings import Settings
from experiments.benchmark.vectors import centred_vectors, predicted
from llp_lightning.models.encoders.known_models import DEFAULT_TEACHER

_TEACHERS = {"no teacher": "none", "teacher": DEFAULT_TEACHER}
_FEW_GROUPS = 15
# Model-written, and not tuned.
_DESCRIPTIONS = {
    "negative": "The writer is unhappy, or criticises something.",
    "neutral": "The writer states a fact or asks a question, and shows no feeling.",
    "positive": "The writer is happy, or praises something.",
}


def _gain(settings: Settings, table: pd.DataFrame, **evidence: Any) -> dict[str, float]:
    texts = table.filter(["group", "text"])
    models = {key: settings.fit(texts, teacher=teacher, **evidence) for key, teacher in _TEACHERS.items()}
    return {
        key: 100 * f1_score(table["label"], model.predict(table["text"]), average="weighted")
        for key, model in models.items()
    }


def with_names(settings: Settings, name: str) -> dict[str, float]:
    table = some_of(name)
    return _gain(settings, table, classes=sorted(table["label"].unique()))


def with_descriptions(settings: Settings, name: str) -> dict[str, float]:
    return _gain(settings, some_of(name), descriptions=_DESCRIPTIONS)


def beside_few_groups(settings: Settings, name: str) -> dict[str, float]:
    table = some_of(name).assign(group=lambda own: np.arange(len(own)) % _FEW_GROUPS)
    return _gain(settings, table, proportions=counts_of(table))


def from_a_stand_in(settings: Settings, name: str) -> dict[str, float]:
    """Macro F1 on 500 unseen texts, from a teacher that gives the true class nine times in ten, and else any other.

    The true labels only simulate that teacher. The peer is a logistic head on its answers alone.
    """
    table = some_of(name).drop_duplicates("text")
    seen, unseen = table[:-500], table[-500:]
    classes, generator = sorted(table["label"].unique()), np.random.default_rng(0)
    slips = generator.integers(1, len(classes), len(seen)) * (generator.random(len(seen)) > 0.9)
    answers = pd.Series((pd.Categorical(seen["label"], classes).codes + slips) % len(classes), seen["text"])
    asked: list[str] = []

    def teacher(texts: list[str], _: list[str]) -> np.ndarray:
        asked[:] = texts
        return np.eye(len(classes))[answers[texts]]

    scores: dict[str, float] = {}
    for count in (100, 400, 1600):
        model = settings.fit(seen[["text"]], classes=classes, teacher=teacher, teacher_texts=count)
        known, new = centred_vectors(model, seen, pd.DataFrame({"text": asked}), unseen)
        plain = LogisticRegression(C=10, max_iter=500).fit(known, np.array(classes)[answers[asked]])
        guesses = {str(count): predicted(model, unseen["text"]), f"{count}: plain head": plain.predict(new)}
        scores |= {key: 100 * f1_score(unseen["label"], guess, average="macro") for key, guess in guesses.items()}
    return scores


def _joined_news() -> pd.DataFrame:
    """Each text is the start of one news item or of two, and has their topics as its tags."""
    news, generator = some_of("ag_news"), np.random.default_rng(0)
    items = [news[start : start + 1 + generator.integers(2)] for start in range(0, 2400, 2)]
    return pd.DataFrame({"text": " ".join(own["text"].str[:150]), "labels": set(own["label"])} for own in items)


TAGGED_TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "unfair_clauses": lambda: whole_table("unfair_terms").loc[lambda table: table["labels"].map(len) > 0],
    "all_clauses": lambda: some_of("unfair_terms"),
    "joined_news": _joined_news,
}


def with_tags(settings: Settings, name: str) -> dict[str, float]:
    """Micro-F1 from the tags' names."""
    table = TAGGED_TABLES[name]()
    tags = MultiLabelBinarizer().fit(table["labels"])
    scores = {}
    for key, teacher in _TEACHERS.items():
        model = settings.fit(table[["text"]], classes=list(tags.classes_), multi_label=True, teacher=teacher)
        ours = tags.transform([label.split("; ") if label else [] for label in model.predict(table["text"])])
        scores[key] = 100 * f1_score(tags.transform(table["labels"]), ours, average="micro")
    return scores
