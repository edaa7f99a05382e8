"""From the states of a text's tokens to one vector, by the modes of sentence-transformers."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from llp_lightning._utils.hardware import to_device

Pooling = Literal["mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens", "mean_with_words"]
#: The one mode that is our own: the mean of what :func:`with_words` gives.
WITH_WORDS: Pooling = "mean_with_words"
# A word's embedding gets this length, as a multiple of its state's. From 1 to 2, it makes little difference.
_WEIGHT_OF_WORDS = 1.5


def with_words(states: Tensor, embeddings: Tensor) -> Tensor:
    """Follow each token's last state by its embedding, which says what word it is, whatever the model made of that."""
    lengths = states.norm(dim=-1, keepdim=True)
    return torch.cat([states, _WEIGHT_OF_WORDS * lengths * normalize(embeddings.float(), dim=-1)], -1)


def pool(states: Tensor, lengths: Tensor, mode: str, skipped: int = 0) -> Tensor:
    """Pool the states of all the tokens, with shape [tokens, D], into a vector for each text.

    ``lengths`` says how many tokens each text has. Its first ``skipped`` tokens do not count.

    >>> pool(torch.tensor([[1.0], [4.0], [7.0]]), torch.tensor([2, 1]), "weightedmean")
    tensor([[3.],
            [7.]])
    """
    owners = torch.repeat_interleave(lengths)
    positions = torch.arange(len(owners)) - (lengths.cumsum(0) - lengths)[owners]
    read, weights = _weights(positions, positions == lengths[owners] - 1, mode, skipped)
    totals = torch.zeros(len(lengths)).index_add(0, owners, weights)[owners]
    shares = weights / (totals.sqrt() if mode == "mean_sqrt_len_tokens" else totals.clamp(min=1))
    owners, read, shares = (to_device(tensor, states.device) for tensor in (owners, read, shares))
    if mode == "max":
        lowest = states.new_full((len(lengths), states.shape[1]), -torch.inf)
        return lowest.scatter_reduce(
            0, owners[:, None].expand_as(states), states.where(read[:, None], -torch.inf), "amax"
        )
    # A product, because index_add on a GPU sums in an order that varies from run to run.
    return ((owners == torch.arange(len(lengths), device=states.device)[:, None]) * shares) @ states


def pool_rows(states: Tensor, mode: str, skipped: int = 0) -> Tensor:
    """Do what :func:`pool` does, in a form that can be traced, for texts of one length: [texts, tokens, D]."""
    positions = torch.ones_like(states[0, :, 0]).cumsum(0) - 1
    read, weights = _weights(positions, positions == positions[-1], mode, skipped)
    if mode == "max":
        return states.masked_fill(~read[:, None], -torch.inf).max(1).values
    total = weights.sum()
    return (weights / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total.clamp(min=1))) @ states


def _weights(positions: Tensor, last: Tensor, mode: str, skipped: int) -> tuple[Tensor, Tensor]:
    """Return which tokens are read, and how much each of them counts."""
    # A text that is all prefix keeps its last token.
    read = (positions >= skipped) | last
    special = {"cls": positions == skipped, "lasttoken": last, "weightedmean": read.float() * (positions + 1)}
    return read, special.get(mode, read).float()
