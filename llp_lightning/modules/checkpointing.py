"""Our part of an ``LLPModule``'s checkpoint, and what it takes to go on from one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

from llp_lightning._utils.class_paths import class_path, is_ours
from llp_lightning._utils.errors import option, require
from llp_lightning.callbacks.unfreezing import start_finetuning
from llp_lightning.models.checkpoints import (
    FORMAT_VERSION,
    KEY,
    UnreadableError,
    open_module,
    own_part,
    read_checkpoint,
    writer_of,
)
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.encoder import OLDER_READING
from llp_lightning.models.encoders.known_models import E5_NAME, E5_PREFIX
from llp_lightning.models.subclassing import is_subclassed, overridden
from llp_lightning.modules.arguments import HEAD_RATE
from llp_lightning.modules.building import add_adapters

# The arguments that every stored optimizer depends on, and those that one of a subclass may depend on too.
_WHAT_IS_TRAINED = ("finetune", "freeze_word_embeddings", "frozen_layers", "lora_rank")
_OF_THE_OPTIMIZER = ("lr", "weight_decay")


def add_description(checkpoint: dict[str, Any], module: Any) -> None:
    """Add what gives a checkpoint's weights their meaning. A frozen encoder's own weights give way to their digest."""
    checkpoint[KEY] = module.model_description.stored() | module.unfreezing.stored()
    checkpoint[KEY] |= {
        "format_version": FORMAT_VERSION,
        "class_path": class_path(type(module)),
        "dropout_seed": module.epoch_seeds.first,
        "frozen_encoder": None if module.finetune else module.encoder.identity(),
    }
    if not module.finetune:
        state = checkpoint["state_dict"]
        checkpoint["state_dict"] = {name: value for name, value in state.items() if not name.startswith("encoder.")}


def adopt_description(module: Any, checkpoint: dict[str, Any]) -> None:
    """Make a built module the one that a checkpoint describes, so that the checkpoint's weights fit it."""
    ours = own_part(checkpoint)
    # Format 1 never read an encoder's own files, and looked for e5 anywhere in its path.
    prefix = E5_PREFIX if E5_NAME.search(module.encoder_name) else ""
    # The hyperparameters have the classes and the way of reading pairs too, and a caller may override them.
    arguments = {"classes": module.classes, "pairs_apart": module.pairs_apart}
    description = ModelDescription.read({"encoder": {"pooling": "mean", "prefix": prefix}, **ours, **arguments})
    _encode_as_recorded(module, {**OLDER_READING, **description.encoder})
    module.adopt_description(description, None)
    add_adapters(module)
    module.epoch_seeds.first = ours["dropout_seed"]
    if ours["frozen_encoder"]:
        require(
            ours["frozen_encoder"] == module.encoder.identity(),
            f"The checkpoint's head was trained on other vectors than {module.encoder_name} now gives. "
            "Use the same encoder, pooling, layers, max_length and prefix.",
        )
        checkpoint["state_dict"].update(module.encoder.state_dict(prefix="encoder."))
    elif not module.finetune:
        was_unfrozen = not checkpoint.get("hyper_parameters", {}).get("finetune")
        require(was_unfrozen, f"The checkpoint holds a fine-tuned encoder. Pass {option('finetune', True)}.")
        start_finetuning(module)
    require(
        _shapes(module.state_dict()) == _shapes(checkpoint["state_dict"]),
        "The checkpoint does not fit this model. Use the config that it was trained with.",
    )


def _encode_as_recorded(module: Any, recorded: Mapping[str, Any]) -> None:
    """Load the encoder again if its files now give other settings than a checkpoint was trained with."""
    asked = module.encoder_options
    options = asked | {name: value for name, value in recorded.items() if asked.get(name) is None}
    if any(module.encoder.settings[name] != options[name] for name in recorded):
        module.encoder_options, module.store, device = options, None, module.device
        del module.encoder, module.head
        module.configure_model()
        module.to(device)


def _shapes(state: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in state.items()}


def readable_checkpoint(path: Any) -> dict[str, Any] | None:
    """Read a local checkpoint that holds no pickled objects. A newer format is refused before a module is made."""
    if isinstance(path, str | Path) and Path(path).is_file():
        with suppress(UnreadableError):
            return read_checkpoint(Path(path))
    return None


def class_to_load(asked: type, checkpoint: dict[str, Any]) -> Any:
    """Return the class that opens a checkpoint. The weights of a subclass mean nothing to its parent."""
    if not is_ours(asked.__module__):
        # A user who names a class of their own may have renamed it.
        descendants = {class_path(kind): kind for kind in _descendants(asked)}
        return descendants.get(own_part(checkpoint)["class_path"], asked)
    writer = writer_of(checkpoint)
    return writer if issubclass(writer, asked) or not is_ours(writer.__module__) else asked


def check_not_of_a_subclass(module: Any, checkpoint: dict[str, Any]) -> None:
    """Refuse a subclass's weights to one of our own classes, where the checkpoint could not be read beforehand."""
    writer = own_part(checkpoint)["class_path"]
    require(
        is_subclassed(module) or is_ours(writer),
        f"This checkpoint is of {writer}. Call load_from_checkpoint on that class.",
    )


def load_with_fewer_arguments(
    kind: type, checkpoint: dict[str, Any], taken: dict[str, Any], map_location: Any = None, **overrides: Any
) -> Any:
    """Open the checkpoint of a subclass that fixes some arguments. Lightning would pass it those too."""
    # The checkpoint has been read, and without running any code.
    overrides.pop("weights_only", None)
    return open_module(checkpoint, kind, taken | overrides).to(map_location or "cpu")


def _descendants(kind: Any) -> list[type]:
    return [found for child in kind.__subclasses__() for found in (child, *_descendants(child))]


def prepare_to_resume(module: Any, checkpoint: dict[str, Any], trainer: Trainer) -> None:
    """See that a setting which changes as a fit resumes is used or refused. The checkpoint would undo it in silence."""
    before, now = checkpoint.get("hyper_parameters", {}), module.hparams
    module.unfreezing.restore(own_part(checkpoint))
    if "head_lr" not in before and module.head_lr == HEAD_RATE:
        # Until 0.2.0, the head shared the encoder's groups in the optimizer.
        module.head_lr = now["head_lr"] = None
    # Only our own optimizer is known to take a new rate or weight decay.
    own_optimizer = overridden(module, "configure_optimizers")
    for name in (*_WHAT_IS_TRAINED, *_OF_THE_OPTIMIZER) if own_optimizer else _WHAT_IS_TRAINED:
        require(
            (before.get(name) or False) == (now.get(name) or False),
            f"{option(f'model.{name}')} cannot change on resuming, as the checkpoint's optimizer is for "
            f"{before.get(name, False)}. Remove it, or start anew.",
        )
    require(
        before.get("standardize") in (None, now.get("standardize")),
        f"{option('model.standardize')} cannot change on resuming, as the head has learnt with it. Remove it.",
    )
    require(
        _rate_groups(before) == _rate_groups(now),
        f"The checkpoint's optimizer has other groups of weights. On resuming, {option('model.head_lr')} and "
        f"{option('model.layer_decay')} can change, but not be turned on or off.",
    )
    for callback in trainer.early_stopping_callbacks:
        if state := checkpoint.get("callbacks", {}).get(callback.state_key):
            state["patience"] = callback.patience


def _rate_groups(arguments: Mapping[str, Any]) -> tuple[bool, bool]:
    """Tell whether a module with these arguments gives its head, and each of its layers, a rate of its own."""
    return bool(arguments.get("finetune") and arguments.get("head_lr")), arguments.get("layer_decay", 1) < 1
