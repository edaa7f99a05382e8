"""Regular expressions, as a signal: each votes for its class on the texts in which it is found."""

from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.patterns import read_patterns


class Patterns(Evidence):
    option = Option(
        "patterns",
        Form.TABLE,
        "Regular expressions for each class, in the forms that keywords take, such as `class` and `pattern`.",
        "rules.md#patterns",
    )
    gives = "votes"

    def add_classes(self, corpus: Corpus) -> Corpus:
        return corpus.with_votes("pattern", read_patterns(self.value, corpus.texts, corpus.classes, self.encoding))
