"""Shares of new groups, on points whose classes and topics are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit

from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.inference.statistics.signals import GroupTotals, shifted_shares
from llp_lightning.inference.unlike import Novelty
from llp_lightning.supervision import Bags
from llp_lightning.supervision.tasks.task import OneClass

WIDTH, SIZE = 48, 200


def group(generator, share=None):
    """A class shows along the first axis. A real group's topic moves that axis too, and its labels with it."""
    vectors = generator.normal(size=(SIZE, WIDTH))
    if share is None:
        vectors[:, 0] += generator.choice([-0.8, 0.8], SIZE)
        vectors += 0.6 * generator.normal(size=WIDTH)
        labels = generator.random(SIZE) < expit(1.6 * vectors[:, 0])
    else:
        labels = np.arange(SIZE) < share * SIZE
        vectors[:, 0] += np.where(labels, 0.8, -0.8)
    chance = expit(1.6 * vectors[:, 0])
    return vectors.astype(np.float32), np.c_[1 - chance, chance], labels


def signals(profile, groups):
    totals = GroupTotals(OneClass(), profile)
    for number, (vectors, probabilities, _) in enumerate(groups):
        totals.add([number] * SIZE, probabilities, vectors)
    return totals.signals()


@pytest.fixture(scope="module")
def trained():
    generator = np.random.default_rng(0)
    groups = [group(generator) for _ in range(40)]
    vectors, probabilities, labels = map(np.concatenate, zip(*groups, strict=True))
    bag = np.arange(len(labels)) // SIZE
    profile = Profile.of(vectors, probabilities, bag)
    return profile, ShareEstimator.calibrated(signals(profile, groups), Bags.from_labels(bag, labels, 2))


def test_a_true_change_comes_through_and_a_new_topic_does_not_fool_it(trained):
    (profile, estimator), generator = trained, np.random.default_rng(1)
    errors = {}
    for kind, shares in {"topics": [None] * 60, "changes": [0.1, 0.9] * 30}.items():
        groups = [group(generator, share) for share in shares]
        found, true = signals(profile, groups), np.array([labels.mean() for *_, labels in groups])
        ours, margins = estimator.shares(found)[:, 1], estimator.margins(found)[:, 1]
        errors[kind] = [np.abs(guess - true).mean() for guess in (ours, found.mean[:, 1], found.shifted[:, 1])]
        assert (abs(ours - true) <= margins).mean() >= 0.85
    ours, mean, em = errors["topics"]
    assert ours < mean + 0.01 and em > 3 * mean
    ours, mean, em = errors["changes"]
    assert ours < mean / 2


@given(st.integers(0, 1000), st.floats(0.2, 0.8))
def test_em_finds_the_likeliest_share(seed, usual):
    chance = np.random.default_rng(seed).beta(0.4, 0.4, 40)

    def loss(share):
        return -np.log(chance * share / usual + (1 - chance) * (1 - share) / (1 - usual)).sum()

    found = shifted_shares(np.c_[1 - chance, chance], np.array([40]), np.array([1 - usual, usual]))
    assert loss(found[0, 1]) == pytest.approx(minimize_scalar(loss, bounds=(0, 1)).fun, abs=0.02)


@pytest.mark.parametrize(("spread", "count", "warns"), [(1, 200, False), (2, 200, True), (2, 1, False)])
def test_texts_unlike_the_training_texts_are_noticed(trained, spread, count, warns):
    novelty = Novelty(trained[0])
    novelty.add(spread * group(np.random.default_rng(2))[0][:count])
    assert bool(novelty.warnings("new.csv", is_marked=False)) == warns
