"""Fewer candidates and rounds than the recipes' own, and no tracing: patch `Recipe.default_files` with this one."""

from pathlib import Path

from llp_lightning.recipes import Recipe

_REAL = Recipe.default_files


def default_files(recipe, finetune):
    return [*_REAL(recipe, finetune), *Path(__file__).parent.glob(f"{recipe.name}.yaml")]
