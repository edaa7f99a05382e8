import numpy as np
import pytest
from scipy.special import expit

from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.reporting.expected_accuracy import expected_accuracy
from llp_lightning.supervision import Bags


def checked(groups=80, unseen_effect=0.0, is_random=False):
    """A model's predictions for groups of 100, and the labels. A group may have an effect that the model cannot see."""
    generator, bag = np.random.default_rng(0), np.arange(groups).repeat(100)
    logits = 2 * generator.normal(size=len(bag)) + 1.5 * generator.normal(size=groups)[bag]
    true = logits + unseen_effect * generator.normal(size=groups)[bag]
    labels = generator.random(len(bag)) < (0.5 if is_random else expit(true))
    probabilities = np.c_[expit(-logits), expit(logits)]
    shares = probabilities.reshape(groups, 100, 2).mean(1)
    average = np.array([1 - labels.mean(), labels.mean()])
    held_out = HeldOut(Bags.from_labels(bag, labels, 2), shares, average, probabilities)
    return held_out, probabilities.max(1), (logits > 0) == labels


@pytest.mark.parametrize("unseen_effect", [0, 1])
def test_the_curve_follows_the_true_accuracy(unseen_effect):
    held_out, confidences, right = checked(unseen_effect=unseen_effect)
    curve = expected_accuracy(held_out, confidences).curve
    assert len(curve) > 4
    for point in curve:
        kept = confidences >= point.min_confidence
        assert point.kept == pytest.approx(kept.mean(), abs=1e-4)
        assert point.accuracy == pytest.approx(right[kept].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"groups": 4}, "too few"),
        ({"is_random": True}, "beat guessing"),
        ({"groups": 400, "unseen_effect": 1.6}, "far off"),
    ],
)
def test_weak_evidence_gives_none_and_its_reason(case, reason):
    found = expected_accuracy(*checked(**case)[:2])
    assert found.value is None and reason in found.sentence()
