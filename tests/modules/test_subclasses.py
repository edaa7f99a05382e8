"""What is scored is what is saved, or the user is told before training why it cannot be."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from lightning import Trainer

import llp_lightning as llp
from llp_lightning.cli.shortcuts import overridden
from llp_lightning.data import ProportionsDataModule
from llp_lightning.losses import PredictedBags
from llp_lightning.modules import LLPModule
from tests import samples, subclasses

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]
# A third of the labels is wrong, so that a score of 1 cannot hide a difference.
TEST = [row | {"label": "fresh"} if n % 3 == 0 else row for n, row in enumerate(samples.reviews(seed=1))]
TEXTS = [row["text"] for row in TEST[:20]]
SINGLE = ("--recipe=single", "--trainer.max_epochs=4", "--data.batch_size=4", "--model.lr=0.02")


def trained(module, **settings):
    torch.manual_seed(0)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
    trainer = Trainer(**{"max_epochs": 2, "enable_model_summary": False, **quiet, **settings})
    trainer.fit(module, datamodule=ProportionsDataModule("texts.csv", "shares.csv", batch_size=5))
    return module


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("OwnEmbed", ("--model.shift=3", "--select.strengths=[1]")),
        ("OwnEmbed", overridden(SINGLE, ["--finetune", "--model.lr=3e-3"])),
        ("OwnForward", SINGLE),
        ("OwnHead", SINGLE),
        ("OwnLastLayer", (*SINGLE, "--model.lambda_=0.01")),
        ("OwnLayer", SINGLE),
        ("Hooked", SINGLE),
    ],
    ids=lambda value: value if isinstance(value, str) else value[-1],
)
def test_the_folder_scores_what_fit_scored(fit, lightning, name, flags):
    samples.write_csv("test.csv", TEST)
    fit(f"--model=tests.subclasses.{name}", *flags, "--data.test_texts=test.csv", "--out=model")
    scored = samples.record("model")["metrics"]["test_accuracy"]
    model = llp.TextClassifier.load("model")
    assert samples.accuracy(model, TEST) == pytest.approx(scored)
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9
    assert lightning("test", "--ckpt_path=model", "--texts=test.csv").json["test_accuracy"] == pytest.approx(scored)


def test_self_training_keeps_a_head_of_ones_own(encoder):
    settings = {"model": subclasses.OwnHead, "model.lr": 0.02, "self_train.rounds": 1}
    llp.fit("texts.csv", keywords=samples.write_keywords(), encoder=encoder, settings=settings).save("model")
    model = llp.TextClassifier.load("model")
    assert isinstance(model.head, torch.nn.Sequential)
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9


@pytest.mark.parametrize(
    ("name", "part"), [("OwnForward", "forward"), ("OwnHead", "head"), ("OwnLastLayer", "head"), ("Hooked", "forward")]
)
def test_select_refuses_what_it_cannot_fit_before_it_encodes(fit, name, part):
    assert (
        f"without {name}.{part}. Pass --recipe single"
        in fit("--recipe=select", f"--model=tests.subclasses.{name}", code=2).err
    )
    assert not Path("cache").exists()


def test_select_says_what_it_leaves_untrained(fit):
    assert "without OwnLayer's narrow" in fit("--model=tests.subclasses.OwnLayer", "--select.strengths=[1]").err


@pytest.mark.parametrize(
    ("name", "flags", "idle"),
    [
        ("OwnHead", ["--model.lambda_=0.1"], "--model.lambda_"),
        ("OwnHead", ["--model.loss=LLPSelfCLRLoss"], "LLPSelfCLRLoss's term on the embeddings"),
        ("OwnHead", ["--model.lambda_=0.1", "--finetune"], "--model.standardize"),
        ("OwnHead", ["--model.lambda_=0.1", "--finetune", "--model.standardize=false"], None),
        ("OwnLayer", ["--model.lambda_=0.1"], None),
    ],
)
def test_a_term_that_can_train_nothing_is_named_once(fit, name, flags, idle):
    told = fit(
        f"--model=tests.subclasses.{name}",
        *overridden(SINGLE, ["--trainer.max_epochs=2"]),
        *flags,
        "--save_model=false",
    ).err
    assert re.findall(r"Warning: (.*) has no effect", told) == ([idle] if idle else [])


def test_what_a_folder_would_lose_is_refused_before_training(fit):
    message = fit("--model=tests.subclasses.Forgetful", *SINGLE, code=2).err
    assert "parameters or buffers" in message and "--save_model false" in message
    assert not Path("cache").exists()
    assert "Trained a head" in fit("--model=tests.subclasses.Forgetful", *SINGLE, "--save_model=false").out


@pytest.mark.parametrize(("name", "message"), [("Shallow", "has changed its encoder"), ("Late", "predicts otherwise")])
def test_changes_that_no_override_shows_are_refused_before_the_first_step(fit, monkeypatch, name, message):
    monkeypatch.setattr(LLPModule, "training_step", lambda *_: pytest.fail("trained"))
    assert message in fit(f"--model=tests.subclasses.{name}", *SINGLE, code=2).err


def test_a_class_in_a_script_is_saved_with_a_warning(encoder, monkeypatch, capsys):
    own = type("Own", (subclasses.OwnForward,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Own", own, raising=False)
    own(encoder=encoder, classes=["a", "b"]).to_classifier().save("model")
    assert "no other program can open the folder" in capsys.readouterr().err
    assert type(llp.TextClassifier.load("model").model) is own


def test_a_class_that_cannot_be_imported_predicts_is_warned_of_and_is_never_saved_wrong(encoder, capsys):
    class Local(subclasses.OwnEmbed):
        def training_step(self, batch, batch_idx):
            assert self.global_step or "not saved as a folder" in capsys.readouterr().err
            return super().training_step(batch, batch_idx)

    module = trained(Local(encoder=encoder)).eval()
    model = module.to_classifier()
    model.precision = "32-true"
    assert model.predict_proba(TEXTS) == pytest.approx(module(TEXTS).softmax(-1).detach().numpy(), abs=1e-5)
    with pytest.raises(llp.InputError, match="not inside a function"):
        model.save("model")
    assert not Path("model").exists()


def test_a_folder_never_runs_a_class_that_it_brings_along(lightning, encoder):
    subclasses.OwnEmbed(encoder=encoder, classes=["a", "b"]).to_classifier().save("model")
    description = json.loads(Path("model/model.json").read_text())
    assert (description["format_version"], description["module"]["class_path"]) == (3, "tests.subclasses.OwnEmbed")
    Path("model/brought.py").write_text("open('ran', 'w')")
    for path, message in (("model.brought.Own", "lies in the folder itself"), ("gone.Own", "Cannot import gone.Own")):
        Path("model/model.json").write_text(json.dumps(description | {"module": {"class_path": path}}))
        assert message in lightning("label", "model", "texts.csv", "--out=out.csv", code=2).err
    assert not Path("ran").exists()


def test_a_subclass_that_changes_only_its_training_saves_a_plain_folder(encoder):
    calls = set()

    class Hooked(LLPModule):
        def predict_bags(self, batch):
            bags = super().predict_bags(batch)
            calls.add("predict_bags")
            return PredictedBags(-bags.logits, bags.bag, bags.counts)

        def bag_losses(self, bags):
            calls.add("bag_losses")
            return super().bag_losses(bags)

        def configure_optimizers(self):
            calls.add("configure_optimizers")
            return torch.optim.Adam(self.head.parameters(), 0.05)

    module = trained(Hooked(encoder=encoder))
    module.to_classifier().save("model")
    assert calls == {"predict_bags", "bag_losses", "configure_optimizers"}
    assert json.loads(Path("model/model.json").read_text())["module"] is None
    # It has learnt the classes the wrong way round, and validation says so.
    assert samples.accuracy(llp.TextClassifier.load("model"), samples.reviews(seed=1)) < 0.1
    assert module.trainer.validate(module, module.trainer.datamodule, verbose=False)[0]["val_share_error"] > 0.25


def test_probe_step_decides_what_lops_keeps(encoder):
    settings = {"model": subclasses.EvenRows, "self_train.rounds": 1, "self_train.selector.tau": 0.3}
    llp.fit("texts.csv", keywords=samples.write_keywords(), encoder=encoder, settings=settings).save("model")
    assert {int(r["row"]) % 2 for r in samples.read_csv("model/pseudo_labels.csv") if r["fate"] == "kept"} == {0}


@pytest.mark.parametrize("kind", [LLPModule, subclasses.OwnEmbed])
def test_a_classifier_and_its_module_leave_each_other_alone(encoder, kind):
    module = trained(kind(encoder=encoder, finetune=True, lr=1e-2), max_epochs=1)
    model = module.to_classifier()
    before = model.predict_proba(TEXTS)
    assert all(part.training for part in module.encoder.modules())
    trained(module, max_epochs=1)
    assert (model.predict_proba(TEXTS) == before).all()
    assert abs(module.to_classifier().predict_proba(TEXTS) - before).max() > 0.01


def test_a_module_builds_itself_when_it_is_called(encoder):
    assert LLPModule(encoder=encoder, classes=[0, 1, 2])(TEXTS).shape == (20, 3)
    assert LLPModule(encoder=encoder, classes=["a", "b"]).embed(TEXTS).shape == (20, 32)
    with pytest.raises(llp.InputError, match=r"no classes to learn. Pass `classes`"):
        LLPModule(encoder=encoder)(TEXTS)


@pytest.mark.parametrize(("kind", "arguments"), [(subclasses.OwnEmbed, [2]), (subclasses.NoBias, [])])
def test_a_checkpoint_and_a_copy_of_the_folder_keep_the_override(encoder, kind, arguments):
    module = trained(kind(*arguments, encoder=shutil.copytree(encoder, "encoder")))
    assert type(module.to_classifier().model) is kind
    module.trainer.save_checkpoint("last.ckpt")
    kind.load_from_checkpoint("last.ckpt").to_classifier().save("model")
    shutil.rmtree("encoder")
    llp.TextClassifier.load("model").save("copy")
    found = llp.TextClassifier.load("copy", "cpu", "32-true").predict_proba(TEXTS)
    assert found == pytest.approx(module.eval()(TEXTS).softmax(-1).detach().numpy(), abs=1e-5)
