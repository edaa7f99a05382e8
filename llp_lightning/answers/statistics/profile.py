"""Where the training texts lie, to tell a change in the classes' shares from a change of topic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llp_lightning.common.arrays import Floats

_AXES, _TEXTS_AN_AXIS = 32, 8
#: This share of the texts that are like the training texts still lies beyond the ``reach``.
BEYOND_REACH = 0.05


@dataclass(frozen=True)
class Profile:
    """It holds means and directions, and no text's own vector.

    Attributes:
        center: ``[D]``, the mean vector.
        shares: ``[C]``, the mean prediction.
        class_vectors: ``[C, D]``. Mixed by a text's probabilities, they come nearest to its direction from the centre.
        axes: ``[K, D]``, the directions in which the texts vary most.
        reach: How far from those a text usually lies at most.
    """

    center: Floats
    shares: Floats
    class_vectors: Floats
    axes: Floats
    reach: float

    @classmethod
    def of(cls, vectors: np.ndarray, probabilities: Floats, half: NDArray[np.bool_]) -> "Profile":
        """One ``half`` of the texts gives the axes, and the other the reach. Keep groups whole, as new ones will be."""
        center, (count, width) = vectors.mean(0), vectors[half].shape
        known = vectors[half] - center
        axes = np.linalg.eigh(known.T @ known)[1].T[::-1][: min(_AXES, width // 4, count // _TEXTS_AN_AXIS)]
        products = probabilities.T @ probabilities + 1e-3 * np.eye(probabilities.shape[1])
        class_vectors = np.linalg.solve(products, probabilities.T.astype(np.float32) @ _unit(vectors - center))
        reach = float(np.quantile(_distances(vectors[~half] - center, axes), 1 - BEYOND_REACH))
        return cls(center, probabilities.mean(0), class_vectors, axes, reach)

    def unexplained(self, vectors: np.ndarray, probabilities: Floats) -> np.ndarray:
        """``[N, D]``, what the texts' classes leave of their directions: their topic, their style, and chance."""
        return (_unit(vectors - self.center) - probabilities @ self.class_vectors).astype(np.float32)

    def are_unlike(self, vectors: np.ndarray) -> NDArray[np.bool_]:
        """``[N]``, whether each text lies beyond the reach."""
        return _distances(vectors - self.center, self.axes) > 1.001 * self.reach + 1e-6


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _distances(centred: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.linalg.norm(centred - centred @ axes.T @ axes, axis=1)
