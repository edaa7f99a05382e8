"""Rules that choose which pseudo-labelled texts to train on: LOPS and the baselines of its paper."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.class_paths import Described
from llp_lightning._utils.errors import InputError, option, require
from llp_lightning.supervision.learning_order import ProbeRecord, has_shares, keep_by_learning_order


class Selector(Described, ABC):
    """Chooses the pseudo-labelled texts to train on, from a probe's record. Subclass it and write `select`.

    [Keywords](keywords.md#selectors) compares what the built-in ones keep.

    Attributes:
        needs_probe: A class attribute. Unset it if you read no epochs.
        needs_labels: A class attribute. Set it to be given `record.true_labels`, which only simulated data has.
    """

    needs_probe: ClassVar[bool] = True
    needs_labels: ClassVar[bool] = False
    #: The rows of ``record.dropout_probabilities``.
    dropout_passes: int = 0
    #: The rows of ``record.cyclical_losses``.
    cycles: int = 0

    def __call__(self, record: ProbeRecord, generator: np.random.Generator | None = None) -> Mask:
        """Tell for each text whether it is kept. A class that :meth:`select` empties gets its surest text back."""
        kept = np.array(self.select(record, generator or np.random.default_rng(0)))
        require(
            kept.dtype == bool and kept.shape == record.labels.shape,
            f"{type(self).__name__}.select must return True or False for each of the {len(record.labels)} texts.",
        )
        for members in record.members:
            if not kept[members].any():
                kept[members[record.losses[:, members].sum(0).argmin()]] = True
        return kept

    @abstractmethod
    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        """Choose the texts to keep. A class that this empties gets its surest text back.

        Args:
            record: What the probe predicted for N texts.
            generator: The source of any random numbers.

        Returns:
            Booleans with shape [N], true for a text to keep.
        """

    def has_seen_enough(self, record: ProbeRecord) -> bool:
        """Tell whether the probe may stop before its last epoch. By default it may not.

        Args:
            record: What the probe has predicted so far.

        Returns:
            True to stop the probe.
        """
        return False


class ShareSelector(Selector):
    """A selector that keeps as many texts as LOPS.

    Args:
        tau: The share of each class to keep.
        exact: Whether to cut at exactly that share, rather than keep the whole epoch in which it is reached.
    """

    def __init__(self, tau: float = 0.5, exact: bool = False) -> None:
        require(0 < tau <= 1, f"{type(self).__name__}: tau must be above 0 and at most 1, not {tau}.")
        self.tau, self.exact = tau, exact


class LOPS(ShareSelector):
    """Keeps the texts that the probe learnt first."""

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        return keep_by_learning_order(record, self.tau, self.exact)

    def has_seen_enough(self, record: ProbeRecord) -> bool:
        return has_shares(record, self.tau)


class Random(LOPS):
    """Keeps as many texts of each class as LOPS would, drawn at random."""

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        kept = super().select(record, generator)
        for members in record.members:
            kept[members] = generator.permutation(kept[members])
        return kept


class RankingSelector(ShareSelector):
    """Keeps as many texts as LOPS would. It takes each class's best by `scores`, and then the best of all classes."""

    @abstractmethod
    def scores(self, record: ProbeRecord) -> Floats:
        """Rank the texts. A subclass writes this, and ties are broken at random.

        Args:
            record: What the probe predicted for N texts.

        Returns:
            Numbers with shape [N], higher for a text that is more worth keeping.
        """

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        count = LOPS(self.tau, self.exact)(record).sum()
        ranks = np.lexsort((generator.random(len(record.labels)), -np.asarray(self.scores(record), float))).argsort()
        for members in record.members:
            ranks[members[ranks[members].argmin()]] = -1
        return ranks.argsort(kind="stable").argsort() < count


class Probability(RankingSelector):
    """Prefers texts whose pseudo-label the finished probe finds likeliest."""

    def scores(self, record: ProbeRecord) -> Floats:
        return -record.losses[-1]


class Entropy(RankingSelector):
    """Prefers texts that the finished probe is surest about, whichever class it predicts."""

    def scores(self, record: ProbeRecord) -> Floats:
        return -record.entropies[-1]


class Stability(RankingSelector):
    """Prefers texts that were predicted right in the most epochs."""

    def scores(self, record: ProbeRecord) -> Floats:
        return record.correct.mean(0)


class MCDropout(RankingSelector):
    """Prefers texts whose pseudo-label's probability varies least under dropout.

    Args:
        passes: How often each text is predicted.
    """

    def __init__(self, passes: int = 5, tau: float = 0.5, exact: bool = False) -> None:
        super().__init__(tau, exact)
        require(passes >= 2, f"MCDropout: passes must be at least 2, not {passes}.")
        self.dropout_passes = passes

    def scores(self, record: ProbeRecord) -> Floats:
        if record.dropout_probabilities is None or not np.ptp(record.dropout_probabilities, axis=0).any():
            raise InputError(f"MCDropout needs a model with dropout. Set {option('model.dropout')} above 0.")
        return -record.dropout_probabilities.var(0)


class O2UNet(RankingSelector):
    """Prefers texts with the lowest mean loss while the probe goes on training at a cyclical rate.

    Args:
        cycles: The number of further epochs, each of which is one cycle.
    """

    def __init__(self, cycles: int = 4, tau: float = 0.5, exact: bool = False) -> None:
        super().__init__(tau, exact)
        require(cycles >= 1, f"O2UNet: cycles must be at least 1, not {cycles}.")
        self.cycles = cycles

    def scores(self, record: ProbeRecord) -> Floats:
        if record.cyclical_losses is None:
            raise InputError("O2UNet needs the record's cyclical_losses, which the recipe self_train fills in.")
        return -record.cyclical_losses.mean(0)


class Standard(Selector):
    """Keeps every text."""

    needs_probe = False

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        return np.ones(len(record.labels), dtype=bool)


class OptimalFilter(Selector):
    """Keeps the texts whose pseudo-label is true. It is the ceiling, for experiments on labelled data only."""

    needs_probe = False
    needs_labels = True

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> Mask:
        if record.true_labels is None:
            raise InputError("OptimalFilter needs true labels, which only simulated data has.")
        return record.labels == record.true_labels
