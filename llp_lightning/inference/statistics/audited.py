"""Correct a table's shares by a random sample of labels: prediction-powered inference (Angelopoulos et al. 2023)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.intervals import (
    LEAST_TOPIC,
    STANDARD_ERRORS,
    ShareIntervals,
    share_variances,
    wilson_interval,
)
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.supervision.tasks.task import Task

# A sample may hold no mistake by luck, so this much of one is added to it.
_UNSEEN_MISTAKE = 0.5
# Labels that stand for fewer other texts than this say nothing of those.
_FEWEST_STOOD_FOR = 1e-3
# At least this part of the texts' errors lies within their groups.
_LEAST_WITHIN = 0.3
# Wilson's interval is taken where it is narrower, if there are this many labels. With fewer, it would be so by luck.
_FEWEST_FOR_WILSON = 10
# The labels weigh these values of ``ShareIntervals.width``.
_WIDTHS = np.geomspace(0.1, 10, 13)


class _Prior(NamedTuple):
    """What is expected of a model before the labels.

    Attributes:
        width: Its likeliest ``ShareIntervals.width``.
        slope: By about this part the model overstates or understates the differences between the groups.
        least_topic: Groups whose texts look alike still stray as if their topics differed by this.
    """

    width: float
    slope: float
    least_topic: float


_OF_AN_UNCHECKED_MODEL = _Prior(1.2, 0.8, 0.1)
_SLOPE_IF_CHECKED = 0.15
# The standard deviation of the logarithm of the width.
_SPREAD = 0.8


@dataclass(frozen=True)
class Checked:
    """The rows of a table whose texts a person has labelled.

    Attributes:
        groups: Each row's group.
        texts: The number of its text, from 0. An audit draws a text once, so each of its copies in the table is here.
        probabilities: The model's, with shape [rows, classes].
        labels: The person's, likewise.
    """

    groups: Integers
    texts: Integers
    probabilities: Floats
    labels: Floats

    @property
    def copies(self) -> Integers:
        return np.bincount(self.texts)[self.texts]

    def within(self, groups: Integers) -> "Checked":
        """Keep the rows of these sorted groups, and number the groups and the texts anew."""
        kept = np.isin(self.groups, groups)
        texts = np.unique(self.texts[kept], return_inverse=True)[1]
        return Checked(groups.searchsorted(self.groups[kept]), texts, self.probabilities[kept], self.labels[kept])


@dataclass(frozen=True)
class AuditedShares:
    """Some groups' shares after an audit. All but ``shared`` have the shape [groups, classes].

    Attributes:
        shares: The estimates.
        middles: The middles of their intervals.
        margins: Half the width of those.
        variances: The part of their variance that is each group's own.
        shared: How far each of two errors that all the groups share moves them, with shape [groups, classes, 2].
    """

    shares: Floats
    middles: Floats
    margins: Floats
    variances: Floats
    shared: Floats


class _ByOwnLabels(NamedTuple):
    """Each group's PPI++ estimate. Its variance is so many ``parts`` of one text's, and infinite without labels."""

    shares: Floats
    parts: Floats
    of_one_text: Floats


def chances_to_be_drawn(copies: Integers, table_rows: int) -> Floats:
    """Return the chance that each text of an audit had to be drawn, which grows with its copies in the table.

    >>> chances_to_be_drawn(np.array([1, 1, 500]), 1000).round(3)
    array([0.005, 0.005, 0.896])
    """
    rate = min(1.0, len(copies) / table_rows)
    for _ in range(50):
        chances = 1 - (1 - rate) ** copies
        rate = min(1.0, rate * (copies / chances).sum() / table_rows)
    return chances


def audited_shares(
    estimator: ShareEstimator, signals: Signals, checked: Checked, task: Task, is_vouched_for: bool
) -> AuditedShares:
    """Estimate each group's shares from its own labels, and from the model as all the labels correct it.

    The two are weighed by their variances (Fay and Herriot 1979). The labels also show how far single groups stray
    from the corrected model. Less of that is expected if held-out groups have ``vouched for`` it on such texts.
    """
    prior = _OF_AN_UNCHECKED_MODEL
    if is_vouched_for and estimator.intervals:
        prior = _Prior(estimator.intervals.topic_width, _SLOPE_IF_CHECKED, LEAST_TOPIC)
    direct = _by_own_labels(signals, checked)
    guessed = estimator.shares(signals)
    usual = np.average(guessed, 0, signals.sizes)
    regressors = np.stack([np.ones_like(guessed), guessed - usual], -1)
    by_doubt = np.square(estimator.doubt(signals) / STANDARD_ERRORS) + 1e-9
    level = (usual + np.average(checked.labels - checked.probabilities, 0, 1 / checked.copies)).clip(0, 1)
    by_topic = np.outer(_own_topics(signals) + prior.least_topic, share_variances(level)) / STANDARD_ERRORS**2

    def fitted(width: float) -> tuple[float, Floats, Floats, Floats]:
        between = width**2 * by_topic + by_doubt
        explained = np.average(between, 0, signals.sizes) * (1 - np.square(signals.sizes / signals.sizes.sum()).sum())
        within = np.maximum(direct.of_one_text - explained, _LEAST_WITHIN * direct.of_one_text)
        strays = between + np.maximum(signals.chance, within / signals.sizes[:, None])
        return _fay_herriot(direct.shares, direct.parts * within, guessed, regressors, strays, prior.slope)

    log_likelihoods, means, variances, shared = map(np.array, zip(*map(fitted, _WIDTHS), strict=True))
    if np.allclose(guessed.sum(1), 1, atol=1e-4):
        # The last class then says nothing new.
        log_likelihoods *= 1 - 1 / guessed.shape[1]
    weights = softmax(log_likelihoods - np.square(np.log(_WIDTHS / prior.width) / _SPREAD) / 2)
    shares = np.average(means, 0, weights)
    variances = np.average(variances + np.square(means - shares), 0, weights)
    shared = np.average(shared, 0, weights)
    margins = STANDARD_ERRORS * np.sqrt(variances + np.square(shared).sum(-1))
    # This makes shares add up that must.
    shares = task.probabilities(task.logits_of(shares.clip(1e-9, 1 - 1e-9)))
    of_labels, margins_of_labels = _by_labels_alone(checked, len(shares))
    middles = np.where(margins_of_labels < margins, of_labels, shares)
    margins = np.minimum(margins, margins_of_labels)
    # An interval that reaches past an end is moved, as a sample without a rare class says little of it.
    middles = middles.clip(shares - margins, shares + margins).clip(margins, 1 - margins)
    return AuditedShares(shares, middles, margins, variances, shared)


def _own_topics(signals: Signals) -> Floats:
    """Return how far each group's topic lies from that of the whole table, whose error the labels take off."""
    if not signals.residuals.size:
        return np.full(len(signals.sizes), ShareIntervals.usual_topic)
    offsets = signals.residuals - np.average(signals.residuals, 0, signals.sizes)
    return (np.square(offsets).sum(1) - signals.scatter).clip(min=0)


def _fay_herriot(
    direct: Floats, variances: Floats, guessed: Floats, regressors: Floats, strays: Floats, slope: float
) -> tuple[float, Floats, Floats, Floats]:
    """Regress the model's errors on the ``regressors``, if single groups stray from that line by these variances.

    Returns:
        The log likelihood of the labels, and the groups' shares with their own variances and their shared errors.
    """
    weights = 1 / (strays + variances)
    errors = direct - guessed
    precisions = np.einsum("gc,gci,gcj->cij", weights, regressors, regressors) + np.diag([1e-9, slope**-2])
    covariances = np.linalg.inv(precisions)
    scores = np.einsum("gc,gci->ci", weights * errors, regressors)
    coefficients = np.einsum("cij,cj->ci", covariances, scores)
    misfit = (weights * np.square(errors)).sum() - (scores * coefficients).sum()
    log_likelihood = (np.log(weights[weights > 0]).sum() - np.linalg.slogdet(precisions)[1].sum() - misfit) / 2
    rest = (1 - strays * weights).clip(min=0)
    shares = direct + rest * ((regressors * coefficients).sum(-1) - errors)
    shared = rest[..., None] * np.einsum("gci,cij->gcj", regressors, np.linalg.cholesky(covariances))
    return log_likelihood, shares, rest * strays, shared


def _by_own_labels(signals: Signals, checked: Checked) -> _ByOwnLabels:
    """Add each group's mean error on its labelled texts to its mean prediction, as far as that is to be trusted."""
    once = 1 / checked.copies
    chances = chances_to_be_drawn(np.bincount(checked.texts), int(signals.sizes.sum()))[checked.texts]
    predicted, labelled = (values - np.average(values, 0, once) for values in (checked.probabilities, checked.labels))
    trust = float(np.clip((once @ (predicted * labelled)).sum() / ((once @ np.square(predicted)).sum() + 1e-12), 0, 1))
    variance = (once @ np.square(labelled - trust * predicted) + _UNSEEN_MISTAKE) / max(1, once.sum() - 2)

    # The labelled rows are known. Each also stands for some of its group's others, unless it was sure to be drawn.
    count, sizes = len(signals.sizes), signals.sizes[:, None]
    errors, stands_for = checked.labels - trust * checked.probabilities, 1 / chances - 1
    unknown = sizes - np.bincount(checked.groups, minlength=count)[:, None]
    totals = _sums(checked.groups, stands_for, count)[:, None]
    is_blind = (totals < _FEWEST_STOOD_FOR) & (unknown > 0)
    factors = np.where(is_blind, 0, unknown / totals.clip(min=1e-12))
    estimated = _sums(checked.groups, errors, count) + factors * _sums(
        checked.groups, stands_for[:, None] * errors, count
    )
    # Copies of a text err together.
    squares = np.square(factors) * _sums(checked.groups, checked.copies * np.square(stands_for), count)[:, None]
    parts = np.where(is_blind, np.inf, (squares + unknown) / np.square(sizes))
    return _ByOwnLabels(trust * signals.mean + estimated / sizes, parts, variance)


def _by_labels_alone(checked: Checked, count: int) -> tuple[Floats, Floats]:
    """Return the middle and half the width of Wilson's interval, from each group's labels. With few, both are ½."""
    is_single = checked.copies == 1
    groups = checked.groups[is_single]
    labels = np.bincount(groups, minlength=count)[:, None].astype(float)
    shares = _sums(groups, checked.labels[is_single], count) / labels.clip(min=1)
    # A repeated text may be much of a group, and these labels do not speak for it.
    is_enough = (labels >= _FEWEST_FOR_WILSON) & (labels > 0.9 * np.bincount(checked.groups, minlength=count)[:, None])
    return wilson_interval(shares, labels * is_enough, STANDARD_ERRORS)


def _sums(groups: Integers, values: np.ndarray, count: int) -> Floats:
    sums = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums
