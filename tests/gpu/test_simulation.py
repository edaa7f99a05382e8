"""The simulated GPU fails where CUDA does, and so the tests on it can fail."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.simulated_gpu import simulated_gpu

MISTAKES = {
    "sum": lambda ours: ours + torch.ones(3),
    "layer": lambda ours: torch.nn.Linear(3, 1)(ours),
    "stack": lambda ours: torch.stack([ours[0], torch.tensor(1.0)]),
    "numpy": lambda ours: ours[1:].detach().numpy(),
    "index": lambda ours: torch.ones(3)[ours.long()],
    "generator": lambda ours: torch.rand(3, device=ours.device, generator=torch.Generator()),
    "thread": lambda ours: ThreadPoolExecutor(1).submit(lambda: ours @ torch.ones(3)).result(),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_of_devices_is_an_error(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        MISTAKES[mistake](torch.ones(3).cuda())


def test_tensors_stay_where_they_were_put(gpu):
    with torch.device("cuda"):
        layer = torch.nn.Linear(3, 2)
    with torch.autocast("cuda", torch.bfloat16):
        logits = layer(torch.ones(3, device="cuda") * torch.tensor(2.0))
    logits[torch.tensor([0])].sum().backward()
    assert logits.dtype == torch.bfloat16 and layer.weight.grad.is_cuda
    assert layer.weight.grad.cpu().numpy().tolist() == [[2, 2, 2], [0, 0, 0]]
    torch.save(logits, file := io.BytesIO())
    places = [torch.load(io.BytesIO(file.getvalue()), map_location=place).device.type for place in (None, "cpu")]
    assert places == ["cuda", "cpu"] and not layer.cpu().weight.is_cuda


@pytest.mark.cpu_only
def test_it_leaves_no_trace():
    with simulated_gpu() as work:
        torch.ones(2, device="cuda").exp()
    assert work["exp"] == 1 and not torch.cuda.is_available() and torch.Generator is torch._C.Generator
