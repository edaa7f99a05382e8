"""What a probe learnt when, and the rule of LOPS (Mekala, Dong and Shang 2022) that keeps texts by it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class ProbeRecord:
    """A probe's predictions for N pseudo-labelled texts, after each of its E epochs.

    Attributes:
        rows: ``[N]``, the texts' numbers, ascending.
        labels: ``[N]``, their pseudo-labels.
        correct: ``[E, N]``, whether the likeliest class was the pseudo-label.
        losses: ``[E, N]``, −log of the pseudo-label's probability.
        entropies: ``[E, N]``, of the predicted distribution, in nats.
        total_epochs: T, the epochs that the probe was allowed.
        dropout_probabilities: ``[passes, N]``, the pseudo-label's probability under dropout, after the last epoch.
        cyclical_losses: ``[cycles, N]``, the losses after each further epoch at a cyclical rate.
        true_labels: ``[N]``, for an oracle alone.

    The last three are there only for a selector that asks for them.
    """

    rows: Integers
    labels: Integers
    correct: Mask
    losses: Floats
    entropies: Floats
    total_epochs: int
    dropout_probabilities: Floats | None = None
    cyclical_losses: Floats | None = None
    true_labels: Integers | None = None

    @classmethod
    def untrained(cls, rows: Integers, labels: Integers) -> "ProbeRecord":
        """Return the record of a probe that has run no epoch."""
        nothing = np.zeros((0, len(rows)))
        return cls(rows, labels, nothing.astype(bool), nothing, nothing, 1)

    @cached_property
    def first_correct(self) -> Floats:
        """For each text the first epoch t, from 1, after which it was predicted right. Infinite if there was none."""
        epochs = np.arange(1, len(self.correct) + 1)[:, None]
        return np.where(self.correct, epochs, np.inf).min(0, initial=np.inf)

    @property
    def learning_order(self) -> Floats:
        """For each text 1 − t/T, or NaN if it was not learnt."""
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
