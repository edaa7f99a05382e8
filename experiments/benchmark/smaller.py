"""What fewer layers and a small student cost, and what fine-tuning and a larger teacher gain."""

import time
from typing import Any

from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.findings import Findings
from experiments.benchmark.promises.corpora import Corpus, real_corpus
from experiments.benchmark.settings import Kinds, Settings, tables_of

Scores = dict[str, float]
_SETS = ("topic_tweets", "tweets", "demo", "financial_phrasebank")
_LARGER = "intfloat/e5-base-v2"


def run(settings: Settings) -> Findings:
    kinds: Kinds = {
        "layers": (_layers, [(name,) for name in (*_SETS, "indonesian_reviews")]),
        "students": (_student, [(name,) for name in (*_SETS, "unfair_terms")]),
        "larger": (_larger_teacher, [("financial_phrasebank",), ("topic_tweets",)]),
        # The airlines' groups are large, and three must be held out.
        "finetuned": (_finetuned, [(name, 6000 if name == "tweets" else 4000) for name in _SETS]),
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
    depths: dict[str, dict[str, Any]] = {"all 12": {}, "10": {"model.layers": 10}, "8": {"model.layers": 8}}
    return {title: _score(_fitted(corpus, settings.encoder, **config), corpus) for title, config in depths.items()}


def _student(settings: Settings, name: str, encoder: str | None = None) -> Scores:
    corpus = real_corpus(settings, name, 0)
    teacher = _fitted(corpus, encoder or settings.encoder)
    started = time.process_time()
    student = teacher.distil(corpus.seen[["text"]])
    taken = time.process_time() - started
    scores = {"teacher": _score(teacher, corpus), "student": _score(student, corpus)}
    return scores | {"same label": 100 * student.record["metrics"]["teacher_agreement"], "CPU seconds": taken}


def _larger_teacher(settings: Settings, name: str) -> Scores:
    corpus = real_corpus(settings, name, 0)
    return {"default": _score(_fitted(corpus, settings.encoder), corpus)} | _student(settings, name, _LARGER)


def _finetuned(settings: Settings, name: str, most_texts: int) -> Scores:
    """Both learn from the same sample of whole groups. With 0 epochs, the frozen encoder was kept."""
    corpus, sample = real_corpus(settings, name, 0), {"data.max_texts": most_texts}
    frozen = _score(_fitted(corpus, settings.encoder, **sample), corpus)
    started = time.process_time()
    model = _fitted(corpus, settings.encoder, **sample, **{"model.finetune": True})
    taken = time.process_time() - started
    epochs = model.record["metrics"]["finetuned_epochs"]
    return {"frozen": frozen, "--finetune": _score(model, corpus), "epochs kept": epochs, "CPU seconds": taken}
