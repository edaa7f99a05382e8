"""Notice a table whose texts are unlike those that the model was trained on."""

import math

import numpy as np

from llp_lightning.answers.statistics.profile import BEYOND_REACH, Profile

_MOST_UNLIKE, _STANDARD_ERRORS = 0.2, 3.5


class Novelty:
    def __init__(self, profile: Profile | None) -> None:
        self._profile, self._texts, self._unlike = profile, 0, 0

    def add(self, vectors: np.ndarray | None) -> None:
        if self._profile and vectors is not None:
            self._texts += len(vectors)
            self._unlike += int(self._profile.are_unlike(vectors).sum())

    def warnings(self, name: str) -> list[str]:
        # A new group may well have twice the usual share, and a few texts may have any.
        usual, count = 2 * BEYOND_REACH, max(self._texts, 1)
        limit = max(_MOST_UNLIKE, usual + _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / count))
        if (share := self._unlike / count) <= limit:
            return []
        return [
            f"{name}: {share:.0%} of the texts are unlike those that the model was trained on, where "
            f"{BEYOND_REACH:.0%} is usual. Its accuracy and its intervals do not hold for them. Check that this is "
            "the right model, and audit a sample of these texts."
        ]
