"""Texts and evidence on which a default could be wrong in silence: other languages, long texts, emoji, a codebook."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import llp_lightning as llp
from experiments.benchmark.sets import counts_of, seen_and_unseen, some_of, whole_table
from experiments.benchmark.settings import Settings
from llp_lightning.models.text_model import new_store
from llp_lightning.supervision.matching import match_keywords

_REVIEWS = 2400
_PRAISE = "😀😊😍🥰👍👏🎉❤💯🤩"
_BLAME = "😡😠🤬😞😢😭👎💔🤮💩"
_DISCLAIMER = "The opinions in this review are those of its writer, and not of the publisher or of its partners. " * 20
# Model-written, from the classes' names alone, and not tuned.
_CODEBOOK = {
    "arbitration": ["arbitrat*"],
    "choice of law": ["governed", "governing law"],
    "content removal": ["remov*", "delet*"],
    "jurisdiction": ["courts", "venue", "jurisdiction"],
    "limitation of liability": ["liab*", "responsible for any"],
    "unilateral termination": ["terminate", "suspend"],
}


def _f1(model: llp.TextClassifier, table: pd.DataFrame) -> float:
    return 100 * f1_score(table["label"], model.predict(table["text"]), average="weighted")


def other_language(settings: Settings, name: str, seed: int) -> dict[str, float]:
    seen, unseen = seen_and_unseen(name, settings.out, seed)
    model = settings.fit(seen[["group", "text"]], proportions=counts_of(seen))
    # Labelling keeps no vectors, and the other seeds need these.
    new_store(model.model).add(unseen["text"])
    return {"F1": _f1(model, unseen)}


def long_texts(settings: Settings, reading: str) -> dict[str, float]:
    """IMDB's reviews in bags of 16, read ``whole`` or ``cut``. The last quarter is unseen."""
    table = whole_table("imdb", "train")[:_REVIEWS].assign(group=np.arange(_REVIEWS) // 16)
    seen, unseen = table[: 3 * _REVIEWS // 4], table[3 * _REVIEWS // 4 :]
    most = 256 if reading == "cut" else None
    model = settings.fit(seen[["group", "text"]], proportions=counts_of(seen), max_length=most)
    verdicts = ["A wonderful film. I loved every minute of it.", "A terrible film. I hated every minute of it."]
    positive = model.predict_proba([_DISCLAIMER + verdict for verdict in verdicts])[:, model.classes.index("positive")]
    return {"F1": _f1(model, unseen), "praise less blame, after a disclaimer": positive[0] - positive[1]}


def emoji(settings: Settings, name: str) -> dict[str, float]:
    """A model of ordinary texts labels ten emoji of praise and ten of blame, each alone."""
    table = some_of(name).assign(group=lambda own: np.arange(len(own)) // 16)
    model = settings.fit(table[["group", "text"]], proportions=counts_of(table))
    true = ["positive"] * len(_PRAISE) + ["negative"] * len(_BLAME)
    return {"right": 100 * float(np.mean(np.array(model.predict([*_PRAISE, *_BLAME])) == true))}


def name_that_fits_nothing(settings: Settings, name: str, spare: str) -> dict[str, float]:
    table = some_of(name)
    model = settings.fit(table[["text"]], classes=[*sorted(table["label"].unique()), spare])
    is_warned = any(spare in line for line in model.record["warnings"])
    return {"its share": 100 * model.predict(table["text"]).count(spare) / len(table), "warned": float(is_warned)}


def codebook(settings: Settings, name: str) -> dict[str, float]:
    """Tags from keywords, against a plain search for them, on the clauses that have any tag."""
    table = whole_table(name)
    table = table[table["labels"].map(len) > 0]
    tags = MultiLabelBinarizer(classes=list(_CODEBOOK))
    true = tags.fit_transform([set(own) & set(_CODEBOOK) for own in table["labels"]])
    found = match_keywords(table["text"], _CODEBOOK).by_class(len(_CODEBOOK))
    model = settings.fit(table[["text"]], keywords=_CODEBOOK, multi_label=True)
    ours = tags.transform([label.split("; ") if label else [] for label in model.predict(table["text"])])
    return {key: 100 * f1_score(true, own, average="micro") for key, own in {"ours": ours, "search": found}.items()}
