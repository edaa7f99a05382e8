"""Intervals for shares and their changes, on made-up predictions whose labels are drawn to match them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llp_lightning.inference.audits.coverage import covered_rows
from llp_lightning.inference.shares.changes import period_changes
from llp_lightning.inference.statistics.audited import Checked, audited_shares
from llp_lightning.inference.statistics.contrasts import RowEstimates, discoveries
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.signals import GroupTotals
from llp_lightning.reporting.shares.table import Estimates
from llp_lightning.supervision import Bags
from llp_lightning.supervision.tasks.task import OneClass


def both(first):
    return np.c_[first, 1 - first].astype(float)


def totals_of(groups, chances):
    totals = GroupTotals(OneClass(), None)
    totals.add(groups.tolist(), both(chances), None)
    return totals


def groups(sizes, generator, shared_error):
    index = np.repeat(np.arange(len(sizes)), sizes)
    chances = generator.beta(0.6, 0.6, len(index))
    labels = generator.random(len(index)) < chances + generator.normal(0, shared_error, len(sizes))[index]
    return totals_of(index, chances), Bags.from_labels(index, 1 - labels, 2)


@pytest.mark.parametrize("shared_error", [0, 0.08])
@pytest.mark.parametrize("size", [1, 3, 30, 300])
def test_nine_in_ten_new_groups_are_covered_small_or_large(shared_error, size):
    generator = np.random.default_rng(0)
    estimator = ShareEstimator.calibrated(*groups(generator.integers(5, 300, 400), generator, shared_error))
    totals, bags = groups([size] * 1000, generator, shared_error)
    signals = totals.signals()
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
    signals = totals_of(np.arange(1000).repeat(300), predictions(labels, generator).ravel()).signals()
    shares = Estimates(signals.mean, signals.mean - 0.2, signals.mean + 0.2)
    rows = RowEstimates(
        signals, shares, np.zeros(1000, bool), 0 * signals.mean, np.zeros((1000, 2, 2)), 0 * signals.mean, 0.5
    )
    _, low, high = (end[1::2, 0] for end in period_changes(np.arange(1000) // 2, rows, [0]).estimates)
    assert least <= ((low > 0) | (high < 0)).mean() <= most
    assert ((low <= later - 0.5) & (later - 0.5 <= high)).mean() > 0.88


@pytest.mark.parametrize(("is_useful", "widest"), [(True, 0.065), (False, 0.081)])
def test_an_audit_mends_a_biased_model_and_is_never_wider_than_its_labels_alone(is_useful, widest):
    generator = np.random.default_rng(0)
    labels = generator.random(5000) < 0.3
    chances = predictions(labels if is_useful else generator.permutation(labels), generator) ** 0.5
    signals, covered, widths = totals_of(np.zeros(5000, int), chances).signals(), [], []
    for _ in range(400):
        rows = generator.choice(5000, 100, replace=False)
        checked = Checked(np.zeros(100, int), np.arange(100), both(chances[rows]), both(labels[rows]))
        found = audited_shares(ShareEstimator(), signals, checked, OneClass(), is_vouched_for=False)
        shares, margins = found.middles, found.margins
        share = labels[rows].mean()
        assert margins[0, 0] <= 1.645 * np.sqrt(share * (1 - share) / 100)
        covered.append(abs(shares[0, 0] - labels.mean()) <= margins[0, 0])
        widths.append(margins[0, 0])
    assert chances.mean() > 0.5 and np.mean(covered) >= 0.86 and np.mean(widths) < widest


def test_copies_of_a_text_err_together():
    chances = np.r_[np.linspace(0.3, 0.7, 100), np.full(100, 0.5)]
    different, copies = totals_of(np.arange(200) // 100, chances).signals().chance[:, 0]
    assert different == pytest.approx((chances * (1 - chances))[:100].mean() / 100) and copies == pytest.approx(0.25)


@given(st.lists(st.floats(0, 6), min_size=1, max_size=40))
def test_marks_are_those_of_benjamini_and_hochberg(evidence):
    adjusted = stats.false_discovery_control(2 * stats.norm.sf(evidence))
    assert discoveries(np.array([*evidence, np.nan])).tolist() == [*(adjusted <= 0.05), False]


@pytest.mark.parametrize(("sites", "periods"), [(1, 12), (15, 12), (1, 365), (200, 1)])
def test_a_random_sample_covers_the_table_and_one_of_its_end_does_not_cover_its_start(sites, periods):
    generator, count = np.random.default_rng(0), sites * periods
    sizes, (period, site) = generator.integers(20, 60, count), np.divmod(np.arange(count), sites)
    is_late = np.arange(count) >= count * 2 // 3
    whole, late = (
        [covered_rows(sizes, generator.multinomial(100, pool / pool.sum()), site, period) for _ in range(50)]
        for pool in (sizes, sizes * is_late)
    )
    assert np.mean(whole) > 0.97 and np.mean(late, 0)[~is_late].mean() < 0.25
