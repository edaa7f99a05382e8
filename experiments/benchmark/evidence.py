"""Each kind of evidence beside groups' shares, through the public interface and with the defaults."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from experiments.benchmark import corrections, hard_texts, rules, teaching
from experiments.benchmark.few_shot import beside_setfit, many_classes
from experiments.benchmark.findings import Findings
from experiments.benchmark.sets import counts_of, seen_and_unseen, some_of
from experiments.benchmark.settings import Kinds, Settings, over_seeds, tables_of
from experiments.benchmark.themes import patients_themes
from experiments.benchmark.vectors import centred_vectors, vectors_of
from experiments.benchmark.zero_shot import beside_nli

Scores = dict[str, float]
_NAMED = ("ag_news", "rotten_tomatoes", "financial_phrasebank", "airline_tweets", "topic_tweets")
_FOREIGN = ("dutch_questions", "indonesian_reviews")
_VOTED = ("youtube_votes", "trec_votes")
_RATED = ("restaurant_reviews", "clothing_reviews")


def run(settings: Settings) -> Findings:
    topics = ("business", "sports", "technology", "world")
    kinds: Kinds = {
        "uneven": (rules.uneven_keywords, list(rules.UNEVEN)),
        "rare": (rules.swept_shares, list(rules.SWEPT)),
        "votes": (over_seeds(rules.beside_label_models), [(name,) for name in _VOTED]),
        "themes": (patients_themes, [(0,), (4400,)]),
        "stand_in": (teaching.from_a_stand_in, [(name,) for name in _NAMED]),
        "many_classes": (over_seeds(many_classes), [("banking77",)]),
        "names": (_names, [(name,) for name in (*_NAMED, *_RATED)]),
        "other": (_other, [topics[:2], topics[2:], topics[1:]]),
        "labels": (over_seeds(_labels), [("tweets",), ("restaurant_reviews",)]),
        "corrections": (corrections.gains_from_labels, list(corrections.CASES)),
        "multi_label": (over_seeds(_multi_label), [("unfair_terms",)]),
        "codebook": (hard_texts.codebook, [("unfair_terms",)]),
        "spare_name": (hard_texts.name_that_fits_nothing, [("airline_tweets", "recipes")]),
        "languages": (over_seeds(hard_texts.other_language), [(name,) for name in _FOREIGN]),
        "long_texts": (hard_texts.long_texts, [("whole",), ("cut",)]),
        "emoji": (hard_texts.emoji, [("airline_tweets",), ("rotten_tomatoes",)]),
        "teacher_languages": (teaching.with_names, [(name,) for name in _FOREIGN]),
        "teacher_few_groups": (teaching.beside_few_groups, [(name,) for name in (*_NAMED[2:], _RATED[0])]),
        "teacher_descriptions": (teaching.with_descriptions, [("airline_tweets",), ("topic_tweets",)]),
        "teacher_tags": (teaching.with_tags, [(name,) for name in teaching.TAGGED_TABLES]),
        "setfit": (beside_setfit, [("airline_tweets", 8), ("financial_phrasebank", 8), ("airline_tweets", 64)]),
        "ratings": (_ratings, [(name,) for name in _RATED]),
        "nli": (beside_nli, [(name,) for name in ("airline_tweets", "topic_tweets", *_RATED)]),
    }
    return tables_of(settings, "evidence", kinds)


def _f1(labels: Any, predicted: Any) -> float:
    return 100 * f1_score(labels, predicted, average="weighted")


def _names(settings: Settings, name: str) -> Scores:
    """Scored on the very texts, as no label has a say."""
    table = some_of(name)
    classes, texts = sorted(table["label"].unique()), table[["text"]]
    model = settings.fit(texts, classes=classes)
    cosines = normalize(vectors_of(model, table["text"])) @ normalize(vectors_of(model, classes)).T
    shares = settings.fit(texts, proportions=table["label"].value_counts(normalize=True).round(2).to_dict())
    guesses = {
        "cosine": np.array(classes)[cosines.argmax(1)],
        "no teacher": settings.fit(texts, classes=classes, teacher="none").predict(table["text"]),
        "names": model.predict(table["text"]),
        "with overall shares": shares.predict(table["text"]),
    }
    return {key: _f1(table["label"], guess) for key, guess in guesses.items()}


def _other(settings: Settings, *topics: str) -> Scores:
    table = some_of("ag_news")
    true = table["label"].where(table["label"].isin(topics), "other")
    model = settings.fit(table[["text"]], classes=topics, other="other")
    without = settings.fit(table[["text"]], classes=topics, other="other", teacher="none")
    return {key: _f1(true, own.predict(table["text"])) for key, own in {"F1": model, "no teacher": without}.items()}


def _labels(settings: Settings, name: str, seed: int) -> Scores:
    """The peer is a plain head on the same vectors. Times leave out the encoding, which is the same for all."""
    seen, unseen = seen_and_unseen(name, settings.out, seed)
    texts, counts = seen[["group", "text"]], counts_of(seen)
    by_groups = settings.fit(texts, proportions=counts)
    scores = {"groups": _f1(unseen["label"], by_groups.predict(unseen["text"]))}
    for count in (50, 200):
        labels = seen[["text", "label"]].sample(count, random_state=seed)
        started = time.perf_counter()
        known, new = centred_vectors(by_groups, seen, labels, unseen)
        peer = GridSearchCV(LogisticRegression(max_iter=500), {"C": np.logspace(-4, 4, 10)}, cv=3)
        peer.fit(known, labels["label"])
        scores[f"{count}: plain head"] = _f1(unseen["label"], peer.predict(new))
        scores[f"{count}: its seconds"], started = time.perf_counter() - started, time.perf_counter()
        alone = settings.fit(texts, labels=labels)
        scores[f"{count}: our seconds"] = time.perf_counter() - started
        scores[f"{count}: ours"] = _f1(unseen["label"], alone.predict(unseen["text"]))
    return scores


def _multi_label(settings: Settings, name: str, seed: int) -> Scores:
    seen, unseen = seen_and_unseen(name, settings.out, seed)
    tags = MultiLabelBinarizer().fit(seen["labels"])
    known, true = (tags.transform(table["labels"]) for table in (seen, unseen))
    counts = pd.DataFrame(known, columns=tags.classes_).groupby(seen["group"]).sum().reset_index()
    model = settings.fit(seen[["group", "text"]], proportions=counts, multi_label=True)
    ours = tags.transform([label.split("; ") if label else [] for label in model.predict(unseen["text"])])
    old, new = centred_vectors(model, seen, seen, unseen)
    peer = OneVsRestClassifier(LogisticRegression(C=30, max_iter=500)).fit(old, known)
    bars = [np.quantile(own, 1 - rate) for own, rate in zip(peer.predict_proba(old).T, known.mean(0), strict=True)]
    guesses = {"micro-F1": ours, "true labels": peer.predict_proba(new) >= bars}
    return {key: 100 * f1_score(true, guess, average="micro") for key, guess in guesses.items()}


def _ratings(settings: Settings, name: str) -> Scores:
    seen, unseen = seen_and_unseen(name, settings.out, 0)
    means = seen.groupby("group")["stars"].mean().round(2).reset_index()
    model = settings.fit(seen[["group", "text"]], proportions=means, scale=(1, 5))
    old, new = centred_vectors(model, seen, seen, unseen)
    guesses = {
        "correlation": model.label(unseen[["text"]])["predicted_rating"],
        "true stars": RidgeCV(np.logspace(-2, 2, 9)).fit(old, seen["stars"]).predict(new),
    }
    return {key: 100 * float(np.corrcoef(guess, unseen["stars"])[0, 1]) for key, guess in guesses.items()}
