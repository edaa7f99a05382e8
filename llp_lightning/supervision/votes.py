"""What some sources say of some texts. A source is a keyword, a pattern, a column of votes or a teacher."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers, Mask
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks.task import Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Votes:
    """The votes of S sources on N texts. A source has one *rule* for each answer that it ever gives.

    Attributes:
        names: The S sources' names.
        matrix: How strongly each of the R rules votes on each text, with shape [N, R]. It is 0 where it abstains.
        sources: Each rule's source, with shape [R].
        answers: Each rule's class, with shape [R]. Where a text may have several, ``~c`` says that it lacks class c.

    >>> votes = Votes.of(["a", "b"], 3, rows=[0, 0, 1], sources=[0, 1, 1], answers=[0, 1, 1])
    >>> majority(votes.tallies(2)).tolist(), votes.coverage().round(2).tolist()
    ([-1, 1, -1], [0.33, 0.67])
    """

    names: list[str]
    matrix: "csr_array"
    sources: Integers
    answers: Integers

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        text_count: int,
        rows: ArrayLike = (),
        sources: ArrayLike = (),
        answers: ArrayLike = (),
        strengths: ArrayLike = 1.0,
    ) -> "Votes":
        """Gather single votes. In vote m, source ``sources[m]`` gives text ``rows[m]`` the answer ``answers[m]``."""
        from scipy.sparse import csr_array

        rows, sources, answers = np.broadcast_arrays(*(np.asarray(part, np.int64) for part in (rows, sources, answers)))
        rules, places = np.unique(np.c_[sources, answers], axis=0, return_inverse=True)
        entries = (np.full(len(rows), strengths, np.float64), (rows, places.ravel()))
        return cls(list(names), csr_array(entries, shape=(text_count, len(rules))), rules[:, 0], rules[:, 1])

    @classmethod
    def of_answers(cls, name: str, text_count: int, answers: Bags) -> "Votes":
        """Return the votes of one source that gave some texts, each a bag of one, a probability for each class."""
        strengths, numbers = answers.task.as_votes(answers.counts)
        places, columns = np.nonzero(strengths)
        return cls.of([name], text_count, answers.rows[places], 0, numbers[columns], strengths[places, columns])

    def joined(self, other: "Votes") -> "Votes":
        """Return these sources, followed by the other's."""
        from scipy.sparse import hstack

        return Votes(
            self.names + other.names,
            hstack([self.matrix, other.matrix], format="csr"),
            np.r_[self.sources, other.sources + len(self.names)],
            np.r_[self.answers, other.answers],
        )

    def on_distinct(self, places: Integers) -> "Votes":
        """Give each distinct text the mean of its copies' votes. ``places`` has each text's place among those."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(places != NO_LABEL)
        copies = np.bincount(places[rows])
        means = csr_array((1 / copies[places[rows]], (places[rows], rows)), shape=(len(copies), len(places)))
        return replace(self, matrix=means @ self.matrix)

    def only_on(self, is_kept: Mask) -> "Votes":
        """Return the votes on the texts that are kept. All sources abstain on the others."""
        matrix = self.matrix.multiply(is_kept[:, None]).tocsr()
        matrix.eliminate_zeros()
        return replace(self, matrix=matrix)

    def tallies(self, class_count: int, weights: Floats | None = None) -> Floats:
        """Add up each text's votes for each class, with shape [N, C]. ``weights`` has one for each rule."""
        votes = self.matrix.tocoo()
        answers = self.answers[votes.col]
        strengths = votes.data * (answers >= 0) * (1.0 if weights is None else weights[votes.col])
        places = votes.row.astype(np.int64) * class_count + answers.clip(min=0)
        return np.bincount(places, strengths, votes.shape[0] * class_count).reshape(-1, class_count).astype(float)

    def agreements(self, probabilities: Floats) -> Floats:
        """Add up, for each rule, the probabilities of its answer over the texts that it votes on."""
        votes = self.matrix.tocoo()
        agreed = votes.data * probabilities[votes.row, self.answers[votes.col]]
        return np.bincount(votes.col, agreed, len(self.answers)).astype(float)

    def firm(self) -> "Votes":
        """Count each vote of over one half as one, and no other. A teacher gives every class some probability."""
        return replace(self, matrix=(self.matrix > 0.5).astype(float))

    def names_on(self, row: int) -> list[str]:
        """List the sources that vote on a text."""
        rules = self.matrix.indices[self.matrix.indptr[row] : self.matrix.indptr[row + 1]]
        return list(dict.fromkeys(self.names[source] for source in np.unique(self.sources[rules])))

    def coverage(self) -> Floats:
        """Return the share of the texts on which each source votes."""
        return self._shares_of_texts(*self.matrix.nonzero())

    def conflicts(self, task: Task) -> Floats:
        """Return the share of the texts on which another source contradicts each."""
        rows, rules = self.firm().matrix.nonzero()
        answers = self.answers[rules]
        # Where a text may have several classes, only a yes and a no to the same one are at odds.
        questions = np.zeros_like(answers) if task.picks_one_class else np.maximum(answers, ~answers)
        asked = np.unique(rows * (questions.max(initial=0) + 1) + questions, return_inverse=True)[1]
        is_at_odds = _differ_within(asked, answers) & _differ_within(asked, self.sources[rules])
        return self._shares_of_texts(rows[is_at_odds], rules[is_at_odds])

    def _shares_of_texts(self, rows: Integers, rules: Integers) -> Floats:
        text_count = self.matrix.shape[0]
        sources = np.unique(self.sources[rules] * text_count + rows) // text_count
        return np.bincount(sources, minlength=len(self.names)) / text_count


def _differ_within(groups: Integers, values: Integers) -> Mask:
    """Tell for each value whether its group has another."""
    firsts = values[np.unique(groups, return_index=True)[1]]
    return np.bincount(groups, values != firsts[groups])[groups] > 0


def majority(tallies: Floats) -> Integers:
    """Return each text's class with the highest tally, or NO_LABEL for a tie."""
    is_best = tallies == tallies.max(1, keepdims=True)
    return np.where(is_best.sum(1) == 1, is_best.argmax(1), NO_LABEL)
