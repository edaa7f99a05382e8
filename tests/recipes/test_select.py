import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from llp_lightning import TextClassifier
from llp_lightning.heads.linear import Linear, fit_path
from llp_lightning.heads.search import search
from llp_lightning.losses import CountLoss
from llp_lightning.supervision import Bags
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
        lambda some: fit_path(features, some, CountLoss(), [1e4, 1]),
        [0, -2],
        4,
        np.random.default_rng(0),
    )
    assert found.weights[1] > 0.9
    assert found.held_out.error < found.held_out.constant_error / 2


def test_a_bag_has_no_say_in_the_head_that_it_judges():
    """The two candidates are so close that one bag's counts would tip the choice."""
    features, bags = gaussian_bags(count=12)
    candidates = [Linear(torch.zeros(2, 20), torch.tensor([bias, 0.0])) for bias in (-0.3, 0.3)]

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
    ("films", "message"), [(1, "none can be held out"), (2, "by a fixed rule"), (4, "by a fixed rule")]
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


def test_a_corpus_too_large_to_search_is_still_fitted_whole():
    features, bags = gaussian_bags(count=900, size=100)
    sizes = []

    def fit(some):
        sizes.append(len(some))
        return fit_path(features, some, CountLoss(), [1e6, 1])

    found = search(features, bags, fit, [0, 0], 4, np.random.default_rng(0))
    assert sorted(set(sizes)) == [200, 300, 900]
    assert len(found.held_out.bags) == 400
    torch.testing.assert_close(found.head.weight, fit(bags)[1].weight)


def test_the_head_is_the_same_whether_or_not_it_is_judged():
    features, bags = gaussian_bags()
    fit = partial(fit_path, features, loss=CountLoss(), penalties=[10, 1])
    judged, plain = (search(features, bags, fit, [0, 0], 4, np.random.default_rng(0), judge) for judge in (True, False))
    assert torch.equal(judged.head.weight, plain.head.weight)
    assert plain.held_out is None


def rename_classes(rows, fresh, rotten):
    samples.write_csv("shares.csv", [{"film": r["film"], fresh: r["fresh"], rotten: r["rotten"]} for r in rows])


def renamed_accuracy(folder, fresh):
    rows = samples.reviews(seed=1)
    predicted = TextClassifier.load(folder).predict([row["text"] for row in rows])
    return np.mean([(label == fresh) == (row["label"] == "fresh") for label, row in zip(predicted, rows, strict=True)])


@pytest.mark.parametrize("names", [("great_film", "dull_film"), ("VeryGreat", "VeryDull")])
def test_the_classes_names_rescue_a_table_that_says_nothing(fit, names):
    rename_classes([{"film": f"film {n}", "fresh": 0.5, "rotten": 0.5} for n in range(4)], *names)
    assert "trust in the class names" in fit("--out", "named").out
    assert "class names" not in fit("--select.class_names", "false", "--out", "unnamed").out
    assert renamed_accuracy("named", names[0]) > 0.85
    assert not samples.same_weights("named", "unnamed")


def test_held_out_groups_distrust_misleading_names(fit, reviews):
    rename_classes(samples.shares(reviews), "dull", "great")
    fit("--select.strengths", "[20]", "--out", "model")
    assert samples.record("model")["metrics"]["class_name_trust"] < 0.05
    assert renamed_accuracy("model", "dull") > 0.95
