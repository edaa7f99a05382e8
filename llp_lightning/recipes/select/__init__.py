"""The recipe ``select``: a head on cached vectors, regularised as held-out bags prefer, then maybe fine-tuning."""

from dataclasses import dataclass, field

from llp_lightning.heads.candidates import STRENGTHS
from llp_lightning.heads.features import Basis
from llp_lightning.heads.search import FOLDS, check_search


@dataclass
class SelectOptions:
    """Options of the recipe select.

    Args:
        strengths: The L2 penalties to try, on the weights of vectors of unit length. Each is divided by the number
            of classes.
        folds: The parts that the bags are split into.
        class_names: Whether to try the meaning of the classes' names as a starting point.
        basis: The covariance along which the penalty is milder. By default held-out bags choose.
        refine: Whether held-out bags may add a second stage, which learns from where the single texts lie.
    """

    strengths: list[float] = field(default_factory=lambda: list(STRENGTHS))
    folds: int = FOLDS
    class_names: bool = True
    basis: Basis | None = None
    refine: bool = True

    def __post_init__(self) -> None:
        check_search(self.strengths, self.folds, self.basis, "select.")
