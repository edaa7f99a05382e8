import numpy as np
import pytest

from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.supervision import Bags


def groups(count, generator, shared_error):
    sizes, predicted = generator.integers(5, 300, count), generator.uniform(0.2, 0.8, count)
    positives = generator.binomial(sizes, (predicted + generator.normal(0, shared_error, count)).clip(0, 1))
    bags = Bags.from_counts(np.repeat(np.arange(count), sizes), np.stack([positives, sizes - positives], 1))
    return bags, np.stack([predicted, 1 - predicted], 1), bags.counts / sizes[:, None]


@pytest.mark.parametrize("shared_error", [0, 0.08])
def test_nine_in_ten_new_groups_are_covered_small_or_large(shared_error):
    generator = np.random.default_rng(0)
    intervals = ShareIntervals.calibrated(*groups(400, generator, shared_error))
    bags, predicted, true = groups(3000, generator, shared_error)
    low, high = intervals.around(predicted, bags.sizes)
    covered = ((low <= true) & (true <= high))[:, 0]
    assert covered.mean() == pytest.approx(0.9, abs=0.03)
    assert min(covered[bags.sizes < 40].mean(), covered[bags.sizes > 200].mean()) > 0.82


def test_too_few_groups_give_no_intervals():
    assert ShareIntervals.calibrated(*groups(8, np.random.default_rng(0), 0)) is None
