"""The classes' names, or a sentence each: a text probably belongs to the class whose words it is most like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from llp_lightning.common.errors import counted, listed, option, require
from llp_lightning.evidence.corpus import Corpus, Prior
from llp_lightning.tables.descriptions import read_descriptions
from llp_lightning.tables.limits import MAX_CLASSES
from llp_lightning.tables.table import TableSource, folded

_WORD_BREAK = re.compile(r"[_.]+|(?<=[a-z])(?=[A-Z])")
# What the ends of a scale usually mean. Held-out groups tell whether they do here.
_ENDS_OF_A_SCALE: list[str | None] = ["negative", "positive"]
_KEYWORDS_QUOTED = 5


@dataclass(frozen=True)
class Descriptions:
    """What the user says of the classes. ``names`` are read only where no table has given them."""

    names: Sequence[str] = ()
    source: TableSource | None = None
    encoding: str | None = None

    def add_to(self, corpus: Corpus) -> Corpus:
        classes = corpus.classes or [name.strip() for name in self.names]
        found, notes = dict[str, str](), []
        require(
            all(classes) and len(set(map(folded, classes))) == len(classes) <= MAX_CLASSES,
            f"{option('classes')} needs names that all differ, and at most {MAX_CLASSES:,}.",
        )
        if self.source is not None:
            name, found = read_descriptions(self.source, classes, self.encoding)
            classes, found = classes or list(found), {known: text for known, text in found.items() if text}
            notes.append(f"{name}: {counted(len(found), 'description')}, of {listed(found)}.")
            if bare := [known for known in classes if known not in found]:
                notes.append(f"  Known by their names alone: {listed(bare)}.")
        elif not corpus.classes:
            notes.append(f"Known by their names alone: {listed(classes)}.")
        return replace(corpus, classes=classes, descriptions=found, notes=corpus.notes + notes)


class ClassNames:
    """The names as a prior. A recipe adds it, as every corpus has them."""

    def add_to(self, corpus: Corpus) -> Corpus:
        names = _ENDS_OF_A_SCALE if corpus.task.scale else _names(corpus)
        return replace(corpus, priors=(Prior("class_name", 1.0, descriptions=names), *corpus.priors))


def _names(corpus: Corpus) -> list[str | None]:
    return [None if name == corpus.other else _WORD_BREAK.sub(" ", name) for name in corpus.classes]


def best_words(corpus: Corpus) -> list[str | None]:
    """For each class, its description, or else its name with any keywords. None for the class of the rest."""
    words, matches = _names(corpus), corpus.matches
    for number, name in enumerate(corpus.classes):
        own = [matches.keywords[k].rstrip("*") for k in (matches.owners == number).nonzero()[0]] if matches else []
        quoted = f"{words[number]}: {', '.join(own[:_KEYWORDS_QUOTED])}" if own else words[number]
        words[number] = (corpus.descriptions or {}).get(name, quoted)
    return words
