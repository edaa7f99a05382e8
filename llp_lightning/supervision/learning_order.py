"""What a probe learnt when, and the rule of LOPS (Mekala, Dong and Shang 2022) that keeps texts by it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class ProbeRecord:
    """Holds a probe's predictions for N pseudo-labelled texts, after each of its E epochs.

    Attributes:
        rows: The texts' numbers, ascending, with shape [N].
        labels: Their pseudo-labels, with shape [N].
        correct: Whether the likeliest class was the pseudo-label, with shape [E, N].
        losses: The −log of the pseudo-label's probability, with shape [E, N].
        entropies: The prediction's entropy in nats, with shape [E, N].
    """

    rows: Integers
    labels: Integers
    correct: Mask
    losses: Floats
    entropies: Floats
    #: T, the epochs that the probe was allowed.
    total_epochs: int
    #: The pseudo-label's probability under dropout after the last epoch, with shape [passes, N]. This field and the
    #: next two are there only for a selector that asks for them.
    dropout_probabilities: Floats | None = None
    #: The losses after each further epoch at a cyclical rate, with shape [cycles, N].
    cyclical_losses: Floats | None = None
    #: The true classes, with shape [N], for an oracle alone.
    true_labels: Integers | None = None

    @classmethod
    def untrained(cls, rows: Integers, labels: Integers) -> "ProbeRecord":
        """Return the record of a probe that has run no epoch."""
        nothing = np.zeros((0, len(rows)))
        return cls(rows, labels, nothing.astype(bool), nothing, nothing, 1)

    @cached_property
    def first_correct(self) -> Floats:
        """The first epoch t, from 1, after which each text was right, with shape [N]. It is infinite if none was."""
        epochs = np.arange(1, len(self.correct) + 1)[:, None]
        return np.where(self.correct, epochs, np.inf).min(0, initial=np.inf)

    @property
    def learning_order(self) -> Floats:
        """Each text's 1 − t/T for T allowed epochs, with shape [N]. It is NaN if the text was not learnt."""
        return np.where(np.isfinite(self.first_correct), 1 - self.first_correct / self.total_epochs, np.nan)

    @cached_property
    def members(self) -> list[Integers]:
        """For each class that has texts, their places in this record."""
        order = np.argsort(self.labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.labels[order])) + 1)


@dataclass(frozen=True)
class Round:
    """The pseudo-labels that a round began with, and what its probe made of them, for every text of the corpus."""

    labels: Integers
    learning_order: Floats
    kept_labels: Integers

    @property
    def pseudo_labelled(self) -> int:
        return int((self.labels >= 0).sum())

    @property
    def kept(self) -> int:
        return int((self.kept_labels >= 0).sum())


def _quota(tau: float, size: int) -> int:
    # The margin keeps 0.07 × 100 at 7.
    return max(1, math.ceil(tau * size - 1e-9))


def has_shares(record: ProbeRecord, tau: float) -> bool:
    """Tell whether the share ``tau`` of every class has been learnt."""
    return all(np.isfinite(record.first_correct[m]).sum() >= _quota(tau, len(m)) for m in record.members)


def keep_by_learning_order(record: ProbeRecord, tau: float, exact: bool) -> Mask:
    """Tell which texts to keep: in each class those that were learnt first, up to the share ``tau``.

    With ``exact``, as in the slides, a class stops at exactly that share, and an epoch's surest texts come first.
    Without, as in the authors' code, the whole epoch is kept, and so is a whole class that never gets there.
    """
    kept = np.zeros(len(record.labels), dtype=bool)
    for members in record.members:
        epochs = record.first_correct[members]
        quota = _quota(tau, len(members))
        if exact:
            learnt = members[np.isfinite(epochs)]
            when = record.first_correct[learnt].astype(int)
            kept[learnt[np.lexsort((record.losses[when - 1, learnt], when))[:quota]]] = True
        else:
            kept[members] = epochs <= np.sort(epochs)[quota - 1]
    return kept
