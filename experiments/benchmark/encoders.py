"""How fast the encoders that the docs name label short texts, and how well. It also draws the one against the other."""

from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.sets import counts_of, some_of
from experiments.benchmark.settings import Settings, kept_result
from experiments.benchmark.timing import seconds, spread
from llp_lightning._utils.markdown import markdown_table
from llp_lightning.models.encoders.distilling import distil
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

NAMES = (DEFAULT_ENCODER, "sentence-transformers/all-MiniLM-L6-v2", MULTILINGUAL_ENCODER)
_SETS = ("rotten_tomatoes", "financial_phrasebank", "ag_news", "airline_tweets")
_SCORED = 500


def run(settings: Settings) -> str:
    encoders = {Path(name).name: name for name in ([settings.encoder] if settings.encoder else NAMES)}
    for title, name in list(encoders.items())[:2]:
        if not (folder := settings.out / "static" / title).exists():
            distil(name, folder)
        encoders[f"{title}, distilled"] = str(folder)
    sets = settings.sets or _SETS
    scores = {
        title: [kept_result(_cell(settings, title, one), partial(_f1, settings, title, name, one)) for one in sets]
        for title, name in encoders.items()
    }
    rates = {title: _rates(settings, _cell(settings, title, sets[0]).with_suffix("")) for title in encoders}
    _draw(settings.out / "encoders.png", {title: (median(rates[title]), fmean(scores[title])) for title in encoders})
    rows = [
        [title, spread(rates[title], ",.0f"), *(f"{f1:.1f}" for f1 in [*own, fmean(own)])]
        for title, own in scores.items()
    ]
    return markdown_table(["encoder", "texts/s", *sets, "mean F1"], rows)


def _cell(settings: Settings, title: str, data: str) -> Path:
    return settings.cell("encoders", f"{title}-{data}")


def _f1(settings: Settings, title: str, encoder: str, data: str) -> float:
    """From 2,000 texts in random groups of 16, on 500 others."""
    table = some_of(data).assign(group=lambda own: np.arange(len(own)) // 16)
    unseen, seen = table[-settings.scaled(_SCORED) :], table[: settings.scaled(len(table) - _SCORED)]
    model = llp.fit(seen[["group", "text"]], counts_of(seen), encoder=encoder, settings={"save_model": False})
    if data == (settings.sets or _SETS)[0]:
        model.save(_cell(settings, title, data).with_suffix(""), overwrite=True)
    return 100 * f1_score(unseen["label"], model.predict(unseen["text"]), average="weighted")


def _rates(settings: Settings, folder: Path) -> list[float]:
    """Each round is a few seconds of texts that are in no cache."""
    model = llp.TextClassifier.load(folder)
    pool = some_of((settings.sets or _SETS)[0])["text"].tolist()
    count, rates = 100, []
    for turn in range(settings.repeats + 2):
        texts = [f"{pool[number % len(pool)]} {turn} {number}" for number in range(count)]
        rates.append(count / seconds(partial(model.predict_proba, texts)))
        count = settings.scaled(round(3 * rates[-1]))
    return rates[2:]


def _draw(path: Path, points: dict[str, tuple[float, float]]) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for title, point in points.items():
        axes.scatter(*point, color="#2463a8")
        is_fast = "distilled" in title
        axes.annotate(
            title, point, (-7 if is_fast else 7, -3), textcoords="offset points", ha="right" if is_fast else "left"
        )
    axes.set(xscale="log", xlabel="texts a second", ylabel="mean weighted F1")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
