"""A zero-shot model that labels a sample of the texts. The learner asks it, and takes its answers as one signal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from llp_lightning._utils.errors import option, require
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.base import NO_MODEL, Evidence, Form, Option
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import TeacherRequest


class Teacher(Evidence):
    option = Option(
        "teacher",
        Form.MODEL,
        "A zero-shot entailment model that labels a few hundred texts, or `none`. By default one runs with names "
        "or descriptions, unless there are proportions or keywords.",
        "evidence.md#the-teacher",
    )
    gives = "likeness"

    @classmethod
    def is_used(cls, inputs: Mapping[str, Any]) -> bool:
        if inputs.get("teacher") is not None:
            return inputs["teacher"] != NO_MODEL
        # Labels do not turn it off, as the first label would then make a model worse.
        has_words, has_more = (
            any(inputs.get(name) is not None for name in names)
            for names in (("classes", "descriptions"), ("proportions", "keywords", "scale"))
        )
        return has_words and not has_more

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        if are_pairs(corpus.texts):
            require(self.value is None, f"{option('teacher')} reads single texts, and these are pairs. Remove it.")
            return corpus
        if not corpus.class_prompts and corpus.group_count <= 1:
            # Without groups, its few votes reach the other texts by way of the guesses from the names.
            corpus = corpus.with_signal(signal_of_names(corpus))
        return replace(corpus, teacher=TeacherRequest(self.value))
