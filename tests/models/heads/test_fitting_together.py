"""Heads that are fitted together, against scikit-learn's and against each fitted alone."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import llp_lightning as llp
from llp_lightning.losses import BagLoss, CountLoss, DLLPLoss
from llp_lightning.models.heads.linear import Linear, fit_path, fit_paths, predict_bags
from llp_lightning.supervision import Bags


def clouds(seed, classes=3, count=240):
    generator = np.random.default_rng(seed)
    labels = generator.permutation(count) % classes
    points = 0.3 * (generator.normal(size=(classes, 6))[labels] + generator.normal(size=(count, 6)))
    return torch.from_numpy(points).float(), labels


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 1000), st.integers(3, 5))
def test_each_head_of_labels_is_the_logistic_regression_of_its_own_rows(seed, classes):
    points, labels = clouds(seed, classes)
    parts = [np.arange(240), np.arange(100), np.arange(60, 240, 2)]
    problems = [Bags.of_single_texts(labels, classes).take(rows) for rows in parts]
    for rows, heads in zip(parts, fit_paths(points, problems, DLLPLoss(), [2, 0.5], None, None), strict=True):
        for head, penalty in zip(heads, [2, 0.5], strict=True):
            expected = LogisticRegression(C=1 / penalty, tol=1e-8).fit(points[rows], labels[rows]).predict_proba(points)
            assert np.abs(head(points).softmax(1).numpy() - expected).mean() < 0.005


def test_a_head_does_not_depend_on_the_counts_of_another_problem():
    points, labels = clouds(0)
    true, other = (Bags.from_labels(np.arange(240) // 8, own, 3) for own in (labels, labels[::-1]))
    own = true.take(range(20))
    first, second = (fit_paths(points, [own, rest], CountLoss(), [3, 1], None, None)[0][1] for rest in (true, other))
    assert torch.equal(first.weight, second.weight)
    torch.testing.assert_close(first.weight, fit_path(points, own, CountLoss(), [3, 1])[1].weight, atol=0.05, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_that_starts_sure_and_wrong_ends_where_scipys_does(seed):
    generator = np.random.default_rng(seed)
    labels = (generator.random((30, 8)) < generator.random((30, 1))).astype(int).ravel()
    points = torch.from_numpy(0.03 * generator.normal(size=(240, 6)))
    points[:, 0] += torch.from_numpy(1.6 * labels - 0.8)
    bags = Bags.from_labels(np.arange(240) // 8, labels, 2)
    wrong = torch.zeros(2, 6)
    wrong[:, 0] = torch.tensor([5.0, -5.0])

    def objective(numbers):
        rows = torch.as_tensor(numbers).double().view(2, 7)
        head = Linear(rows[:, :6], rows[:, 6])
        return (CountLoss()(predict_bags(head, points, bags)).sum() + 0.1 * (head.weight - wrong).square().sum()).item()

    head = fit_path(points.float(), bags, CountLoss(), [0.2], wrong)[0]
    least = minimize(objective, np.zeros(14), options={"eps": 1e-3}).fun
    assert objective(torch.column_stack([head.weight, head.bias])) == pytest.approx(least, rel=0.02)


def test_a_users_loss_never_sees_a_row_twice_in_one_call():
    class Remembering(BagLoss):
        def forward(self, bags):
            assert len(bags.rows.unique()) == len(bags.rows)
            return (bags.predicted_shares - bags.target_shares).square().sum(-1)

    points, labels = clouds(0)
    counts = {bag: dict(enumerate(np.bincount(own, minlength=3))) for bag, own in enumerate(labels.reshape(30, 8))}
    model = llp.BagClassifier(loss=Remembering()).fit(points.numpy(), np.arange(240) // 8, proportions=counts)
    assert (model.predict(points.numpy()) == labels).mean() > 0.7
