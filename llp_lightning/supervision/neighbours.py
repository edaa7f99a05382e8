"""Each text's nearest neighbours, which have a say in its class."""

from typing import NamedTuple

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers


class Neighbours(NamedTuple):
    """A row of up to K places for each of N texts, by two measures whose mistakes differ. K may be 0.

    Attributes:
        by_vectors: The texts that are nearest in meaning, with shape [N, K].
        by_words: Those that share the most rare words, with shape [N, K], or [N, 0] if no such word is shared.
    """

    by_vectors: Integers
    by_words: Integers

    def average(self, probabilities: Floats) -> Floats:
        """Return the mean of each text's own probabilities, and of those of its neighbours by each measure."""
        return np.mean([probabilities, *(mean_over(probabilities, places) for places in self if places.size)], 0)


def mean_over(values: Floats, places: Integers) -> Floats:
    """Return, for each row of ``places``, the mean of those rows of ``values``."""
    return sum(values[column] for column in places.T) / places.shape[1]
