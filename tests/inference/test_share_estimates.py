"""Shares of new groups, on points whose classes and topics are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from llp_lightning.inference.shifted import shift_warnings
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.inference.statistics.signals import GroupTotals, shifted_shares
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.inference.unlike import Novelty
from llp_lightning.models.description import ModelDescription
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


def totals_of(profile, groups):
    totals = GroupTotals(OneClass(), profile)
    for number, (vectors, probabilities, _) in enumerate(groups):
        totals.add([number] * len(vectors), probabilities, vectors)
    return totals


@pytest.fixture(scope="module")
def trained():
    generator = np.random.default_rng(0)
    groups = [group(generator) for _ in range(40)]
    vectors, probabilities, labels = map(np.concatenate, zip(*groups, strict=True))
    bag = np.arange(len(labels)) // SIZE
    profile = Profile.of(vectors, probabilities, bag)
    return profile, ShareEstimator.calibrated(totals_of(profile, groups), Bags.from_labels(bag, labels, 2))


def test_a_true_change_comes_through_and_a_new_topic_does_not_fool_it(trained):
    (profile, estimator), generator = trained, np.random.default_rng(1)
    errors = {}
    for kind, shares in {"topics": [None] * 60, "changes": [0.1, 0.9] * 30}.items():
        groups = [group(generator, share) for share in shares]
        found = totals_of(profile, groups).signals(estimator.prior_texts)
        true = np.array([labels.mean() for *_, labels in groups])
        ours, margins = estimator.shares(found)[:, 1], estimator.margins(found)[:, 1]
        errors[kind] = [np.abs(guess - true).mean() for guess in (ours, found.mean[:, 1], found.shifted[:, 1])]
        assert (abs(ours - true) <= margins).mean() >= 0.85
    ours, mean, em = errors["topics"]
    assert ours < mean + 0.01 and em > 3 * mean
    ours, mean, em = errors["changes"]
    assert ours < mean / 2


def test_em_does_not_follow_chance_in_small_groups_of_a_weak_model():
    generator = np.random.default_rng(0)
    labels = generator.random(16 * 400) < 0.5
    vectors = generator.normal(size=(len(labels), WIDTH)).astype(np.float32)
    vectors[:, 0] += np.where(labels, 0.4, -0.4)
    chance, bag = expit(0.8 * vectors[:, 0]), np.arange(len(labels)) // 16
    probabilities = np.c_[1 - chance, chance]
    totals = GroupTotals(OneClass(), Profile.of(vectors, probabilities, bag))
    totals.add(bag.tolist(), probabilities, vectors)
    estimator = ShareEstimator.calibrated(totals, Bags.from_labels(bag, labels, 2))
    plain = totals.signals()
    guesses = (estimator.shares(totals.signals(estimator.prior_texts)), plain.mean, plain.shifted)
    ours, mean, em = (abs(guess[:, 1] - labels.reshape(-1, 16).mean(1)).mean() for guess in guesses)
    assert ours < mean + 0.003 and em > 2 * mean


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
    vectors, probabilities, _ = group(np.random.default_rng(2))
    novelty.add(spread * vectors[:count], probabilities[:count])
    assert bool(novelty.warnings("new.csv", is_marked=False)) == warns


def test_a_large_ordinary_table_is_not_unlike_a_few_training_texts_but_copies_of_a_new_text_are():
    generator = np.random.default_rng(0)
    topics = generator.normal(size=(8, 200))

    def texts(count):
        return (0.3 * topics[generator.integers(8, size=count)] + generator.normal(size=(count, 200))).astype("f4")

    novelty = Novelty(profile := Profile.of(texts(480), np.full((480, 2), 0.5), np.arange(480)))
    novelty.add(table := texts(2000), np.full((2000, 2), 0.5))
    assert (novelty.themes_of(table) >= 0).mean() < 0.02
    novelty = Novelty(profile)
    novelty.add(
        table := np.r_[generator.normal(size=(1, 200)).astype("f4").repeat(200, 0), table[:800]],
        np.full((1000, 2), 0.5),
    )
    assert set(novelty.themes_of(table)[:200]) == {1} and (novelty.themes_of(table)[200:] > 0).mean() < 0.05


def test_label_warns_where_far_other_shares_make_fewer_labels_right():
    generator = np.random.default_rng(0)

    def texts(shares):
        labels = generator.random((len(shares), 50)) < np.array(shares)[:, None]
        vectors = generator.normal(size=(labels.size, 24)).astype("f4")
        vectors[:, 0] += 1.5 * labels.ravel()
        chance = expit(1.5 * (vectors[:, 0] - 0.75) + logit(0.15))
        return np.c_[1 - chance, chance], vectors, labels.ravel()

    probabilities, vectors, labels = texts(generator.beta(3, 17, 60))
    bag = np.arange(len(labels)) // 50
    totals = GroupTotals(OneClass(), profile := Profile.of(vectors, probabilities, bag))
    totals.add(bag.tolist(), probabilities, vectors)
    statistics = Statistics(profile, ShareEstimator.calibrated(totals, Bags.from_labels(bag, labels, 2)))
    model = ModelDescription(["usual", "rare"], OneClass(), False, False, None, {}, True)
    for share, warns in [(0.15, False), (0.6, True)]:
        probabilities, vectors, labels = texts([share] * 20)
        too_sure_by = probabilities.max(1).mean() - (probabilities.argmax(1) == labels).mean()
        warnings = shift_warnings("new.csv", probabilities, vectors, model, statistics)
        assert bool(warnings) == warns == (too_sure_by > 0.1) and all("'rare', against 1" in line for line in warnings)
