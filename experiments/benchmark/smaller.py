"""What fewer layers cost, and a small student; and what a larger or fine-tuned teacher adds."""

import time
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.promises.corpora import Corpus, real_corpus
from experiments.benchmark.settings import Kinds, Settings, tables_of

Scores = dict[str, float]
_SETS = ("topic_tweets", "tweets", "demo", "financial_phrasebank", "indonesian_reviews")
_OTHER_TASKS = ("unfair_terms", "restaurant_reviews:stars")
_LARGE = "intfloat/e5-base-v2"


def run(settings: Settings) -> str:
    kinds: Kinds = {
        "layers": (_layers, [(name,) for name in _SETS]),
        "students": (_student, [(name,) for name in (*_SETS, *_OTHER_TASKS)]),
        "large": (_of_a_large_teacher, [(name,) for name in ("demo", "financial_phrasebank")]),
        "finetuned": (_finetuned, [(name,) for name in _SETS[:4]]),
    }
    return tables_of(settings, "smaller", kinds)


def _fitted(corpus: Corpus, encoder: str | None, finetune: bool = False, **config: Any) -> llp.TextClassifier:
    texts, counts = corpus.seen[["group", "text"]], corpus.proportions(corpus.seen)
    config["save_model"] = False
    return llp.fit(texts, counts, encoder=encoder, finetune=finetune, settings=config, **corpus.task)


def _score(model: llp.TextClassifier, corpus: Corpus) -> float:
    """Weighted F1 on the unseen groups. For ratings, it is the correlation in percent."""
    labelled, true = model.label(corpus.unseen[["text"]]), corpus.truth(corpus.unseen)
    if "scale" in corpus.task:
        return 100 * np.corrcoef(labelled["predicted_rating"], true["mean_rating"])[0, 1]
    found = corpus.truth(labelled.assign(label=labelled["predicted_label"].fillna("")))
    return 100 * f1_score(true, found, average="weighted", zero_division=0)


def _layers(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    depths: dict[str, dict[str, Any]] = {"all": {}, "10": {"model.layers": 10}, "8": {"model.layers": 8}}
    return {title: _score(_fitted(corpus, settings.encoder, **config), corpus) for title, config in depths.items()}


def _with_student(teacher: llp.TextClassifier, corpus: Corpus) -> Scores:
    started = time.process_time()
    student = teacher.distil(corpus.seen[["text"]])
    taken = time.process_time() - started
    scores = {"teacher": _score(teacher, corpus), "student": _score(student, corpus)}
    return scores | {"same label": 100 * student.record["metrics"]["teacher_agreement"], "CPU seconds": taken}


def _student(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    return _with_student(_fitted(corpus, settings.encoder), corpus)


def _of_a_large_teacher(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    return _with_student(_fitted(corpus, _LARGE), corpus)


def _finetuned(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    teacher = _fitted(corpus, settings.encoder, finetune=True)
    return {"epochs kept": teacher.record["metrics"]["finetuned_epochs"], **_with_student(teacher, corpus)}
