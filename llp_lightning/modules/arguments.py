"""Refuse a module's arguments that are out of range or would have no effect."""

from typing import Any, get_args

from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.messages import warn
from llp_lightning.losses import BagLoss, LLPSelfCLRLoss, PredictedBags
from llp_lightning.modules.optimizing import Schedule

FINETUNING_RATE = 5e-5
HEAD_RATE = 1e-3


def check_arguments(module: Any) -> None:
    """Check the attributes in which a new ``LLPModule`` has kept its arguments."""
    ranges = {
        "dropout": ("from 0 to below 1", 0 <= module.dropout < 1),
        "frozen_layers": ("0 or more", module.frozen_layers >= 0),
        "lora_rank": ("0 or more", module.lora_rank >= 0),
        "lambda_": ("0 or more", module.lambda_ >= 0),
        "lr": ("above 0", module.lr > 0),
        "weight_decay": ("0 or more", module.weight_decay >= 0),
        "warmup_fraction": ("from 0 to 1", 0 <= module.warmup_fraction <= 1),
        "schedule": (f"one of {listed(get_args(Schedule))}", module.schedule in get_args(Schedule)),
        "head_lr": ("above 0", module.head_lr is None or module.head_lr > 0),
        "layer_decay": ("above 0 and at most 1", 0 < module.layer_decay <= 1),
    }
    for name, (allowed, is_allowed) in ranges.items():
        require(is_allowed, f"{option(f'model.{name}')} must be {allowed}, not {getattr(module, name)!r}.")
    for_finetuning = {
        "activation_checkpointing": module.activation_checkpointing,
        "freeze_word_embeddings": module.freeze_word_embeddings,
        "frozen_layers": module.frozen_layers,
        "lora_rank": module.lora_rank,
        "head_lr": module.head_lr not in (None, HEAD_RATE),
        "layer_decay": module.layer_decay < 1,
        "standardize": not module.standardize,
    }
    for name, is_set in for_finetuning.items():
        require(module.finetune or not is_set, f"{option(f'model.{name}')} needs {option('finetune', True)}.")
    require(isinstance(module.loss, BagLoss), f"The loss must be a BagLoss, such as TVLoss(), not {module.loss!r}.")
    require(
        not (module.lambda_ and isinstance(module.loss, LLPSelfCLRLoss)),
        f"LLPSelfCLRLoss has an SSC term of its own. Set {option('model.loss.lambda_')} in place of "
        f"{option('model.lambda_')}.",
    )


def check_embeddings_train(module: Any, bags: PredictedBags) -> None:
    """Warn if a term of the loss acts on the embeddings, and nothing that gives them is trained."""
    has_term = module.lambda_ or module.loss.needs_embeddings
    if has_term and bags.embeddings is not None and not bags.embeddings.requires_grad:
        term = option("model.lambda_") if module.lambda_ else f"{type(module.loss).__name__}'s term on the embeddings"
        warn(
            f"{term} has no effect, as {type(module).__name__} trains nothing before its head. Pass "
            f"{option('finetune', True)}, or move the head's first layers into embed."
        )
