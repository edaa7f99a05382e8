"""Run the last feed-forward block only on the tokens that pooling reads. It is a ninth of DistilBERT's work."""

from contextvars import ContextVar
from typing import Any

from torch import Tensor, nn

# DistilBERT adds its residual outside the attention module, where the call's arguments are out of reach.
_kept: ContextVar[Tensor | None] = ContextVar("kept", default=None)


def allow_kept_tokens(model: Any) -> None:
    """Let a packable model take ``kept_tokens``, the places in its one row to give last states for."""
    if model.config.model_type == "distilbert":
        last = model.transformer.layer[-1]
        last.attention.register_forward_hook(_note_kept, with_kwargs=True)
        last.sa_layer_norm.register_forward_hook(_keep_noted)
    else:
        model.encoder.layer[-1].attention.register_forward_hook(_keep, with_kwargs=True)


def _keep(module: nn.Module, args: Any, kwargs: dict[str, Any], output: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    kept = kwargs.get("kept_tokens")
    return output if kept is None else (output[0].index_select(1, kept), *output[1:])


def _note_kept(module: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
    _kept.set(kwargs.get("kept_tokens"))


def _keep_noted(module: nn.Module, args: Any, output: Tensor) -> Tensor:
    kept = _kept.get()
    return output if kept is None else output.index_select(1, kept)
