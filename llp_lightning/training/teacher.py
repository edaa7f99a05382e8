"""Ask a teacher about a sample of the texts. Its answers are the votes of one more source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, counted, option, require
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.texts import joined
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import TEACHER_TEXTS, WeakLabels
from llp_lightning.models.encoders.known_models import DEFAULT_TEACHER
from llp_lightning.models.encoders.language import foreign_languages
from llp_lightning.models.heads.features import Features
from llp_lightning.models.teachers.chat import chat_answers
from llp_lightning.models.teachers.entailment import entailment_log_odds
from llp_lightning.models.teachers.prompts import Prompt, excerpt
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.votes import Votes
from llp_lightning.training.similarity import similarity_scores

_LOG_ODDS = 2.0
_CHARACTERS_TO_ENTAIL = 400
# Each class is a question of its own, so of many classes only a text's likeliest few are asked about.
_MOST_CLASSES_ASKED = 4
_TEXTS_FOR_LIKENESS = 2000
_LOG_ODDS_IF_NOT_ASKED = -30.0


@dataclass(frozen=True)
class Lesson:
    """What a teacher has said.

    Attributes:
        signal: Its votes.
        answers: The same, as a bag of one for each text on which it did not abstain.
        abstentions: The number of the other texts that it was asked about.
    """

    signal: WeakLabels
    answers: Bags
    abstentions: int

    @property
    def sentence(self) -> str:
        abstained = f" It abstained on {self.abstentions:,} more, as its answer was no class."
        return f"The teacher labelled {counted(len(self.answers), 'text')}.{abstained if self.abstentions else ''}"


def ask_teacher(corpus: Corpus, embed: Embed, device: torch.device) -> Lesson | None:
    """Ask the teacher that the corpus wants, if it wants one that can read its texts."""
    request = corpus.teacher
    if request is None:
        return None
    model = request.model or DEFAULT_TEACHER
    if not (request.model or request.text_count) and foreign_languages(corpus.texts, keeps=True):
        say(f"No teacher is asked, as the default one reads English. {option('teacher')} names another.")
        return None
    # Not by the seed: the cached answers then serve every run, also when a few texts are added.
    rows = corpus.distinct_rows[: request.text_count or TEACHER_TEXTS]
    texts = [joined(corpus.texts[row]) for row in rows]
    if callable(model):
        answers = _ask_function(model, texts, corpus)
    elif request.url:
        answers = _ask_server(request.url, model, texts, corpus)
    else:
        answers = _ask_entailment_model(model, texts, corpus, embed, device)
    has_answer = ~np.isnan(answers[:, 0])
    bags = Bags.of_labels(rows[has_answer], answers[has_answer], corpus.task)
    votes = Votes.of_answers("teacher" if callable(model) else model, len(corpus.texts), bags)
    lesson = Lesson(WeakLabels("teacher", _LOG_ODDS, votes), bags, len(rows) - len(bags))
    if lesson.abstentions > len(bags):
        warn(f"{lesson.sentence} Use everyday words for the classes, or a stronger model.")
    else:
        say(lesson.sentence)
    return lesson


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
    require(not is_wrong.any(), f"{wanted}. Its row {is_wrong.argmax()} is {answers[is_wrong.argmax()].tolist()}.")
    if not corpus.task.picks_one_class:
        return answers.clip(max=1)
    # A row of zeros names no class, and so abstains.
    return answers / np.where(answers.any(1), answers.sum(1), np.nan)[:, None]


def _ask_server(url: str, model: str, texts: list[str], corpus: Corpus) -> Floats:
    """Return a 1 for each class that a language model names, and a row of NaN where it names none."""
    meanings = {name: corpus.descriptions.get(name) for name in corpus.classes}
    if corpus.other:
        meanings[corpus.other] = "Any text that fits none of the other classes."
    answers = chat_answers(url, model, Prompt(meanings, corpus.task.picks_one_class), texts)
    numbers = np.arange(len(meanings))
    return np.array([numbers * np.nan if named is None else np.isin(numbers, named) for named in answers], np.float64)


def _ask_entailment_model(name: str, texts: list[str], corpus: Corpus, embed: Embed, device: torch.device) -> Floats:
    words = (corpus.class_prompts or [signal_of_names(corpus)])[-1].words
    sentences = set(corpus.descriptions.values())
    statements = [str(prompt) if prompt in sentences else f"This example is {prompt}." for prompt in words]
    numbers = _classes_to_ask_about(corpus, len(texts), words, embed)
    excerpts = [excerpt(" ".join(text.split()), _CHARACTERS_TO_ENTAIL) for text in texts]
    questions = [(text, statements[number]) for text, asked in zip(excerpts, numbers, strict=True) for number in asked]
    say(f"Asking the teacher {name}. {option('teacher', 'none')} does without one.")
    # The class of the rest keeps log odds of 0, and so wins where no statement is true.
    log_odds = np.tile([0.0 if prompt is None else _LOG_ODDS_IF_NOT_ASKED for prompt in words], (len(texts), 1))
    np.put_along_axis(log_odds, numbers, entailment_log_odds(name, questions, device).reshape(numbers.shape), 1)
    return corpus.task.probabilities(log_odds)


def _classes_to_ask_about(corpus: Corpus, count: int, words: Sequence[str | None], embed: Embed) -> Integers:
    """Return a row of class numbers for each of the first distinct texts."""
    numbers = np.flatnonzero([prompt is not None for prompt in words])
    if len(numbers) <= _MOST_CLASSES_ASKED:
        return np.tile(numbers, (count, 1))
    vectors = embed([corpus.texts[row] for row in corpus.distinct_rows[: max(count, _TEXTS_FOR_LIKENESS)]])
    scores = similarity_scores(embed, vectors, Features.in_place_of(vectors.clone()), words)[:count, numbers]
    return numbers[np.argsort(-scores, axis=1, kind="stable")[:, :_MOST_CLASSES_ASKED]]
