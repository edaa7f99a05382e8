"""Correct a table's shares by a random sample of labels: prediction-powered inference (Angelopoulos et al. 2023)."""

from dataclasses import dataclass, replace

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.intervals import STANDARD_ERRORS
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.supervision.tasks.task import Task

# A sample may hold no mistake by luck, so this much of one is added to it.
_UNSEEN_MISTAKE = 0.5


@dataclass(frozen=True)
class Checked:
    """The rows of a table whose texts a person has labelled.

    Attributes:
        groups: Each row's group.
        copies: How many rows of the table have its text. An audit draws a text once, so each of them is here.
        probabilities: The model's, with shape [rows, classes].
        labels: The person's, likewise.
    """

    groups: Integers
    copies: Integers
    probabilities: Floats
    labels: Floats

    def chances(self, table_rows: int) -> Floats:
        """Return each text's chance to be drawn, which grows with its copies."""
        rate = len(self.copies) / table_rows
        for _ in range(50):
            chances = 1 - (1 - rate) ** self.copies
            rate = min(1.0, rate * (1 / chances).sum() / table_rows)
        return chances

    def with_noise_in(self, signals: Signals) -> Signals:
        """Put the mistakes that the person found in place of those that the model expects, if they are larger."""
        found = np.average(np.square(self.labels - self.probabilities), 0, 1 / self.copies)
        expected = np.average(signals.noise, 0, signals.sizes)
        return replace(signals, noise=signals.noise + (found - expected).clip(min=0))


def audited_shares(estimator: ShareEstimator, signals: Signals, checked: Checked, task: Task) -> tuple[Floats, Floats]:
    """Return each group's shares, and how far they may be off.

    A group's own labels give one estimate. The model gives another, once its error over all groups is taken off. The
    two are weighed by their variances (Fay and Herriot 1979). With one group, only the first is left.
    """
    direct, direct_variances, trust = _by_own_labels(signals, checked)
    guessed = estimator.shares(signals)
    # A model that the labels do not bear out may be as wrong about how the groups differ.
    differences = signals.mean - np.average(signals.mean, 0, signals.sizes)
    variances = np.square(estimator.margins(signals) / STANDARD_ERRORS) + np.square((1 - trust) * differences) + 1e-9
    weights = 1 / (variances + direct_variances)
    error = (weights * (direct - guessed)).sum(0) / weights.sum(0)
    direct_part = variances * weights
    shares = direct_part * direct + (1 - direct_part) * (guessed + error)
    margins = STANDARD_ERRORS * np.sqrt((1 - direct_part) * variances + np.square(1 - direct_part) / weights.sum(0))
    # This makes shares add up that must.
    shares = task.probabilities(task.logits_of(shares.clip(1e-9, 1 - 1e-9)))
    return shares, np.minimum(margins, _margins_of_labels_alone(checked, len(shares)))


def _by_own_labels(signals: Signals, checked: Checked) -> tuple[Floats, Floats, float]:
    """Estimate each group's shares by PPI++: its mean prediction, plus the mean error on its labelled texts.

    Returns:
        The shares; their variances, which are infinite for a group without labels; and the trust in the predictions,
        from 0 to 1, that makes those variances least.
    """
    chances = checked.chances(int(signals.sizes.sum()))
    once = 1 / checked.copies
    predicted, labelled = (values - np.average(values, 0, once) for values in (checked.probabilities, checked.labels))
    trust = float(np.clip((once @ (predicted * labelled)).sum() / ((once @ np.square(predicted)).sum() + 1e-12), 0, 1))
    variance = (once @ np.square(labelled - trust * predicted) + _UNSEEN_MISTAKE) / max(1, once.sum() - 2)

    count = len(signals.sizes)
    totals = _sums(checked.groups, 1 / chances, count)[:, None]
    errors = _sums(checked.groups, (checked.labels - trust * checked.probabilities) / chances[:, None], count)
    # Copies of a text err together, and a text that was sure to be drawn adds nothing.
    squares = _sums(checked.groups, checked.copies * (1 - chances) / np.square(chances), count)[:, None]
    divisors = totals.clip(min=1e-9)
    variances = np.where(totals > 0, variance * squares / np.square(divisors), np.inf)
    return trust * signals.mean + errors / divisors, variances, trust


def _margins_of_labels_alone(checked: Checked, count: int) -> Floats:
    """Return half the width of Wilson's interval, from each group's labels. It is a half where there are none."""
    labels = _sums(checked.groups, 1 / checked.copies, count)[:, None].clip(min=1e-9)
    shares = _sums(checked.groups, checked.labels / checked.copies[:, None], count) / labels
    spreads = np.sqrt(labels * (shares * (1 - shares)).clip(min=0) + STANDARD_ERRORS**2 / 4)
    return STANDARD_ERRORS * spreads / (labels + STANDARD_ERRORS**2)


def _sums(groups: Integers, values: Floats, count: int) -> Floats:
    sums = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums
