from contextlib import nullcontext

import pytest
import torch

from llp_lightning._utils.hardware import best_device
from llp_lightning.models.encoders.encoder import TextEncoder
from tests.simulated_gpu import simulated_gpu


@pytest.fixture
def gpu(monkeypatch):
    """The machine's GPU, or else a simulated one. Gives the devices and types that texts have been encoded in."""
    encoded_in, encode_chunk = set(), TextEncoder.encode_chunk

    def noting(encoder, tokens):
        kind = encoder.device.type
        encoded_in.add((kind, torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32))
        return encode_chunk(encoder, tokens)

    monkeypatch.setattr(TextEncoder, "encode_chunk", noting)
    with nullcontext() if best_device().type == "cuda" else simulated_gpu():
        yield encoded_in
