from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.supervision import (
    LOPS,
    Entropy,
    MCDropout,
    O2UNet,
    OptimalFilter,
    Probability,
    ProbeRecord,
    Random,
    Stability,
    Standard,
)


def record_of(labels, first_correct, total_epochs=10, epochs=None):
    correct = np.arange(1, (epochs or total_epochs) + 1)[:, None] >= np.array(first_correct)
    losses = np.where(correct, 0.1, 2.0) + np.linspace(0, 0.01, len(labels))
    return ProbeRecord(np.arange(len(labels)), np.array(labels), correct, losses, losses, total_epochs)


def test_the_worked_example_of_the_slides():
    sizes = [400, 300, 250, 50]
    labels = np.repeat(range(4), sizes)
    # A fifth of each class is learnt in each of the first five epochs.
    first = np.concatenate([np.arange(size) * 5 // size + 1 for size in sizes])
    record = record_of(labels, first)
    assert [record.learning_order[first == t][0] for t in (2, 3, 4)] == pytest.approx([0.8, 0.7, 0.6])
    exact = LOPS(tau=0.5, exact=True)(record)
    assert np.bincount(labels[exact]).tolist() == [200, 150, 125, 25]
    assert exact[first <= 2].all() and not exact[first > 3].any()
    assert np.array_equal(LOPS(tau=0.5)(record), first <= 3)
    assert [LOPS().has_seen_enough(record_of(labels, first, epochs=t)) for t in (2, 3)] == [False, True]


def test_a_class_that_never_reaches_its_share():
    record = record_of([0, 0, 1, 1, 1, 1, 2, 2], [1, 2, 99, 3, 99, 99, 99, 99])
    assert LOPS()(record).tolist() == [1, 0, 1, 1, 1, 1, 1, 1]
    assert LOPS(exact=True)(record).tolist() == [1, 0, 0, 1, 0, 0, 1, 0]
    assert np.isnan(record.learning_order[2])


def test_each_baseline_keeps_what_its_own_score_prefers():
    def lowest_at(*places):
        return np.array([[0.0 if place in places else 1.0 for place in range(6)]] * 4)

    correct = np.array([[1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 1], [0, 1, 0, 0, 0, 1], [0, 1, 1, 0, 1, 1]], dtype=bool)
    record = ProbeRecord(
        np.arange(6), np.array([0, 0, 0, 1, 1, 1]), correct, lowest_at(1, 4), lowest_at(2, 5), 4,
        dropout_probabilities=lowest_at(2, 3) * [[0.1], [0.2], [0.3], [0.4]],
        cyclical_losses=lowest_at(0, 4), true_labels=np.array([0, 1, 0, 0, 1, 1]),
    )  # fmt: skip
    expected = {
        LOPS: [0, 3],
        Probability: [1, 4],
        Entropy: [2, 5],
        Stability: [1, 5],
        MCDropout: [2, 3],
        O2UNet: [0, 4],
    }
    assert {kind: np.flatnonzero(kind(tau=0.3)(record)).tolist() for kind in expected} == expected
    assert np.flatnonzero(OptimalFilter()(record)).tolist() == [0, 2, 4, 5]
    assert Standard()(record).all()
    assert len({tuple(Random(tau=0.3)(record, np.random.default_rng(seed))) for seed in range(60)}) == 9
    with pytest.raises(InputError, match="dropout"):
        MCDropout()(replace(record, dropout_probabilities=np.ones((5, 6))))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=40), st.floats(0.01, 1), st.booleans(), st.integers(0, 99))
def test_no_class_is_emptied_and_baselines_keep_as_many_as_lops(labels, tau, exact, seed):
    generator, labels = np.random.default_rng(seed), np.array(labels)
    losses, entropies, dropout, cyclical = generator.random((4, 3, len(labels)))
    truth = generator.integers(5, size=len(labels))
    record = ProbeRecord(np.arange(len(labels)), labels, losses < 0.3, losses, entropies, 3, dropout, cyclical, truth)
    count = LOPS(tau, exact)(record).sum()
    for kind in (LOPS, Random, Probability, Entropy, Stability, MCDropout, O2UNet):
        kept = kind(tau=tau, exact=exact)(record)
        assert (set(labels[kept]), kept.sum()) == (set(labels), count)
    assert set(labels[OptimalFilter()(record)]) == set(labels)
