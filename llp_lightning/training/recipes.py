"""The recipes, each a name for some of the stages and their settings, and the function that runs one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.training.examine import examine
from llp_lightning.training.filter import filter_votes, self_train
from llp_lightning.training.finetune import finetune
from llp_lightning.training.fit_head import fit_head
from llp_lightning.training.guess import guess
from llp_lightning.training.prepare import prepare_for_head, prepare_for_one_fit, prepare_for_rounds
from llp_lightning.training.run import Run
from llp_lightning.training.teach import teach
from llp_lightning.training.train_once import train_once

Stage = Callable[[Run], None]

#: The settings that every recipe starts from, by their config keys.
COMMON_DEFAULTS = {
    "trainer.devices": 1,
    "trainer.gradient_clip_val": 1.0,
    "trainer.num_sanity_val_steps": 0,
    "trainer.log_every_n_steps": 10,
    "trainer.enable_model_summary": False,
    # The loaders share out whole bags themselves.
    "trainer.use_distributed_sampler": False,
}


@dataclass(frozen=True)
class Recipe:
    """A way to learn.

    Attributes:
        name: What a user calls it.
        does: What it does, to end a sentence with.
        stages: What it runs, in order. Every recipe then ends by examining the model.
        settings: Its defaults, by their config keys.
        if_finetuned: The defaults that replace those if the encoder is trained too.
        if_guessed: Those that replace them if a frozen encoder starts from the classes' names or descriptions.
    """

    name: str
    does: str
    stages: tuple[Stage, ...]
    settings: Mapping[str, Any]
    if_finetuned: Mapping[str, Any] = field(default_factory=dict)
    if_guessed: Mapping[str, Any] = field(default_factory=dict)

    def defaults(self, finetunes: bool = False, guesses: bool = False) -> dict[str, Any]:
        special = self.if_finetuned if finetunes else self.if_guessed if guesses else {}
        return {**COMMON_DEFAULTS, **self.settings, **special}


def _filter_with_usual_rounds(run: Run) -> None:
    filter_votes(run, SELF_TRAIN.defaults())


SELECT = Recipe(
    "select",
    "a head whose regularisation held-out groups choose",
    (prepare_for_head, teach, guess, _filter_with_usual_rounds, fit_head, finetune),
    {"trainer.enable_checkpointing": False},
    if_finetuned={
        "trainer.max_epochs": 4,
        "model.lr": 1e-4,
        # The head is fitted already.
        "model.head_lr": None,
        "model.freeze_word_embeddings": True,
        "data.validation_fraction": 0.15,
    },
)
SELF_TRAIN = Recipe(
    "self_train",
    "rounds of self-training, in which LOPS or another selector filters the pseudo-labels",
    (prepare_for_rounds, teach, guess, self_train),
    {
        "trainer.max_epochs": 4,
        # Under Adam, clipping the first steps enlarges the later ones, which learn the wrong labels.
        "trainer.gradient_clip_val": None,
        "trainer.enable_checkpointing": False,
        # On bags of one text, this is the cross-entropy.
        "model.loss": "llp_lightning.losses.DLLPLoss",
        "model.lr": 3e-3,
    },
    # As in the LOPS paper.
    if_finetuned={
        "trainer.gradient_clip_val": 1.0,
        "model.lr": 2e-5,
        "model.head_lr": None,
        "model.standardize": False,
        "self_train.threshold": 0.6,
        "self_train.neighbours": 0,
    },
    # Guesses cover every text already. Later rounds would only shrink the rare classes.
    if_guessed={"model.lr": 2e-2, "self_train.rounds": 1},
)
SINGLE = Recipe(
    "single",
    "one plain Trainer.fit",
    (prepare_for_one_fit, train_once),
    {"trainer.max_epochs": 10, "data.validation_fraction": 0.1},
)
RECIPES = {recipe.name: recipe for recipe in (SELECT, SELF_TRAIN, SINGLE)}


def learn(recipe: Recipe, run: Run) -> TextClassifier:
    """Run a recipe's stages, and return the model with its record and its report."""
    for stage in recipe.stages:
        stage(run)
    return examine(run, recipe.name)
