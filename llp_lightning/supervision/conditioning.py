"""What a bag's known counts say about each of its texts."""

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning.supervision.bags import Bags

# Keeps a class that a text's logits rule out within reach of its bag's counts.
_LEAST_ODDS = 1e-30
_LEAST_COUNT = 1e-9
# After this many steps, the bags that are done drop out.
_STEPS_TOGETHER = 30


def condition_on_counts(logits: Floats, bags: Bags, tolerance: float = 1e-3, most_steps: int = 30) -> Floats:
    """Return probabilities whose sums meet the bags' counts, from logits in the order of ``bags.rows``.

    Each bag adds one offset a class to its texts' logits, found by iterative scaling. A count that is in its range
    gets none. Those of a sample are met only as far as they are surer than the prediction.

    >>> condition_on_counts(np.log([[0.8, 0.2], [0.5, 0.5]]), Bags.from_counts([0, 0], [[1, 1]])).round(2)
    array([[0.67, 0.33],
           [0.33, 0.67]])
    """
    choices = zip(bags.task.split_logits(logits), bags.choices(), strict=True)
    found = [
        _scale_to_counts(choice_logits, choice_bags, tolerance, most_steps) for choice_logits, choice_bags in choices
    ]
    return np.hstack([bags.task.class_probabilities(choice) for choice in found])


def _scale_to_counts(logits: Floats, bags: Bags, tolerance: float, most_steps: int) -> Floats:
    """Condition one choice, in which each text takes exactly one option."""
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64).clip(min=_LEAST_ODDS)
    result = probabilities = odds / odds.sum(1, keepdims=True)
    sizes = bags.sizes
    starts = np.cumsum(bags.sizes) - bags.sizes
    rows = np.arange(len(odds))
    lower, upper = (np.log(ends.clip(min=_LEAST_COUNT)) for ends in _ranges(probabilities, bags, starts))
    offsets = np.zeros(lower.shape)
    for step in range(most_steps):
        counts = np.add.reduceat(probabilities, np.cumsum(sizes) - sizes)
        unshifted = np.log(counts.clip(min=1e-300)) - offsets
        before = offsets
        offsets = unshifted.clip(lower, upper) - unshifted
        is_off = np.abs(counts * np.expm1(offsets - before)).max(1) >= tolerance
        if not is_off.any():
            break
        if step and step % _STEPS_TOGETHER == 0:
            result[rows] = probabilities
            kept = is_off.repeat(sizes)
            odds = odds[kept]
            rows = rows[kept]
            sizes, lower, upper, offsets = (part[is_off] for part in (sizes, lower, upper, offsets))
        probabilities = odds * np.exp(offsets - offsets.max(1, keepdims=True)).repeat(sizes, 0)
        probabilities /= probabilities.sum(1, keepdims=True)
    result[rows] = probabilities
    return result


def _ranges(probabilities: Floats, bags: Bags, starts: np.ndarray) -> tuple[Floats, Floats]:
    """Return the bags' ranges. Those of a sample move toward the prediction, as far as that is the surer one."""
    if not bags.sampling.any():
        return bags.lower, bags.upper
    predicted = np.add.reduceat(probabilities, starts)
    predicted_variance = np.add.reduceat(probabilities * (1 - probabilities), starts).sum(1)
    sampled = bags.sampling * (bags.counts * (1 - bags.counts / bags.sizes[:, None])).sum(1)
    doubt = (sampled / (predicted_variance + sampled).clip(min=1e-12))[:, None]
    return bags.lower + doubt * (predicted - bags.lower), bags.upper + doubt * (predicted - bags.upper)
