"""The settings of a run, other than the arguments of its module, its data module and its Trainer."""

from dataclasses import dataclass, field

from llp_lightning._utils.errors import option, require
from llp_lightning._utils.precisions import Precision
from llp_lightning.models.heads.candidates import STRENGTHS
from llp_lightning.models.heads.features import Basis
from llp_lightning.models.heads.search import FOLDS, check_search
from llp_lightning.supervision.selectors import LOPS, Selector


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


@dataclass
class SelfTrainOptions:
    """Options of the recipe self_train. A classifier trains for ``trainer.max_epochs``.

    Args:
        selector: Chooses the pseudo-labelled texts to train on.
        label_model: Whether the label model gives the first pseudo-labels. Without it they are the majority vote, and
            all classes weigh alike, as in the LOPS paper.
        rounds: How often a probe and a classifier are trained.
        probe_epochs: The most epochs of a probe.
        threshold: The probability from which a guess or a prediction becomes a pseudo-label.
        neighbours: How many nearest texts, by vectors and again by words, are averaged into that probability.
    """

    selector: Selector = field(default_factory=LOPS)
    label_model: bool = True
    rounds: int = 1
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


@dataclass
class Settings:
    """The keys at the top of a config.

    Args:
        seed_everything: On a CPU, one seed gives one result. True draws one, and False sets none.
        recipe: Which stages run: select, self_train or single. By default the usual one for the evidence.
        out: The model folder. By default, `model` beside the logs.
        save_model: Whether to write it; a sweep may not want to.
        report_texts: Whether the report quotes texts, and the model's folder names groups by their keys.
        precision: By default int8 on a CPU, and else the fastest.
        tf32: Whether a GPU multiplies float32 in TF32.
        wandb: A Weights & Biases project to log to.
        wandb_texts: Whether W&B also gets some texts.
        ckpt_path: A checkpoint to resume from or to score, or a model folder.
    """

    seed_everything: bool | int = 0
    recipe: str | None = None
    out: str | None = None
    save_model: bool = True
    report_texts: bool = False
    precision: Precision | None = None
    tf32: bool = False
    wandb: str | None = None
    wandb_texts: bool = False
    ckpt_path: str | None = None
    select: SelectOptions = field(default_factory=SelectOptions)
    self_train: SelfTrainOptions = field(default_factory=SelfTrainOptions)
