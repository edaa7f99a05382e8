"""LLPModule with a plain Trainer, as an engineer uses it."""

import itertools
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.testing import assert_close

from llp_lightning._utils import hardware
from llp_lightning.data import ProportionsDataModule
from llp_lightning.losses import CountLoss, DLLPLoss, LLPSelfCLRLoss, TVLoss
from llp_lightning.modules import BertModule, LLPModule

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]


class Watch(Callback):
    def __init__(self):
        self.rates, self.gradients, self.norms, self.modes = [], [], [], []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.rates.append(optimizer.param_groups[0]["lr"])
        self.gradients.append({name: p.grad.clone() for name, p in module.named_parameters() if p.grad is not None})
        self.modes.append(all(part.training for part in module.encoder.modules()))

    def on_train_batch_end(self, trainer, module, *_):
        self.norms.append(torch.nn.utils.get_total_norm([p.grad for p in module.parameters() if p.grad is not None]))


def trained(make_module, batch_size=3, ckpt_path=None, callbacks=(), **settings):
    torch.manual_seed(0)
    module, watch = make_module(), Watch()
    settings = {"max_epochs": 1, "logger": False, "enable_checkpointing": bool(callbacks), **settings}
    trainer = Trainer(accelerator="cpu", callbacks=[watch, *callbacks], enable_progress_bar=False, **settings)
    data = ProportionsDataModule("texts.csv", "shares.csv", batch_size=batch_size)
    trainer.fit(module, datamodule=data, ckpt_path=ckpt_path)
    return module, watch, trainer


def test_the_rate_warms_up_and_falls_batch_by_batch(encoder):
    _, watch, _ = trained(lambda: LLPModule(encoder=encoder, lr=0.8, warmup_fraction=0.2))
    assert watch.rates == pytest.approx([0, 0.4, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])


def test_fine_tuning_has_dropout_on_and_a_gradient_for_every_weight(encoder):
    module, watch, _ = trained(lambda: BertModule(encoder=encoder, max_length=32), max_epochs=2)
    assert all(watch.modes)
    assert watch.gradients[0].keys() == dict(module.named_parameters()).keys()


def test_frozen_parts_get_no_gradient(encoder):
    _, watch, _ = trained(lambda: LLPModule(encoder=encoder))
    assert set(watch.gradients[0]) == {"head.linear.weight", "head.linear.bias"}
    _, watch, _ = trained(lambda: LLPModule(encoder=encoder, finetune=True, freeze_word_embeddings=True))
    assert not any("word_embeddings" in name for name in watch.gradients[0])


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradients_are_clipped(encoder, precision):
    _, watch, _ = trained(
        lambda: LLPModule(encoder=encoder, finetune=True), gradient_clip_val=0.01, precision=precision
    )
    assert watch.norms == pytest.approx([0.01] * 10, rel=1e-3)


def test_accumulation_and_checkpointing_give_the_gradient_of_one_large_step(steady_encoder):
    def first_gradient(batch_size, accumulate, checkpointing):
        options = {"encoder": steady_encoder, "finetune": True, "activation_checkpointing": checkpointing}
        # Each batch is centred on its own mean otherwise.
        options["standardize"] = False
        module, watch, _ = trained(lambda: LLPModule(**options), batch_size, accumulate_grad_batches=accumulate)
        flags = {name: value for part in module.encoder.modules() for name, value in vars(part).items()}
        assert any(value is True for name, value in flags.items() if name.endswith("_checkpointing")) == checkpointing
        return watch.gradients[0]

    assert_close(first_gradient(2, 3, True), first_gradient(6, 1, False), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("finetune", [False, True])
def test_a_checkpoint_opens_without_pickle_and_predicts_the_same(encoder, finetune):
    module, _, trainer = trained(lambda: LLPModule(encoder=encoder, finetune=finetune, loss=TVLoss(0.5), lambda_=0.1))
    trainer.save_checkpoint("last.ckpt")
    loaded = LLPModule.load_from_checkpoint("last.ckpt", weights_only=True)
    assert (loaded.classes, loaded.loss.alpha, loaded.lambda_) == (["fresh", "rotten"], 0.5, 0.1)
    assert_close(loaded.eval()(["great film"]), module.eval()(["great film"]), atol=0.02, rtol=0)
    stored = torch.load("last.ckpt", weights_only=True)["state_dict"]
    assert any(name.startswith("encoder.") for name in stored) == finetune


@pytest.mark.parametrize("finetune", [False, True])
def test_a_resumed_run_ends_with_the_same_weights(encoder, finetune):
    def make():
        return LLPModule(encoder=encoder, finetune=finetune, dropout=0.2, lr=1e-3)

    whole, *_ = trained(make, max_epochs=3, callbacks=[ModelCheckpoint("saved", "{epoch}", save_top_k=-1)])
    resumed, watch, _ = trained(make, max_epochs=3, ckpt_path=Path("saved/epoch=0.ckpt"))
    assert len(watch.rates) == 20
    assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_the_projection_is_folded_into_the_saved_head(encoder):
    module, *_ = trained(lambda: LLPModule(encoder=encoder, loss=LLPSelfCLRLoss(), lr=0.05))
    texts = ["great film", "the plot is dull"]
    classifier = module.to_classifier()
    classifier.precision = "32-true"
    assert module.head.projection[1].weight.any()
    assert classifier.predict_proba(texts) == pytest.approx(module.eval()(texts).softmax(-1).detach().numpy(), abs=1e-5)


@pytest.mark.parametrize("recipe", [("--recipe", "select"), ("--model.loss", "CountLoss", "--trainer.max_epochs", 2)])
def test_a_frozen_encoder_takes_bags_of_1_to_100_000(lightning, encoder, recipe):
    texts = itertools.cycle(["great film"] * 3 + ["dull film"])
    lines = [f"big,{next(texts)}" for _ in range(100_000)] + ["a,great film", "b,dull film", "c,dull film"]
    Path("big.csv").write_text("film,text\n" + "\n".join(lines))
    Path("counts.csv").write_text("film,fresh,rotten\nbig,75000,25000\na,1,0\nb,0,1\nc,0,1\n")
    lightning(
        "fit", "--texts", "big.csv", "--proportions", "counts.csv", "--encoder", encoder, "--out", "model", *recipe
    )
    Path("new.txt").write_text("great film\ndull film\n")
    lightning("label", "model", "new.txt", "--out", "out.csv")
    great, dull = np.loadtxt("out.csv", delimiter=",", skiprows=1, usecols=3)
    assert great > dull


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [({"avx512_bf16": True}, "bf16-mixed"), ({"amx_bf16": True}, "bf16-mixed"), ({}, "32-true")],
)
def test_precision_follows_the_cpu(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert hardware.best_precision(torch.device("cpu")) == expected


@pytest.mark.parametrize(("generation", "expected"), [(8, "bf16-mixed"), (7, "16-mixed"), (6, "32-true")])
def test_precision_follows_the_gpu(monkeypatch, generation, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))
    assert hardware.best_precision(torch.device("cuda")) == expected


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
@pytest.mark.parametrize(
    "loss", [CountLoss(), DLLPLoss(), TVLoss(0.5), LLPSelfCLRLoss()], ids=lambda x: type(x).__name__
)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_step_never_reads_a_value_back_from_its_device(encoders, reviews, kind, loss, pooling, monkeypatch):
    """The meta device has no values, so it fails wherever a GPU would make the host wait."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    data = ProportionsDataModule("texts.csv", "shares.csv", batch_size=3)
    module = LLPModule(encoder=encoders[kind], finetune=True, loss=loss, pooling=pooling)
    module.assemble(data.classes)
    module.to("meta")
    batch = next(iter(data.train_dataloader())).to(module.device)
    (module.bag_losses(module.predict_bags(batch)) * batch.weights).sum().backward()
    assert all(parameter.grad.is_meta for parameter in module.parameters())
