"""A few words a class, as a signal: a text probably belongs to the class whose keywords it has most of."""

from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.keywords import read_keywords


class Keywords(Evidence):
    option = Option(
        "keywords",
        Form.TABLE,
        "A few words a class: YAML, JSON, or a table of `class` and `keyword`.",
        "files.md#keywords",
    )
    gives = "votes"

    def add_classes(self, corpus: Corpus) -> Corpus:
        # Beside a class for the remaining texts, one class is enough.
        fewest_classes = 1 if self.inputs["other"] else 2
        found = read_keywords(
            self.value, corpus.texts, corpus.classes or None, self.encoding, fewest_classes, corpus.task.picks_one_class
        )
        return corpus.with_matches(found)
