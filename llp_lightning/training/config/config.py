"""The one typed config of a run: the user's settings, over the recipe's, over the classes' own."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace

from llp_lightning._utils.class_paths import class_path, describe
from llp_lightning._utils.errors import InputError, mistake_behind, option, require
from llp_lightning._utils.model_folders import is_model_folder
from llp_lightning.data.base import BagDataModule
from llp_lightning.data.simulated import SimulatedDataModule
from llp_lightning.data.user import EvidenceDataModule
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.models.checkpoints import module_in, read_checkpoint
from llp_lightning.models.folder import ModelFolder
from llp_lightning.modules.llp import LLPModule
from llp_lightning.modules.unofficial import PARTIAL_PARSE, UNCHECKED_PARSE
from llp_lightning.training.config.files import Layer, flattened, full_key, nested
from llp_lightning.training.config.parser import ConfigParser, check_spelling, new_parser, usual_values
from llp_lightning.training.config.recipe_choice import check_usable, choose_recipe, has_groups
from llp_lightning.training.config.request import STAND_IN, Request, is_table_in_memory
from llp_lightning.training.recipes import COMMON_DEFAULTS, RECIPES, SELF_TRAIN, Recipe
from llp_lightning.training.settings import SelectOptions, SelfTrainOptions, Settings

# The keys whose strings are a user's own words. The parser reads every string as YAML, and so takes `null` for None.
_TEXT_KEYS = (
    *(f"data.{name}" for name in (*INPUTS, "test_texts", "label_column", "source")),
    *("model.encoder", "model.prefix", "out", "wandb", "ckpt_path"),
)
# For these, None asks for the default, which is the recipe's if it has one.
_NONE_IS_DEFAULT = ("model.loss", "model.lr")


@dataclass(frozen=True)
class Config:
    """A checked config.

    Attributes:
        request: What it was made from.
        parser: What has checked it.
        values: Every setting, as the parser has typed it.
        verbatim: By config key, the values that pass the parser by: objects, and texts that it would misread.
        recipe: The recipe.
        announcement: A sentence on why it is that one.
    """

    request: Request
    parser: ConfigParser
    values: Namespace
    verbatim: dict[str, Any]
    recipe: Recipe
    announcement: str

    @classmethod
    def of(cls, request: Request) -> "Config":
        parser = new_parser(request.command)
        stored_module = _stored_module(request)
        try:
            given = _parse_given(parser, request, stored_module)
            values = parser.parse_object(given, **(UNCHECKED_PARSE if request.asks_for_help_or_config else {}))
        except InputError as error:
            check_spelling(request.given, str(error))
            raise
        written = flattened(given.as_dict())
        verbatim = _verbatim(request, written)
        set_by_user = _users_own(request, written | dict.fromkeys(verbatim, STAND_IN), stored_module)
        finetunes = bool(values.get("model.init_args.finetune"))
        recipe, announcement = choose_recipe(set_by_user, finetunes)

        # The rate of a linear head suits only its own weight decay.
        is_linear = values.model.class_path == class_path(LLPModule) and "model.weight_decay" not in written
        defaults = recipe.defaults(finetunes, is_linear and (recipe is SELF_TRAIN or has_groups(set_by_user)))
        if request.command != "fit" and not request.configs:
            # A model that is given new groups is scored on all of them.
            defaults = COMMON_DEFAULTS
        _fill_in_defaults(values, defaults, written | verbatim)
        values.recipe = recipe.name

        if request.command == "fit":
            chosen = flattened(values.as_dict())
            check_usable(recipe, _changed_keys(request, set_by_user, chosen, defaults), chosen)
        return cls(request, parser, values, verbatim, recipe, announcement)

    def as_dict(self) -> dict[str, Any]:
        """Return the config as plain values, without other recipes' options and without tables that were in memory."""
        stored = yaml.safe_load(self.parser.dump(self.values, skip_unset=False, skip_validation=True))
        # The parser's own dump turns a name such as 1e3 into a number.
        texts = {key: value for key, value in flattened(self.values.as_dict()).items() if key in _TEXT_KEYS}
        texts = {key: value for key, value in texts.items() if isinstance(value, str | list)}
        verbatim = {
            key: None if is_table_in_memory(key, value) else describe(value) for key, value in self.verbatim.items()
        }
        nested(texts | json.loads(json.dumps(verbatim, default=repr)), into=stored)
        left_out = {"ckpt_path", *RECIPES} - {self.recipe.name}
        return {key: value for key, value in stored.items() if key not in left_out}

    def show(self, flag: str) -> None:
        """Print the config as LightningCLI's ``print_config`` does, and exit."""
        self.parser.parse_args([flag], namespace=self.values)

    def instantiate(self) -> tuple[Settings, LLPModule, BagDataModule, dict[str, Any]]:
        """Return the top-level settings, the module, the data module, and the Trainer's arguments."""
        makers = [(partial(self._make, "model"), LLPModule, True), (partial(self._make, "data"), BagDataModule, True)]
        try:
            made = self.parser.instantiate(self.values, instantiators=makers)
        except ValueError as error:
            raise mistake_behind(error) or error from None
        top = {field.name: self.verbatim.get(field.name, made[field.name]) for field in fields(Settings)}
        top["select"] = self._make("select", SelectOptions, **vars(made.select))
        top["self_train"] = self._make("self_train", SelfTrainOptions, **vars(made.self_train))
        return Settings(**top), made.model, made.data, dict(vars(made.trainer))

    def _make(self, section: str, kind: type, /, **arguments: Any) -> Any:
        verbatim = {
            key.partition(".")[2]: value for key, value in self.verbatim.items() if key.startswith(f"{section}.")
        }
        for name in verbatim:
            require(name in arguments, f"{kind.__name__} takes no {option(f'{section}.{name}')}. Remove it.")
        return kind(**arguments | verbatim)


def _fill_in_defaults(values: Namespace, defaults: Mapping[str, Any], written: Mapping[str, Any]) -> None:
    """Put a recipe's defaults into ``values``, wherever nothing else was written."""
    for key, value in defaults.items():
        is_set = key in written and not (key in _NONE_IS_DEFAULT and written[key] is None)
        # A subclass may fix an argument, such as its loss, and then does not take it.
        if not is_set and full_key(key) in values:
            values[full_key(key)] = Namespace(class_path=value) if key == "model.loss" else value


def _changed_keys(
    request: Request, keys: Iterable[str], chosen: Mapping[str, Any], defaults: Mapping[str, Any]
) -> list[str]:
    """Return those of the keys that ask for something. A stored config has every key, most at their defaults."""
    usual = usual_values() | dict(defaults)
    return [key for key in keys if key in request.direct_keys or chosen.get(key) != usual.get(key)]


def _stored_module(request: Request) -> Layer:
    """Return what a checkpoint, or the folder of a model to score, says of its module."""
    checkpoint = request.given.get("ckpt_path")
    path = Path(str(checkpoint or request.given.get("out"))).expanduser()
    if checkpoint and path.is_file():
        return {"model": module_in(read_checkpoint(path))}
    module = ModelFolder.open(path).module if request.command != "fit" and is_model_folder(path) else None
    return {"model": module} if module else {}


def _parse_given(parser: ConfigParser, request: Request, stored_module: Layer) -> Namespace:
    """Type what was given, without any defaults. The user's settings come after the stored ones, and override them."""
    settings = request.given
    require(
        any(settings.get(key) for key in ("data", "data.source", "data.texts")) or request.asks_for_help_or_config,
        f"Name the table of texts with {option('texts')}, or pass a {option('config')}.",
    )
    data_class = SimulatedDataModule if settings.get("data.source") else EvidenceDataModule
    classes = {"model": class_path(LLPModule), "data": class_path(data_class)}
    for section in classes:
        # A class's own arguments may be written before it is named.
        if isinstance(name := settings.get(section), str) and re.fullmatch(r"[\w.]+(?<!\.yaml|\.json)(?<!\.yml)", name):
            classes[section] = name
    layers = [classes, stored_module, *request.layers]
    if request.command == "test" and "data.texts" in request.values and not settings.get("data.test_texts"):
        layers.append({"data.test_texts": request.values["data.texts"]})
    # jsonargparse remembers whether the process's last parse of flags wanted defaults, and would add some to a layer.
    given = parser.parse_args([], **PARTIAL_PARSE)
    for layer in filter(None, layers):
        given = parser.parse_object(layer, namespace=given, **PARTIAL_PARSE)
    flags = [word for word in request.flags if not word.startswith("--print_config")]
    return parser.parse_args(flags, namespace=given, **PARTIAL_PARSE)


def _verbatim(request: Request, written: Mapping[str, Any]) -> dict[str, Any]:
    """Return the request's objects, and those of its texts that the parser has read as something else."""
    texts = {key: request.given.get(key) for key in _TEXT_KEYS if key not in request.flag_values}
    misread = {
        key: text
        for key, text in texts.items()
        if isinstance(text, str) and not isinstance(written.get(key), str | os.PathLike | Enum)
    }
    return misread | request.objects


def _users_own(request: Request, written: Mapping[str, Any], stored_module: Layer) -> dict[str, Any]:
    """Return the settings that the user gave a value. Those that we added, for a class or a stored model, are not."""
    added = {"model", "data", *flattened(stored_module)} - set(request.given)
    if request.command != "fit":
        added.add("ckpt_path")
    return {key: value for key, value in written.items() if value is not None and key not in added}
