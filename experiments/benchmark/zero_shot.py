"""Class names alone, beside a zero-shot NLI model."""

import time

from sklearn.metrics import f1_score
from transformers import pipeline

import llp_lightning as llp
from experiments.benchmark.sets import whole_table
from experiments.benchmark.settings import Settings
from llp_lightning.models.encoders.known_models import DEFAULT_TEACHER

# It has seen AG News, IMDB, Rotten Tomatoes, Financial PhraseBank and Banking77, so those are no test of it.
NLI = DEFAULT_TEACHER
_CORPUS, _SCORED = 2000, 200


def beside_nli(settings: Settings, name: str) -> dict[str, float]:
    """We learn from the whole corpus, from an empty cache. The peer labels only the texts that are scored."""
    corpus = whole_table(name).sample(settings.scaled(_CORPUS), random_state=0)
    scored, classes = corpus[: settings.scaled(_SCORED)], sorted(corpus["label"].unique())
    with settings.empty_cache():
        started = time.perf_counter()
        model = llp.fit(corpus[["text"]], classes=classes, teacher="none", encoder=settings.encoder)
        ours = model.predict(corpus["text"])
        our_rate = len(corpus) / (time.perf_counter() - started)
    peer = pipeline("zero-shot-classification", NLI, device="cpu", dtype="float32")
    started = time.perf_counter()
    theirs = [result["labels"][0] for result in peer(scored["text"].tolist(), classes, batch_size=len(classes))]
    return {
        "our F1": 100 * f1_score(scored["label"], ours[: len(scored)], average="weighted"),
        "NLI's F1": 100 * f1_score(scored["label"], theirs, average="weighted"),
        "our texts/s": our_rate,
        "NLI's texts/s": len(scored) / (time.perf_counter() - started),
    }
