"""That some texts are in none of the classes. They get one more class, which nothing describes."""

from dataclasses import replace

from llp_lightning._utils.errors import option, require
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.table import folded


class Other(Evidence):
    option = Option(
        "other",
        Form.NAME,
        "One more class, for the texts that are in none of the others.",
        "evidence.md#none-of-these",
    )
    gives = "rest"

    def add_classes(self, corpus: Corpus) -> Corpus:
        name = self.value.strip()
        require(name, f"{option('other')} needs a name for its class.")
        require(
            corpus.classes, f"{option('other')} needs classes to be other than. Name them with {option('classes')}."
        )
        # A table of proportions has given it a column by now, and labels may have named it.
        name = next((known for known in corpus.classes if folded(known) == folded(name)), name)
        classes = corpus.classes if name in corpus.classes else [*corpus.classes, name]
        advice = f"{option('other')} takes the texts that are in no class, so give it a name of its own."
        has_keywords = corpus.matches and classes.index(name) in corpus.matches.owners
        require(not has_keywords, f"{name!r} has keywords. {advice}")
        require(name not in corpus.descriptions, f"{name!r} has a description. {advice}")
        return replace(corpus, classes=classes, other=name).with_notes([f"Texts in none of the classes get {name!r}."])

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        """Ask for the texts' likeness to the classes' words, if nothing else can show which texts fit no class."""
        if corpus.group_count or corpus.class_prompts or corpus.has_only_labels:
            return corpus
        return corpus.with_signal(signal_of_names(corpus))
