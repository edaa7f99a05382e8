"""The recipe ``self_train``: rounds of probe, selection and classifier, from keywords alone."""

from dataclasses import dataclass, field

from llp_lightning.common.errors import option, require
from llp_lightning.supervision import LOPS, Selector


@dataclass
class SelfTrainOptions:
    """Options of the recipe self_train. A classifier trains for ``trainer.max_epochs``.

    Args:
        selector: Chooses the pseudo-labelled texts to train on.
        rounds: How often a probe and a classifier are trained.
        probe_epochs: The most epochs of a probe.
        threshold: The probability from which a prediction becomes a pseudo-label.
        neighbours: How many nearest texts, by vectors and again by words, are averaged into that probability.
    """

    selector: Selector = field(default_factory=LOPS)
    rounds: int = 5
    probe_epochs: int = 4
    threshold: float = 0.3
    neighbours: int = 10

    def __post_init__(self) -> None:
        require(
            min(self.rounds, self.probe_epochs) >= 1,
            f"{option('self_train.rounds')} and probe_epochs must be at least 1.",
        )
        require(
            0 <= self.threshold <= 1, f"{option('self_train.threshold')} must be from 0 to 1, not {self.threshold}."
        )
        require(self.neighbours >= 0, f"{option('self_train.neighbours')} must be 0 or more, not {self.neighbours}.")
