"""Notice a table whose classes are so much commoner or rarer than in training that fewer of its labels are right."""

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning.inference.statistics.signals import GroupTotals
from llp_lightning.inference.statistics.stored import Statistics
from llp_lightning.models.description import ModelDescription
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts

_FEWEST_TEXTS = 100
# The labels' expected accuracy may fall by this much without a warning.
_HARMLESS = 0.04


def shift_warnings(
    name: str, probabilities: Floats, vectors: np.ndarray, model: ModelDescription, statistics: Statistics
) -> list[str]:
    """Compare some texts' confidence with what is left of it, once they are known to have their estimated shares."""
    profile, estimator, count = statistics.profile, statistics.estimator, len(probabilities)
    if not (profile and estimator.intervals) or count < _FEWEST_TEXTS:
        return []
    totals = GroupTotals(model.task, profile)
    totals.add([0] * count, probabilities, vectors)
    signals = totals.signals(estimator.prior_texts)
    shares = estimator.shares(signals)
    if np.array_equal(shares, signals.mean):
        return []
    table = Bags.from_counts(np.zeros(count), count * shares / shares.sum())
    informed = condition_on_counts(np.log(probabilities.clip(min=1e-30)), table)
    if probabilities.max(1).mean() - informed[range(count), probabilities.argmax(1)].mean() <= _HARMLESS:
        return []
    number = int((shares[0] - profile.shares).argmax())
    return [
        f"{name}: about {shares[0, number]:.0%} of the texts seem to be {model.classes[number]!r}, against "
        f"{profile.shares[number]:.0%} in training. The labels lean toward the shares of training, so fewer are right "
        "than the report and their confidence say. An audit of these texts measures that."
    ]
