import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from llp_lightning import BagClassifier, TextClassifier
from llp_lightning.losses import CountLoss
from llp_lightning.models.heads.candidates import STRENGTHS, Candidates
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import fit_path
from llp_lightning.models.heads.search import search
from llp_lightning.supervision import Bags
from tests import samples


def gaussian_bags(count=40, size=10, seed=0):
    generator = np.random.default_rng(seed)
    labels = generator.integers(2, size=count * size)
    features = generator.normal(size=(len(labels), 20)) / 5
    features[:, 0] += labels - 0.5
    return torch.tensor(features).float(), Bags.from_labels(np.arange(len(labels)) // size, labels, 2)


def searched(features, bags, strengths=STRENGTHS, judge=True, kind=Candidates):
    candidates = kind(features, CountLoss(), {"none": None}, [(None, 0.0)], strengths)
    return search(candidates, None, bags, 4, np.random.default_rng(0), judge)


def test_held_out_bags_pick_the_good_candidate_against_the_prior():
    features, bags = gaussian_bags()
    choice, held_out = searched(features / 10, bags, (2.0, 0.02))
    ((_, weak),) = choice.weights.values()
    assert weak > 0.9
    assert held_out.error < held_out.constant_error / 2


def test_the_range_is_extended_when_its_end_wins_unless_the_user_chose_it():
    features, bags = gaussian_bags()
    weights = searched(features / 30, bags, judge=False)[0].weights
    assert sum(own.sum() for path, own in weights.items() if max(path.strengths) < min(STRENGTHS)) > 0.9
    assert len(searched(features / 30, bags, STRENGTHS[1:], judge=False)[0].weights) == 1


def test_held_out_bags_drop_the_stretched_basis_where_the_classes_differ_in_a_quiet_direction():
    features, bags = gaussian_bags(count=30)
    features[:, 0] *= 0.05
    features = torch.cat([features[:, :1], torch.randn(300, 40, generator=torch.Generator().manual_seed(0)) / 6], 1)
    fit = partial(BagClassifier.fit_bags, features=Features(features), bags=bags, judge=False)
    assert fit(BagClassifier([0.02, 0.005], refine=False)).basis_ == "none"
    assert fit(BagClassifier([2.0], basis="within", refine=False)).basis_ == "within"


def test_the_second_stage_finds_the_clouds_that_a_few_large_bags_only_hint_at():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=1200)
    rows = torch.tensor(generator.normal(size=(1200, 24)) + np.outer(2 * labels - 1, np.eye(24)[0]) * 1.5).float() / 5
    bags = Bags.from_labels(np.arange(1200) // 100, labels, 2)
    plain, refined = (
        BagClassifier([20.0], basis="none", refine=refine).fit_bags(Features(rows), bags, judge=False).head_(rows)
        for refine in (False, True)
    )
    assert (refined.argmax(1).numpy() == labels).mean() > (plain.argmax(1).numpy() == labels).mean() + 0.05
    torch.testing.assert_close(refined.softmax(1).mean(0), plain.softmax(1).mean(0), atol=0.005, rtol=0)


def test_a_bag_has_no_say_in_the_head_that_it_judges():
    features, bags = gaussian_bags(count=12)

    def with_first_count(count):
        counts = np.vstack([[count, 10 - count], bags.lower[1:]])
        fitted = BagClassifier([2.0, 0.2], folds=3)
        fitted.fit_bags(Features(features), replace(bags, lower=counts, upper=counts))
        return fitted.held_out_.shares[:, 0]

    low, high = map(with_first_count, (0, 10))
    assert low[0] == pytest.approx(high[0], abs=1e-6) and np.abs(low - high).max() > 0.02


def test_shuffled_shares_are_no_better_than_the_average(fit, reviews):
    rows = samples.shares(reviews)
    films = random.Random(0).sample([row["film"] for row in rows], len(rows))
    samples.write_csv("shares.csv", [row | {"film": film} for row, film in zip(rows, films, strict=True)])
    fit("--out", "model")
    metrics = samples.record("model")["metrics"]
    assert metrics["held_out_share_error"] > 0.9 * metrics["constant_share_error"]


@pytest.mark.parametrize(("films", "message"), [(1, "none can be held out"), (2, "A fixed rule"), (4, "A fixed rule")])
def test_too_few_groups_get_a_fixed_rule_and_are_told(fit, reviews, films, message):
    samples.write_csv("shares.csv", samples.shares(reviews)[:films])
    fit()
    assert message in Path("lightning_logs/version_0/fit.log").read_text()


def test_fine_tuning_that_hurts_is_thrown_away(fit, encoder):
    result = fit("--finetune", "--model.lr", 1.0, "--out", "model")
    fit("--out", "frozen")
    assert "Kept the frozen encoder" in result.out
    assert "Learnt from 30 groups" in result.out
    kept, frozen = samples.weights("model"), samples.weights("frozen")
    assert all(torch.equal(kept[name], frozen[name]) for name in kept if not name.startswith(("linear", "center")))
    assert samples.accuracy(TextClassifier.load("model"), samples.reviews(seed=1)) > 0.95


def test_fine_tuning_that_helps_is_kept(fit):
    result = fit("--finetune", "--select.strengths", "[300]", "--model.lr", 3e-3, "--out", "model")
    fit("--select.strengths", "[300]", "--out", "frozen")
    assert "Kept the fine-tuned encoder" in result.out
    errors = [samples.record(name)["metrics"]["held_out_share_error"] for name in ("model", "frozen")]
    assert errors[0] < errors[1] / 2


def test_large_groups_are_fine_tuned_on_in_small_batches(fit):
    rows = samples.reviews(films=20, per_film=40)
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("shares.csv", samples.shares(rows))
    flags = ("--select.strengths=[300]", "--model.lr=3e-3", "--trainer.max_epochs=1", "--trainer.log_every_n_steps=1")
    assert "Kept the fine-tuned" in fit("--finetune", *flags, "--out=model").out
    logged = samples.read_csv(next(Path("lightning_logs").rglob("metrics.csv")))
    # 17 groups of 40 texts, 32 a step.
    assert sum(bool(row["train_step_loss"]) for row in logged) == 22
    assert samples.accuracy(TextClassifier.load("model"), samples.reviews(seed=1)) > 0.95


def test_pairs_are_learnt_by_comparing_their_texts(lightning, encoder):
    generator, names = random.Random(0), list(samples.WORDS)
    rows = []
    for _ in range(600):
        first, second = generator.choices(names, k=2)
        texts = {"text": samples.review(first, generator), "text_pair": samples.review(second, generator)}
        rows.append(texts | {"label": "alike" if first == second else "unlike"})
    flags = ("fit", "--recipe=select", f"--data.source={samples.write_csv('pairs.csv', rows)}", "--data.bag_size=8")
    lightning(*flags, "--encoder", encoder, "--precision=int8", "--trainer.accelerator=cpu", "--out=apart")
    lightning(*flags, "--encoder", encoder, "--model.pairs_apart=false", "--out=joined")
    assert samples.record("apart")["metrics"]["test_f1"] > 0.9 > 0.7 > samples.record("joined")["metrics"]["test_f1"]
    lightning("label", "apart", "pairs.csv", "--out=out.csv")
    predicted = TextClassifier.load("apart").predict([(row["text"], row["text_pair"]) for row in rows])
    assert predicted == [row["predicted_label"] for row in samples.read_csv("out.csv")]
    assert np.mean([label == row["label"] for label, row in zip(predicted, rows, strict=True)]) > 0.9


def test_a_corpus_too_large_to_search_is_still_fitted_whole():
    features, bags = gaussian_bags(count=900, size=100)
    sizes = []

    class Watched(Candidates):
        def fit(self, path, some):
            sizes.extend(map(len, some))
            return super().fit(path, some)

    choice, held_out = searched(features, bags, (1e6, 2.0), kind=Watched)
    assert sorted(set(sizes)) == [200, 300, 900]
    assert len(held_out.bags) == 400
    torch.testing.assert_close(choice.head.weight, fit_path(features, bags, CountLoss(), [5e5, 1])[1].weight)


def test_the_head_is_the_same_whether_or_not_it_is_judged():
    judged, plain = (searched(*gaussian_bags(), (20.0, 2.0), judge) for judge in (True, False))
    assert torch.equal(judged[0].head.weight, plain[0].head.weight)
    assert plain[1] is None


def test_the_heads_that_only_judge_share_no_batch_with_the_others():
    batches = []

    class Watched(Candidates):
        def fit(self, path, some):
            batches.append(list(map(len, some)))
            return super().fit(path, some)

    searched(*gaussian_bags(count=40), (20.0, 2.0), kind=Watched)
    assert batches == [[40] + [30] * 4, [20] * 6]


def rename_classes(rows, fresh, rotten):
    samples.write_csv("shares.csv", [{"film": r["film"], fresh: r["fresh"], rotten: r["rotten"]} for r in rows])


def renamed_accuracy(folder, fresh):
    rows = samples.reviews(seed=1)
    predicted = TextClassifier.load(folder).predict([row["text"] for row in rows])
    return np.mean([(label == fresh) == (row["label"] == "fresh") for label, row in zip(predicted, rows, strict=True)])


@pytest.mark.parametrize("names", [("great_film", "dull_film"), ("VeryGreat", "VeryDull")])
def test_the_classes_names_rescue_a_table_that_says_nothing(fit, names):
    rename_classes([{"film": f"film {n}", "fresh": 0.5, "rotten": 0.5} for n in range(4)], *names)
    result = fit("--out", "named")
    assert not any(word in result.out + result.err for word in ("trust in", "penalty", "recipe", "head", "by day"))
    fit("--select.class_names", "false", "--out", "unnamed")
    assert "trust in the class names" in samples.details("named") and "class names" not in samples.details("unnamed")
    assert renamed_accuracy("named", names[0]) > 0.85
    assert not samples.same_weights("named", "unnamed")


def test_held_out_groups_distrust_misleading_names(fit, reviews):
    rename_classes(samples.shares(reviews), "dull", "great")
    fit("--select.strengths", "[20]", "--out", "model")
    assert samples.record("model")["metrics"]["class_name_trust"] < 0.05
    assert renamed_accuracy("model", "dull") > 0.95
