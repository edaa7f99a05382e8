"""Fewer candidates and rounds than the recipes' own, and no tracing: patch `Recipe.defaults` with this one."""

from llp_lightning.training.recipes import Recipe

REAL = Recipe.defaults
_BRIEF = {
    "select": {"select.strengths": [2.0, 0.4], "select.folds": 3, "select.basis": "total"},
    "self_train": {},
    "single": {},
}


def defaults(recipe, *cases, **named):
    return {"trainer.precision": "32-true", **_BRIEF[recipe.name], **REAL(recipe, *cases, **named)}
