"""The classes' names: a text probably belongs to the class whose name it is most like."""

import re
from dataclasses import replace

from llp_lightning.evidence.corpus import Corpus, Prior

_WORD_BREAK = re.compile(r"[_.]+|(?<=[a-z])(?=[A-Z])")


class ClassNames:
    def add_to(self, corpus: Corpus) -> Corpus:
        prior = Prior("class_name", 1.0, descriptions=[_WORD_BREAK.sub(" ", name) for name in corpus.classes])
        return replace(corpus, priors=(prior, *corpus.priors))
