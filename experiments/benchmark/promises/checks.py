"""Each promise, checked against true labels through the public interface."""

import logging
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

import llp_lightning as llp
from experiments.benchmark.promises.cases import Trial
from experiments.benchmark.promises.corpora import Corpus
from llp_lightning._utils.messages import collected_messages, muted
from llp_lightning.models.text_model import new_store
from llp_lightning.reporting.verdict import Verdict

_MONTHS = 12
_AUDITS, _LABELS_AN_AUDIT = 3, 200
_ROUNDING = 2e-4
#: By how much the expected accuracy and the mean confidence may be off.
TOLERANCES = {"accuracy": 0.05, "confidence": 0.1}
# A model that is said to be of no use may still have this part of guessing's error.
_HARDLY_BETTER = 0.9
_ACCURACY_OF_A_YES = 0.7

#: For each promise, how often it was ``asked`` for, ``made`` and ``held``, under keys such as ``share: held``.
Tally = dict[str, float]


def check_promises(model: llp.TextClassifier, trial: Trial) -> Tally:
    corpus = trial.corpus
    table = _as_sites_and_months(corpus.unseen)
    texts, truth = table[["site", "date", "text"]], corpus.truth(table)
    true = truth.groupby([table["date"].rename("month"), table["site"]]).mean()
    tally: Any = Counter()
    with model.reading_from(new_store(model.model)), muted():
        shares = model.shares(texts, "site", "month")
        tally.update(_intervals(shares, true, ""))
        tally.update(_marks(model.changes(texts, "site"), true, table))
        for seed in range(_AUDITS):
            sheet = model.audit_sample(texts, _LABELS_AN_AUDIT, seed)
            sheet["your_label"] = table["label"].to_numpy()[sheet["row"]]
            tally.update(_intervals(model.shares(texts, "site", "month", audit=sheet), true, "audited "))
        tally.update(_single_labels(model, table))
    if trial.is_usual:
        tally.update(_verdict(Verdict.of(model), corpus, shares, true, tally["true accuracy"]))
    return {key: float(value) for key, value in tally.items()}


def _as_sites_and_months(table: pd.DataFrame) -> pd.DataFrame:
    """Let each group be one month of a site, so that a change is one between two real groups."""
    numbers = table.groupby("group").ngroup()
    dates = [f"2026-{month:02}-01" for month in numbers % _MONTHS + 1]
    return table.assign(site=numbers // _MONTHS, date=pd.to_datetime(dates).date).reset_index(drop=True)


def _counted(promise: str, is_made: Any, is_held: Any) -> Tally:
    counts = {"asked": np.size(is_made), "made": np.sum(is_made), "held": np.sum(is_made & is_held)}
    return {f"{promise}: {kind}": count for kind, count in counts.items()}


def _within(promise: str, true: Any, low: Any, high: Any) -> Tally:
    true, low, high = (np.asarray(part, float) for part in (true, low, high))
    counts = _counted(promise, ~np.isnan(low), (low - _ROUNDING <= true) & (true <= high + _ROUNDING))
    return counts | {f"{promise}: width": np.nansum(high - low)}


def _intervals(shares: pd.DataFrame, true: pd.DataFrame, prefix: str) -> Tally:
    found = shares.set_index(["date", "site"]).loc[true.index]
    changes = true.groupby("site").diff().dropna().rename(columns=lambda name: f"change_{name.removeprefix('share_')}")
    tally: Tally = {}
    for promise, values in {"share": true, "change": changes}.items():
        low, high = (found.loc[values.index, values.columns + end] for end in ("_low", "_high"))
        tally |= _within(prefix + promise, values, low, high)
    return tally


def _marks(changes: pd.DataFrame, true: pd.DataFrame, table: pd.DataFrame) -> Tally:
    """Check every trend's interval, and that of each marked trend or change."""
    sizes = table.groupby(["date", "site"]).size().to_numpy()
    dates, sites = (true.index.get_level_values(level) for level in (0, 1))
    days = np.array([day.toordinal() for day in dates])
    values = []
    for site, name, first, last in changes[["site", "class", "from", "to"]].itertuples(index=False):
        rows = (dates >= first) & (dates <= last) & (True if pd.isna(site) else sites == site)
        column = true.get(f"share_{name}", true.iloc[:, 0]).to_numpy()
        values.append(np.polyfit(days[rows] - days[0], column[rows], 1, w=sizes[rows] ** 0.5)[0] * (last - first).days)
    changes = changes.assign(true=values)
    parts = {"trend": changes[changes["kind"] == "trend"], "mark": changes[changes["marked"].astype(bool)]}
    tally: Tally = {"tables": 1, "tables with marks": len(parts["mark"]) > 0}
    for promise, part in parts.items():
        tally |= _within(promise, part["true"], part["change_low"], part["change_high"])
    return tally


def _single_labels(model: llp.TextClassifier, table: pd.DataFrame) -> Tally:
    """Neither figure counts as promised where ``label`` warns of the texts or of the model."""
    with collected_messages() as messages:
        labelled = model.label(table[["text"]])
    if "predicted_rating" in labelled:
        return {}
    answers, labels = (
        column.fillna("").replace("none", "").str.split("; ").map(frozenset)
        for column in (labelled["predicted_label"], table["label"])
    )
    accuracy = (answers == labels).mean()
    stated = {"accuracy": model.record["metrics"]["expected_accuracy"], "confidence": labelled["confidence"].mean()}
    is_void = any(level >= logging.WARNING for level, _ in messages)
    tally = {"true accuracy": accuracy}
    for promise, value in stated.items():
        is_made = value is not None and not is_void
        tally |= _counted(promise, is_made, is_made and abs(value - accuracy) <= TOLERANCES[promise])
        tally[f"{promise}: gap"] = value - accuracy if is_made else 0
    return tally


def _verdict(verdict: Verdict, corpus: Corpus, shares: pd.DataFrame, true: pd.DataFrame, accuracy: float) -> Tally:
    """A yes holds if the shares beat guessing, and a no if they hardly do. "Only with an audit" promises nothing."""
    found = shares.set_index(["date", "site"]).loc[true.index]
    error, of_guessing = (
        found["texts"] @ (true - guess).abs().sum(axis=1)
        for guess in (found[true.columns], corpus.truth(corpus.seen).mean())
    )
    tone = verdict.answer.tone
    if tone == "bad":
        is_constant = "one class" in verdict.faults
        return _counted("verdict", True, is_constant or error > _HARDLY_BETTER * of_guessing)
    is_yes = verdict.on_groups == "better"
    return _counted("verdict", is_yes, error < of_guessing and (tone != "good" or accuracy >= _ACCURACY_OF_A_YES))
