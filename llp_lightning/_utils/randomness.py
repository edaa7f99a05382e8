"""Random numbers from a seed of our own, without disturbing the caller's."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import torch
from torch import Tensor

#: The state of the CPU's generator, and of one device's.
RandomState = dict[torch.device, Tensor]


class Stream(IntEnum):
    """Each random choice of a fit has a generator of its own, so that no choice shifts another."""

    HOLD_OUT = 0
    ORDER = 1
    DRAW = 2
    SUBSET = 3
    FOLDS = 4
    ROUND = 5
    NEIGHBOUR = 6
    SAMPLE = 7
    UNLABELLED = 8
    NOISE = 9


def random_state(device: torch.device) -> RandomState:
    state = {torch.device("cpu"): torch.get_rng_state()}
    if device.type != "cpu":
        state[device] = torch.get_device_module(device).get_rng_state(device)
    return state


def seeded_state(seed: int, device: torch.device) -> RandomState:
    return {place: torch.Generator(place).manual_seed(seed).get_state() for place in (torch.device("cpu"), device)}


def swap_state(state: RandomState) -> RandomState:
    """Go on from ``state``. Returns the one that it replaces."""
    replaced = random_state(list(state)[-1])
    for device, values in state.items():
        if device.type == "cpu":
            torch.set_rng_state(values)
        else:
            torch.get_device_module(device).set_rng_state(values, device)
    return replaced


@contextmanager
def drawing_from(state: RandomState) -> Iterator[None]:
    outer = swap_state(state)
    try:
        yield
    finally:
        swap_state(outer)
