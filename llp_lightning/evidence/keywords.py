"""A few words a class: a prior beside bags, and otherwise a bag of one for each text that they match."""

from dataclasses import dataclass, replace

from llp_lightning.common.errors import listed, require
from llp_lightning.evidence.corpus import Corpus, Prior
from llp_lightning.supervision import Bags
from llp_lightning.tables.group_warnings import given_keywords
from llp_lightning.tables.keywords import read_keywords
from llp_lightning.tables.table import TableSource


@dataclass(frozen=True)
class Keywords:
    """``stands_alone`` says that no other evidence follows. Beside a class of the rest, one class is enough."""

    source: TableSource
    encoding: str | None = None
    stands_alone: bool = True
    least_classes: int = 2

    def add_to(self, corpus: Corpus) -> Corpus:
        found = read_keywords(self.source, corpus.texts, corpus.classes or None, self.encoding, self.least_classes)
        labels = found.matches.labels
        corpus = replace(
            corpus,
            classes=found.classes,
            matches=found.matches,
            notes=corpus.notes + found.notes,
            warnings=given_keywords(corpus.warnings) + found.warnings,
        )
        if corpus.train is not None or not self.stands_alone:
            return replace(corpus, priors=(*corpus.priors, Prior("keyword", 2.5, pseudo_labels=labels)))
        bare = [name for number, name in enumerate(found.classes) if number not in found.matches.owners]
        require(not bare, f"There are no keywords for {listed(bare)}. Add some.")
        return replace(corpus, train=Bags.of_single_texts(labels, len(found.classes)), pseudo_labelled=True)
