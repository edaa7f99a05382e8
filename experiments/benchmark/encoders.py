"""How fast the models that the docs name label short texts, and how well, beside the peers. It draws both."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark import peers
from experiments.benchmark.findings import TITLES, Findings, Table
from experiments.benchmark.labelling import Timer, timer_of
from experiments.benchmark.sets import counts_of, some_of
from experiments.benchmark.settings import Settings, kept_result
from experiments.benchmark.timing import spread
from llp_lightning.models.encoders.distilling import distil
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

DEFAULT, STUDENT, STATIC = "the default", "its student", "its static encoder"
_OTHERS = {"all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2", "multilingual": MULTILINGUAL_ENCODER}
_SETS = ("rotten_tomatoes", "financial_phrasebank", "ag_news", "airline_tweets")
_SCORED = 500
_SECONDS_A_ROUND = 2


def run(settings: Settings) -> Findings:
    sets, default = settings.sets or _SETS, settings.encoder or DEFAULT_ENCODER
    if not (static := _cell(settings, STATIC, "encoder").with_suffix("")).exists():
        distil(default, static)
    encoders = {DEFAULT: default, STUDENT: default, STATIC: str(static), **({} if settings.encoder else _OTHERS)}

    def on_each_set(title: str, f1: Callable[[str], float]) -> list[float]:
        return [kept_result(_cell(settings, title, data), partial(f1, data)) for data in sets]

    scores = {title: on_each_set(title, partial(_our_f1, settings, title, name)) for title, name in encoders.items()}
    models = {title: llp.TextClassifier.load(_cell(settings, title, sets[0]).with_suffix("")) for title in encoders}
    timers = {title: timer_of(model) for title, model in models.items()}
    with ExitStack() as stack:
        for title, peer in peers.start(models[DEFAULT].encoder, settings.scratch, settings.peer_python, stack).items():
            scores[title] = on_each_set(title, partial(_peers_f1, settings, peer))
            timers[title] = partial(peers.seconds_of, peer)
        rates = _rates(settings, timers, some_of(sets[0])["text"].tolist())
    points = {title: (median(rates[title]), fmean(scores[title])) for title in scores}
    _draw(settings.out / "encoders.png", points, list(encoders))
    rows = [
        [title, spread(rates[title], ",.0f"), *(f"{f1:.1f}" for f1 in [*found, fmean(found)])]
        for title, found in scores.items()
    ]
    return {"encoders": Table(["model", "texts/s", *(TITLES[data] for data in sets), "mean"], rows)}


def _cell(settings: Settings, title: str, data: str) -> Path:
    return settings.cell("encoders", f"{title}-{data}")


def _seen_and_unseen(settings: Settings, data: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """2,000 texts in random groups of 16, and 500 others."""
    table = some_of(data).assign(group=lambda rows: np.arange(len(rows)) // 16)
    return table[: settings.scaled(len(table) - _SCORED)], table[-settings.scaled(_SCORED) :]


def _our_f1(settings: Settings, title: str, encoder: str, data: str) -> float:
    seen, unseen = _seen_and_unseen(settings, data)
    model = llp.fit(seen[["group", "text"]], counts_of(seen), encoder=encoder, settings={"save_model": False})
    if title == STUDENT:
        model = model.distil(seen[["text"]], min(3, model.encoder.depth - 1))
    if data == (settings.sets or _SETS)[0]:
        model.save(_cell(settings, title, data).with_suffix(""), overwrite=True)
    return 100 * f1_score(unseen["label"], model.predict(unseen["text"]), average="weighted")


def _peers_f1(settings: Settings, peer: peers.Peer, data: str) -> float:
    """A peer only gives vectors, so our own learner fits the head."""
    seen, unseen = _seen_and_unseen(settings, data)
    known, new = (np.array(peer(table["text"].tolist()).vectors) for table in (seen, unseen))
    head = llp.BagClassifier(scaling="rows").fit(known, seen["group"], proportions=counts_of(seen))
    return 100 * f1_score(unseen["label"], head.predict(new), average="weighted")


def _rates(settings: Settings, timers: dict[str, Timer], pool: list[str]) -> dict[str, list[float]]:
    """All take turns, on texts that are in no cache. The first two rounds only find how many texts fill a round."""
    rates: dict[str, list[float]] = {title: [] for title in timers}
    for turn in range(settings.repeats + 2):
        for title, timer in timers.items():
            count = settings.scaled(round(_SECONDS_A_ROUND * rates[title][-1])) if turn else 100
            texts = [f"{pool[number % len(pool)]} {turn}{number // len(pool)}" for number in range(count)]
            rates[title].append(count / timer(texts))
    return {title: found[2:] for title, found in rates.items()}


def _draw(path: Path, points: dict[str, tuple[float, float]], ours: list[str]) -> None:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for (title, point), marker in zip(points.items(), "o*sDP^v<>", strict=False):
        color = "#0b66c3" if title in ours else "#d9822b"
        axes.scatter(*point, s=130 if marker == "*" else 55, color=color, marker=marker, label=title)
    axes.set(xscale="log", xlabel="texts a second", ylabel="mean weighted F1")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
