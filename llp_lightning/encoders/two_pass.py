"""An exact gradient for more texts than memory holds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


def in_two_passes(steps: Sequence[Callable[[], Tensor]], parameters: Sequence[Tensor]) -> Tensor:
    """Concatenate what ``steps`` return, keeping none of their activations.

    The backward pass runs each step again, with the same dropout masks and precision, and frees it before the next.
    Each parameter gets its gradient once, as DDP needs.
    """
    return _TwoPass.apply(steps, *parameters)


class _TwoPass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Sequence[Callable[[], Tensor]], *parameters: Tensor) -> Tensor:
        ctx.steps, ctx.parameters, ctx.device = steps, parameters, parameters[0].device
        kind = ctx.device.type
        ctx.autocast = {"enabled": torch.is_autocast_enabled(kind), "dtype": torch.get_autocast_dtype(kind)}
        ctx.random_states, outputs = [], []
        # Without its cache: weights cast here carry no gradient, and must not be reused by a pass that needs one.
        with torch.autocast(kind, cache_enabled=False, **ctx.autocast):
            for step in steps:
                ctx.random_states.append(_random_state(ctx.device))
                outputs.append(step())
        ctx.sizes = [len(output) for output in outputs]
        return torch.cat(outputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        totals: list[Tensor | None] = [None] * len(ctx.parameters)
        for step, state, part in zip(ctx.steps, ctx.random_states, gradient.split(ctx.sizes), strict=True):
            autocast = torch.autocast(ctx.device.type, cache_enabled=False, **ctx.autocast)
            with _replaying(state, ctx.device), torch.enable_grad(), autocast:
                output = step()
            for place, found in enumerate(torch.autograd.grad(output, ctx.parameters, part, allow_unused=True)):
                total = totals[place]
                if found is not None:
                    totals[place] = found.clone() if total is None else total.add_(found)
        return (None, *totals)


def _random_state(device: torch.device) -> Tensor:
    return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)


def _set_random_state(state: Tensor, device: torch.device) -> None:
    if device.type == "cpu":
        torch.set_rng_state(state)
    else:
        torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def _replaying(state: Tensor, device: torch.device) -> Iterator[None]:
    current = _random_state(device)
    _set_random_state(state, device)
    try:
        yield
    finally:
        _set_random_state(current, device)
