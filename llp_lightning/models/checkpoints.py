"""Read a Lightning checkpoint of one of our modules, without running any code from it."""

import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from llp_lightning._utils.class_paths import class_at, instantiate, is_ours
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.urls import refuse_url
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.models.subclassing import for_inference
from llp_lightning.models.text_model import TextModel

#: Where a checkpoint has our part.
KEY = "llp_lightning"
FORMAT_VERSION = 3
_REFUSED_ARGUMENT = re.compile(r"got (?:multiple values for|an unexpected)(?: keyword)? argument '(\w+)'")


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
    arguments = dict(checkpoint["hyper_parameters"]) | older_defaults(checkpoint)
    loss = (arguments.get("loss") or {}).get("class_path")
    is_builtin = is_ours(ours["class_path"])
    if loss is None or (loss == "llp_lightning.losses.CountLoss" and not is_builtin):
        # That is the default, which a subclass that fixes its loss does not take as an argument.
        arguments.pop("loss", None)
    if ours["class_path"] == "llp_lightning.modules.LLPModule":
        # A module that chose its encoder by the texts has recorded that.
        arguments["encoder"] = arguments.get("encoder") or DEFAULT_ENCODER
    if is_builtin and arguments.get("finetune") and "head_lr" not in arguments:
        # That is how releases up to 0.2.0 fine-tuned.
        arguments |= {"head_lr": None, "standardize": ours["standardize"]}
    if not is_builtin:
        # Whoever needs the class is told if it cannot be imported.
        with suppress(InputError):
            arguments = taken_by(writer_of(checkpoint), arguments)
    return {"class_path": ours["class_path"], "init_args": arguments}


def older_defaults(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that a checkpoint leaves out, and whose defaults have changed since it was written."""
    ours = own_part(checkpoint)
    pooled_by_mean = ours["format_version"] == 1 and ours["class_path"] == "llp_lightning.modules.LLPModule"
    return {"pooling": "mean"} if pooled_by_mean and "pooling" not in checkpoint["hyper_parameters"] else {}


def writer_of(checkpoint: Mapping[str, Any]) -> Any:
    """Import the class of the module that wrote a checkpoint."""
    path = own_part(checkpoint)["class_path"]
    kind = class_at(path)
    require(isinstance(kind, type) and issubclass(kind, TextModel), f"{path} is not a module of llp-lightning.")
    return kind


def taken_by(kind: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the hyperparameters that a subclass does not take, as it fixes them. Only a trial shows those."""
    taken = dict(arguments)
    while True:
        try:
            with torch.random.fork_rng(devices=[]):
                instantiate(kind, taken)
            return taken
        except TypeError as error:
            refused = _REFUSED_ARGUMENT.search(str(error))
            if not (refused and refused[1] in taken):
                raise
            del taken[refused[1]]


def open_module(checkpoint: dict[str, Any], kind: type, arguments: Mapping[str, Any]) -> Any:
    """Make a module of this class with these arguments, and give it a checkpoint's weights."""
    module = instantiate(kind, arguments)
    # The data has decided these, and a subclass may not take them as arguments.
    decided = checkpoint["hyper_parameters"]
    module.classes = module.classes or decided["classes"]
    module.encoder_name = module.encoder_name or decided.get("encoder")
    module.pairs_apart = module.pairs_apart or decided.get("pairs_apart")
    module.configure_model()
    restore(module, checkpoint)
    return module


def load_checkpoint_model(path: Path) -> TextModel:
    """Build the module that wrote a checkpoint, and return its model, on the CPU."""
    checkpoint = read_checkpoint(path)
    with torch.random.fork_rng(devices=[]):
        module = open_module(checkpoint, writer_of(checkpoint), module_in(checkpoint)["init_args"])
    return for_inference(module, shares_encoder=True)


def restore(module: Any, checkpoint: dict[str, Any]) -> None:
    """Give a built module a checkpoint's weights, and all that gives them their meaning."""
    module.on_load_checkpoint(checkpoint)
    module.load_state_dict(checkpoint["state_dict"])
