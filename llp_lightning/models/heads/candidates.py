"""The heads that held-out bags choose among: by basis, by centre and by strength."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.class_paths import is_ours
from llp_lightning.losses import BagLoss
from llp_lightning.models.heads.features import Basis
from llp_lightning.models.heads.linear import Linear, Rows, fit_paths
from llp_lightning.supervision.bags import Bags

STRENGTHS = (20.0, 6.0, 2.0, 0.6, 0.2)
# What else is tried if the strongest of those wins, or the weakest.
_STRONGER = (200.0, 60.0)
_WEAKER = (0.06, 0.02, 0.006)
# The prior over log strengths is a Student's t, whose tails leave room for the unusual.
_USUAL_STRENGTH = 1.5
_SPREAD = 1.2
_DEGREES_OF_FREEDOM = 6


class PenaltyPath(NamedTuple):
    """Heads that differ only in strength, strongest first. ``center`` is a place among the centres."""

    basis: Basis
    center: int
    strengths: tuple[float, ...]


@dataclass(frozen=True)
class Candidates:
    """All the heads that a search may try.

    Attributes:
        features: A row for each text.
        loss: What each head is fitted by.
        bases: The bases in which the penalty may be taken, the usual one first.
        centers: The weights that the penalty may pull toward, or None for zero, each with its prior log odds.
        strengths: The penalties to begin with, strongest first.
    """

    features: Rows
    loss: BagLoss
    bases: Mapping[Basis, Tensor | None]
    centers: Sequence[tuple[Tensor | None, float]]
    strengths: tuple[float, ...]

    @property
    def has_plain_loss(self) -> bool:
        """Whether the loss is ours. A user's may keep a state, and so is given one problem at a time."""
        return all(is_ours(type(part).__module__) for part in self.loss.modules())

    def first_paths(self) -> list[PenaltyPath]:
        """Return what is always tried: each centre, in the usual basis."""
        return [PenaltyPath(next(iter(self.bases)), center, self.strengths) for center in range(len(self.centers))]

    def more_paths(self, losses: Mapping[PenaltyPath, Floats]) -> list[PenaltyPath]:
        """Return what to try next, given the held-out losses so far: other bases, and then past an end that wins."""
        scores = {path: self.log_prior(path) - loss for path, loss in losses.items()}
        best = max(scores, key=lambda path: scores[path].max())
        place = int(scores[best].argmax())
        near = best.strengths[max(0, place - 1) : place + 2]
        if others := [
            PenaltyPath(name, best.center, near) for name in self.bases if all(p.basis != name for p in losses)
        ]:
            return others
        beyond = {STRENGTHS[0]: _STRONGER, STRENGTHS[-1]: _WEAKER}.get(best.strengths[losses[best].argmin()], ())
        further = best._replace(strengths=beyond)
        # Strengths that a user chose are all that is tried.
        return [further] if beyond and self.strengths == STRENGTHS and further not in losses else []

    def log_prior(self, path: PenaltyPath) -> Floats:
        """Return how likely each of a path's heads is to be the best, before the bags have their say."""
        distance = np.log(np.array(path.strengths) / _USUAL_STRENGTH) / _SPREAD
        return self.centers[path.center][1] - (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(
            distance**2 / _DEGREES_OF_FREEDOM
        )

    def fit(self, path: PenaltyPath, problems: Sequence[Bags]) -> list[list[Linear]]:
        """Return a path's heads for each of these sets of bags."""
        divisor = problems[0].task.penalty_divisor(problems[0].lower.shape[1])
        penalties = [strength / divisor for strength in path.strengths]
        center, basis = self.centers[path.center][0], self.bases[path.basis]
        return fit_paths(self.features, problems, self.loss, penalties, center, basis)
