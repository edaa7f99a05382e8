import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from llp_lightning.supervision import Bags
from llp_lightning.supervision.conditioning import condition_on_counts


@given(st.integers(0, 10_000), st.integers(2, 5), st.sampled_from([0, 1, 3]))
def test_counts_are_met_by_one_offset_a_bag_and_class(seed, classes, slack):
    generator = np.random.default_rng(seed)
    logits, bag = generator.normal(size=(40, classes)), np.arange(40) // 10
    counts = Bags.from_labels(bag, generator.integers(classes, size=40), classes).lower
    bags = Bags.from_counts(bag, (counts - slack).clip(min=0), counts + slack)
    found = condition_on_counts(logits, bags, most_steps=500)
    sums = found.reshape(4, 10, -1).sum(1)
    assert ((bags.lower - 0.01 <= sums) & (sums <= bags.upper + 0.01)).all()
    shifts = (np.log(found) - logits).reshape(4, 10, -1)
    assert np.ptp(shifts - shifts[..., :1], axis=1).max() < 1e-6


def test_counts_within_their_ranges_change_nothing():
    logits = np.log([[0.8, 0.2], [0.5, 0.5]])
    assert condition_on_counts(logits, Bags.from_counts([0, 0], [[1, 0]], [[2, 1]])) == pytest.approx(
        softmax(logits, axis=1)
    )


def test_a_samples_counts_are_met_as_far_as_they_are_surer():
    # The prediction's variance is 100 × 0.25 and the sample's 100 × 0.16, so 50 moves 25/41 of the way to 80.
    found = condition_on_counts(np.zeros((100, 2)), Bags.from_counts([0] * 100, [[80, 20]], sampling=1.0))
    assert found[:, 0].sum() == pytest.approx(50 + 30 * 25 / 41, abs=0.01)
