"""The analyst's loop: is a new topic noticed, how near are new groups' shares, and what does an audit add to them?"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pandas as pd

import llp_lightning as llp
from experiments.benchmark.findings import Findings
from experiments.benchmark.promises import CHOSEN_ON
from experiments.benchmark.promises.corpora import real_corpus
from experiments.benchmark.sets import counts_of, seen_and_unseen, whole_table
from experiments.benchmark.settings import Kinds, Settings, over_seeds, tables_of
from experiments.benchmark.shares import share_scores
from llp_lightning.models.text_model import new_store

Scores = dict[str, float]
# The estimate's constants were chosen on the first six. The others only judge it.
_SETS = (
    *CHOSEN_ON[:6],
    "clothing_reviews",
    "imdb",
    "indonesian_reviews",
    "economy_watchers:2019",
    "ag_news",
    "20newsgroups",
)
_TEXTS_A_TABLE = 1000
_TABLES, _TRIALS = 10, 100


def run(settings: Settings) -> Findings:
    held_out = [("ag_news", number) for number in range(4)] + [("banking77", number) for number in range(4)]
    kinds: Kinds = {
        "unlike": (_unlike, held_out),
        "shares": (over_seeds(_shares), [(name,) for name in _SETS]),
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


def _shares(settings: Settings, name: str, seed: int) -> Scores:
    corpus = real_corpus(settings, name, seed)
    model = settings.fit(corpus.seen[["group", "text"]], proportions=counts_of(corpus.seen), seed=seed)
    with _encoding_once(model):
        return share_scores(model, corpus.seen, corpus.unseen, seed)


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
