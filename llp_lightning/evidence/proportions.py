"""Each group's class shares: a bag a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llp_lightning.common.errors import option, require
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.tables import TableSource, TextTable, read_proportions


@dataclass(frozen=True)
class Proportions:
    """``texts`` is the table that has each text's group."""

    source: TableSource
    texts: TextTable
    group_column: str | Sequence[str] | None = None
    classes: Sequence[str] | None = None
    encoding: str | None = None

    def add_to(self, corpus: Corpus) -> Corpus:
        groups = read_proportions(self.source, self.texts, self.group_column, self.classes, self.encoding)
        notes, warnings = corpus.notes + groups.notes, corpus.warnings + groups.warnings
        return replace(corpus, classes=groups.classes, train=groups.bags, groups=groups, notes=notes, warnings=warnings)


def check_ungrouped(group_column: object, classes: object) -> None:
    """For a user without proportions."""
    message = f"{option('group_column')} and {option('classes')} need {option('proportions')}."
    require(group_column in (None, "", []) and classes in (None, []), message)
