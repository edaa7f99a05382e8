"""Which device is chosen, and what must hold on a GPU. `make gpu-check` runs these."""

from itertools import pairwise

import pytest
import torch

import llp_lightning as llp
from llp_lightning import TextClassifier
from llp_lightning.common import hardware
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.learning.runtime.trainers import Trainers
from llp_lightning.modules import LLPModule
from tests import samples, subclasses

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def gpu(monkeypatch):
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
def test_a_gpu_is_chosen_only_if_torch_has_kernels_for_it(gpu, capsys, capability, kind):
    gpu(*capability)
    assert hardware.best_device().type == kind
    assert ("no kernels for the Old GPU" in capsys.readouterr().err) == (kind == "cpu")


def test_a_gpu_without_kernels_is_refused_by_name(gpu, lightning, model):
    gpu(7, 0)
    refusal = lightning("label", "model", "texts.csv", "--out=o.csv", "--device=cuda", code=2).err
    assert "torch for compute capability 7.0" in refusal


def test_longformers_padding_counts_toward_the_token_budget(encoders):
    # Its window is 8, so a text of three tokens holds eight.
    encoder, held = TextEncoder(encoders["longformer"], token_budget=32).train(), []
    encoder.transformer.embeddings.register_forward_hook(
        lambda _, __, states: held.append(states.shape[:2].numel() * states.requires_grad)
    )
    encoder(["great"] * 20)
    assert sum(held) == 32 and len(held) == 5


@needs_gpu
@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
def test_a_gpu_gives_the_vectors_of_a_cpu(encoders, kind):
    texts, encoder = [row["text"] for row in samples.reviews()], TextEncoder(encoders[kind]).eval()
    expected = encoder(texts)
    torch.testing.assert_close(encoder.cuda()(texts).cpu(), expected, atol=1e-3, rtol=1e-3)


@needs_gpu
@pytest.mark.parametrize("mode", [(), ("--finetune", "--model.lr=1e-3")], ids=["frozen", "fine-tuned"])
@pytest.mark.parametrize("supervision", ["--proportions=shares.csv", "--keywords=keywords.yaml"])
def test_the_a100_config_trains_a_model_that_runs_on_a_cpu(lightning, reviews, encoder, supervision, mode):
    samples.write_keywords()
    recipe = "select" if "proportions" in supervision else "self_train"
    a100 = samples.REPOSITORY / "experiments/a100.yaml"
    lightning(
        "fit",
        "--texts=texts.csv",
        supervision,
        "--encoder",
        encoder,
        "--config",
        a100,
        "--recipe",
        recipe,
        *mode,
        "--out=model",
    )
    assert samples.accuracy(TextClassifier.load("model", "cpu"), samples.reviews(seed=1)) > 0.9


def test_an_apple_gpu_is_not_the_default(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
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

    for name in ("cpu", "to", "cache_vectors"):
        note_calls(name)
    assert "Kept the frozen encoder" in fit("--finetune", "--model.lr=0.5", "--save_model=false").out
    # A Trainer ends by moving its module to the CPU.
    assert "cpu" in events and ("cpu", "cache_vectors") not in pairwise(events)
