import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.data import SimulatedDataModule
from llp_lightning.data.loaders import Shard
from llp_lightning.data.protocols import skewed_bags
from tests import samples

ROWS = samples.reviews(films=10)


def members(bags):
    return sorted(sorted(bags.rows[bags.index == bag]) for bag in range(len(bags)))


@pytest.mark.parametrize("protocol", ["fixed", "redrawn"])
def test_bags_hold_every_text_once_with_its_true_counts(protocol):
    data = SimulatedDataModule({"train": ROWS, "test": ROWS[:5]}, bag_size=32, protocol=protocol)
    first, second = data.training_bags(0), data.training_bags(1)
    assert (members(first) == members(second)) == (protocol == "fixed")
    for bags in (first, second):
        assert (sorted(bags.rows), bags.sizes.tolist()) == (list(range(80)), [32, 32, 16])
        fresh = [sum(ROWS[row]["label"] == "fresh" for row in bags.rows[bags.index == bag]) for bag in range(3)]
        assert bags.lower[:, 0].tolist() == bags.upper[:, 0].tolist() == fresh


def test_held_out_texts_are_never_redrawn_into_training():
    data = SimulatedDataModule(ROWS, bag_size=4, protocol="redrawn", validation_fraction=0.25)
    assert len(data.corpus.validation) == 4
    assert not set(data.corpus.validation.rows) & set(data.training_bags(3).rows)


def test_without_a_test_split_the_last_fifth_is_one():
    data = SimulatedDataModule(ROWS)
    assert data.corpus.texts + data.test_set.texts == [row["text"] for row in ROWS]
    assert len(data.test_set.texts) == 16


def test_batches_carry_no_labels():
    assert all(batch.labels is None for batch in SimulatedDataModule(ROWS).train_dataloader())


def test_a_new_data_set_is_a_subclass_with_one_method():
    class Pairs(SimulatedDataModule):
        def load_splits(self):
            columns = {"text": ["a", "b"], "text_pair": ["c", "d"], "label": [1, 0]}
            split = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
            return datasets.DatasetDict(train=split.map(lambda _: {"text": "e"}), validation=split, test=split)

    data = Pairs(bag_size=2)
    assert (data.classes, data.test_set.labels) == (["no", "yes"], ["yes", "no"])
    assert sorted(next(iter(data.val_dataloader())).texts) == [("a", "c"), ("b", "d")]


def test_natural_bags_cannot_be_redrawn():
    with pytest.raises(InputError, match="natural bags"):
        SimulatedDataModule(ROWS, group_column="film", protocol="redrawn")


@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 4))
def test_processes_take_equal_steps_and_count_each_item_once(items, batch_size, processes):
    shards = [Shard(rank, processes) for rank in range(processes)]
    steps = [list(shard.split(np.arange(items), batch_size)) for shard in shards]
    assert {len(part) for part in steps} == {shards[0].steps(items, batch_size)}
    assert sorted(item for part in steps for ours, _, padding in part if not padding for item in ours) == list(
        range(items)
    )


@given(st.lists(st.integers(0, 3), min_size=5, max_size=60), st.integers(1, 9), st.integers(0, 9))
def test_skewed_bags_hold_every_text_once_at_their_size(labels, size, seed):
    sizes = np.bincount(skewed_bags(np.array(labels), size, np.random.default_rng(seed)))
    assert sizes.sum() == len(labels) and set(sizes[:-1]) <= {size} and 0 < sizes[-1] <= size


def simulated(**options):
    rows = [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(4000)]
    return SimulatedDataModule({"train": rows, "test": rows[:2]}, bag_size=20, **options)


def test_skewed_shares_of_two_even_classes_are_spread_evenly():
    bags = simulated(protocol="skewed").corpus.train
    assert bags.counts[:, 1].tolist() == [(bags.rows[bags.index == bag] % 2).sum() for bag in range(200)]
    # A uniform share has the variance 1/12, and drawing 20 texts adds 1/6 of a twentieth.
    assert (bags.counts[:, 1] / 20).var() == pytest.approx(1 / 12 + 1 / 120, rel=0.2)


def test_overlapping_bags_hold_each_training_text_twice_and_no_held_out_one():
    data = simulated(protocol="overlapping", validation_fraction=0.25)
    train, validation = data.corpus.train, data.corpus.validation
    assert (len(train), len(validation), data.supervision) == (300, 50, "overlapping bags")
    assert set(np.bincount(train.rows, minlength=4000)[validation.rows]) == {0}
    assert sorted(train.rows) == sorted(2 * list(set(train.rows)))
    assert len(set(map(tuple, members(train)))) == 300


def test_noise_moves_the_shares_of_the_same_bags():
    exact, noisy = simulated().corpus.train, simulated(share_noise=0.05).corpus.train
    assert members(exact) == members(noisy) and noisy.counts.sum(1) == pytest.approx(20)
    # Each of two shares gets noise, and making them sum to 1 again averages the two.
    assert ((noisy.counts - exact.counts) / 20).std() == pytest.approx(0.05 / 2**0.5, rel=0.2)


@pytest.mark.parametrize("flag", ["--data.protocol=skewed", "--data.protocol=overlapping", "--data.share_noise=0.05"])
def test_the_default_recipe_learns_from_each_kind_of_bags(lightning, reviews, encoder, flag):
    lightning("fit", "--data.source=labelled.csv", "--data.bag_size=8", flag, "--encoder", encoder, "--out=model")
    assert samples.record("model")["metrics"]["test_accuracy"] > 0.9


@pytest.mark.parametrize("has_split", [True, False])
def test_a_repeated_text_is_never_both_learnt_from_and_held_out(has_split):
    rows = [{"text": f"text {n % 60}", "label": "ab"[n % 2]} for n in range(100)]
    splits = {"train": rows[:50], "validation": rows[50:]} if has_split else {"train": rows}
    corpus = SimulatedDataModule(splits | {"test": rows[:2]}, bag_size=5, validation_fraction=0.5).corpus
    train, validation = ({corpus.texts[row] for row in bags.rows} for bags in (corpus.train, corpus.validation))
    assert validation and not train & validation
    held = corpus.validation
    assert held.counts[:, 1].tolist() == [(held.rows[held.index == bag] % 2).sum() for bag in range(len(held))]


@pytest.mark.parametrize("sizes", [(50, 50), (90, 10), (10, 30, 60)])
def test_a_table_that_is_sorted_by_label_is_tested_on_a_fifth_of_each_class(sizes):
    labels = [name for name, size in zip("abc", sizes, strict=False) for _ in range(size)]
    data = SimulatedDataModule({"text": [f"text {row}" for row in range(100)], "label": labels}, bag_size=8)
    assert [data.test_set.labels.count(name) for name in data.classes] == [size // 5 for size in sizes]
    assert set(data.test_set.texts).isdisjoint(data.corpus.texts)
