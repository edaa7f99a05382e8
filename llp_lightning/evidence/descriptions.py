"""A sentence a class, as a signal: a text probably belongs to the class whose sentence it is most like."""

from dataclasses import replace

from llp_lightning._utils.errors import counted, listed
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.class_names import names_with_keywords
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts
from llp_lightning.io.descriptions import read_descriptions

_LOG_ODDS = 1.5


class Descriptions(Evidence):
    option = Option(
        "descriptions",
        Form.TABLE,
        "A sentence a class: YAML, JSON, or a table of `class` and `description`.",
        "evidence.md#class-names-or-a-sentence-a-class",
    )
    gives = "likeness"

    def add_classes(self, corpus: Corpus) -> Corpus:
        source_name, found = read_descriptions(self.value, corpus.classes, self.encoding)
        classes = corpus.classes or list(found)
        sentences = {name: sentence for name, sentence in found.items() if sentence}
        notes = [f"{source_name}: {counted(len(sentences), 'description')}, of {listed(sentences)}."]
        if bare := [name for name in classes if name not in sentences]:
            notes.append(f"  Known by their names alone: {listed(bare)}.")
        return replace(corpus, classes=classes, descriptions=sentences).with_notes(notes)

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        names = zip(corpus.classes, names_with_keywords(corpus), strict=True)
        words = [corpus.descriptions.get(name, in_words) for name, in_words in names]
        return corpus.with_signal(ClassPrompts("description", _LOG_ODDS, words))
