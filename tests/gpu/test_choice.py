"""Which device is chosen, and what is said of one that cannot be used."""

import warnings
from itertools import pairwise

import pytest
import torch

import llp_lightning as llp
from llp_lightning._utils import hardware
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.modules import LLPModule
from llp_lightning.training.runtime.trainers import Trainers
from tests import samples, subclasses


@pytest.fixture
def card(monkeypatch):
    """Pretends that there is a GPU of this compute capability, and that torch is built as for CUDA 13."""

    def pretend(*capability):
        answers = {"is_available": True, "device_count": 1, "get_device_capability": capability}
        answers |= {"get_device_name": "Old GPU", "get_arch_list": ["sm_75", "sm_80", "sm_90a", "compute_120"]}
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return pretend


@pytest.mark.parametrize(
    ("capability", "kind"), [((7, 0), "cpu"), ((7, 5), "cuda"), ((8, 9), "cuda"), ((10, 0), "cpu"), ((13, 1), "cuda")]
)
def test_a_gpu_is_chosen_only_if_torch_has_kernels_for_it(card, capsys, capability, kind):
    card(*capability)
    assert hardware.best_device().type == kind
    assert ("no kernels for the Old GPU" in capsys.readouterr().err) == (kind == "cpu")


def test_a_gpu_without_kernels_is_refused_by_name(card, lightning, model):
    card(7, 0)
    refusal = lightning("label", "model", "texts.csv", "--out=o.csv", "--device=cuda", code=2).err
    assert "torch for compute capability 7.0" in refusal


@pytest.mark.parametrize("is_first_to_ask", [True, False])
def test_an_old_driver_is_named(fit, lightning, monkeypatch, is_first_to_ask):
    def is_available():
        if is_first_to_ask:
            message = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020). Please"
            warnings.warn(message, stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(not is_first_to_ask))
    told = fit("--out=model").err
    assert told.count("too old") == 1 and "Update the NVIDIA driver" in told and "The CPU is used" in told
    assert "too old" in fit("--trainer.accelerator=gpu", code=2).err
    assert "too old" in lightning("label", "model", "texts.csv", "--out=o.csv", "--device=cuda", code=2).err


@pytest.mark.cpu_only
def test_a_machine_without_a_gpu_hears_nothing_of_one(fit):
    assert "GPU" not in fit("--out=model").err


def test_longformers_padding_counts_toward_the_token_budget(encoders):
    # Its window is 8, so a text of three tokens holds eight.
    encoder, held = TextEncoder(encoders["longformer"], token_budget=32).train(), []
    encoder.transformer.embeddings.register_forward_hook(
        lambda _, __, states: held.append(states.shape[:2].numel() * states.requires_grad)
    )
    encoder(["great"] * 20)
    assert sum(held) == 32 and len(held) == 5


def test_an_apple_gpu_is_not_the_default(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.best_device().type == Trainers({"logger": False}).device.type == "cpu"


def test_a_head_of_ones_own_learns_from_keywords_in_bf16(reviews, encoder):
    settings = {"model": subclasses.OwnHead, "model.lr": 0.02, "self_train.rounds": 2}
    keywords = samples.write_keywords()
    model = llp.fit("texts.csv", keywords=keywords, encoder=encoder, precision="bf16-mixed", settings=settings)
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.85


def test_a_rejected_fine_tune_goes_back_to_its_device_before_it_encodes(fit, monkeypatch):
    events = []

    def note_calls(name):
        original = getattr(LLPModule, name)
        monkeypatch.setattr(LLPModule, name, lambda *arguments: events.append(name) or original(*arguments))

    for name in ("cpu", "to", "vectors"):
        note_calls(name)
    assert "Kept the frozen encoder" in fit("--finetune", "--model.lr=0.5", "--save_model=false").out
    # A Trainer ends by moving its module to the CPU.
    assert "cpu" in events and ("cpu", "vectors") not in pairwise(events)
