"""The whole learner, on clouds of points: it never raises, and it learns what is easy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llp_lightning import BagClassifier


def clouds(generator, rows, columns, gap, rare_share, class_count):
    """Standard normal rows. Each class but the first lies ``gap`` further along a column of its own."""
    common = [(1 - rare_share) / (class_count - 1)] * (class_count - 1)
    labels = generator.choice(class_count, rows, p=[*common, rare_share])
    points = generator.standard_normal((rows, columns))
    points[np.arange(rows), labels] += gap * (labels > 0)
    return points, labels


def fitted(seed, group_size, rows, columns, **task):
    """A classifier that has seen only the groups' counts, and new points with their classes."""
    generator = np.random.default_rng(seed)
    points, labels = clouds(generator, rows, columns, **task)
    groups = np.arange(rows) // group_size
    counts = {
        group: dict(enumerate(np.bincount(labels[groups == group], minlength=task["class_count"]).tolist()))
        for group in np.unique(groups).tolist()
    }
    return BagClassifier().fit(points, groups, proportions=counts), *clouds(generator, 4000, columns, **task)


def worst_recall(model, points, labels):
    predicted = model.predict(points)
    return min((predicted[labels == label] == label).mean() for label in model.classes_)


@pytest.mark.parametrize("seed", [0, 2, 6])
def test_an_easy_task_with_a_rare_class(seed):
    assert worst_recall(*fitted(seed, 32, 2048, 32, gap=6, rare_share=0.04, class_count=2)) > 0.9


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    gap=st.sampled_from([6, 8, 20, 1000]),
    rare_share=st.sampled_from([0.04, 0.1, 0.4]),
    class_count=st.integers(2, 5),
    group_size=st.sampled_from([1, 4, 16, 32]),
)
def test_it_learns_what_is_easy(seed, group_size, **task):
    assert worst_recall(*fitted(seed, group_size, 1536, 12, **task)) > 0.85


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=10)
@given(
    seed=st.integers(0, 1000),
    gap=st.sampled_from([0, 2, 6, 1e6]),
    rare_share=st.sampled_from([0.001, 0.04, 0.5]),
    class_count=st.integers(2, 8),
    group_size=st.sampled_from([1, 3, 32, 150, 400]),
)
def test_it_gives_probabilities_for_any_task(seed, group_size, **task):
    model, points, _ = fitted(seed, group_size, 400, 8, **task)
    probabilities = model.predict_proba(points)
    assert probabilities.min() >= 0
    assert probabilities.sum(1) == pytest.approx(1)
