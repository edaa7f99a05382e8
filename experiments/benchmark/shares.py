"""The shares of unseen groups, and of groups redrawn to other shares, beside QuaPy's methods on true labels."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import llp_lightning as llp
from llp_lightning.models.text_model import new_store

_GROUPS, _TEXTS = 100, 150


def share_scores(model: llp.TextClassifier, seen: pd.DataFrame, unseen: pd.DataFrame, seed: int) -> dict[str, float]:
    """An error is a total variation distance, and each group counts alike."""
    tables = {"unseen": unseen, "redrawn": redrawn(unseen, np.random.default_rng(seed))}
    vectors = new_store(model.model)
    vectors.add(unseen["text"])
    scores, truths = dict[str, float](), {}
    for name, table in tables.items():
        true = pd.crosstab(table["group"], table["label"], normalize="index")
        truths[name] = true = true.reindex(columns=model.classes, fill_value=0)
        found = model.shares(table[["group", "text"]], "group").set_index("group").loc[true.index]
        shares = found[[f"share_{name}" for name in model.classes]].to_numpy()
        mean = pd.DataFrame(model.predict_proba(table["text"])).groupby(table["group"].to_numpy()).mean()
        scores |= {f"{name}: mean": _error(mean.to_numpy(), true), f"{name}: ours": _error(shares, true)}
    if find_spec("quapy"):
        from quapy.method.aggregative import EMQ, PACC, PCC, KDEyML

        center = vectors(seen["text"].tolist()).mean(0)

        def features(table: pd.DataFrame) -> np.ndarray:
            return normalize((vectors(table["text"].tolist()) - center).numpy().astype(float))

        for method in (PCC, PACC, EMQ, KDEyML):
            peer = method(LogisticRegression(C=3, max_iter=500))
            peer.fit(features(seen), seen["label"].map(model.classes.index).to_numpy())
            for name, table in tables.items():
                found = np.stack([peer.predict(features(group)) for _, group in table.groupby("group")])
                error = _error(found, truths[name])
                # The ceiling is whichever method turns out best for these groups.
                scores[f"{name}: QuaPy"] = min(error, scores.get(f"{name}: QuaPy", np.inf))
    return {key: score for name in tables for key, score in scores.items() if key.startswith(name)}


def redrawn(table: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Groups of its texts, with shares from a flat Dirichlet distribution."""
    pools = [pool.index for _, pool in table.groupby("label")]
    sizes = [generator.multinomial(_TEXTS, generator.dirichlet(np.ones(len(pools)))) for _ in range(_GROUPS)]
    rows = [generator.choice(pool, size) for own in sizes for pool, size in zip(pools, own, strict=True)]
    return table.loc[np.concatenate(rows)].assign(group=np.arange(_GROUPS).repeat(_TEXTS)).reset_index(drop=True)


def _error(found: np.ndarray, true: pd.DataFrame) -> float:
    return float(100 * np.abs(found - true.to_numpy()).sum(1).mean() / 2)
