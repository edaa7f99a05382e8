"""Each group's class shares or mean rating: a bag a group. Overall shares are one bag."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from llp_lightning.common.errors import require
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.supervision.task import Task
from llp_lightning.tables.proportions import read_proportions
from llp_lightning.tables.table import TableSource
from llp_lightning.tables.texts import TextTable


@dataclass(frozen=True)
class Proportions:
    """``texts`` is the table that has each text's group. The class ``other`` gets what the table leaves over."""

    source: TableSource
    texts: TextTable
    group_column: str | Sequence[str] | None = None
    classes: Sequence[str] | None = None
    encoding: str | None = None
    task: Task = field(default_factory=Task)
    other: str | None = None

    def add_to(self, corpus: Corpus) -> Corpus:
        columns = (self.group_column, self.classes, self.encoding)
        groups = read_proportions(self.source, self.texts, *columns, self.task, self.other)
        require(
            not self.task.scale or len(groups.bags) > 1,
            f"{groups.table_name} has one mean rating, which says nothing of single texts. Give one for each group.",
        )
        corpus = replace(corpus, notes=corpus.notes + groups.notes, warnings=corpus.warnings + groups.warnings)
        return replace(corpus, classes=groups.classes, train=groups.bags, groups=groups, task=self.task)
