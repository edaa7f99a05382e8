"""Labelling against sentence-transformers' ``encode``, with the models loaded; and the start of ``lightning label``."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import torch

import llp_lightning as llp
from experiments.benchmark import peers
from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import command, int8_rate, matmul_rate, seconds, spread
from llp_lightning._utils.precisions import EXACT, INT8
from llp_lightning.data import IMDB, RottenTomatoes
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER

CASES = {"short": (RottenTomatoes, 800), "long": (IMDB, 96)}
OURS, STUDENT = "ours", "its student"

Timer = Callable[[list[str]], float]


def run(settings: Settings) -> Findings:
    with settings.empty_cache():
        _trained_model(settings).save(settings.scratch / "model")
    texts = {name: list(map(str, source().corpus.texts[: settings.scaled(n)])) for name, (source, n) in CASES.items()}
    with settings.empty_cache(), ExitStack() as stack:
        model = llp.TextClassifier.load(settings.scratch / "model")
        # Its speed does not depend on how much it has learnt.
        student = model.distil(texts["short"][:100], min(3, model.encoder.depth - 1))
        exact = llp.TextClassifier.load(settings.scratch / "model", precision=EXACT)
        timers = {OURS: timer_of(model), f"{OURS}, {EXACT}": timer_of(exact)}
        for name, peer in peers.start(model.encoder, settings.scratch, settings.peer_python, stack).items():
            timers[name] = partial(peers.seconds_of, peer)
        timers[STUDENT] = timer_of(student)
        for timer in timers.values():
            timer(texts["short"][:32])
        times = {name: _rounds(settings, timers, own) for name, own in texts.items()}
        notes = [_note(name, model, exact, own, median(times[name][OURS])) for name, own in texts.items()]
        start = _start(settings)
    rows = [[name] for name in timers]
    for case, own in times.items():
        for row in rows:
            leads = [spread(own[row[0]] / own[name]) for name in (OURS, STUDENT)]
            row += [f"{median(len(texts[case]) / own[row[0]]):.1f}", *leads]
    header = [
        "",
        *(cell for name in texts for cell in (f"{name} texts/s", f"{name}: our lead", f"{name}: the student's")),
    ]
    return {"labelling": Table(header, rows), "where the time goes": "\n\n".join([*notes, start])}


def _trained_model(settings: Settings) -> llp.TextClassifier:
    data = RottenTomatoes(bag_size=8, max_texts=settings.scaled(1024))
    bags = data.training_bags(0)
    texts = pd.DataFrame({"text": data.texts_in(bags), "bag": bags.index})
    counts = pd.DataFrame(bags.lower, columns=data.classes).assign(bag=range(len(bags)))
    return llp.fit(texts, counts, encoder=settings.encoder or DEFAULT_ENCODER)


def timer_of(model: llp.TextClassifier) -> Timer:
    return lambda texts: seconds(partial(model.predict_proba, texts))


def _rounds(settings: Settings, timers: dict[str, Timer], texts: list[str]) -> dict[str, np.ndarray]:
    """The order is reversed in every other round, so that a machine's drift favours none."""
    rounds = [{name: timers[name](texts) for name in list(timers)[:: (-1) ** n]} for n in range(settings.repeats)]
    return {name: np.array([one[name] for one in rounds]) for name in timers}


def _note(name: str, model: llp.TextClassifier, exact: llp.TextClassifier, texts: list[str], taken: float) -> str:
    config, found, expected = model.encoder.transformer.config, model.predict_proba(texts), exact.predict_proba(texts)
    lengths, width = np.array([len(tokens.ids) for tokens in model.encoder.tokenize(texts)]), config.hidden_size
    operations = 2 * config.num_hidden_layers * (12 * width**2 * lengths + 2 * width * lengths**2).sum()
    rate = int8_rate(torch.get_num_threads()) if model.precision == INT8 else matmul_rate()
    tokenizing = seconds(partial(model.encoder.tokenize, texts)) / taken
    return (
        f"{len(texts)} {name} texts of {lengths.mean():.0f} tokens, in {model.precision}: "
        f"{operations / taken / rate:.0%} of its matmul rate of {rate / 1e9:.0f} GOP/s, and {tokenizing:.0%} of the "
        f"time is tokenising. {(found.argmax(1) == expected.argmax(1)).mean():.1%} of the labels are those of "
        f"{EXACT}, and a probability differs by {np.abs(found - expected).mean():.3f} on average."
    )


def _start(settings: Settings) -> str:
    (settings.scratch / "line.txt").write_text("A lovely film.\n", encoding="utf-8")
    label = partial(command, settings.scratch, "label", "model", "line.txt", "--out=line.csv", "--overwrite")
    bare = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
    ours, theirs = np.array([(label().seconds, seconds(bare)) for _ in range(settings.repeats)]).T
    return f"`label` on one line takes {spread(ours, '.1f')} s, {spread(ours / theirs)} times a bare `import torch`."
