"""Each group's class shares or mean rating. A group is one constraint, and so are overall shares."""

from dataclasses import replace

from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.proportions.choosing import read_proportions


class Proportions(Evidence):
    option = Option(
        "proportions",
        Form.TABLE,
        "Each group's shares or counts: a row a group and a column a class, or one row for all the texts.",
        "files.md#proportions",
    )
    gives = "constraints"

    def add_classes(self, corpus: Corpus) -> Corpus:
        # The class `other` gets whatever the table's columns leave over.
        key, classes, other = (self.inputs[name] for name in ("group_column", "classes", "other"))
        self.groups = read_proportions(
            self.value, self.texts, key, classes, self.encoding, corpus.task, other and other.strip()
        )
        corpus.task.check_groups(self.groups.table_name, len(self.groups.bags))
        corpus = replace(corpus, classes=self.groups.classes, groups=self.groups)
        return corpus.with_notes(self.groups.notes, self.groups.warnings)

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        return corpus.with_groups(self.groups.bags)
