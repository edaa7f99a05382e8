"""An object as the ``class_path`` and ``init_args`` that build it again, for configs, checkpoints and folders."""

import inspect
import os
import pkgutil
from collections.abc import Mapping
from typing import Any, Self

from llp_lightning._utils.errors import InputError, reason_of, require


class Described:
    """Remembers its constructor's arguments, so that a subclass needs no code to be described."""

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        made.__dict__["_arguments"] = (args, kwargs)
        return made


def class_path(kind: type) -> str:
    """Return a class's dotted path. Ours have their public one, so what is stored outlasts a change of layout."""
    parts = kind.__module__.split(".")
    return ".".join([*(parts[:2] if parts[0] == "llp_lightning" else parts), kind.__qualname__])


def is_ours(dotted_path: str) -> bool:
    """Tell whether a module or a class is the package's own, and not a user's."""
    return dotted_path.startswith("llp_lightning.")


def arguments_of(made: Described) -> dict[str, Any]:
    """Return, by name, the arguments that an object was made with."""
    args, kwargs = made._arguments
    names = list(inspect.signature(type(made).__init__).parameters)[1:]
    return dict(zip(names, args, strict=False)) | kwargs


def describe(value: Any) -> Any:
    """Return a value in the types that a config holds.

    >>> from llp_lightning.losses import TVLoss
    >>> describe(TVLoss(0.5))
    {'class_path': 'llp_lightning.losses.TVLoss', 'init_args': {'alpha': 0.5}}
    """
    if isinstance(value, Described):
        init_args = {name: describe(argument) for name, argument in arguments_of(value).items()}
        return {"class_path": class_path(type(value)), "init_args": init_args}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def class_at(path: str) -> Any:
    """Import what a dotted path names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {path} ({reason_of(error)}). Define it at the top of a module that Python can import."
        ) from error


def build(description: Mapping[str, Any], base: type) -> Any:
    """Make the object that :func:`describe` has described. Its class must be a subclass of ``base``."""
    path = description["class_path"]
    kind = class_at(path)
    require(isinstance(kind, type) and issubclass(kind, base), f"{path} is not a {base.__name__}.")
    return instantiate(kind, description.get("init_args", {}))


def instantiate(kind: type, arguments: Mapping[str, Any]) -> Any:
    """Call a class with some arguments, of which any may be a description itself."""
    given = arguments.items()
    return kind(**{name: build(value, Described) if is_description(value) else value for name, value in given})


def is_description(value: Any) -> bool:
    return isinstance(value, Mapping) and "class_path" in value
