"""A kind of evidence, for the package's folder `evidence/`:  lightning fit --texts T --patterns patterns.csv"""

import re
from dataclasses import replace

import numpy as np

from llp_lightning._utils.texts import joined
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels
from llp_lightning.io.descriptions import class_named
from llp_lightning.io.formats.reading import read_table


class Patterns(Evidence):
    option = Option("patterns", Form.TABLE, "Regular expressions: a table of `class` and `pattern`.")
    gives = "votes"

    def add_classes(self, corpus: Corpus) -> Corpus:
        self.table = read_table(self.value, "patterns", ["class", "pattern"], self.encoding)
        return replace(corpus, classes=corpus.classes or list(dict.fromkeys(self.table.strings("class"))))

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        scores = np.zeros((len(corpus.texts), len(corpus.classes)), bool)
        for name, pattern in zip(self.table.strings("class"), self.table.strings("pattern"), strict=True):
            number = corpus.classes.index(class_named(name, corpus.classes, self.table.name))
            scores[:, number] |= [bool(re.search(pattern, joined(text))) for text in corpus.texts]
        return corpus.with_signal(WeakLabels("pattern", log_odds=2.0, scores=scores))
