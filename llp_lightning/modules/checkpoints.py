"""Our part of a Lightning checkpoint: its format's version, and the class that wrote it."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from llp_lightning.common.descriptions import class_path
from llp_lightning.common.errors import InputError, require

KEY = "llp_lightning"
FORMAT_VERSION = 2


class UnreadableError(InputError):
    """The file is damaged, or holds objects that only a trusting load can read."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Runs no code from the file, and reads its weights only when they are used."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError) as error:
        raise UnreadableError(
            f"{path} is damaged, or is no checkpoint. Pass a .ckpt file or a model folder."
        ) from error
    own_part(checkpoint, str(path))
    return checkpoint


def own_part(checkpoint: Any, name: str = "The checkpoint") -> Mapping[str, Any]:
    """What :func:`describe` stored, once it is known to be of a format that this release reads."""
    require(isinstance(checkpoint, dict) and KEY in checkpoint, f"{name} was not written by llp-lightning.")
    version = checkpoint[KEY]["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning.",
    )
    return checkpoint[KEY]


def describe(checkpoint: dict[str, Any], module_class: type, **fields: Any) -> None:
    checkpoint[KEY] = {"format_version": FORMAT_VERSION, "class_path": class_path(module_class), **fields}
