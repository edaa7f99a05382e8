import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from llp_lightning import TextClassifier
from llp_lightning.losses import CountLoss
from llp_lightning.supervision import Bags
from llp_lightning.training.linear import Linear, fit_linear
from llp_lightning.training.search import search
from tests import samples


def gaussian_bags(count=40, size=10, seed=0):
    generator = np.random.default_rng(seed)
    labels = generator.integers(2, size=count * size)
    features = generator.normal(size=(len(labels), 20)) / 5
    features[:, 0] += labels - 0.5
    return torch.tensor(features).float(), Bags.from_labels(np.arange(len(labels)) // size, labels, 2)


def test_held_out_bags_pick_the_good_candidate_against_the_prior():
    features, bags = gaussian_bags()
    found = search(
        features,
        bags,
        lambda some: [fit_linear(features, some, CountLoss(), s) for s in (1e4, 1)],
        [0, -2],
        4,
        np.random.default_rng(0),
    )
    assert found.weights[1] > 0.9
    assert found.held_out.error < found.held_out.constant_error / 2


def test_a_bag_has_no_say_in_the_head_that_it_judges():
    """The two candidates are so close that one bag's counts would tip the choice."""
    features, bags = gaussian_bags(count=12)
    candidates = [Linear(torch.zeros(20, 2), torch.tensor([bias, 0.0])) for bias in (-0.3, 0.3)]

    def predicted_share_of_first_bag(count):
        counts = np.vstack([[count, 10 - count], bags.lower[1:]])
        found = search(
            features,
            replace(bags, lower=counts, upper=counts),
            lambda _: candidates,
            [0, 0],
            4,
            np.random.default_rng(0),
        )
        return found.weights[0], abs(count / 10 - found.held_out.errors[0])

    (low_weight, low_share), (high_weight, high_share) = map(predicted_share_of_first_bag, (0, 10))
    assert low_weight > high_weight + 0.1
    assert low_share == pytest.approx(high_share)


def test_shuffled_shares_are_no_better_than_the_average(fit, reviews):
    rows = samples.shares(reviews)
    films = random.Random(0).sample([row["film"] for row in rows], len(rows))
    samples.write_csv("shares.csv", [row | {"film": film} for row, film in zip(rows, films, strict=True)])
    fit("--out", "model")
    metrics = samples.record("model")["metrics"]
    assert metrics["held_out_share_error"] > 0.9 * metrics["constant_share_error"]


@pytest.mark.parametrize(
    ("films", "message"), [(1, "none can be held out"), (2, "by a fixed rule"), (9, "by a fixed rule")]
)
def test_too_few_groups_get_a_fixed_rule_and_are_told(fit, reviews, films, message):
    samples.write_csv("shares.csv", samples.shares(reviews)[:films])
    assert message in fit().out


def test_fine_tuning_that_hurts_is_thrown_away(fit, encoder):
    result = fit("--finetune", "--model.lr", 1.0, "--out", "model")
    fit("--out", "frozen")
    assert "Kept the frozen encoder" in result.out
    assert "Fitted a head to 30 groups" in result.out
    kept, frozen = samples.weights("model"), samples.weights("frozen")
    assert all(torch.equal(kept[name], frozen[name]) for name in kept if not name.startswith(("linear", "center")))
    assert samples.accuracy(TextClassifier.load("model"), samples.reviews(seed=1)) > 0.95


def test_fine_tuning_that_helps_is_kept(fit):
    result = fit("--finetune", "--select.strengths", "[300]", "--model.lr", 3e-3, "--out", "model")
    fit("--select.strengths", "[300]", "--out", "frozen")
    assert "Kept the fine-tuned encoder" in result.out
    errors = [samples.record(name)["metrics"]["held_out_share_error"] for name in ("model", "frozen")]
    assert errors[0] < errors[1] / 2
