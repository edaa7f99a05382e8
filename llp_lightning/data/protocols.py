"""The ways in which a simulation puts labelled texts into bags, and spoils their shares."""

from dataclasses import replace
from typing import Literal

import numpy as np

from llp_lightning._utils.arrays import Integers
from llp_lightning.supervision import Bags

BagProtocol = Literal["fixed", "redrawn", "skewed", "overlapping"]


def skewed_bags(labels: Integers, bag_size: int, generator: np.random.Generator) -> Integers:
    """Return each text's bag, where each bag draws its shares from a Dirichlet distribution.

    Its mean is the shares of the texts that are left. For classes of one size, any shares are then equally likely.
    """
    left = np.bincount(labels)
    pools = [list(generator.permutation(np.flatnonzero(labels == number))) for number in range(len(left))]
    bag_of_text = np.empty(len(labels), np.int64)
    for bag, start in enumerate(range(0, len(labels), bag_size)):
        size = min(bag_size, len(labels) - start)
        shares = generator.dirichlet(len(left) * left / left.sum())
        counts = np.minimum(generator.multinomial(size, shares), left)
        # Where a class has run out, the others fill the bag.
        counts += generator.multivariate_hypergeometric(left - counts, size - counts.sum())
        for pool, count in zip(pools, counts, strict=True):
            bag_of_text[[pool.pop() for _ in range(count)]] = bag
        left -= counts
    return bag_of_text


def with_noisy_shares(bags: Bags, deviation: float, generator: np.random.Generator) -> Bags:
    """Add normal noise to each share, and make each bag's shares sum to 1 again.

    They give no whole counts then, so they are taken for the shares of larger groups, as those of a user's table are.
    """
    sizes = bags.sizes[:, None]
    shares = (bags.counts / sizes + generator.normal(0, deviation, bags.counts.shape)).clip(min=1e-9)
    counts = sizes * shares / shares.sum(1, keepdims=True)
    return replace(bags, lower=counts, upper=counts, sampling=np.ones(len(bags)))
