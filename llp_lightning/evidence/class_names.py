"""The classes' names, as a signal: a text probably belongs to the class whose name it is most like."""

import re
from dataclasses import replace

import numpy as np

from llp_lightning._utils.errors import listed, option, require
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.table import folded

CLASS_NAME = "class_name"
_LOG_ODDS = 1.0
_WORD_BREAK = re.compile(r"[_.]+|(?<=[a-z])(?=[A-Z])")
_KEYWORDS_QUOTED = 5


class ClassNames(Evidence):
    """Every corpus has names, and the learner may try them beside any constraints. This is for where they are given."""

    option = Option(
        "classes",
        Form.NAMES,
        "The classes' names. With proportions, the columns that are classes, or two names for one column of shares.",
        "evidence.md#class-names-or-a-sentence-a-class",
    )
    gives = "names"

    def add_classes(self, corpus: Corpus) -> Corpus:
        if corpus.groups:
            # There, they have said which columns to read.
            return corpus
        corpus.task.check_supports("likeness", option("classes"))
        classes = [name.strip() for name in self.value]
        require(
            all(classes) and len(set(map(folded, classes))) == len(classes) <= MAX_CLASSES,
            f"{option('classes')} needs names that all differ, and at most {MAX_CLASSES:,}.",
        )
        is_alone = all(self.inputs[name] is None for name in ("descriptions", "keywords", "patterns", "votes"))
        notes = [f"Known by their names alone: {listed(classes)}."] if is_alone else []
        return replace(corpus, classes=classes).with_notes(notes)

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        return corpus if corpus.groups else corpus.with_signal(signal_of_names(corpus))


def signal_of_names(corpus: Corpus) -> ClassPrompts:
    return ClassPrompts(CLASS_NAME, _LOG_ODDS, corpus.task.words_for(_plain_names(corpus)))


def prompts_of(corpus: Corpus, tries_names: bool) -> list[list[str | None]]:
    """Return the words that the label model likens texts to: the descriptions, or else the names with any keywords."""
    if described := [signal.words for signal in corpus.class_prompts if signal.name != CLASS_NAME]:
        return described
    if not tries_names:
        return []
    return [_plain_names(corpus), *([names_with_keywords(corpus)] if corpus.matches else [])]


def names_with_keywords(corpus: Corpus) -> list[str | None]:
    """Return each class's name, followed by the first of its keywords if it has any."""
    words = _plain_names(corpus)
    matches = corpus.matches
    for number, name in enumerate(words):
        if matches and number in matches.owners:
            places = np.flatnonzero(matches.owners == number)[:_KEYWORDS_QUOTED]
            words[number] = f"{name}: {', '.join(matches.keywords[place].rstrip('*') for place in places)}"
    return words


def _plain_names(corpus: Corpus) -> list[str | None]:
    """Spell each name as words. The class of the remaining texts gets None, as its name says nothing of them."""
    return [None if name == corpus.other else _WORD_BREAK.sub(" ", name) for name in corpus.classes]
