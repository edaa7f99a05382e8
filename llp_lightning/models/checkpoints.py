"""Read a Lightning checkpoint of one of our modules, without running any code from it."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from llp_lightning._utils.class_paths import build
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.urls import refuse_url
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.models.subclassing import for_inference
from llp_lightning.models.text_model import TextModel

#: Where a checkpoint has our part.
KEY = "llp_lightning"
FORMAT_VERSION = 3


class UnreadableError(InputError):
    """The file is damaged, or holds objects that only a trusting load can read."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Open a checkpoint. That runs no code from the file, and reads its weights only when they are used."""
    refuse_url(path)
    require(path.is_file(), f"{path} does not exist. Check its name and folder.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError) as error:
        raise UnreadableError(
            f"{path} is damaged, or is no checkpoint. Pass a .ckpt file or a model folder."
        ) from error
    own_part(checkpoint, str(path))
    return checkpoint


def own_part(checkpoint: Any, name: str = "The checkpoint") -> Mapping[str, Any]:
    """Return what ``on_save_checkpoint`` stored, if it is of a format that this release reads."""
    require(isinstance(checkpoint, dict) and KEY in checkpoint, f"{name} was not written by llp-lightning.")
    version = checkpoint[KEY]["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning.",
    )
    return checkpoint[KEY]


def module_in(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Return the ``class_path`` and ``init_args`` of the module that wrote a checkpoint."""
    ours = own_part(checkpoint)
    arguments = dict(checkpoint["hyper_parameters"])
    loss = (arguments.get("loss") or {}).get("class_path")
    is_ours = ours["class_path"].startswith("llp_lightning.")
    if loss is None or (loss == "llp_lightning.losses.CountLoss" and not is_ours):
        # That is the default, which a subclass that fixes its loss does not take as an argument.
        arguments.pop("loss", None)
    if ours["class_path"] == "llp_lightning.modules.LLPModule":
        # A module that chose its encoder by the texts has recorded that.
        arguments["encoder"] = arguments.get("encoder") or DEFAULT_ENCODER
        if ours["format_version"] == 1:
            arguments.setdefault("pooling", "mean")
    if is_ours and arguments.get("finetune") and "head_lr" not in arguments:
        # That is how releases up to 0.2.0 fine-tuned.
        arguments |= {"head_lr": None, "standardize": ours["standardize"]}
    return {"class_path": ours["class_path"], "init_args": arguments}


def load_checkpoint_model(path: Path) -> TextModel:
    """Build the module that wrote a checkpoint, and return its model, on the CPU."""
    checkpoint = read_checkpoint(path)
    with torch.random.fork_rng(devices=[]):
        module = build(module_in(checkpoint), TextModel)
        module.configure_model()
        restore(module, checkpoint)
    return for_inference(module, shares_encoder=True)


def restore(module: Any, checkpoint: dict[str, Any]) -> None:
    """Give a built module a checkpoint's weights, and all that gives them their meaning."""
    module.on_load_checkpoint(checkpoint)
    module.load_state_dict(checkpoint["state_dict"])
