"""Every promise in every hard case: how often did it hold, and how often was it withheld?"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import llp_lightning as llp
from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.promises import cases
from experiments.benchmark.promises.checks import Tally, check_promises
from experiments.benchmark.promises.corpora import Corpora, real_corpus
from experiments.benchmark.settings import Settings, kept_result

_RESTAURANTS, _CLOTHES, _ECONOMY = "restaurant_reviews", "clothing_reviews", "economy_watchers:2019"
#: The constants of the estimates were chosen on these data sets. The others only judge them.
CHOSEN_ON = ("topic_tweets", "tweets", _RESTAURANTS, "demo", "dutch_questions", "financial_phrasebank", "unfair_terms")
_IN_GROUPS = ("topic_tweets", "tweets", _RESTAURANTS, "demo", _CLOTHES, "imdb")
_FOREIGN = ("dutch_questions", "indonesian_reviews", _ECONOMY)
_SOME = ("topic_tweets", _RESTAURANTS, "demo", _CLOTHES, "indonesian_reviews", "20newsgroups")
_NAMED = ("topic_tweets", "tweets", "financial_phrasebank", _CLOTHES, "imdb", "ag_news", "20newsgroups")
_RATED = (f"{_RESTAURANTS}:stars", f"{_CLOTHES}:stars")
_PAIRS = (f"{_RESTAURANTS}>{_CLOTHES}", "tweets>topic_tweets", f"{_CLOTHES}>{_RESTAURANTS}")

#: Each case with its data sets. After a ">" stands the one that gives the new texts.
CASES: dict[str, tuple[cases.Case, tuple[str, ...]]] = {
    "familiar groups": (cases.familiar, _IN_GROUPS),
    "another language": (cases.familiar, _FOREIGN),
    "tags": (cases.familiar, ("unfair_terms", "patient_comments")),
    "ratings": (cases.familiar, _RATED),
    "a rare class": (cases.rare_class, _SOME),
    "changed shares": (cases.changed_shares, (*_SOME, _ECONOMY)),
    "steady sites": (cases.steady, (*_SOME, "unfair_terms", "patient_comments", _RATED[1])),
    "tiny cells": (cases.tiny_cells, _SOME),
    "a new topic": (cases.new_texts, (*_PAIRS, f"{_ECONOMY}>economy_watchers:2020")),
    "partly a new topic": (cases.partly_new_texts, (*_PAIRS, f"{_ECONOMY}>economy_watchers:2020")),
    "a sample of each group": (cases.sample_of_each_group, (*_SOME[:4], *_RATED)),
    "480 training texts": (cases.few_texts, _SOME),
    "repeated non-answers": (cases.non_answers, (_RESTAURANTS, "tweets", _CLOTHES, "patient_comments")),
    "a shuffled table": (cases.shuffled_table, (_RESTAURANTS, "demo", _CLOTHES, "imdb")),
    "keywords": (cases.keywords, ("tweets", "ag_news", "20newsgroups")),
    "votes": (cases.votes, ("youtube_votes", "trec_votes")),
    "names": (cases.names, (*_NAMED, *_FOREIGN[:2])),
    "names and a teacher": (cases.names_and_teacher, _NAMED[:5]),
    "100 labels": (cases.labels, _SOME),
    "overall shares": (cases.overall_shares, _SOME),
}
_INTERVALS = ("share", "change", "trend", "mark", "audited share", "audited change")
PROMISES = (*_INTERVALS, "accuracy", "confidence", "verdict")


def run(settings: Settings) -> Findings:
    corpora = partial(real_corpus, settings)
    tallies = pd.DataFrame(
        {"case": case, "is_tuned": name.split(">")[0].split(":")[0] in CHOSEN_ON}
        | kept_result(_cell(settings, case, name, seed), partial(measure, settings, corpora, case, name, seed))
        for seed in range(settings.repeats)
        for case in settings.sets or CASES
        for name in CASES[case][1]
    )
    names = {False: "promises", True: "promises-tuned"}
    tables = {names[is_tuned]: summary(own) for is_tuned, own in tallies.groupby("is_tuned")}
    steady = tallies[tallies["case"] == "steady sites"]
    marked = f"Of {len(steady)} tables of steady sites, {steady['tables with marks'].sum():.0f} have a mark."
    return {**tables, "false marks": marked} if len(steady) else tables


def _cell(settings: Settings, case: str, name: str, seed: int) -> Path:
    return settings.cell("promises", f"{case}-{name}-{seed}".translate(str.maketrans(" :>", "__+")))


def measure(settings: Settings, corpora: Corpora, case: str, name: str, seed: int) -> Tally:
    own, *others = (corpora(part, seed) for part in name.split(">"))
    trial = CASES[case][0](own, np.random.default_rng(seed), *others)
    # A case that only counts other groups has the model of the familiar ones.
    is_familiar = not trial.is_usual or CASES[case][0] is cases.familiar
    folder = _cell(settings, "model" if is_familiar else case, name.split(">")[0], seed).with_suffix("")
    if folder.exists():
        return check_promises(llp.TextClassifier.load(folder), trial)
    model = settings.fit(trial.corpus.seen[["group", "text"]], seed=seed, **trial.corpus.task, **trial.evidence)
    if is_familiar:
        model.save(folder)
    return check_promises(model, trial)


def summary(tallies: pd.DataFrame) -> Table:
    """A cell has the percent that held of the promises made, and in brackets the percent that was withheld.

    Each trial weighs the same, however many rows and classes it has. Marks are so few that each counts alike.
    """

    def cell(own: pd.DataFrame, promise: str) -> str:
        asked, made, held = (own.get(f"{promise}: {kind}", pd.Series([0])) for kind in ("asked", "made", "held"))
        if not asked.sum():
            return ""
        weights = 1 if promise == "mark" else 1 / asked.where(asked > 0)
        asked, made, held = ((weights * part).sum() for part in (asked, made, held))
        withheld = round(100 * (1 - made / asked))
        return (f"{100 * held / made:.0f}" if made else "–") + (f" ({withheld})" if withheld else "")

    rows = [
        [case, str(len(own)), *(cell(own, promise) for promise in PROMISES)]
        for case, own in tallies.groupby("case", sort=False)
    ]
    return Table(["case", "fits", *PROMISES], rows)
