"""Keywords on uneven classes, and votes beside Snorkel's label model and the majority vote.

Snorkel is compared if it is installed: `pip install snorkel`.
"""

import io
import json
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from experiments.benchmark.sets import local_folder, whole_table
from experiments.benchmark.settings import Settings
from experiments.benchmark.vectors import centred_vectors, predicted
from llp_lightning.supervision.votes import majority

Scores = dict[str, float]
#: A data set, its common class, its rare one, and the texts of each.
UNEVEN = [
    ("ag_news", "business", "technology", 1900, 200),
    ("rotten_tomatoes", "positive", "negative", 2100, 300),
]
#: The label model's constants were chosen on the first three, among others. The last three only judge it.
SWEPT = [
    ("ag_news", "business", "technology"),
    ("rotten_tomatoes", "positive", "negative"),
    ("youtube_votes", "ham", "spam"),
    ("imdb", "positive", "negative"),
    ("ag_news", "sports", "world"),
    ("ag_news", "technology", "sports"),
]
_SHARES = (0.02, 0.05, 0.1, 0.25, 0.5)
_MOST_TEXTS = 2000
# Model-written, and not tuned.
_SPAM_WORDS = {
    "spam": ["subscribe", "check out", "my channel", "http*", "free"],
    "ham": ["song", "love", "views", "best"],
}


def _split_to_learn_from(name: str) -> pd.DataFrame:
    return whole_table(name, "test" if name == "ag_news" else "train")


def uneven_keywords(settings: Settings, name: str, common: str, rare: str, *counts: int) -> Scores:
    """Macro F1 on the very texts, which are the first of each class."""
    table = _split_to_learn_from(name)
    table = pd.concat(
        table[table["label"] == label][:count] for label, count in zip((common, rare), counts, strict=True)
    )
    words = _SPAM_WORDS
    if name != "youtube_votes":
        words = json.loads((local_folder(name.replace("imdb", "rotten_tomatoes")) / "seed_words.json").read_text())
    model = settings.fit(table[["text"]], keywords={label: words[label] for label in (common, rare)})
    answers = np.array(predicted(model, table["text"]))
    return {
        "true share": 100 * float((table["label"] == rare).mean()),
        "predicted": 100 * float((answers == rare).mean()),
        "macro F1": 100 * f1_score(table["label"], answers, average="macro"),
    }


def swept_shares(settings: Settings, name: str, common: str, rare: str) -> Scores:
    sizes = _split_to_learn_from(name)["label"].value_counts()
    scores: Scores = {}
    for share in _SHARES:
        count = min(_MOST_TEXTS, sizes[common] / (1 - share), sizes[rare] / share)
        found = uneven_keywords(settings, name, common, rare, round(count * (1 - share)), round(count * share))
        scores |= {f"{share:.0%}: F1": found["macro F1"], f"{share:.0%}: predicted": found["predicted"]}
    return scores


def beside_label_models(settings: Settings, name: str, seed: int) -> Scores:
    """Accuracy on the test split. Each label model's labels train the same logistic head, on the same vectors."""
    train, test = whole_table(name, "train"), whole_table(name, "test")
    classes = sorted(train["label"].unique())
    votes = np.array([[classes.index(vote) if vote else -1 for vote in row] for row in train["votes"]])
    model = settings.fit(train[["text"]], votes=votes, classes=classes, seed=seed)
    fates = pd.read_csv(io.StringIO(model.attachments["pseudo_labels.csv"]))
    kept = fates["last_pseudo_label"].where(fates["last_fate"] == "kept")
    labels = {
        "majority vote": majority((votes[..., None] == np.arange(len(classes))).sum(1)),
        "ours": pd.Categorical(kept, classes).codes,
    }
    if find_spec("snorkel"):
        from snorkel.labeling.model import LabelModel

        snorkel = LabelModel(len(classes), verbose=False)
        snorkel.fit(votes, n_epochs=500, seed=seed, progress_bar=False)
        labels["Snorkel"] = np.where((votes >= 0).any(1), snorkel.predict(votes), -1)
    known, new = centred_vectors(model, train, train, test)
    scores = {"fit": 100 * float((predicted(model, test["text"]) == test["label"]).mean())}
    for peer, numbers in labels.items():
        head = LogisticRegression(C=3, max_iter=500).fit(known[numbers >= 0], numbers[numbers >= 0])
        scores[peer] = 100 * float((np.array(classes)[head.predict(new)] == test["label"]).mean())
    are_right = votes == pd.Categorical(train["label"], classes).codes[:, None]
    cast = (votes >= 0).sum(0)
    estimates = np.array([source["precision"] or 0 for source in model.record["sources"]])
    error = np.average(abs(estimates - are_right.sum(0) / cast.clip(min=1)), weights=cast)
    return scores | {"precisions off by": 100 * float(error)}
