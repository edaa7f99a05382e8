"""Turn options into a recipe and its config, for the command and for Python alike. Nothing here imports torch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from llp_lightning.common.errors import listed, option, require
from llp_lightning.evidence.knowledge import KINDS, check_combination
from llp_lightning.recipes import GUESSED_DEFAULTS, RECIPES, Recipe
from llp_lightning.recipes.config.files import Layer, escaped, flattened, interpolated, nested, read_layers
from llp_lightning.recipes.config.known import check_known

#: The options that say what to read.
INPUTS = ("texts", "text_column", "pair_column", "encoding", *KINDS)
#: The config keys that have an option of their own.
KEYS = {
    **{name: f"data.{name}" for name in INPUTS},
    **{name: f"model.{name}" for name in ("encoder", "finetune", "loss", "pooling", "max_length")},
    "selector": "self_train.selector",
    "seed": "seed_everything",
}
TABLE_KEYS = ("data.texts", "data.proportions", "data.keywords", "data.descriptions", "data.labels")
# Stands where the parser needs a value, until the caller's own takes its place.
_PLACEHOLDER = "(given in Python)"


@dataclass(frozen=True)
class Request:
    """What a user asked for. Each part overrides those before it.

    Attributes:
        configs: The paths of config files.
        options: Values by option or by config key. None is not given.
        objects: The same, for values that reach their constructor as they are, unparsed: a DataFrame, a loss.
        overrides: Words for jsonargparse, and ``typed`` their values by config key.
        finetunes_by_default: What the chosen module class does, which only the parser can find out.
    """

    command: str = "fit"
    configs: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    objects: Mapping[str, Any] = field(default_factory=dict)
    overrides: Sequence[str] = ()
    typed: Mapping[str, Any] = field(default_factory=dict)
    finetunes_by_default: bool = False

    @property
    def only_looks(self) -> bool:
        return any(re.match(r"--(print_config|([\w.]+\.)?help)", word) for word in self.overrides)


@dataclass(frozen=True)
class Plan:
    """``defaults`` are the recipe's configs, and ``layers`` the user's. ``settings`` is all that the user set."""

    request: Request
    recipe: Recipe
    announcement: str
    defaults: list[Layer]
    layers: list[Layer]
    objects: dict[str, Any]
    settings: dict[str, Any]

    def finetuning_by_default(self) -> "Plan":
        return resolve(replace(self.request, finetunes_by_default=True))


def resolve(request: Request) -> Plan:
    options, objects = (
        {KEYS.get(name, name): value for name, value in part.items() if value is not None}
        for part in (request.options, request.objects)
    )
    objects = {key: value for key, value in objects.items() if key not in request.typed}
    options |= {key: _PLACEHOLDER for key in TABLE_KEYS if key in objects}
    from_files, given = read_layers(request.configs), dict.fromkeys(objects, _PLACEHOLDER) | dict(request.typed)
    settings = _flat([*from_files, nested(options)]) | given
    check_known(settings)
    recipe, announcement = _choose_recipe(request, settings)
    finetune = str(settings.get("model.finetune", request.finetunes_by_default)).lower() == "true"
    files = recipe.default_files(finetune)
    is_guessed = any(settings.get(f"data.{name}") for name in ("classes", "descriptions", "other"))
    if is_guessed and recipe.name == "self_train" and not finetune:
        files.append(GUESSED_DEFAULTS)
    defaults = read_layers(files)
    # Only a config file may hold ${…}. What is typed or passed stays text.
    typed = [nested({key: escaped(value)}) for key, value in (options | dict(request.typed)).items()]
    layers = [*interpolated(from_files, [*defaults, *from_files, *typed]), nested(options)]
    settings = _flat(layers) | given
    if request.command == "test" and "data.texts" in options and not settings.get("data.test_texts"):
        layers.append(nested({"data.test_texts": options["data.texts"]}))
    for name in ("model", "data"):
        # Chosen from the start, so that it does not inherit the defaults of the packaged class.
        if isinstance(path := settings.get(name), str) and re.fullmatch(r"[\w.]+(?<!\.yaml|\.json)(?<!\.yml)", path):
            defaults[0][name]["class_path"] = path
    if settings.get("data.scale") and "model" not in settings:
        nested({"model.loss": "llp_lightning.losses.MeanLoss"}, into=defaults[0])
    if "data" not in settings:
        defaults[0]["data"]["class_path"] = f"llp_lightning.data.{_data_class(request, settings)}"
    if request.command != "fit" and not request.configs:
        # A model that is given new groups is scored on all of them.
        for layer in defaults:
            layer.get("data", {}).pop("init_args", None)
    return Plan(request, recipe, announcement, defaults, layers, objects, settings)


def _flat(layers: Sequence[Layer]) -> dict[str, Any]:
    return {key: value for layer in layers for key, value in flattened(layer).items()}


def _choose_recipe(request: Request, settings: Mapping[str, Any]) -> tuple[Recipe, str]:
    """The recipe, and a sentence on what it does, why it was chosen and how to choose another."""
    bags, words = (
        [name for name in names if settings.get(f"data.{name}")]
        for names in (("proportions", "bag_size", "group_column", "labels"), ("keywords", "descriptions", "classes"))
    )
    usual = "self_train" if words and not bags else "select"
    names_loss = any(re.match(r"model\.loss(\.|$)", key) for key in settings)
    if name := settings.get("recipe"):
        require(name in RECIPES, f"There is no recipe {name!r}. Choose one of {listed(RECIPES)}.")
        why, other = "as asked", ""
    elif request.configs or names_loss or request.command != "fit":
        name, why = "single", f"because of {option('config' if request.configs else 'model.loss')}"
        skipped = "LOPS" if usual == "self_train" else "the search for a head"
        other = f" That skips {skipped}; for the usual recipe, add {option('recipe', usual)}."
    else:
        evidence = words[0] if usual == "self_train" else "labels" if bags == ["labels"] else "proportions"
        name, why = usual, f"the usual one for {'names' if evidence == 'classes' else evidence}"
        other = f" {option('recipe')} chooses another."
    return RECIPES[name], f"The recipe is '{name}', {why}: {RECIPES[name].does}.{other}"


def _data_class(request: Request, settings: Mapping[str, Any]) -> str:
    if settings.get("data.source"):
        return "SimulatedDataModule"
    require(
        settings.get("data.texts") or request.only_looks,
        f"Name the table of texts with {option('texts')}, or pass a {option('config')}.",
    )
    given = {name for name in KINDS if settings.get(f"data.{name}") not in (None, False, "", [], "null", "false")}
    check_combination(given)
    if given:
        only = "Proportions" if "proportions" in given else "Keywords" if "keywords" in given else "Evidence"
        return f"{only}DataModule"
    if request.command in ("test", "predict"):
        return "TextsDataModule"
    others = ", ".join(map(option, ("proportions", "keywords", "classes", "descriptions")))
    require(request.only_looks, f"There is nothing to learn from. Pass {others} or {option('labels')}.")
    return "ProportionsDataModule"
