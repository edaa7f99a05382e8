"""The paper's lemmas, and the projection onto ranges, on random inputs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from llp_lightning.losses.functional import dllp, nearest_counts, tv_star

alphas = st.floats(0.2, 10)


@st.composite
def two_distributions(draw):
    classes = draw(st.integers(2, 8))
    logits = st.lists(st.floats(-20, 20), min_size=classes, max_size=classes)
    return [torch.tensor([draw(logits)], dtype=torch.float64).softmax(-1) for _ in range(2)]


@given(two_distributions(), st.floats(1, 10))
def test_pinsker_tv_star_is_at_most_the_kl_divergence(pair, alpha):
    predicted, target = pair
    assert tv_star(predicted, target, alpha) <= dllp(predicted.log(), target) + 1e-12


@given(two_distributions(), alphas)
def test_tv_star_is_symmetric(pair, alpha):
    assert tv_star(*pair, alpha) == tv_star(*reversed(pair), alpha)


@given(two_distributions(), st.floats(1, 50))
def test_tv_star_is_at_most_2_from_alpha_1(pair, alpha):
    assert 0 <= tv_star(*pair, alpha) <= 2 + 1e-12


def test_the_bound_of_2_is_reached_at_alpha_1_and_broken_below():
    opposite = torch.eye(2)
    assert tv_star(opposite[:1], opposite[1:], 1).item() == pytest.approx(2)
    assert tv_star(opposite[:1], opposite[1:], 0.5).item() == pytest.approx(8)


@given(st.floats(0, 1), st.floats(0, 1), alphas)
def test_with_two_classes_alpha_only_rescales(p, q, alpha):
    predicted, target = (torch.tensor([[x, 1 - x]], dtype=torch.float64) for x in (p, q))
    assert tv_star(predicted, target, alpha).item() == pytest.approx(2 ** (2 / alpha - 1) * (p - q) ** 2, abs=1e-12)


@given(two_distributions(), st.floats(0.01, 100), st.booleans())
def test_tv_star_has_a_finite_gradient(pair, alpha, equal):
    predicted = pair[0].float().requires_grad_()
    tv_star(predicted, pair[not equal].float(), alpha).backward()
    assert predicted.grad.isfinite().all()
    assert not equal or not predicted.grad.any()


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_the_nearest_counts_are_those_that_a_solver_finds(seed, classes):
    generator = np.random.default_rng(seed)
    truth, predicted = generator.dirichlet(np.ones(classes), 2) * 20
    lower = (truth - generator.choice([0.1, 2, 20], classes)).clip(min=0)
    upper = truth + generator.choice([0, 2, 20], classes)
    solved = minimize(
        lambda x: ((x - predicted) ** 2).sum(),
        truth,
        bounds=list(zip(lower, upper, strict=True)),
        constraints={"type": "eq", "fun": lambda x: x.sum() - 20},
        tol=1e-10,
    )
    found = nearest_counts(*(torch.tensor(array)[None] for array in (predicted, lower, upper)))
    assert found[0].numpy() == pytest.approx(solved.x, abs=1e-3)
