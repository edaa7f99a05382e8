"""Where the training texts lie, to tell a change in the classes' shares from a change of topic, and to notice one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llp_lightning.common.arrays import Floats

_MOST_AXES = 32
_TEXTS_AN_AXIS = 8
# A table is unlike the training texts if this share of it is, and more than chance gives by this many standard errors.
_MOST_UNLIKE = 0.2
_STANDARD_ERRORS = 3.5
#: This share of the texts that are like the training texts still lies beyond the ``reach``.
BEYOND_REACH = 0.05


@dataclass(frozen=True)
class Profile:
    """The means and directions of the training texts. It holds no text's own vector.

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
        """Measure some texts. One ``half`` gives the axes, and the other the reach, so keep groups whole in those."""
        center, (count, width) = vectors.mean(0), vectors[half].shape
        known = vectors[half] - center
        axes = np.linalg.eigh(known.T @ known)[1].T[::-1][: min(_MOST_AXES, width // 4, count // _TEXTS_AN_AXIS)]
        products = probabilities.T @ probabilities + 1e-3 * np.eye(probabilities.shape[1])
        class_vectors = np.linalg.solve(products, probabilities.T.astype(np.float32) @ _unit(vectors - center))
        reach = float(np.quantile(_distances(vectors[~half] - center, axes), 1 - BEYOND_REACH))
        return cls(center, probabilities.mean(0), class_vectors, axes, reach)

    def unexplained(self, vectors: np.ndarray, probabilities: Floats) -> np.ndarray:
        """Return what the texts' classes leave of their directions: their topic, their style, and chance."""
        return (_unit(vectors - self.center) - probabilities @ self.class_vectors).astype(np.float32)

    def are_unlike(self, vectors: np.ndarray) -> NDArray[np.bool_]:
        """Tell whether each text lies beyond the reach."""
        return _distances(vectors - self.center, self.axes) > 1.001 * self.reach + 1e-6


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _distances(centred: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.linalg.norm(centred - centred @ axes.T @ axes, axis=1)


class Novelty:
    """Counts the texts of a table that are unlike those that the model was trained on."""

    def __init__(self, profile: Profile | None) -> None:
        self._profile = profile
        self._texts = 0
        self._unlike = 0

    def add(self, vectors: np.ndarray | None) -> None:
        if self._profile and vectors is not None:
            self._texts += len(vectors)
            self._unlike += int(self._profile.are_unlike(vectors).sum())

    def warnings(self, name: str) -> list[str]:
        # A new group may well have twice the usual share, and a few texts may have any.
        usual = 2 * BEYOND_REACH
        count = max(self._texts, 1)
        limit = max(_MOST_UNLIKE, usual + _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / count))
        if (share := self._unlike / count) <= limit:
            return []
        return [
            f"{name}: {share:.0%} of the texts are unlike those that the model was trained on, where "
            f"{BEYOND_REACH:.0%} is usual. Its accuracy and its intervals do not hold for them. Check that this is "
            "the right model, and audit a sample of these texts."
        ]
