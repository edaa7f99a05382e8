"""A model that labels a sample of the texts. The learner asks it, and takes its answers as one signal."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.base import NO_MODEL, Evidence, Form, Option
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import TEACHER_TEXTS, TeacherRequest


class Teacher(Evidence):
    option = Option(
        "teacher",
        Form.MODEL,
        "A model that labels a few hundred texts, or `none`: a zero-shot entailment model, or one on a server. By "
        "default one runs with names or descriptions, unless there are proportions, keywords, patterns or votes.",
        "teachers.md",
    )
    gives = "likeness"

    @classmethod
    def is_used(cls, inputs: Mapping[str, Any]) -> bool:
        if inputs.get("teacher") is not None:
            return inputs["teacher"] != NO_MODEL
        # Labels do not turn it off, as the first label would then make a model worse.
        has_words, has_more = (
            any(inputs.get(name) is not None for name in names)
            for names in (("classes", "descriptions"), ("proportions", "keywords", "patterns", "votes", "scale"))
        )
        return has_words and not has_more

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        if are_pairs(corpus.texts):
            is_named = self.value or self.inputs["teacher_texts"]
            require(not is_named, f"{option('teacher')} reads single texts, and these are pairs. Remove it.")
            return corpus
        if not corpus.class_prompts and corpus.group_count <= 1:
            # Without groups, its few votes reach the other texts by way of the guesses from the names.
            corpus = corpus.with_signal(signal_of_names(corpus))
        url, count = self.inputs["teacher_url"], self.inputs["teacher_texts"]
        corpus = replace(corpus, teacher=TeacherRequest(self.value, url, count))
        if url is None:
            return corpus
        sent = counted(min(count or TEACHER_TEXTS, len(corpus.distinct_rows)), "text")
        return corpus.with_notes([f"For the teacher {self.value} at {url}: {sent}."])


def check_teacher_options(inputs: Mapping[str, Any]) -> None:
    url, name = inputs["teacher_url"], inputs["teacher"]
    require(
        inputs["teacher_texts"] is None or Teacher.is_used(inputs),
        f"{option('teacher_texts')} has no effect, as no teacher runs. Add {option('teacher')}, or remove it.",
    )
    if url is None:
        return
    # It is stored with the model, and so is neither quoted nor allowed to hold a secret.
    require(
        re.fullmatch(r"(?i)https?://[^\s/@?#]+(/[^\s?#]*)?", url),
        f"{option('teacher_url')} must be like http://localhost:11434/v1, without a password or a query. A key goes "
        "into LLP_LIGHTNING_TEACHER_KEY.",
    )
    require(
        isinstance(name, str) and name != NO_MODEL,
        f"{option('teacher_url')} needs the name of a model on that server. Pass it as {option('teacher')}.",
    )
