"""Intervals for shares and their changes, on made-up predictions whose labels are drawn to match them."""

import numpy as np
import pytest

from llp_lightning.inference.statistics.audited import Checked, audited_shares
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.intervals import change_intervals
from llp_lightning.inference.statistics.signals import GroupTotals
from llp_lightning.supervision import Bags
from llp_lightning.supervision.tasks.task import OneClass


def both(first):
    return np.c_[first, 1 - first].astype(float)


def signals_of(groups, chances):
    totals = GroupTotals(OneClass(), None)
    totals.add(groups.tolist(), both(chances), None)
    return totals.signals()


def groups(sizes, generator, shared_error):
    index = np.repeat(np.arange(len(sizes)), sizes)
    chances = generator.beta(0.6, 0.6, len(index))
    labels = generator.random(len(index)) < chances + generator.normal(0, shared_error, len(sizes))[index]
    return signals_of(index, chances), Bags.from_labels(index, 1 - labels, 2)


@pytest.mark.parametrize("shared_error", [0, 0.08])
@pytest.mark.parametrize("size", [1, 3, 30, 300])
def test_nine_in_ten_new_groups_are_covered_small_or_large(shared_error, size):
    generator = np.random.default_rng(0)
    estimator = ShareEstimator.calibrated(*groups(generator.integers(5, 300, 400), generator, shared_error))
    signals, bags = groups([size] * 1000, generator, shared_error)
    covered = abs(estimator.shares(signals) - bags.counts / size) <= estimator.margins(signals)
    assert 0.84 < covered.mean() < 0.98


def test_too_few_groups_give_no_intervals():
    assert ShareEstimator.calibrated(*groups([20] * 8, np.random.default_rng(0), 0)).intervals is None


def predictions(labels, generator):
    """Those of a model that learnt from even shares, and is right 80% of the time."""
    return 1 / (1 + np.exp(-1.7 * (generator.normal(size=labels.shape) + 0.85 * (2 * labels - 1))))


@pytest.mark.parametrize(("later", "least", "most"), [(0.5, 0.02, 0.1), (0.7, 0.9, 1)])
def test_a_jump_is_found_and_covered_and_a_steady_share_is_seldom_called_one(later, least, most):
    generator = np.random.default_rng(0)
    labels = generator.random((1000, 300)) < np.tile([[0.5], [later]], (500, 1))
    signals = signals_of(np.arange(1000).repeat(300), predictions(labels, generator).ravel())
    low, high = (end[:, 0] for end in change_intervals(signals, np.arange(0, 1000, 2), np.arange(1, 1000, 2)))
    assert least <= ((low > 0) | (high < 0)).mean() <= most
    assert ((low <= later - 0.5) & (later - 0.5 <= high)).mean() > 0.88


@pytest.mark.parametrize(("is_useful", "widest"), [(True, 0.065), (False, 0.081)])
def test_an_audit_mends_a_biased_model_and_is_never_wider_than_its_labels_alone(is_useful, widest):
    generator = np.random.default_rng(0)
    labels = generator.random(5000) < 0.3
    chances = predictions(labels if is_useful else generator.permutation(labels), generator) ** 0.5
    signals, covered, widths = signals_of(np.zeros(5000, int), chances), [], []
    for _ in range(400):
        rows = generator.choice(5000, 100, replace=False)
        checked = Checked(np.zeros(100, int), np.ones(100, int), both(chances[rows]), both(labels[rows]))
        shares, margins = audited_shares(ShareEstimator(), signals, checked, OneClass())
        share = labels[rows].mean()
        assert margins[0, 0] <= 1.645 * np.sqrt(share * (1 - share) / 100)
        covered.append(abs(shares[0, 0] - labels.mean()) <= margins[0, 0])
        widths.append(margins[0, 0])
    assert chances.mean() > 0.5 and np.mean(covered) >= 0.87 and np.mean(widths) < widest
