import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.data import SimulatedDataModule
from llp_lightning.data.loaders import Shard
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
            return datasets.DatasetDict(train=split, validation=split, test=split)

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
