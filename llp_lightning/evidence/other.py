"""That some texts are in none of the classes: one more class, which nothing describes."""

from dataclasses import dataclass, replace

from llp_lightning.common.errors import option, require
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.tables.table import folded


@dataclass(frozen=True)
class Other:
    """It follows whatever names the classes. A table of proportions has a column for it by then."""

    name: str

    def add_to(self, corpus: Corpus) -> Corpus:
        known = next((name for name in corpus.classes if folded(name) == folded(self.name)), None)
        takes = f"{option('other')} takes the texts that are in no class, so give it a name of its own."
        has_keywords = known and corpus.matches and corpus.classes.index(known) in corpus.matches.owners
        require(not has_keywords, f"{known!r} has keywords. {takes}")
        require(known not in (corpus.descriptions or {}), f"{known!r} has a description. {takes}")
        return replace(
            corpus,
            classes=corpus.classes + [self.name] * (known is None),
            other=known or self.name,
            descriptions=corpus.descriptions or {},
            notes=[*corpus.notes, f"Texts in none of the classes get {known or self.name!r}."],
        )
