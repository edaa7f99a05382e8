"""A kind of evidence, for the package's folder `evidence/`:  lightning fit --texts T --classes a b --stars COLUMN"""

import numpy as np

from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels
from llp_lightning.supervision.votes import Votes


class Stars(Evidence):
    option = Option("stars", Form.NAME, "A column of stars. 1 votes for the first class, and 5 for the last.")
    gives = "votes"

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        table = self.texts.table
        stars = np.array(table.strings(table.need(self.value, "stars")))
        rows = np.flatnonzero((stars == "1") | (stars == "5"))
        answers = np.where(stars[rows] == "1", 0, len(corpus.classes) - 1)
        votes = Votes.of([self.value], len(corpus.texts), rows, sources=0, answers=answers)
        return corpus.with_signal(WeakLabels("star", log_odds=2.0, votes=votes))
