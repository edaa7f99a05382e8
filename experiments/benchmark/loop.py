"""The analyst's loop: is a new topic noticed, is a real change found, and what does an audit add to the shares?"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pandas as pd

import llp_lightning as llp
from experiments.benchmark.sets import counts_of, seen_and_unseen, whole_table
from experiments.benchmark.settings import Kinds, Settings, tables_of
from experiments.benchmark.shares import redrawn, share_scores
from llp_lightning.models.text_model import new_store

Scores = dict[str, float]
# The constants of the intervals were chosen on the first four. The others only judge them.
_SETS = (
    "topic_tweets",
    "tweets",
    "restaurant_reviews",
    "demo",
    "clothing_reviews",
    "dutch_questions",
    "indonesian_reviews",
)
_TEXTS_A_TABLE = 1000
_TEXTS_A_PERIOD = 300
_TABLES, _TRIALS = 10, 100


def run(settings: Settings) -> str:
    held_out = [("ag_news", number) for number in range(4)] + [("banking77", number) for number in range(4)]
    kinds: Kinds = {
        "unlike": (_unlike, held_out),
        "shares": (_shares, [(name,) for name in _SETS[:5]]),
        "coverage": (_coverage, [(name,) for name in _SETS]),
        "changes": (_changes, [(name,) for name in _SETS[:5]]),
        "audit": (_audit, [(name, evidence) for name in _SETS[:3] for evidence in ("groups", "names")]),
    }
    return tables_of(settings, "loop", kinds)


@contextmanager
def _encoding_once(model: llp.TextClassifier) -> Iterator[None]:
    with model.reading_from(new_store(model.model)):
        yield


def _fitted(settings: Settings, name: str, evidence: str = "groups") -> tuple[llp.TextClassifier, pd.DataFrame]:
    """Return a model, and the texts of the groups that it never saw."""
    seen, unseen = seen_and_unseen(name, settings.out, 0)
    folder = settings.cell("loop", f"{name}-{evidence}").with_suffix("")
    if not folder.exists():
        known = {"classes": sorted(seen["label"].unique()), "teacher": "none"}
        settings.fit(
            seen[["group", "text"]], **known if evidence == "names" else {"proportions": counts_of(seen)}
        ).save(folder)
    return llp.TextClassifier.load(folder), unseen[["group", "text", "label"]]


def _unlike(settings: Settings, name: str, number: int) -> Scores:
    """One class of AG News is held out, or five random ones of Banking77. Figures are percent of the tables."""
    generator = np.random.default_rng(100 + number)
    table = whole_table(name).sample(frac=1, random_state=100 + number)
    classes = np.unique(table["label"])
    is_new = table["label"].isin(
        classes[[number]] if name == "ag_news" else generator.choice(classes, 5, replace=False)
    )
    usual, new = table[~is_new], table[is_new]
    seen, usual = usual[: len(usual) // 2], usual[len(usual) // 2 :]
    seen = seen.assign(group=np.arange(len(seen)) // 16)
    quick = {"select.strengths": [2.0], "select.basis": "total", "select.refine": False, "save_model": False}
    model = llp.fit(seen[["group", "text"]], counts_of(seen), encoder=settings.encoder, settings=quick)
    results = []
    with _encoding_once(model), patch("llp_lightning.inference.labelling.warn") as warn:

        def warns(texts: pd.DataFrame) -> bool:
            warn.reset_mock()
            model.label(texts[["text"]])
            return "unlike" in str(warn.call_args_list)

        for _ in range(_TABLES):
            known = usual.sample(_TEXTS_A_TABLE, random_state=generator)
            mixed = pd.concat([new.sample(_TEXTS_A_TABLE // 10, random_state=generator), known[_TEXTS_A_TABLE // 10 :]])
            themes = model.label(mixed[["text"]], unlike=True)["theme"]
            top = themes == themes.mode().iloc[0] if themes.notna().any() else themes.notna()
            is_top = top.any() and is_new[top.index[top]].mean() > 0.5
            results.append([warns(mixed), is_top, warns(known)])
    return dict(zip(("noticed", "top theme", "false alarms"), 100 * np.mean(results, 0), strict=True))


def _covered(model: llp.TextClassifier, table: pd.DataFrame, audit: pd.DataFrame | None = None) -> tuple[float, float]:
    """Return the percent of the groups' shares that their intervals hold, and the intervals' mean half width."""
    true = pd.crosstab(table["group"], table["label"], normalize="index").reindex(columns=model.classes, fill_value=0)
    found = model.shares(table[["group", "text"]], "group", audit=audit).set_index("group").loc[true.index]
    low, high = (found[[f"share_{name}_{end}" for name in model.classes]].to_numpy() for end in ("low", "high"))
    return 100 * ((low - 1e-4 <= true) & (true <= high + 1e-4)).to_numpy().mean(), 50 * (high - low).mean()


def _shares(settings: Settings, name: str) -> Scores:
    model, _ = _fitted(settings, name)
    return share_scores(model, *seen_and_unseen(name, settings.out, 0), 0)


def _coverage(settings: Settings, name: str) -> Scores:
    """Small groups are parts of the real ones, and large ones are random texts."""
    model, unseen = _fitted(settings, name)
    generator = np.random.default_rng(0)
    places = unseen.groupby("group").cumcount()
    tables = {
        str(size): unseen.assign(group=unseen["group"].astype(str) + "/" + (places // size).astype(str))
        for size in (1, 2, 5, 10)
    }
    for size in (30, 300):
        drawn = unseen.sample(60 * size, replace=True, random_state=generator)
        tables[str(size)] = drawn.assign(group=np.arange(60).repeat(size))
    tables |= {"real": unseen, "redrawn": redrawn(unseen, generator)}
    with _encoding_once(model):
        return {key: _covered(model, table)[0] for key, table in tables.items()}


def _changes(settings: Settings, name: str) -> Scores:
    """The commonest class goes from 40% to 60%, or stays at 50%. Each text is drawn by itself."""
    model, unseen = _fitted(settings, name)
    generator = np.random.default_rng(0)
    largest = unseen["label"].mode().iloc[0]
    is_largest = (unseen["label"] == largest).to_numpy()
    scores = {}
    for case, shares in {"jump": (0.4, 0.6), "steady": (0.5, 0.5)}.items():
        periods = []
        for day, share in zip(("2026-01-01", "2026-02-01"), shares, strict=True):
            weights = np.where(is_largest, share / is_largest.mean(), (1 - share) / (1 - is_largest.mean()))
            rows = generator.choice(len(unseen), 2 * _TRIALS * _TEXTS_A_PERIOD, p=weights / weights.sum())
            periods.append(unseen.iloc[rows].assign(day=day, group=np.arange(2 * _TRIALS).repeat(_TEXTS_A_PERIOD)))
        with _encoding_once(model):
            found = model.shares(pd.concat(periods).drop(columns="label"), "group", "month").dropna()
        low, high = (found[f"change_{largest}_{end}"] for end in ("low", "high"))
        scores[f"{case}: called a change"] = 100 * ((low > 0) | (high < 0)).mean()
        scores[f"{case}: covered"] = 100 * ((low <= shares[1] - shares[0]) & (shares[1] - shares[0] <= high)).mean()
    return scores


def _audit(settings: Settings, name: str, evidence: str) -> Scores:
    """Each audit labels 100 random texts. The peer is ppi-python's PPI++, if that is installed."""
    model, unseen = _fitted(settings, name, evidence)
    unseen = unseen.drop_duplicates("text")
    truth = (unseen["label"].to_numpy()[:, None] == np.array(model.classes)).astype(float)
    results = []
    with _encoding_once(model):
        probabilities = model.predict_proba(unseen["text"])
        for seed in range(_TRIALS):
            rows = np.random.default_rng(seed).permutation(len(unseen))[:100]
            sheet = unseen.iloc[rows][["text", "label"]].rename(columns={"label": "your_label"})
            own = dict(zip(("covered", "±"), _covered(model, unseen.assign(group=0), sheet), strict=True))
            own["labels alone ±"] = 100 * 1.645 * (truth[rows].std(0) / 10).mean()
            if seed < _TABLES:
                own["by group: covered"], own["by group: ±"] = _covered(model, unseen, sheet)
            if find_spec("ppi_py"):
                from ppi_py import ppi_mean_ci

                low, high = ppi_mean_ci(truth[rows], probabilities[rows], np.delete(probabilities, rows, 0), alpha=0.1)
                own["PPI++ covered"] = 100 * ((low <= truth.mean(0)) & (truth.mean(0) <= high)).mean()
                own["PPI++ ±"] = 50 * (high - low).mean()
            results.append(own)
    return pd.DataFrame(results).mean().to_dict()
