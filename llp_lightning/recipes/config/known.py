"""Refuse a misspelt setting from the sources alone, without the seconds that importing Lightning takes."""

import ast
import difflib
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import InputError, option

_PACKAGE = Path(__file__).parents[2]
# Where the classes are whose arguments stand under each key.
_SOURCES = {
    "model": "modules/*.py",
    "model.loss": "losses/*.py",
    "data": "data/*.py",
    "select": "recipes/select/__init__.py",
    "self_train": "recipes/self_train/__init__.py",
    "self_train.selector": "supervision/selectors.py",
}
_TOP = (
    "trainer",
    "model",
    "data",
    "select",
    "self_train",
    "seed_everything",
    "ckpt_path",
    "recipe",
    "out",
    "wandb",
    "wandb_texts",
    "save_model",
    "report_texts",
    "precision",
    "tf32",
    "config",
    "print_config",
)


def check_known(settings: Mapping[str, Any]) -> None:
    """It lets through what it cannot tell, such as a user's class's arguments. The parser has the last word."""
    for key in settings:
        owner, _, name = key.rpartition(".")
        if owner.partition(".")[0] not in ("", *_TOP):
            owner, name = "", key.partition(".")[0]
        if owner not in ("", "trainer", *_SOURCES):
            continue
        classes, known = _names(owner)
        chosen = str(settings.get(owner, "")).removeprefix(
            f"llp_lightning.{_SOURCES.get(owner, '').partition('/')[0]}."
        )
        is_ours = chosen in classes or not (chosen or (owner.startswith("model") and settings.get("ckpt_path")))
        # The parser takes the start of a name for the whole.
        if is_ours and not any(one.startswith(name.partition(":")[0]) for one in (*known, "help", "dict_kwargs")):
            near = [option(f"{owner}.{one}".lstrip(".")) for one in difflib.get_close_matches(name, known, 1)]
            advice = f"Is it {near[0]}?" if near else f"The reference and {option('help')} list the settings."
            raise InputError(f"There is no setting {name!r}{f' in {owner}' * bool(owner)}. {advice}")


@cache
def _names(owner: str) -> tuple[set[str], set[str]]:
    """The classes for this key, and all their arguments and fields."""
    if not owner:
        return set(), set(_TOP)
    lightning = Path(str(getattr(find_spec("lightning"), "origin", ""))).parent
    files = [lightning / "pytorch/trainer/trainer.py"] if owner == "trainer" else _PACKAGE.glob(_SOURCES[owner])
    classes = [node for file in files for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef)]
    parts = [part for node in classes for part in node.body]
    arguments = [part.args for part in parts if isinstance(part, ast.FunctionDef) and part.name == "__init__"]
    known = {argument.arg for own in arguments for argument in (*own.args[1:], *own.kwonlyargs)}
    return {node.name for node in classes}, known | {
        ast.unparse(p.target) for p in parts if isinstance(p, ast.AnnAssign)
    }
