"""An exact gradient for more texts than memory holds."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from llp_lightning._utils.randomness import drawing_from, random_state


def in_two_passes(steps: Sequence[Callable[[], Tensor]], parameters: Sequence[Tensor]) -> Tensor:
    """Concatenate what ``steps`` return, keeping none of their activations.

    The backward pass runs each step again, with the same dropout masks and precision, and frees it before the next.
    Each parameter gets its gradient once, as DDP needs.
    """
    return _TwoPass.apply(steps, *parameters)


class _TwoPass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Sequence[Callable[[], Tensor]], *parameters: Tensor) -> Tensor:
        ctx.steps = steps
        ctx.parameters = parameters
        ctx.device = parameters[0].device
        kind = ctx.device.type
        ctx.autocast = {"enabled": torch.is_autocast_enabled(kind), "dtype": torch.get_autocast_dtype(kind)}
        ctx.random_states, outputs = [], []
        # Without its cache: weights cast here carry no gradient, and must not be reused by a pass that needs one.
        # An Apple GPU has attention with dropout only while gradients are recorded.
        with torch.autocast(kind, cache_enabled=False, **ctx.autocast), torch.set_grad_enabled(kind == "mps"):
            for step in steps:
                ctx.random_states.append(random_state(ctx.device))
                outputs.append(step().detach())
        ctx.sizes = [len(output) for output in outputs]
        return torch.cat(outputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        totals: list[Tensor | None] = [None] * len(ctx.parameters)
        for step, state, part in zip(ctx.steps, ctx.random_states, gradient.split(ctx.sizes), strict=True):
            autocast = torch.autocast(ctx.device.type, cache_enabled=False, **ctx.autocast)
            with drawing_from(state), torch.enable_grad(), autocast:
                output = step()
            for place, found in enumerate(torch.autograd.grad(output, ctx.parameters, part, allow_unused=True)):
                total = totals[place]
                if found is not None:
                    totals[place] = found.clone() if total is None else total.add_(found)
        return (None, *totals)
