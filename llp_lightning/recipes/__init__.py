"""Recipes: functions from evidence to a model, a folder each. Nothing here imports torch until one runs."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llp_lightning.recipes.run import Outcome, Run

_FOLDER = Path(__file__).parent
#: What ``self_train`` does otherwise when it starts from the classes' names, on a frozen encoder.
GUESSED_DEFAULTS = _FOLDER / "self_train/guessed.yaml"


@dataclass(frozen=True)
class Recipe:
    """Its folder has ``defaults.yaml``, maybe ``finetune.yaml``, and ``recipe.fit``."""

    name: str
    does: str

    def default_files(self, finetune: bool) -> list[Path]:
        """The configs that it starts from; a later one overrides an earlier one."""
        own = [_FOLDER / self.name / name for name in ("defaults.yaml", *["finetune.yaml"] * finetune)]
        return [_FOLDER / "config/base.yaml", *filter(Path.is_file, own)]

    def __call__(self, run: "Run") -> "Outcome":
        return import_module(f"{__name__}.{self.name}.recipe").fit(run)


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("select", "a head whose regularisation held-out groups choose"),
        Recipe("self_train", "rounds of self-training, in which LOPS or another selector filters the pseudo-labels"),
        Recipe("single", "one plain Trainer.fit"),
    )
}
