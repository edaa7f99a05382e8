"""Config files, composed with omegaconf: ``extends`` names the files to start from, and ``vars`` holds values."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from llp_lightning.common.errors import InputError, require
from llp_lightning.model import folder

Layer = dict[str, Any]


def read_layers(paths: Sequence[str | Path]) -> list[Layer]:
    """Each file's content, in the order that they override each other, with ``${vars.…}`` filled in."""
    layers = [layer for path in paths for layer in _with_parents(Path(path).expanduser(), ())]
    try:
        scope = OmegaConf.merge({}, *({"vars": layer.pop("vars")} for layer in layers if "vars" in layer))
        return [_filled(layer, scope) for layer in layers]
    except OmegaConfBaseException as error:
        raise InputError(
            f"{', '.join(map(str, paths))}: {str(error).splitlines()[0]}. Define it under `vars`."
        ) from error


def merged(paths: Sequence[Path]) -> Any:
    return OmegaConf.to_container(OmegaConf.merge(*read_layers(paths)))


def _with_parents(path: Path, children: tuple[Path, ...]) -> list[Layer]:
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
    if path.name == "config.yaml" and folder.is_model_folder(path.parent):
        # Release 0.1.0 left the pooling out of this file, and pooled by the mean whatever its encoder declared.
        recorded = json.loads((path.parent / folder.DESCRIPTION).read_bytes())
        if recorded.get("written_by") == "0.1.0" and "model.pooling" not in flattened(layer):
            nested({"model.pooling": recorded["encoder"]["pooling"]}, into=layer)
    parents = layer.pop("extends", None) or []
    parents = [parents] if isinstance(parents, str) else parents
    inherited = [found for name in parents for found in _with_parents(path.parent / name, (*children, path.resolve()))]
    return [*inherited, layer]


def _filled(value: Any, scope: Any) -> Any:
    """Other interpolations are left for the parser, which resolves them after the command line's flags."""
    if isinstance(value, dict):
        return {key: _filled(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, scope) for item in value]
    if isinstance(value, str) and "${vars." in value:
        resolved: Any = OmegaConf.to_container(OmegaConf.merge(scope, {"value": value}), resolve=True)
        return resolved["value"]
    return value


def flattened(config: Any, prefix: str = "") -> dict[str, Any]:
    """A config's values under their short keys.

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
    """The inverse of :func:`flattened`, for the arguments of the module and the data module."""
    layer = into or {}
    for key, value in values.items():
        *parents, last = full_key(key).split(".")
        reduce(lambda owner, parent: owner.setdefault(parent, {}), parents, layer)[last] = value
    return layer


def full_key(key: str) -> str:
    return re.sub(r"^(model|data)\.", r"\1.init_args.", key)


def short_key(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in ("", "init_args", "class_path")).rstrip("+")
