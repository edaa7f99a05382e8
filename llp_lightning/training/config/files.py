"""Config files, composed with omegaconf: ``extends`` names the files to start from, and ``vars`` holds values."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from llp_lightning._utils.errors import InputError, reason_of, require
from llp_lightning._utils.model_folders import DESCRIPTION, is_model_folder

Layer = dict[str, Any]


def read_layers(paths: Sequence[str | Path]) -> list[Layer]:
    """Return each file's content, in the order that they override each other, with ``${vars.…}`` filled in."""
    layers = [layer for path in paths for _, layer in _with_parents(Path(path).expanduser(), ())]
    try:
        scope = OmegaConf.merge({}, *({"vars": layer.pop("vars")} for layer in layers if "vars" in layer))
        # Other interpolations wait for the flags, which they may refer to.
        return _change_strings(
            layers, lambda text: escape_interpolations(_resolve(text, scope)) if "${vars." in text else text
        )
    except OmegaConfBaseException as error:
        raise InputError(
            f"{', '.join(map(str, paths))}: {str(error).splitlines()[0]}. Define it under `vars`."
        ) from error


def config_files(paths: Sequence[str | Path]) -> list[Path]:
    """List these files, and those that they extend."""
    return [file for path in paths for file, _ in _with_parents(Path(path).expanduser(), ())]


def _with_parents(path: Path, children: tuple[Path, ...]) -> list[tuple[Path, Layer]]:
    require(
        path.is_file(), f"The config {path} does not exist" + (f", but {children[-1]} extends it." if children else ".")
    )
    require(path.resolve() not in children, f"{path} extends itself. Remove it from `extends`.")
    try:
        loaded = OmegaConf.load(path)
    except (yaml.YAMLError, OmegaConfBaseException, OSError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a valid YAML config: {' '.join(str(error).split())[:300]}") from error
    require(isinstance(loaded, DictConfig), f"{path} must hold keys such as `model`, `data` and `trainer`.")
    layer: Any = OmegaConf.to_container(loaded)
    if path.name == "config.yaml" and is_model_folder(path.parent):
        # Release 0.1.0 left the pooling out of this file, and pooled by the mean whatever its encoder declared.
        recorded = json.loads((path.parent / DESCRIPTION).read_bytes())
        if recorded.get("written_by") == "0.1.0" and "model.pooling" not in flattened(layer):
            nested({"model.pooling": recorded["encoder"]["pooling"]}, into=layer)
    parents = layer.pop("extends", None) or []
    parents = [parents] if isinstance(parents, str) else parents
    inherited = [found for name in parents for found in _with_parents(path.parent / name, (*children, path.resolve()))]
    return [*inherited, (path, layer)]


def fill_in(layers: Sequence[Layer], scope: Sequence[Layer]) -> list[Layer]:
    """Fill in what is left of ``${…}`` in config files. ``scope`` has all settings, each overriding those before."""
    if "${" not in str(layers):
        return list(layers)
    try:
        known = OmegaConf.create(reduce(_overlay, scope, Layer()))
        return _change_strings(list(layers), lambda text: _resolve(text, known) if "${" in text else text)
    except OmegaConfBaseException as error:
        raise InputError(f"In a config: {reason_of(error)}. If that is plain text, write \\${{ for ${{.") from error


def as_yaml(config: Layer) -> str:
    """Write a config file's text. PyYAML would leave a name such as 1e3 unquoted, to be read as a number."""
    return OmegaConf.to_yaml(config)


def escape_interpolations(value: Any) -> Any:
    """Return a value as a config file has to spell it, for its strings to stay text.

    >>> print(escape_interpolations({"name": "${HOME}"})["name"])
    \\${HOME}
    """
    return _change_strings(value, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def _resolve(text: str, scope: Any) -> Any:
    holder = OmegaConf.merge(scope, {"value": text})
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value := holder.value) else value


def _change_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _change_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_change_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _overlay(below: Any, above: Any) -> Any:
    """Lay one config over another. Unlike in OmegaConf's merge, a class's name and a mapping may replace each other."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _overlay(below.get(key), value) for key, value in above.items()}


def flattened(config: Any, prefix: str = "") -> dict[str, Any]:
    """Return a config's values under their short keys.

    >>> flattened({"model": {"class_path": "A", "init_args": {"lr": 1}}})
    {'model': 'A', 'model.lr': 1}
    """
    if not isinstance(config, dict) or (prefix and not config):
        return {prefix: config} if config != {} else {}
    found: dict[str, Any] = {}
    for key, value in config.items():
        found |= flattened(value, short_key(f"{prefix}.{key}"))
    return found


def nested(values: Mapping[str, Any], into: Layer | None = None) -> Layer:
    """Put values under their short keys into a config. The arguments of a nested class must come as one value."""
    layer = into or {}
    for key, value in values.items():
        *parents, last = full_key(key).split(".")
        reduce(lambda owner, parent: owner.setdefault(parent, {}), parents, layer)[last] = value
    return layer


def full_key(key: str) -> str:
    """Spell a key as a config nests it, as in ``model.init_args.lr``."""
    return re.sub(r"^(model|data)\.", r"\1.init_args.", key)


def short_key(key: str) -> str:
    """Spell a key as a flag does, as in ``model.lr``."""
    return ".".join(part for part in key.split(".") if part not in ("", "init_args", "class_path")).rstrip("+")
