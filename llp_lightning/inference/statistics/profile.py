"""Where the training texts lie, to tell a change in the classes' shares from a change of topic, and to notice one."""

from dataclasses import dataclass

import numpy as np

from llp_lightning._utils.arrays import Floats, Integers, Mask
from llp_lightning.inference.statistics.topics import LEVELS, Topics, unit

_MOST_AXES = 32
_TEXTS_AN_AXIS = 8
_FEWEST_FOR_TOPICS = 100
#: This share of the texts that are like the training texts still lies beyond the ``reach``.
BEYOND_REACH = 0.05
# No text counts as far off within this many times the reach.
_FAR = 1.15


@dataclass(frozen=True)
class Profile:
    """The means and directions of the training texts. It holds no text's own vector.

    Attributes:
        center: ``[D]``, the mean vector.
        shares: ``[C]``, the mean prediction.
        class_vectors: ``[C, D]``. Mixed by a text's probabilities, they come nearest to its direction from the centre.
        axes: ``[K, D]``, the directions in which the texts vary most.
        reach: How far from those a text usually lies at most.
        median: How far from those half of the texts lie.
        topics: Their topics at each level of detail. Older models have none, and nor do those of very few texts.
    """

    center: Floats
    shares: Floats
    class_vectors: Floats
    axes: Floats
    reach: float
    median: float
    topics: tuple[Topics, ...] = ()

    @classmethod
    def of(cls, vectors: np.ndarray, probabilities: Floats, groups: Integers) -> "Profile":
        """Measure some texts. Most groups give the axes and topics, and the others show how far new ones lie off."""
        is_known = groups % 3 > 0
        if not 0.5 < is_known.mean() < 0.8:
            groups = np.arange(len(groups))
            is_known = groups % 3 > 0
        center, (count, width) = vectors.mean(0), vectors[is_known].shape
        known = vectors[is_known] - center
        others = vectors[~is_known][groups[~is_known].argsort(kind="stable")] - center
        axes = np.linalg.eigh(known.T @ known)[1].T[::-1][: min(_MOST_AXES, width // 4, count // _TEXTS_AN_AXIS)]
        products = probabilities.T @ probabilities + 1e-3 * np.eye(probabilities.shape[1])
        class_vectors = np.linalg.solve(products, probabilities.T.astype(np.float32) @ unit(vectors - center))
        median, reach = np.quantile(_distances(others, axes), [0.5, 1 - BEYOND_REACH]).tolist()
        levels = LEVELS if len(vectors) >= _FEWEST_FOR_TOPICS else ()
        topics = tuple(Topics.of(unit(known), unit(others), level) for level in levels)
        return cls(center, probabilities.mean(0), class_vectors, axes, reach, median, topics)

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - self.center)

    def unexplained(self, vectors: np.ndarray, probabilities: Floats) -> np.ndarray:
        """Return what the texts' classes leave of their directions: their topic, their style, and chance."""
        return (self.directions(vectors) - probabilities @ self.class_vectors).astype(np.float32)

    def lie_beyond(self, vectors: np.ndarray) -> Mask:
        """Tell whether each text lies beyond the reach."""
        return _distances(vectors - self.center, self.axes) > 1.001 * self.reach + 1e-6

    def lie_far_off(self, vectors: np.ndarray) -> Mask:
        """Tell whether each text lies as far beyond the reach as that lies beyond the median."""
        limit = max(_FAR * self.reach, 2 * self.reach - self.median)
        return _distances(vectors - self.center, self.axes) > limit + 1e-6


def _distances(centred: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.linalg.norm(centred - centred @ axes.T @ axes, axis=1)
