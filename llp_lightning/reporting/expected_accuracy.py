"""How often single labels are right, judged from held-out groups alone."""

from dataclasses import dataclass

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.supervision.conditioning import condition_on_counts

_FEWEST_GROUPS = 5
# The least lead over guessing that is certain, as a share of guessing's error.
_LEAST_LEAD = 0.1
# Above this held-out error beyond chance, the model's confidence is not trusted.
_MOST_EXCESS = 0.1
# Nor is it if the finished model is this much surer than the ones that were checked.
_MOST_SURER = 0.05
# The count likelihood rewards sure predictions, so mistakes are more common than it says, by this share of them.
_USUAL_EXTRA = 0.06
# That share grows by this many times the error beyond chance.
_EXTRA_BY_EXCESS = 1.2
# A model may as well be too modest, so a larger correction than this would be a guess.
_MOST_EXTRA = 0.055
_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# A threshold that keeps a smaller share of the texts is not shown.
_FEWEST_KEPT = 0.05
# No higher accuracy is ever claimed.
_SUREST = 0.99


@dataclass(frozen=True)
class Point:
    """Of the texts, the share ``kept`` reaches this confidence, and their labels have this ``accuracy``."""

    min_confidence: float
    kept: float
    accuracy: float


@dataclass(frozen=True)
class ExpectedAccuracy:
    """The ``curve`` starts with all texts. Without one, ``why_none`` ends the sentence "It is not known, as …"."""

    curve: tuple[Point, ...] = ()
    why_none: str = ""

    @property
    def value(self) -> float | None:
        return self.curve[0].accuracy if self.curve else None

    def sentence(self) -> str:
        if self.value is None:
            return f"How often a single label is right is not known, as {self.why_none}."
        return f"Expect about {self.value:.0%} of its labels to be right, on new texts like these."


def expected_accuracy(held_out: HeldOut | None, confidences: Floats) -> ExpectedAccuracy:
    """Estimate the accuracy at each confidence. ``confidences`` are the finished model's, on a sample of texts."""
    if held_out is None or held_out.probabilities is None:
        return ExpectedAccuracy(why_none="no groups could check the model")
    bags = held_out.bags
    probabilities = held_out.probabilities
    lead = held_out.gain_interval
    if len(bags) < _FEWEST_GROUPS or lead is None:
        return ExpectedAccuracy(why_none="too few groups checked the model")
    if lead[0] <= _LEAST_LEAD * held_out.constant_error:
        return ExpectedAccuracy(why_none="the model does not beat guessing by enough")
    if confidences.mean() - probabilities.max(1).mean() > _MOST_SURER:
        return ExpectedAccuracy(why_none="the model changes too much when some groups are left out")
    informed = condition_on_counts(np.log(probabilities.clip(min=1e-30)), bags, most_steps=200)
    right = informed[np.arange(len(informed)), probabilities.argmax(1)][np.argsort(-probabilities.max(1))]
    excess = _excess_error(held_out, probabilities)
    extra = (1 - right.mean()) * (_USUAL_EXTRA + _EXTRA_BY_EXCESS * excess)
    if excess > _MOST_EXCESS or extra > _MOST_EXTRA:
        return ExpectedAccuracy(why_none="its shares are too far off to trust its confidence")
    of_surest = (np.cumsum(right) / np.arange(1, len(right) + 1) - extra).clip(0, _SUREST)
    curve = [Point(0.0, 1.0, round(float(of_surest[-1]), 4))]
    for threshold in _THRESHOLDS:
        if _FEWEST_KEPT <= (kept := float((confidences >= threshold).mean())) < curve[-1].kept - 0.005:
            curve.append(Point(threshold, round(kept, 4), round(float(of_surest[int(kept * len(right))]), 4)))
    return ExpectedAccuracy(tuple(curve))


def _excess_error(held_out: HeldOut, probabilities: Floats) -> float:
    """Return the part of the held-out error that is beyond chance, if each text drew its class as predicted."""
    bags, stated = held_out.bags, held_out.stated_shares
    chance = (probabilities * (1 - probabilities)).sum() + (bags.sampling * bags.sizes) @ (stated * (1 - stated)).sum(1)
    predicted = np.add.reduceat(probabilities, np.cumsum(bags.sizes) - bags.sizes)
    found = np.square(predicted - stated * bags.sizes[:, None]).sum()
    return held_out.error * max(0.0, 1 - float(np.sqrt(chance / max(found, 1e-12))))
