"""What fewer layers cost, and a small student."""

import time
from typing import Any

from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.promises.corpora import Corpus, real_corpus
from experiments.benchmark.settings import Kinds, Settings, tables_of

Scores = dict[str, float]
_SETS = ("topic_tweets", "tweets", "demo", "financial_phrasebank", "indonesian_reviews")


def run(settings: Settings) -> str:
    kinds: Kinds = {
        "layers": (_layers, [(name,) for name in _SETS]),
        "students": (_student, [(name,) for name in (*_SETS[:4], "unfair_terms")]),
    }
    return tables_of(settings, "smaller", kinds)


def _fitted(corpus: Corpus, encoder: str | None, **config: Any) -> llp.TextClassifier:
    texts, counts = corpus.seen[["group", "text"]], corpus.proportions(corpus.seen)
    config["save_model"] = False
    return llp.fit(texts, counts, encoder=encoder, settings=config, **corpus.task)


def _score(model: llp.TextClassifier, corpus: Corpus) -> float:
    """Weighted F1 on the unseen groups."""
    labelled, true = model.label(corpus.unseen[["text"]]), corpus.truth(corpus.unseen)
    found = corpus.truth(labelled.assign(label=labelled["predicted_label"].fillna("")))
    return 100 * f1_score(true, found, average="weighted", zero_division=0)


def _layers(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    depths: dict[str, dict[str, Any]] = {"all": {}, "10": {"model.layers": 10}, "8": {"model.layers": 8}}
    return {title: _score(_fitted(corpus, settings.encoder, **config), corpus) for title, config in depths.items()}


def _student(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    teacher = _fitted(corpus, settings.encoder)
    started = time.process_time()
    student = teacher.distil(corpus.seen[["text"]])
    taken = time.process_time() - started
    scores = {"teacher": _score(teacher, corpus), "student": _score(student, corpus)}
    return scores | {"same label": 100 * student.record["metrics"]["teacher_agreement"], "CPU seconds": taken}
