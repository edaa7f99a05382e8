"""What fine-tuning does by default, and what a researcher can change about it."""

import math
import sys
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
from lightning import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

import llp_lightning as llp
from llp_lightning import InputError, TextClassifier
from llp_lightning.losses import CountLoss, PredictedBags
from llp_lightning.modules import LLPModule
from tests import samples
from tests.modules.test_llp import trained
from tests.modules.test_plain_trainer import TEXTS, ByHand, changed_layers

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture
def faint_encoder(steady_encoder):
    """Like RoBERTa, it gives vectors that hardly differ beside their shared mean."""
    model = AutoModel.from_pretrained(steady_encoder)
    norm = model.encoder.layer[-1].output.LayerNorm
    norm.weight.data *= 0.01
    norm.bias.data += 2
    model.save_pretrained("faint")
    AutoTokenizer.from_pretrained(steady_encoder).save_pretrained("faint")
    return "faint"


def tuned(encoder, **options):
    return lambda: LLPModule(encoder=encoder, finetune=True, **options)


def test_an_encoder_whose_vectors_hardly_differ_learns_by_default_and_not_as_in_the_paper(faint_encoder, reviews):
    def accuracy(**options):
        module, *_ = trained(tuned(faint_encoder, **options), batch_size=None, max_epochs=6)
        return samples.accuracy(module.to_classifier(), reviews)

    assert accuracy() > 0.9 > 0.7 > accuracy(standardize=False, head_lr=None)


def test_a_step_has_four_bags_and_the_head_starts_at_the_shares(encoder, reviews):
    module, watch, _ = trained(tuned(encoder, lr=1e-9, head_lr=1e-9), batch_size=None)
    assert len(watch.rates) == math.ceil(30 / 4)
    share = np.mean([row["label"] == "fresh" for row in reviews])
    assert module.head.linear.bias.softmax(0)[0].item() == pytest.approx(share, abs=0.005)


def test_the_saved_centre_is_that_of_the_trained_encoder_and_no_label_depends_on_its_batch(encoder, reviews):
    module, *_ = trained(tuned(encoder, lr=0.01))
    texts = [row["text"] for row in reviews]
    assert_close(module.head.center, module.eval().embed(texts).mean(0), atol=1e-4, rtol=0)
    assert_close(module(texts[:1]), module(texts)[:1], atol=1e-4, rtol=0)


class CountsWhatItPredicts(LLPModule):
    predicted = 0

    def forward(self, texts):
        self.predicted += 0 if self.training else len(texts)
        return super().forward(texts)


def test_the_centre_is_measured_once_an_epoch_and_not_again_while_the_weights_stay(encoder, reviews):
    module = CountsWhatItPredicts(encoder=encoder, finetune=True)
    module.if_unsaveable = None
    saving = ModelCheckpoint("saved", save_last=True)
    trained(lambda: module, callbacks=[saving], max_epochs=2, limit_val_batches=0)
    assert module.predicted == 2 * len(reviews)


def test_the_centre_does_not_follow_the_order_of_the_rows(encoder):
    rows = sorted(samples.reviews(films=256, per_film=4), key=lambda row: (row["film"], row["label"]))
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("shares.csv", samples.shares(rows))
    module, *_ = trained(tuned(encoder, lr=1e-3), batch_size=8)
    vectors = module.eval().embed([row["text"] for row in rows])
    spread = (vectors - vectors.mean(0)).norm(dim=1).mean()
    assert (module.head.center - vectors.mean(0)).norm() < 0.15 * spread


class OwnBags(LLPModule):
    def predict_bags(self, batch):
        return PredictedBags(self(batch.texts), batch.bag, batch.counts)


class PastTheHead(LLPModule):
    def forward(self, texts):
        return self.head.logits(self.head.features(self.embed(texts)))


def test_a_subclass_with_its_own_bags_is_centred_too(faint_encoder, reviews):
    module, *_ = trained(lambda: OwnBags(encoder=faint_encoder, finetune=True), batch_size=None, max_epochs=6)
    assert samples.accuracy(module.to_classifier(), reviews) > 0.9


def test_a_subclass_that_never_calls_its_head_keeps_the_centre_that_it_learnt_with(encoder):
    module, *_ = trained(lambda: PastTheHead(encoder=encoder, finetune=True), max_epochs=2)
    assert not module.head.center.any()


def test_a_run_that_resumes_within_an_epoch_goes_on_centring(encoder, reviews):
    saving = ModelCheckpoint("saved", "{step}", every_n_train_steps=4, save_top_k=-1)
    trained(tuned(encoder, lr=0.01), callbacks=[saving])
    module, *_ = trained(tuned(encoder, lr=0.01), ckpt_path="saved/step=4.ckpt")
    assert_close(module.head.center, module.eval().embed([row["text"] for row in reviews]).mean(0), atol=1e-4, rtol=0)


def test_one_bag_a_step_still_learns(encoder, reviews):
    module, *_ = trained(tuned(encoder, lr=1e-3), batch_size=1, max_epochs=4)
    assert samples.accuracy(module.to_classifier(), reviews) > 0.9


def test_two_passes_give_the_gradient_of_one(steady_encoder):
    gradients = [trained(tuned(steady_encoder, token_budget=budget))[1].gradients[0] for budget in (32, 4096)]
    assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_each_layer_and_the_head_have_their_own_rate(encoder):
    module, _, trainer = trained(tuned(encoder, lr=0.01, head_lr=0.3, layer_decay=0.5))
    rates = {weight: group["initial_lr"] for group in trainer.optimizers[0].param_groups for weight in group["params"]}
    transformer = module.encoder.transformer
    parts = [transformer.embeddings, *transformer.encoder.layer, module.head]
    assert [{rates[weight] for weight in part.parameters()} for part in parts] == [{0.0025}, {0.005}, {0.01}, {0.3}]


def test_the_cosine_schedule(encoder):
    _, watch, _ = trained(tuned(encoder, lr=0.1, schedule="cosine", warmup_fraction=0.2))
    assert watch.rates == pytest.approx([0, 0.05, *(0.05 + 0.05 * math.cos(math.pi * n / 8) for n in range(8))])


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
@pytest.mark.parametrize("rank", [0, 2])
def test_the_lowest_layers_stay_frozen(encoders, kind, rank):
    module, *_ = trained(tuned(encoders[kind], lr=0.01, frozen_layers=1, lora_rank=rank))
    (changed,) = changed_layers(module.to_classifier(), encoders[kind])
    assert changed.endswith("layer.1")


class WithPeft(LLPModule):
    def configure_model(self):
        if not self.is_built:
            super().configure_model()
            config = peft.LoraConfig(r=2, target_modules=["query", "value"])
            self.encoder.transformer = peft.get_peft_model(self.encoder.transformer, config)


@pytest.mark.parametrize(("kind", "options"), [(LLPModule, {"lora_rank": 2}), (WithPeft, {})])
def test_lora_trains_only_adapters_and_is_saved_merged(encoder, monkeypatch, kind, options):
    module, watch, trainer = trained(lambda: kind(encoder=encoder, finetune=True, lr=0.003, **options), max_epochs=2)
    assert all("lora_" in name or name.startswith("head.") for name in watch.gradients[0])
    expected = module.eval().class_probabilities(TEXTS).detach().numpy()
    trainer.save_checkpoint("last.ckpt")
    assert TextClassifier.load("last.ckpt", "cpu", "32-true").predict_proba(TEXTS) == pytest.approx(expected, abs=1e-4)
    module.to_classifier().save("model")
    monkeypatch.setitem(sys.modules, "peft", None)
    saved = TextClassifier.load("model", "cpu", "32-true")
    assert saved.predict_proba(TEXTS) == pytest.approx(expected, abs=1e-4)
    assert changed_layers(saved, encoder) == {"transformer.encoder.layer.0", "transformer.encoder.layer.1"}


@pytest.mark.real_defaults
@pytest.mark.parametrize("evidence", [{"proportions": "shares.csv"}, {"keywords": samples.WORDS}])
def test_the_usual_recipes_take_lora(encoder, reviews, evidence):
    settings = {"model.lora_rank": 2, "model.lr": 1e-3, "trainer.max_epochs": 2}
    settings |= {"self_train.rounds": 1, "trainer.max_epochs": 8} if "keywords" in evidence else {}
    llp.fit("texts.csv", **evidence, encoder=encoder, finetune=True, settings=settings).save("model")
    assert samples.accuracy(TextClassifier.load("model"), reviews) > 0.9


def test_a_lora_run_resumes(encoder):
    make = tuned(encoder, lr=1e-3, lora_rank=2, layer_decay=0.8)
    whole, *_ = trained(make, max_epochs=2, callbacks=[ModelCheckpoint("saved", "{epoch}", save_top_k=-1)])
    resumed, *_ = trained(make, max_epochs=2, ckpt_path="saved/epoch=0.ckpt")
    assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)
    with pytest.raises(InputError, match="not be turned on or off"):
        trained(tuned(encoder, lora_rank=2), max_epochs=2, ckpt_path="saved/epoch=0.ckpt")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model.lora_rank=2"], "--model.lora_rank needs --finetune"),
        (["--model.layer_decay=0.5"], "--model.layer_decay needs --finetune"),
        (["--model.head_lr=0.5"], "--model.head_lr needs --finetune"),
        (["--finetune", "--model.layer_decay=0"], "above 0 and at most 1"),
        (["--finetune", "--model.frozen_layers=2"], "has 2 layers"),
        (["--finetune", "--recipe=select", "--model.standardize=false"], "no effect in the recipe 'select'"),
        (["--finetune", "--recipe=single", "--model.lora_rank=2"], "pip install peft"),
    ],
)
def test_what_cannot_work_is_refused(fit, monkeypatch, flags, message):
    monkeypatch.setitem(sys.modules, "peft", None)
    assert message in fit(*flags, code=2).err


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_run_that_learns_nothing_says_so_in_its_first_epoch(fit, is_shuffled):
    rows = samples.reviews(films=200, per_film=4)
    shares = samples.shares(rows)
    films = np.random.default_rng(0).permutation(200) if is_shuffled else range(200)
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv(
        "shares.csv", [shares[other] | {"film": own["film"]} for own, other in zip(shares, films, strict=True)]
    )
    result = fit("--finetune", "--recipe=single", "--trainer.max_epochs=2", "--model.lr=1e-3")
    assert result.err.count("has learnt nothing yet") == is_shuffled


class Spoil(Callback):
    """Turns the model upside down in the last epoch."""

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 3:
            module.head.linear.weight.data *= -1


@pytest.mark.parametrize("mode", [(), ("--finetune", "--model.lr=1e-3")], ids=["frozen", "fine-tuned"])
def test_the_folder_holds_the_best_epoch_and_a_checkpoint_labels_and_exports(fit, lightning, reviews, mode):
    Path("c.yaml").write_text(
        f"trainer: {{max_epochs: 4, callbacks: [{{class_path: {__name__}.Spoil}}, "
        "{class_path: ModelCheckpoint, init_args: {monitor: val_bag_brier, dirpath: saved, filename: best}}]}"
    )
    result = fit("--config=c.yaml", "--recipe=single", "--data.validation_fraction=0.2", *mode, "--out=model")
    metrics = samples.record("model")["metrics"]
    (kept,) = (state for state in torch.load("saved/best.ckpt")["callbacks"].values() if "best_model_score" in state)
    assert "which had the best val_bag_brier" in result.out and metrics["best_epoch"] < 3
    assert metrics["val_bag_brier"] == pytest.approx(kept["best_model_score"].item(), rel=1e-4)
    assert samples.accuracy(TextClassifier.load("model"), reviews) > 0.9
    for number, source in enumerate(("model", "saved/best.ckpt")):
        lightning("label", source, "texts.csv", f"--out={number}.csv")
        lightning("export", source, f"--out=export{number}")
    assert samples.read_csv("0.csv") == samples.read_csv("1.csv")
    assert Path("export0/classes.json").read_text() == Path("export1/classes.json").read_text()
    assert "does not exist" in lightning("label", "gone.ckpt", "texts.csv", "--out=2.csv", code=2).err


def test_the_best_epoch_may_lie_before_a_resume_and_before_an_unfreezing(fit, reviews):
    Path("c.yaml").write_text(
        f"trainer: {{callbacks: [{{class_path: {__name__}.Spoil}}, {{class_path: {ByHand.__module__}.ByHand}}, "
        "{class_path: ModelCheckpoint, init_args: {monitor: val_bag_brier}}]}"
    )
    flags = ("--config=c.yaml", "--recipe=single", "--data.validation_fraction=0.2", "--model.weight_decay=0.01")
    fit(*flags, "--trainer.max_epochs=1")
    (first,) = Path("lightning_logs").rglob("*.ckpt")
    # At this rate, every later epoch is worse.
    fit(*flags, "--trainer.max_epochs=2", "--model.lr=5", "--ckpt_path", first, "--out=model")
    assert samples.record("model")["metrics"]["best_epoch"] == 0
    assert samples.same_weights("model", "lightning_logs/version_0/model")


class Remembering(CountLoss):
    seen = None

    def forward(self, bags):
        for bag in range(len(bags)):
            self.seen.add(tuple(sorted(bags.rows[bags.bag == bag].tolist())))
        return super().forward(bags)


@pytest.mark.parametrize("recipe", ["single", "select"])
def test_a_loss_knows_each_text_by_one_number(encoder, monkeypatch, recipe):
    monkeypatch.setattr(Remembering, "seen", set())
    llp.fit("texts.csv", "shares.csv", encoder=encoder, loss=Remembering(), recipe=recipe)
    assert Remembering.seen == {tuple(range(start, start + 8)) for start in range(0, 240, 8)}


@pytest.mark.parametrize(
    "flags",
    [
        ["--proportions=shares.csv"],
        ["--proportions=shares.csv", "--finetune", "--trainer.max_epochs=1"],
        ["--proportions=shares.csv", "--finetune", "--model.loss=TVLoss", "--model.lambda_=0.01", "--model.lr=1e-3"],
        ["--keywords=keywords.yaml"],
        [
            "--keywords=keywords.yaml",
            "--finetune",
            "--model.lr=1e-3",
            "--self_train.rounds=1",
            "--trainer.max_epochs=8",
        ],
    ],
    ids=" ".join,
)
def test_the_main_paths_learn_under_bf16(lightning, encoder, reviews, flags):
    samples.write_keywords()
    common = ("--texts=texts.csv", "--encoder", encoder, "--trainer.precision=bf16-mixed", "--out=model")
    lightning("fit", *common, *flags)
    assert samples.accuracy(TextClassifier.load("model", precision="bf16-mixed"), reviews) > 0.9
