"""Each loss against values worked out another way."""

import itertools
import math

import numpy as np
import pytest
import torch

from llp_lightning import InputError
from llp_lightning.losses import (
    BagLoss,
    CountLoss,
    CountRanges,
    DLLPLoss,
    LLPSelfCLRLoss,
    OracleLoss,
    PredictedBags,
    SSCLoss,
    TVLoss,
    generalization_bound,
)
from llp_lightning.losses.testing import check_loss


def one_bag(probabilities, lower, upper=None, sampling=None, **extras):
    logits = torch.tensor(probabilities, dtype=torch.float64).log().requires_grad_()
    ranges = [torch.tensor([counts], dtype=torch.float64) for counts in (lower, upper or lower)]
    sampling = None if sampling is None else torch.tensor([sampling])
    return PredictedBags(logits, torch.zeros(len(logits), dtype=torch.long), CountRanges(*ranges, sampling), **extras)


def plain(bag):
    rows = [[math.exp(z) / sum(map(math.exp, row)) for z in row] for row in bag.logits.tolist()]
    counts = bag.counts.lower[0].tolist()
    return (
        rows,
        counts,
        [(count / len(rows), sum(column) / len(rows)) for count, *column in zip(counts, *rows, strict=True)],
    )


def kl(bag):
    return sum(true * math.log(true / predicted) for true, predicted in plain(bag)[2] if true)


def tv_star(alpha):
    return lambda bag: 0.5 * sum(abs(true - predicted) ** alpha for true, predicted in plain(bag)[2]) ** (2 / alpha)


def count_nll(bag):
    rows, counts, _ = plain(bag)
    total = 0
    for count, *column in zip(counts, *rows, strict=True):
        variance = sum(p * (1 - p) for p in column) + 0.25
        total -= math.log(math.exp(-((count - sum(column)) ** 2) / (2 * variance)) / math.sqrt(2 * math.pi * variance))
    return total


def ssc(bag):
    vectors = bag.embeddings.tolist()

    def score(a, b):
        return math.exp(np.dot(a, b) / (math.hypot(*a) * math.hypot(*b)))

    return -np.mean([math.log(score(a, a) / sum(score(a, b) for b in vectors)) for a in vectors])


def self_clr(bag):
    return kl(bag) + 0.3 * ssc(bag) + 0.2 * np.mean([1 / (1 + math.exp(-max(row))) for row in bag.logits.tolist()])


def cross_entropy(bag):
    return -np.mean([math.log(row[label]) for row, label in zip(plain(bag)[0], bag.labels.tolist(), strict=True)])


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        (DLLPLoss(), kl),
        *[(TVLoss(alpha), tv_star(alpha)) for alpha in (0.33, 0.5, 1, 2, 3.5, 20)],
        (CountLoss(), count_nll),
        (SSCLoss(), ssc),
        (LLPSelfCLRLoss(0.3, 0.2), self_clr),
        (OracleLoss(), cross_entropy),
    ],
)
def test_the_harness_accepts_every_loss(loss, reference):
    check_loss(loss, reference)


class Summed(BagLoss):
    def forward(self, bags):
        return DLLPLoss()(bags).sum()


class Leaky(BagLoss):
    def forward(self, bags):
        return DLLPLoss()(bags) + bags.logits.mean()


class NaivePower(BagLoss):
    def forward(self, bags):
        return ((bags.predicted_shares - bags.target_shares).abs() ** 0.5).sum(-1)


@pytest.mark.parametrize(
    ("loss", "reference", "complaint"),
    [
        (Summed(), None, "one value"),
        (Leaky(), None, "other bags"),
        (NaivePower(), None, "finite"),
        (DLLPLoss(), ssc, "close"),
    ],
)
def test_the_harness_refuses_a_faulty_loss(loss, reference, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_loss(loss, reference)


def test_values_by_hand():
    bag = one_bag([[0.9, 0.1], [0.5, 0.5]], [1, 1])
    assert DLLPLoss()(bag).item() == pytest.approx(0.5 * math.log(25 / 21))
    assert TVLoss(1)(bag).item() == pytest.approx(0.08)
    assert TVLoss(2)(bag).item() == pytest.approx(0.04)
    assert CountLoss()(bag).item() == pytest.approx(0.16 / 0.59 + math.log(2 * math.pi * 0.59))


def exact_distribution(chances):
    distribution = [1.0]
    for chance in chances:
        distribution = np.convolve(distribution, [1 - chance, chance])
    return distribution


def test_the_convolution_that_serves_as_reference_agrees_with_enumeration():
    chances = [0.2, 0.7, 0.5, 0.9]
    expected = np.zeros(5)
    for outcome in itertools.product([0, 1], repeat=4):
        expected[sum(outcome)] += math.prod(p if hit else 1 - p for p, hit in zip(chances, outcome, strict=True))
    assert exact_distribution(chances) == pytest.approx(expected)


@pytest.mark.parametrize("size", [32, 200])
def test_the_count_likelihood_is_near_the_exact_one(size):
    generator = np.random.default_rng(size)
    probabilities = generator.dirichlet([2, 2, 2], size)
    for _ in range(10):
        counts = sum(generator.multinomial(1, row) for row in probabilities)
        exact = -sum(math.log(exact_distribution(column)[n]) for column, n in zip(probabilities.T, counts, strict=True))
        assert CountLoss()(one_bag(probabilities.tolist(), counts.tolist())).item() == pytest.approx(exact, rel=0.04)


def test_a_sample_of_a_group_adds_the_sampling_variance():
    bag = one_bag([[0.5, 0.5]] * 4, [1, 3], sampling=1.0)
    variance = 1 + 0.25 + 4 * 0.25 * 0.75
    assert CountLoss()(bag).item() == pytest.approx(1 / variance + math.log(2 * math.pi * variance))


@pytest.mark.parametrize("loss", [DLLPLoss(), TVLoss(0.33), TVLoss(4)])
def test_a_prediction_within_its_range_costs_nothing(loss):
    bag = one_bag([[0.7, 0.3]] * 10, [6, 0], [8, 10])
    value = loss(bag)
    assert value.item() == pytest.approx(0, abs=1e-12)
    assert torch.autograd.grad(value.sum(), bag.logits)[0].abs().max() < 1e-12


@pytest.mark.parametrize("loss", [DLLPLoss(), TVLoss(0.5), CountLoss()])
def test_a_prediction_outside_its_range_aims_at_the_nearest_end(loss):
    rows = [[0.7, 0.3]] * 10
    assert loss(one_bag(rows, [0, 0], [4, 10])).item() == pytest.approx(loss(one_bag(rows, [4, 6])).item())


def test_ssc_samples_a_large_bag():
    bag = one_bag([[0.5, 0.5]] * 5000, [2500, 2500], embeddings=torch.ones(5000, 4))
    assert SSCLoss()(bag).item() == pytest.approx(math.log(256))


def test_counts_stay_exact_in_a_bag_of_100_000():
    logits = torch.tensor([[0.3, 0.7]]).log().expand(100_000, 2)
    counts = torch.tensor([[30_000.0, 70_000.0]])
    bags = PredictedBags(logits, torch.zeros(100_000, dtype=torch.long), CountRanges(counts, counts))
    assert (bags.predicted_counts - counts).abs().max() < 0.05


@pytest.mark.parametrize("alpha", [0, -1, math.inf, math.nan])
def test_alpha_must_be_positive(alpha):
    with pytest.raises(InputError, match="alpha"):
        TVLoss(alpha)


def test_theorem_2():
    # With m = V, ln(em/V) is 1; with δ = 4/e², ln(4/δ) is 2; with α = 1, κ is 2.
    bound = generalization_bound(0.1, texts=100, vc_dimension=100, alpha=1, delta=4 / math.e**2)
    assert bound == pytest.approx(0.1 + 2 * (math.sqrt(8) + 0.2))
