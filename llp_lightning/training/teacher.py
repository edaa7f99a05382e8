"""Ask a teacher about a sample of the texts. Its answers are one more weak signal."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.texts import Text, joined
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels
from llp_lightning.models.encoders.entailment import Question, entailment_log_odds
from llp_lightning.models.encoders.known_models import DEFAULT_TEACHER
from llp_lightning.models.encoders.language import foreign_languages
from llp_lightning.models.heads.features import Features
from llp_lightning.models.text_model import Embed
from llp_lightning.training.similarity import similarity_scores

_LOG_ODDS = 2.0
_MOST_TEXTS = 400
# The default teacher reads this many bytes of questions in about a minute on two cores.
_MOST_BYTES = 130_000
# What a question's special tokens cost, in bytes.
_BYTES_A_QUESTION = 12
_CHARACTERS_OF_A_TEXT = 400
# Each class is a question of its own, so of many classes only a text's likeliest few are asked about.
_MOST_CLASSES_ASKED = 4
_TEXTS_FOR_LIKENESS = 2000
_LOG_ODDS_IF_NOT_ASKED = -30.0


def ask_teacher(corpus: Corpus, embed: Embed, device: torch.device) -> WeakLabels | None:
    """Return the labels of the teacher that the corpus asks for, if it asks for one that can read its texts."""
    if corpus.teacher is None:
        return None
    model = corpus.teacher.model
    if model is None and foreign_languages(corpus.texts, keeps=True):
        say(f"No teacher is asked, as the default one reads English. {option('teacher')} names another.")
        return None
    # Not by the seed: the cached answers then serve every run, also when a few texts are added.
    rows = corpus.shuffled_rows
    if callable(model):
        rows = rows[:_MOST_TEXTS]
        answers = _ask_function(model, [joined(corpus.texts[row]) for row in rows], corpus)
    else:
        texts = [corpus.texts[row] for row in rows[:_TEXTS_FOR_LIKENESS]]
        answers = _ask_model(model or DEFAULT_TEACHER, texts, corpus, embed, device)
        rows = rows[: len(answers)]
    scores = np.zeros((len(corpus.texts), len(corpus.classes)))
    scores[rows] = answers
    say(f"The teacher labelled {counted(len(rows), 'text')}.")
    return WeakLabels("teacher", _LOG_ODDS, scores, needs_filter=False, sample=rows)


def _ask_function(function: Callable[[list[str], list[str]], Any], texts: list[str], corpus: Corpus) -> Floats:
    classes = list(corpus.classes)
    returned = function(texts, classes)
    wanted = f"{option('teacher')} must return probabilities with a row for each of the {counted(len(texts), 'text')}, "
    wanted += f"and a column for each of the {len(classes)} classes"
    try:
        answers = np.asarray(returned, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{wanted}. It returned a {type(returned).__name__} that is no array of numbers.") from error
    require(answers.shape == (len(texts), len(classes)), f"{wanted}. It returned the shape {answers.shape}.")
    is_wrong = ~((answers >= 0) & (answers <= 1 + 1e-6)).all(1)
    if corpus.task.picks_one_class:
        is_wrong |= answers.sum(1) == 0
    require(not is_wrong.any(), f"{wanted}. Its row {is_wrong.argmax()} is {answers[is_wrong.argmax()].tolist()}.")
    return answers / answers.sum(1, keepdims=True) if corpus.task.picks_one_class else answers


def _ask_model(name: str, texts: Sequence[Text], corpus: Corpus, embed: Embed, device: torch.device) -> Floats:
    """Return an entailment model's probabilities for the first of these texts, as many as there is time for."""
    words = (corpus.class_prompts or [signal_of_names(corpus)])[-1].words
    sentences = set(corpus.descriptions.values())
    statements = [prompt if prompt in sentences else f"This example is {prompt}." for prompt in words]
    # The class of the rest keeps log odds of 0, and so wins where no statement is true.
    log_odds = np.tile([0.0 if prompt is None else _LOG_ODDS_IF_NOT_ASKED for prompt in words], (_MOST_TEXTS, 1))
    questions: dict[tuple[int, int], Question] = {}
    size = 0
    for row, numbers in enumerate(_classes_to_ask_about(texts, words, embed)[:_MOST_TEXTS]):
        of_text = {(row, number): (_excerpt(joined(texts[row])), str(statements[number])) for number in numbers}
        size += sum(len("".join(question).encode()) + _BYTES_A_QUESTION for question in of_text.values())
        if questions and size > _MOST_BYTES:
            break
        questions |= of_text
    rows, numbers = np.transpose(list(questions))
    say(f"Asking the teacher {name}. {option('teacher', 'none')} does without one.")
    log_odds[rows, numbers] = entailment_log_odds(name, list(questions.values()), device)
    return corpus.task.probabilities(log_odds[: rows[-1] + 1])


def _classes_to_ask_about(texts: Sequence[Text], words: Sequence[str | None], embed: Embed) -> Integers:
    """Return a row of class numbers for each text."""
    numbers = np.flatnonzero([prompt is not None for prompt in words])
    if len(numbers) <= _MOST_CLASSES_ASKED:
        return np.tile(numbers, (len(texts), 1))
    vectors = embed(texts)
    scores = similarity_scores(embed, vectors, Features.in_place_of(vectors.clone()), words)[:, numbers]
    return numbers[np.argsort(-scores, axis=1, kind="stable")[:, :_MOST_CLASSES_ASKED]]


def _excerpt(text: str) -> str:
    """Return a text, or if it is long its start and its end, where writers most often come to the point."""
    text = " ".join(text.encode(errors="replace").decode().split())
    if len(text) <= _CHARACTERS_OF_A_TEXT:
        return text
    return f"{text[: 2 * _CHARACTERS_OF_A_TEXT // 3]} … {text[-(_CHARACTERS_OF_A_TEXT // 3) :]}"
