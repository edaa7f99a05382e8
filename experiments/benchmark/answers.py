"""Known counts, the expected accuracy and the reasons, on the sets with real groups, through the public interface."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.findings import TITLES, Findings, Table
from experiments.benchmark.sets import NATURAL_BAGS, counts_of, seen_and_unseen
from experiments.benchmark.settings import Settings, kept_result
from llp_lightning.inference.reasons import texts_without_each_word

_TEXTS_EXPLAINED = 200
_TABLES = {
    "answers-counts": ("label", "with counts", "majority"),
    "answers-accuracy": ("expected", "true", "at 0.8: kept", "at 0.8: expected", "at 0.8: true"),
    "answers-reasons": ("its reasons", "other words"),
}


def run(settings: Settings) -> Findings:
    names = settings.sets or NATURAL_BAGS
    cells = {
        (name, seed): kept_result(settings.cell("answers", f"{name}-{seed}"), partial(_scores, settings, name, seed))
        for name in names
        for seed in range(settings.repeats)
    }
    results = pd.DataFrame(cells, dtype=float).T
    means = results.groupby(level=0, sort=False).mean().rename(index=TITLES)
    tables = {name: Table.of_scores("data", means.reindex(columns=columns)) for name, columns in _TABLES.items()}
    gaps = results["expected"] - results["true"]
    summary = (
        f"The expected accuracy is off by {gaps.min():.1f} to {gaps.max():+.1f} in {gaps.count()} of {len(gaps)} runs."
    )
    doubtful = kept_result(settings.cell("answers", f"{names[0]}-doubtful"), partial(_doubtful, settings, names[0]))
    return {**tables, "single runs": summary, TITLES[names[0]]: pd.DataFrame(doubtful, dtype=float).T.to_string()}


def _scores(settings: Settings, name: str, seed: int) -> dict[str, float | None]:
    seen, unseen = seen_and_unseen(name, settings.out, seed)
    texts, counts = seen[["group", "text"]], counts_of(seen)
    model = llp.fit(texts, counts, encoder=settings.encoder, seed=seed)
    model.save(settings.cell("answers", f"{name}-{seed}").with_suffix(""), overwrite=True)
    guesses = {
        "label": model.label(texts)["predicted_label"],
        "with counts": model.label(texts, counts)["predicted_label"],
        "majority": seen["group"].map(counts.set_index("group").idxmax(axis=1)),
    }
    scores = {key: 100 * f1_score(seen["label"], guess, average="weighted") for key, guess in guesses.items()}
    return scores | _accuracy(model, unseen) | _deletions(model, unseen)


def _accuracy(model: llp.TextClassifier, unseen: pd.DataFrame) -> dict[str, float | None]:
    labelled, expected = model.label(unseen[["text"]]), model.record["metrics"]["expected_accuracy"]
    right = labelled["predicted_label"] == unseen["label"]
    scores = {"expected": expected and 100 * expected, "true": 100 * right.mean()}
    for point in (point for point in model.record["accuracy_curve"] if point["min_confidence"] == 0.8):
        kept = labelled["confidence"] >= 0.8
        scores |= {"at 0.8: kept": 100 * kept.mean(), "at 0.8: true": 100 * right[kept].mean()}
        scores["at 0.8: expected"] = 100 * point["accuracy"]
    return scores


def _deletions(model: llp.TextClassifier, unseen: pd.DataFrame) -> dict[str, float]:
    """The other words are drawn from those that could have been reasons, and so are no articles or the like."""
    generator = np.random.default_rng(0)
    labelled = model.label(unseen[["text"]].sample(frac=1, random_state=0)[:_TEXTS_EXPLAINED], explain=True)
    cut: dict[str, list[str]] = {"whole": [], "its reasons": [], "other words": []}
    numbers = []
    for text, label, because in labelled[["text", "predicted_label", "because"]].itertuples(index=False):
        reasons = because.split(", ") if because else []
        others = [word for word in texts_without_each_word(text, 100)[0] if word not in reasons]
        if reasons and len(others) >= len(reasons):
            drawn = generator.choice(others, len(reasons), replace=False).tolist()
            for key, words in zip(cut, ([], reasons, drawn), strict=True):
                cut[key].append(_without(text, words))
            numbers.append(model.classes.index(label))
    sure = {key: model.predict_proba(texts)[range(len(numbers)), numbers].mean() for key, texts in cut.items()}
    return {key: 100 * (sure["whole"] - sure[key]) for key in ("its reasons", "other words")}


def _without(text: str, words: list[str]) -> str:
    for word in words:
        found, texts = texts_without_each_word(text, len(text))
        text = str(dict(zip(map(str.casefold, found), texts, strict=True)).get(word.casefold(), text))
    return text if text.strip() else "."


def _doubtful(settings: Settings, name: str) -> dict[str, dict[str, float | None]]:
    """Evidence that cannot support an expected accuracy."""
    seen, unseen = seen_and_unseen(name, settings.out, 0)
    generator, texts = np.random.default_rng(0), seen[["group", "text"]]
    shares = counts_of(seen).set_index("group").apply(lambda row: row / row.sum(), axis=1)
    drawn, drawn_unseen = (part.assign(label=generator.permutation(part["label"])) for part in (seen, unseen))
    cases = {
        "a shuffled table": ({"proportions": shares.set_axis(generator.permutation(shares.index))}, unseen),
        "labels that the text cannot predict": ({"proportions": counts_of(drawn)}, drawn_unseen),
        "keywords": (
            {"keywords": {"negative": ["bad", "worst"], "neutral": ["tomorrow"], "positive": ["great"]}},
            unseen,
        ),
    }
    results = {}
    for case, (evidence, scored) in cases.items():
        if case != "keywords" or set(seen["label"]) == {"negative", "neutral", "positive"}:
            scores = _accuracy(llp.fit(texts, encoder=settings.encoder, **evidence), scored)
            results[case] = {key: scores[key] for key in ("expected", "true")}
    return results
