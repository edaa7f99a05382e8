"""Reductions over the rows of each bag. ``bag`` holds each row's bag, from 0 to ``bag_count - 1``, in any order."""

import torch
from torch import Tensor


def bag_sum(values: Tensor, bag: Tensor, bag_count: int) -> Tensor:
    """Sum ``[N, ...]`` to ``[B, ...]``.

    >>> bag_sum(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2., 5.])
    """
    # A float32 running sum over 100,000 rows drifts by whole counts. Apple's GPUs have no float64.
    wide = values if values.device.type == "mps" else values.double()
    return wide.new_zeros((bag_count, *values.shape[1:])).index_add(0, bag, wide).to(values.dtype)


def bag_sizes(bag: Tensor, bag_count: int) -> Tensor:
    """``[B]``. Unlike ``torch.bincount``, it does not make the host wait for a GPU."""
    return bag.new_zeros(bag_count).index_add(0, bag, torch.ones_like(bag))


def bag_logsumexp(values: Tensor, bag: Tensor, bag_count: int) -> Tensor:
    """The log of each bag's sum of ``exp(values)``, from ``[N, C]`` to ``[B, C]``, without underflow."""
    peaks = values.new_full((bag_count, values.shape[1]), -torch.inf)
    peaks = peaks.scatter_reduce(0, bag[:, None].expand_as(values), values.detach(), "amax")
    return bag_sum((values - peaks[bag]).exp(), bag, bag_count).log() + peaks


def bag_grid(bag: Tensor, bag_count: int, most: int) -> Tensor:
    """Each bag's row numbers as ``[B, K]``, padded with -1. A bag of over ``most`` rows is sampled at random."""
    sizes = bag_sizes(bag, bag_count)
    # On a GPU, a bound on the largest bag costs less than waiting for its size.
    largest = int(sizes.max()) if bag.is_cpu else len(bag) - bag_count + 1
    rows = (torch.randperm if largest > most else torch.arange)(len(bag), device=bag.device)
    rows = rows[bag[rows].argsort(stable=True)]
    places = torch.arange(min(largest, most), device=bag.device)
    starts = sizes.cumsum(0) - sizes
    return rows[(starts[:, None] + places).clamp(max=len(bag) - 1)].where(places < sizes[:, None], -1)
