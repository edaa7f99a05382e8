"""What labels do to a head that was made without them, on made-up vectors and at the real settings."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from scipy.stats import ttest_rel

from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import Linear
from llp_lightning.supervision.bags import Bags
from llp_lightning.training.correct import are_representative, corrected, weight_of_refit

TEXTS, WIDTH, CLASSES = 3000, 24, 3
TRUTH = np.arange(TEXTS) % CLASSES
#: A fifth of class 1 is about a topic of its own.
IN_TOPIC = (TRUTH == 1) & (np.arange(TEXTS) % 5 == 0)
#: Class c lies along axis c, so this head is nearly the best one. It is about as sure as it is right.
HEAD = Linear(11 * torch.eye(CLASSES, WIDTH), torch.zeros(CLASSES))


def clouds(with_topic=False):
    vectors = 2.2 * np.eye(CLASSES, WIDTH)[TRUTH]
    if with_topic:
        # The topic has an axis that HEAD does not read, and leans toward class 0.
        vectors[IN_TOPIC, :4] = [1.5, 0.5, 0, 5]
    return Features.in_place_of(torch.tensor(vectors + np.random.default_rng(0).normal(size=vectors.shape)).float())


def probabilities(head, features):
    return softmax(head.logits(features.values), 1)


def answers(head, features):
    return probabilities(head, features).argmax(1)


def labels_of(rows, truth=TRUTH):
    return Bags.of_single_texts(np.where(np.isin(np.arange(TEXTS), rows), truth, -1), CLASSES)


def some(count, among=True):
    return np.random.default_rng(1).choice(np.flatnonzero(np.broadcast_to(among, TEXTS)), count, replace=False)


def test_a_few_labels_mend_the_unlabelled_texts_of_their_topic():
    features = clouds(with_topic=True)
    before = answers(HEAD, features) == TRUTH
    rows = some(5, IN_TOPIC & ~before)
    after = answers(corrected(HEAD, features, labels_of(rows), beside_groups=False), features) == TRUTH
    unlabelled = np.setdiff1d(np.flatnonzero(IN_TOPIC), rows)
    assert after[unlabelled].mean() > before[unlabelled].mean() + 0.25
    assert after.mean() > before.mean()


def test_labels_that_a_head_agrees_with_change_next_to_nothing():
    features = clouds()
    # Discriminants alone would mend this bias, but only the difference that the labels make to them may count.
    head = Linear(HEAD.weight, torch.tensor([2.0, 0, 0]))
    before = answers(head, features)
    moved = corrected(head, features, labels_of(some(30, before == TRUTH)), beside_groups=False)
    assert (answers(moved, features) != before).mean() < 0.01


@pytest.mark.parametrize("count", [10, 300])
def test_labels_on_mistakes_alone_do_not_turn_a_good_head_around(count):
    features = clouds()
    before = answers(HEAD, features) == TRUTH
    moved = corrected(HEAD, features, labels_of(some(count, ~before)), beside_groups=False)
    assert (answers(moved, features) == TRUTH).mean() > before.mean() - 0.02


def test_many_contradicting_labels_move_a_head_less_beside_groups():
    features = clouds(with_topic=True)
    labels = labels_of(some(100, IN_TOPIC & (answers(HEAD, features) != TRUTH)))
    beside, alone = (corrected(HEAD, features, labels, groups).weight - HEAD.weight for groups in (True, False))
    assert 0 < beside.norm() < 0.8 * alone.norm()


def test_a_correction_does_not_depend_on_the_order_of_the_classes():
    features, rows, order = clouds(with_topic=True), some(20, IN_TOPIC), [2, 0, 1]
    moved = corrected(HEAD, features, labels_of(rows), beside_groups=False)
    renumbered = labels_of(rows, np.argsort(order)[TRUTH])
    reordered = corrected(Linear(HEAD.weight[order], HEAD.bias[order]), features, renumbered, beside_groups=False)
    np.testing.assert_allclose(probabilities(reordered, features), probabilities(moved, features)[:, order], atol=1e-4)


def test_a_head_on_rows_too_wide_for_a_covariance_is_not_corrected():
    head = Linear(torch.eye(CLASSES, 4097), HEAD.bias)
    assert corrected(head, Features(torch.eye(6, 4097)), labels_of([3, 4]), beside_groups=False) is head


@pytest.mark.parametrize(
    ("picked", "count", "alone", "beside_groups"),
    [
        ("at random", 29, False, False),
        ("at random", 30, True, True),
        ("at random", 200, True, True),
        ("as mistakes", 40, False, False),
        ("as mistakes", 300, False, False),
        ("as unsure", 200, False, True),
        ("as unsure", 500, True, True),
        ("by topic", 499, False, True),
        ("by topic", 500, True, True),
    ],
)
def test_labels_are_representative_by_how_they_were_picked(picked, count, alone, beside_groups):
    features = clouds()
    predicted = probabilities(HEAD, features)
    among = {
        "at random": True,
        "as mistakes": predicted.argmax(1) != TRUTH,
        "as unsure": predicted.max(1) < np.quantile(predicted.max(1), 0.25),
        "by topic": features.values[:, -1].numpy() > 0,
    }[picked]
    labels = labels_of(some(count, among))
    assert [are_representative(predicted, features, labels, flag) for flag in (False, True)] == [alone, beside_groups]


def test_even_a_few_labels_may_judge_a_head_that_knows_nothing():
    features = clouds()
    ignorant = Linear(HEAD.weight.roll(10, 1), HEAD.bias)
    assert are_representative(probabilities(ignorant, features), features, labels_of(some(24)), beside_groups=False)


def test_a_random_sample_may_judge_a_head_that_has_mixed_up_the_classes():
    features = clouds()
    mixed_up = np.roll(np.eye(CLASSES)[TRUTH], 1, 1) * 3 + np.random.default_rng(2).normal(0, 0.3, (TEXTS, CLASSES))
    assert are_representative(softmax(mixed_up, 1), features, labels_of(some(100)), beside_groups=False)


@pytest.mark.parametrize(("count", "weight"), [(25, 0.2), (100, 0.5), (900, 0.9)])
def test_a_refit_that_gains_nothing_is_weighed_by_the_number_of_labels(count, weight):
    labels = np.eye(CLASSES)[TRUTH[:count]]
    predicted = 0.7 * labels + 0.1
    assert weight_of_refit(predicted, predicted, labels) == pytest.approx(weight)


def test_the_weight_of_a_refit_follows_a_paired_t_test_of_the_brier_scores():
    labels = np.eye(CLASSES)[TRUTH[:50]]
    noise = np.random.default_rng(0).normal(size=(2, *labels.shape))
    worse, better = softmax(labels + noise[0], 1), softmax(1.3 * labels + noise[1], 1)
    t = ttest_rel(((worse - labels) ** 2).sum(1), ((better - labels) ** 2).sum(1)).statistic
    assert 0.3 < t < 3
    assert weight_of_refit(worse, better, labels) == pytest.approx(expit(np.log(0.5) + 1.5 * t))
    assert weight_of_refit(better, worse, labels) == pytest.approx(expit(np.log(0.5) - 1.5 * t))
