"""Teach a model of a few layers to give a trained model's answers, on texts without labels."""

import copy
import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor
from torch.utils.data import DataLoader

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.hardware import at_most_threads, evaluating
from llp_lightning._utils.messages import progress_bar, say, warn
from llp_lightning._utils.precisions import INT8, is_cpu
from llp_lightning._utils.texts import Text, parts_of
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.inference.statistics.stored import STATISTICS, Statistics
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.io.table import TableSource
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.heads.head import Head
from llp_lightning.models.text_model import TextModel
from llp_lightning.modules.student import Lessons, StudentModule
from llp_lightning.reporting.distilled import Likeness, distilled_page
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.training.runtime.quiet import quiet_lightning
from llp_lightning.training.runtime.trainers import Trainers

_FEWEST_TEXTS, _MOST_TEXTS = 50, 20_000
# A tenth of the texts, and at most this many, are not learnt from, and show how like its teacher the student is.
_MOST_HELD_OUT = 1000
# A smaller table is filled up with made-up texts, of which each real one gives this many at most.
_MOST_SPLICED_A_TEXT = 5
_TEXTS_A_STEP = 32
# It takes two epochs, or more of a small table, to reach this many steps.
_EPOCHS, _MOST_EPOCHS, _ENOUGH_STEPS = 2, 8, 500
_TEXTS_FOR_THE_START = 4000
# A student need not learn how much surer than this its teacher is.
_SUREST = 1e-4
# What a student takes over of its teacher's record.
_INHERITED = ("columns", "lone_column", "other", "labelled_texts")


def distil(teacher: TextClassifier, table: TableSource, layers: int, columns: TextColumns) -> TextClassifier:
    """Return the teacher's first ``layers``, trained to give its answers for a table's texts."""
    with quiet_lightning(), isolate_rng(), at_most_threads():
        torch.manual_seed(0)
        student = _first_layers(teacher, layers)
        texts = _some_texts(teacher, table, columns)
        held_out = min(_MOST_HELD_OUT, len(texts) // 10)
        verdict = Verdict.of(teacher)
        warn(*verdict.cautions)
        asked = texts + _spliced(texts[held_out:])
        probabilities, vectors = _answers(teacher, asked, "Asking the teacher")
        logits = _as_targets(probabilities, teacher)
        _train(student, Lessons(asked[held_out:], logits[held_out:], _standardised(vectors)[held_out:]))
        model = TextClassifier(student, precision=INT8 if is_cpu(student.encoder.device) else None)
        own, own_vectors = _answers(model, texts, "Checking the student")
    likeness = Likeness.of(own[:held_out], probabilities[:held_out], model.description.task)
    summary = [
        f"Learnt in {counted(layers, 'layer')} from another model's answers for {len(texts) - held_out:,} texts.",
        likeness.sentence(),
    ]
    model.record = {name: teacher.record[name] for name in _INHERITED if name in teacher.record}
    model.record |= {"recipe": "distil", "summary": summary, "details": [], "verdict": "unchecked"}
    model.record |= {"metrics": {"expected_accuracy": None, **likeness.metrics()}, "accuracy_curve": []}
    model.record["warnings"] = [f"Of its teacher: {caution}" for caution in verdict.cautions]
    statistics = Statistics(Profile.of(own_vectors, own, np.arange(len(texts))))
    model.attachments = {STATISTICS: statistics.as_text(), REPORT: distilled_page(model, verdict, likeness)}
    return model


def _first_layers(teacher: TextClassifier, layers: int) -> TextModel:
    """Return a model like the teacher, with a copy of its encoder's first layers and a new head."""
    require(
        isinstance(layers, int) and 0 < layers < teacher.encoder.depth,
        f"The model has {counted(teacher.encoder.depth, 'layer')}, so {option('layers')} must be at least 1 and below "
        f"that, not {layers!r}.",
    )
    encoder: TextEncoder = copy.deepcopy(teacher.encoder).cpu()
    encoder.keep_layers(layers)
    student = TextModel()
    student.adopt_description(replace(teacher.description, precision=None), encoder)
    student.head = Head(student.dimension, len(student.classes), standardize=True)
    return student


def _some_texts(teacher: TextClassifier, table: TableSource, columns: TextColumns) -> list[Text]:
    """Return a random sample of a table's different texts, which does not depend on the order of its rows."""
    stream, blocks = columns.stream(table, teacher)
    kept: dict[str, Text] = {}
    for block in blocks:
        kept |= {digest_of(text): text for text, is_empty in zip(block.texts, block.empty, strict=True) if not is_empty}
        if len(kept) > 2 * _MOST_TEXTS:
            kept = dict(heapq.nsmallest(_MOST_TEXTS, kept.items()))
    require(
        len(kept) >= _FEWEST_TEXTS,
        f"{stream.name} has {counted(len(kept), 'different text')}, and a student needs at least {_FEWEST_TEXTS}. "
        "Give it some thousands. They need no labels.",
    )
    texts = [text for _, text in heapq.nsmallest(_MOST_TEXTS, kept.items())]
    say(f"{stream.name}: {counted(len(texts), 'different text')} to learn from{stream.how_read}.")
    return texts


def _spliced(texts: Sequence[Text]) -> list[Text]:
    """Make up more texts if there are few, each from the start of one and the end of another."""
    generator = np.random.default_rng(0)

    def joined(first: str, second: str) -> str:
        start, end = first.split(), second.split()
        cut = generator.random()
        return " ".join([*start[: math.ceil(cut * len(start))], *end[math.ceil(cut * len(end)) :]])

    count = min(_MOST_TEXTS - len(texts), _MOST_SPLICED_A_TEXT * len(texts))
    made_up: list[Any] = []
    for first, second in generator.integers(len(texts), size=(max(0, count), 2)).tolist():
        parts = tuple(map(joined, parts_of(texts[first]), parts_of(texts[second])))
        made_up.append(parts if len(parts) > 1 else parts[0])
    return made_up


def _answers(model: TextClassifier, texts: Sequence[Text], title: str) -> tuple[Floats, np.ndarray]:
    """Return a model's probabilities, and its vectors. Those have no columns if it reads more than its vectors."""
    blocks: list[np.ndarray] = []

    def keep(places: Integers, probabilities: Floats, vectors: np.ndarray | None) -> None:
        blocks.append(np.zeros((len(places), 0), np.float32) if vectors is None else vectors)

    with progress_bar(title, "texts", total=len(model.inputs(texts))) as bar:
        return model.predict_batch(texts, bar, watch=keep).probabilities, np.concatenate(blocks)


def _as_targets(probabilities: Floats, teacher: TextClassifier) -> Tensor:
    """Return logits that give these probabilities. Where only their differences count, their mean is 0."""
    task = teacher.description.task
    logits = task.logits_of(probabilities.clip(_SUREST / probabilities.shape[1], 1 - _SUREST))
    is_one_choice = len(task.split_logits(logits)) == 1
    return torch.from_numpy(logits - is_one_choice * logits.mean(1, keepdims=True)).float()


def _standardised(vectors: np.ndarray) -> Tensor:
    centred = torch.from_numpy(vectors - vectors.mean(0))
    return centred / centred.square().mean().sqrt().nan_to_num().clamp(min=1e-9)


def _train(student: TextModel, lessons: Lessons) -> None:
    def batch(places: list[int]) -> Lessons:
        return Lessons([lessons.texts[place] for place in places], lessons.logits[places], lessons.vectors[places])

    count = len(lessons.texts)
    trainers = Trainers({"logger": False, "enable_checkpointing": False, "enable_model_summary": False})
    module = StudentModule(student, lessons.vectors.shape[1])
    first = batch(list(range(min(count, _TEXTS_FOR_THE_START))))
    encode: Any = student.encoder.to(trainers.device).encode
    with evaluating(student), student.embedding_with(lambda texts: encode(texts, trainers.settings["precision"])):
        own_vectors = student.embed(first.texts).cpu()
    module.start_from(first, own_vectors)
    epochs = int(np.clip(math.ceil(_ENOUGH_STEPS * _TEXTS_A_STEP / count), _EPOCHS, _MOST_EPOCHS))
    places: Any = range(count)
    loader = DataLoader(places, _TEXTS_A_STEP, shuffle=True, collate_fn=batch)
    trainers.make(title="Teaching", max_epochs=epochs).fit(module, loader)
    student.to(trainers.device).requires_grad_(False)
