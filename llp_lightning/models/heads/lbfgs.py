"""L-BFGS for several problems at once.

A small problem takes less time than calling torch for it does, and torch's own L-BFGS takes only one. Here each row
is a problem with its own steps and its own end, so none depends on the others.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_MOST_STEPS = 30
_STEPS_REMEMBERED = 10
# A problem is solved when its gradient is this small, or a step changes its value by this little.
_SMALL_GRADIENT = 1e-4
_SMALL_CHANGE = 1e-5


class _Step(NamedTuple):
    """A ``move``, and the ``change`` of the gradient. Its ``weight`` is 0 where the objective did not curve upward."""

    move: Tensor
    change: Tensor
    weight: Tensor


def batched_lbfgs(objective: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """Return the points, with shape [problems, unknowns], at which each of the objective's values is least.

    >>> centers = torch.tensor([[3.0, -1.0], [0.0, 2.0]])
    >>> batched_lbfgs(lambda points: (points - centers).square().sum(1), torch.ones(2, 2)).round().abs().tolist()
    [[3.0, 1.0], [0.0, 2.0]]
    """
    points = start
    values, gradients = _with_gradients(objective, points)
    steps: deque[_Step] = deque(maxlen=_STEPS_REMEMBERED)
    scale = 1 / gradients.abs().sum(1, keepdim=True).clamp(min=1)
    length = torch.ones_like(scale)
    is_running = gradients.abs().amax(1, keepdim=True) > _SMALL_GRADIENT
    for number in range(_MOST_STEPS):
        if not is_running.any():
            break
        move = (-length * _over_curvature(gradients, steps, scale)).where(is_running, 0)
        new_values, new_gradients = _with_gradients(objective, points + move)
        change = (new_gradients - gradients).nan_to_num(0, 0, 0)
        curvature = _dot(move, change)
        curves_upward = curvature > 1e-10
        steps.append(_Step(move, change, (1 / curvature).where(curves_upward, 0)))
        scale = (curvature / _dot(change, change)).where(curves_upward, scale)
        # In place of a line search: a step that fails is not taken, and the next is shorter. The length grows back
        # slowly, as a whole step would fail in the same way again.
        gains = values - new_values
        is_taken = gains >= 0
        longer = torch.where(curves_upward, (2 * length).clamp(max=1), 4 * length)
        length = torch.where(is_taken, longer, length / 4)
        points = (points + move).where(is_taken, points)
        values, gradients = new_values.where(is_taken, values), new_gradients.where(is_taken, gradients)
        # The first step only finds the scale.
        is_running &= (number == 0) | ~(gains.abs() < _SMALL_CHANGE)
        is_running &= gradients.abs().amax(1, keepdim=True) > _SMALL_GRADIENT
    return points


def _with_gradients(objective: Callable[[Tensor], Tensor], points: Tensor) -> tuple[Tensor, Tensor]:
    points = points.detach().requires_grad_()
    with torch.enable_grad():
        values = objective(points)
        return values.detach()[:, None], torch.autograd.grad(values.sum(), points)[0]


def _over_curvature(gradients: Tensor, steps: deque[_Step], scale: Tensor) -> Tensor:
    """Multiply the gradients by the inverse Hessians that the last steps suggest, by Nocedal's two loops."""
    direction = gradients
    parts = []
    for step in reversed(steps):
        parts.append(step.weight * _dot(step.move, direction))
        direction = direction - parts[-1] * step.change
    direction = scale * direction
    for step, part in zip(steps, reversed(parts), strict=True):
        direction = direction + (part - step.weight * _dot(step.change, direction)) * step.move
    return direction


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
