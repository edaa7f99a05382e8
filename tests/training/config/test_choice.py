"""Which recipe and which values some settings get, wherever they are written."""

import json
from pathlib import Path

import pytest
import yaml
from lightning import Trainer

import llp_lightning as llp
from llp_lightning.training.config.files import flattened
from tests import samples, subclasses

pytestmark = pytest.mark.usefixtures("reviews")
GROUPS, WORDS = {"data.proportions": "shares.csv"}, {"data.keywords": "keywords.yaml"}


def resolved(lightning, *flags):
    return flattened(yaml.safe_load(lightning("fit", "--texts=texts.csv", *flags, "--print_config").out))


@pytest.mark.parametrize(
    ("settings", "recipe"),
    [
        (GROUPS | {"seed_everything": 3}, "select"),
        (GROUPS | {"model.max_length": 32, "trainer.precision": "32-true", "tf32": True}, "select"),
        (GROUPS | {"model.finetune": True, "trainer.max_epochs": 2, "model.lr": 0.001}, "select"),
        (GROUPS | {"model": "BertModule", "select.folds": 5}, "select"),
        (GROUPS | {"model.loss": None, "recipe": None, "trainer.max_epochs": None, "ckpt_path": None}, "select"),
        (WORDS | {"seed_everything": 3, "model.lr": 0.1, "trainer.max_epochs": 2}, "self_train"),
        (
            WORDS | {"data.proportions": None, "data.labels": None, "data.scale": None},
            "self_train",
        ),
        (GROUPS | {"model.loss": "TVLoss"}, "single"),
        (GROUPS | {"model": "BertModule"}, "single"),
        (GROUPS | {"trainer.max_epochs": 2}, "single"),
        (GROUPS | {"model.lambda_": 0.0}, "single"),
        (GROUPS | {"model.finetune": True, "trainer.fast_dev_run": True}, "single"),
        (WORDS | {"model.loss": "TVLoss"}, "single"),
    ],
    ids=str,
)
def test_flags_and_a_file_give_one_config(lightning, settings, recipe):
    flags = [f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()]
    Path("c.yaml").write_text(yaml.safe_dump(settings))
    by_flags, by_file = resolved(lightning, *flags), resolved(lightning, "--config=c.yaml")
    assert by_flags == by_file and by_file["recipe"] == recipe


def test_a_config_that_sets_only_a_seed_changes_nothing_else(fit, encoder):
    Path("seed.yaml").write_text("seed_everything: 3")
    fit("--config=seed.yaml", "--out=file")
    fit("--seed_everything=3", "--out=flag")
    llp.fit("texts.csv", "shares.csv", encoder=encoder, config="seed.yaml").save("python")
    assert samples.record("file")["recipe"] == "select"
    assert samples.same_weights("file", "flag") and samples.same_weights("file", "python")


def test_null_asks_for_the_recipes_own_loss_and_rate(lightning):
    config = resolved(lightning, "--keywords=k.yaml", "--model.loss=null", "--model.lr=null")
    assert (config["model.loss"], config["model.lr"]) == ("llp_lightning.losses.DLLPLoss", 2e-2)


@pytest.mark.parametrize("name", ["null", "~", "1e3", "a: b", "[x]", "true"])
def test_a_name_stays_a_name(lightning, naming_encoder, name):
    flags = ("--texts=texts.csv", "--classes", "fresh", "rotten", f"--other={name}", "--encoder", naming_encoder)
    lightning("fit", *flags, "--self_train.rounds=1", "--trainer.max_epochs=1", "--out=model")
    assert llp.TextClassifier.load("model").classes == llp.fit(config="model/config.yaml").classes
    assert llp.TextClassifier.load("model").classes == ["fresh", "rotten", name]


@pytest.mark.parametrize("header", ["film [id]", "[film]"])
def test_a_header_may_end_in_a_bracket(fit, lightning, reviews, header):
    samples.write_csv("texts.csv", [{header: row["film"], "text [raw]": row["text"]} for row in reviews])
    shares = [{header: row["film"], "fresh": row["fresh"], "rotten": row["rotten"]} for row in samples.shares(reviews)]
    samples.write_csv("shares.csv", shares)
    assert "30 groups" in fit("--group-column", header, "--text-column", "text [raw]", "--out=model").out
    assert "30 groups" in lightning("label", "model", "texts.csv", "--group-column", header, "--out=out.csv").out


@pytest.mark.parametrize("flags", [["--model=LLPModule"], ["--model=tests.subclasses.OwnHead"], ["--recipe=single"]])
def test_ratings_keep_their_loss_with_any_module(fit, reviews, flags):
    samples.write_csv("shares.csv", samples.mean_stars(reviews))
    assert "with MeanLoss" in fit("--scale", 1, 5, *flags, "--trainer.max_epochs=1").out


@pytest.mark.parametrize("recipe", [None, "self_train"])
def test_a_subclass_with_a_fixed_loss_learns_from_keywords(encoder, recipe):
    settings = {"model": subclasses.NoBias, "model.lr": 0.02}
    model = llp.fit("texts.csv", keywords=samples.write_keywords(), encoder=encoder, recipe=recipe, settings=settings)
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9


def test_python_names_a_callback_and_its_arguments(encoder):
    settings = {"trainer.callbacks.dirpath": "kept", "trainer.callbacks": "ModelCheckpoint", "trainer.max_epochs": 1}
    llp.fit("texts.csv", "shares.csv", encoder=encoder, settings=settings | {"trainer.enable_checkpointing": True})
    assert len(list(Path("kept").glob("*.ckpt"))) == 1


@pytest.mark.real_defaults
def test_the_default_fit_builds_no_trainer(fit, monkeypatch):
    made = []
    monkeypatch.setattr(
        "llp_lightning.training.runtime.trainers.Trainer", lambda **own: made.append(1) or Trainer(**own)
    )
    fit("--out=model")
    assert not made
    fit("--trainer.max_steps=1", "--data.validation_fraction=0")
    assert len(made) == 1


def test_advice_does_not_lead_to_a_recipe_that_refuses_too(fit):
    error = fit(f"--keywords={samples.write_keywords()}", "--self_train.rounds=2", code=2).err
    assert "cannot use proportions or labels. Remove it." in error
    assert "--data.seed must be 0 or more" in fit("--data.seed=-1", code=2).err
