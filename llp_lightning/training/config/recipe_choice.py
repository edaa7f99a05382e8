"""Which recipe some settings get, and which of them it cannot use. Where a setting is written makes no difference."""

from collections.abc import Iterable, Mapping
from typing import Any

from llp_lightning._utils.errors import InputError, listed, option, require
from llp_lightning.evidence.base import Evidence
from llp_lightning.evidence.kinds import INPUTS, kinds_in
from llp_lightning.training.recipes import RECIPES, SELECT, SELF_TRAIN, SINGLE, Recipe
from llp_lightning.training.runtime.trainers import WITHOUT_FIT

# The arguments that only a `Trainer.fit` reads, beside the Trainer's own.
_FOR_A_FIT = {"data.batch_size"} | {
    f"model.{name}" for name in ("lr", "weight_decay", "warmup_fraction", "schedule", "dropout", "lambda_")
}
_NEED_ALL_HELD_OUT = ("trainer.limit_val_batches", "trainer.fast_dev_run", "trainer.overfit_batches")


def evidence_given(given: Mapping[str, Any]) -> list[type[Evidence]]:
    return kinds_in({name: given.get(f"data.{name}") or None for name in INPUTS})


def has_groups(given: Mapping[str, Any]) -> bool:
    """Tell whether the settings ask to learn from groups, which simulated data does unless it is given keywords."""
    return not evidence_given(given) or any(
        f"data.{name}" in given for name in ("proportions", "bag_size", "group_column")
    )


def choose_recipe(given: Mapping[str, Any], finetunes: bool) -> tuple[Recipe, str]:
    """Return the recipe, and a sentence on what it does, why it was chosen and how to choose another.

    Args:
        given: What the user has set, by config key, without the values that are None.
        finetunes: Whether the module trains its encoder, which may be its class's default.
    """
    if name := given.get("recipe"):
        require(name in RECIPES, f"There is no recipe {name!r}. Choose one of {listed(RECIPES)}.")
        return RECIPES[name], f"The recipe is {name!r}, as asked: {RECIPES[name].does}."
    kinds = evidence_given(given)
    constraints = [kind for kind in kinds if kind.gives == "constraints"]
    has_bags = constraints or "data.bag_size" in given or "data.group_column" in given
    # A selector judges a text by its one class.
    usual = SELF_TRAIN if kinds and not has_bags and not given.get("data.multi_label") else SELECT
    if reason := _reason_for_single(given, usual, finetunes):
        skipped = "LOPS" if usual is SELF_TRAIN else "the search for a head"
        return SINGLE, (
            f"The recipe is 'single', because of {option(reason)}: {SINGLE.does}. That skips {skipped}; for the usual "
            f"recipe, add {option('recipe', usual.name)}."
        )
    names = [kind.option.name for kind in (constraints if has_bags else kinds)] or ["proportions"]
    return usual, (
        f"The recipe is {usual.name!r}, the usual one for {names[0]}: {usual.does}. {option('recipe')} chooses another."
    )


def _reason_for_single(given: Mapping[str, Any], usual: Recipe, finetunes: bool) -> str | None:
    """Return the key that asks for one plain fit: a loss, a module, or a setting that only a Trainer can use."""
    if "model.loss" in given:
        return "model.loss"
    if any(key.startswith(f"{usual.name}.") for key in given):
        # Whoever sets a recipe's own options wants that recipe.
        return None
    if "model" in given:
        return "model"
    return next((key for key in given if usual is SELECT and _why_select_cannot_use(key, finetunes)), None)


def check_usable(recipe: Recipe, keys: Iterable[str], chosen: Mapping[str, Any]) -> None:
    """Refuse any of these keys that would have no effect. ``chosen`` has the value of every setting."""
    for key in keys:
        if reason := _why_unusable(recipe, key, chosen):
            raise InputError(f"{option(key)} has no effect in the recipe {recipe.name!r}: {reason}")


def _why_unusable(recipe: Recipe, key: str, chosen: Mapping[str, Any]) -> str | None:
    section = key.partition(".")[0]
    if section in RECIPES and section != recipe.name:
        if section == SELF_TRAIN.name and any(kind.gives == "constraints" for kind in evidence_given(chosen)):
            return f"it belongs to {section!r}, which cannot use proportions or labels. Remove it."
        return f"it belongs to {section!r}. Remove it, or pass {option('recipe', section)}."
    if recipe is SELECT:
        return _why_select_cannot_use(key, bool(chosen.get("model.finetune")))
    guesses = chosen.get("self_train.label_model") or chosen.get("self_train.rounds") != 1
    if key in ("self_train.threshold", "self_train.neighbours") and not guesses:
        return "without the label model, it acts between rounds. Remove it, or allow a second round."
    self_train_refusals = {
        "model.lambda_": "SSC compares the texts of a bag, and a pseudo-labelled text is a bag of one. Remove it.",
        "ckpt_path": "it resumes by itself at the last finished round. Run the same command again.",
        "trainer.val_check_interval": "there are no groups to hold out. Remove it.",
    }
    return self_train_refusals.get(key) if recipe is SELF_TRAIN else None


def _why_select_cannot_use(key: str, finetunes: bool) -> str | None:
    section, name, *_ = [*key.split("."), ""]
    single = option("recipe", "single")
    if key == "ckpt_path":
        return f"only a single fit resumes from a checkpoint. Remove it, or pass {single}."
    if key == "model.standardize":
        return f"its head is always fitted to standardised vectors. Remove it, or pass {single}."
    if key in _NEED_ALL_HELD_OUT:
        return f"it needs all of the held-out groups. Remove it, or pass {single}."
    if not finetunes and (key in _FOR_A_FIT or (section == "trainer" and name not in WITHOUT_FIT)):
        return f"it fits the head without a Trainer. Remove it, or pass {option('finetune', True)} or {single}."
    return None
