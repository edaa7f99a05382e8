"""A setting that changes as a fit resumes is used or refused. A checkpoint would otherwise undo it in silence."""

from collections.abc import Mapping
from typing import Any

from lightning import Trainer

from llp_lightning.common.errors import option, require
from llp_lightning.modules.stored import own_part

_WHAT_IS_TRAINED = ("finetune", "freeze_word_embeddings")
_OF_THE_OPTIMIZER = ("lr", "weight_decay")


def check_resumable(checkpoint: dict[str, Any], now: Mapping[str, Any], trainer: Trainer, own_optimizer: bool) -> None:
    """``now`` are the module's arguments. Only our own optimizer is known to take new settings."""
    own_part(checkpoint)
    before = checkpoint.get("hyper_parameters", {})
    for name in _WHAT_IS_TRAINED + _OF_THE_OPTIMIZER * own_optimizer:
        require(
            (before.get(name) or False) == (now.get(name) or False),
            f"{option(f'model.{name}')} cannot change on resuming, as the checkpoint's optimizer is for "
            f"{before.get(name, False)}. Remove it, or start anew.",
        )
    for callback in trainer.early_stopping_callbacks:
        if state := checkpoint.get("callbacks", {}).get(callback.state_key):
            state["patience"] = callback.patience
