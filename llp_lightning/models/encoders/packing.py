"""Run many texts as one unpadded row, in which each text attends only to itself."""

from collections.abc import Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from llp_lightning._utils.hardware import to_device

_ATTENTION = "llp_lightning_packed"
#: Architectures for which packing gives the same outputs and gradients as padding.
PACKABLE = frozenset({"bert", "camembert", "distilbert", "roberta", "xlm-roberta"})
# Not cuDNN's, which builds a graph for each shape. Packed rows have hundreds.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class _Run:
    """Neighbouring texts of like length that share one attention call. Of equal length, they need no gathering."""

    texts: int
    width: int
    tokens: int
    sources: Tensor | None = None
    present: Tensor | None = None
    places: Tensor | None = None

    def spread(self, states: Tensor) -> Tensor:
        """Reshape states from [tokens, heads, d] to [texts, heads, width, d], with any padding that it takes."""
        states = states if self.sources is None else states.index_select(0, self.sources)
        return states.unflatten(0, (self.texts, self.width)).transpose(1, 2)

    def collect(self, states: Tensor) -> Tensor:
        """Undo :meth:`spread`."""
        states = states.transpose(1, 2).flatten(0, 1)
        return states if self.places is None else states.index_select(0, self.places)


def plan_runs(lengths: Sequence[int], device: torch.device, slack: float) -> list[_Run]:
    """Group texts, longest first, so that attention pads none by more than the share ``slack``."""
    groups: list[list[int]] = []
    for length in lengths:
        if groups and length <= groups[-1][0] <= length * (1 + slack):
            groups[-1].append(length)
        else:
            groups.append([length])
    return [_run(group, device) for group in groups]


def _run(lengths: list[int], device: torch.device) -> _Run:
    texts = len(lengths)
    width = lengths[0]
    tokens = sum(lengths)
    if tokens == texts * width:
        return _Run(texts, width, tokens)
    # Worked out on the CPU, so that the step never waits for the GPU.
    present = torch.arange(width) < torch.tensor(lengths)[:, None]
    sources = present.flatten().cumsum(0) - 1
    places = present.flatten().nonzero()[:, 0]
    sources, present, places = (to_device(tensor, device) for tensor in (sources, present, places))
    return _Run(texts, width, tokens, sources, present[:, None, None, :], places)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    runs: list[_Run] | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    if runs is None:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **kwargs)
    sizes = [run.tokens for run in runs]
    parts = (states.squeeze(0).transpose(0, 1).split(sizes) for states in (query, key, value))
    with sdpa_kernel(_KERNELS) if query.is_cuda else nullcontext():
        outputs = [
            run.collect(
                scaled_dot_product_attention(
                    run.spread(queries),
                    run.spread(keys),
                    run.spread(values),
                    attn_mask=run.present,
                    dropout_p=kwargs.get("dropout", 0.0),
                    scale=kwargs.get("scaling"),
                )
            )
            for run, queries, keys, values in zip(runs, *parts, strict=True)
        ]
    return (outputs[0] if len(outputs) == 1 else torch.cat(outputs)).unsqueeze(0), None


def use_packed_attention(model: Any) -> None:
    AttentionInterface.register(_ATTENTION, _attend)
    # So that an ordinary padded call on the same model still gets its mask.
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation(_ATTENTION)


# DistilBERT adds its residual outside the attention module, where the call's arguments are out of reach.
_kept: ContextVar[Tensor | None] = ContextVar("kept", default=None)


def allow_kept_tokens(model: Any) -> None:
    """Let a packable model take ``kept_tokens``, the places in its one row to give last states for.

    Its last feed-forward block then runs on those alone, which saves a ninth of DistilBERT's work.
    """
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
