"""What a checkpoint says about the model that wrote it."""

import pickle
from pathlib import Path

import torch

from llp_lightning.cli.config_files import Layer
from llp_lightning.errors import InputError, require
from llp_lightning.modules.encoding import CHECKPOINT_KEY


def checkpoint_layer(path: Path) -> Layer:
    """The model's settings as a config that the user's own configs and flags override."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError) as error:
        raise InputError(f"{path} is damaged, or is no checkpoint. Pass a .ckpt file or a model folder.") from error
    require(isinstance(checkpoint, dict) and CHECKPOINT_KEY in checkpoint, f"{path} was not written by llp-lightning.")
    settings = dict(checkpoint["hyper_parameters"])
    if settings["loss"]["class_path"] == "llp_lightning.losses.CountLoss":
        # The default, which a subclass that fixes its loss does not take as an argument.
        del settings["loss"]
    return {"model": {"class_path": checkpoint[CHECKPOINT_KEY]["class_path"], "init_args": settings}}
