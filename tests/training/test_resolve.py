"""The command and Python resolve their options alike, and each is answered in its own words."""

import logging
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from lightning import Trainer

import llp_lightning as llp
from llp_lightning.data import ProportionsDataModule
from llp_lightning.losses import DLLPLoss
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import Stability
from tests import samples

pytestmark = pytest.mark.usefixtures("reviews")
ONE_STEP = {"trainer.max_steps": 1}
KEYWORDS = {"fresh": ["great"], "rotten": ["dull"]}


def test_a_recipe_a_selector_and_a_pooling_give_the_commands_model(lightning, encoder):
    options = {"recipe": "self_train", "selector": Stability(tau=0.7), "pooling": "max", "loss": DLLPLoss(), "seed": 2}
    settings = {"self_train.rounds": 1, "trainer.max_epochs": 1}
    llp.fit("texts.csv", keywords=samples.write_keywords(), encoder=encoder, settings=settings, **options).save(
        "python"
    )
    flags = ["--self_train.selector=Stability", "--self_train.selector.tau=0.7", "--model.pooling=max"]
    flags += ["--seed_everything=2", *(f"--{key}={value}" for key, value in settings.items())]
    lightning("fit", "--texts=texts.csv", "--keywords=keywords.yaml", "--encoder", encoder, *flags, "--out=command")
    llp.fit(config="python/config.yaml").save("config")
    assert samples.same_weights("python", "command") and samples.same_weights("python", "config")
    assert "Stability kept" in samples.details("python")
    assert llp.TextClassifier.load("python").encoder.settings["pooling"] == "max"


def test_fine_tuning_from_python_gives_the_commands_model(fit, encoder):
    settings = {"select.strengths": [300], "model.lr": 3e-3, "trainer.max_epochs": 3}
    llp.fit("texts.csv", "shares.csv", encoder=encoder, finetune=True, settings=settings).save("python")
    assert "Kept the fine-tuned" in fit("--finetune", *(f"--{k}={v}" for k, v in settings.items()), "--out=command").out
    assert samples.same_weights("python", "command")


def test_a_switch_to_single_says_why_and_how_to_undo_it(fit, encoder, capsys):
    model = llp.fit("texts.csv", keywords=KEYWORDS, encoder=encoder, loss=DLLPLoss(), settings=ONE_STEP)
    assert model.record["recipe"] == "single"
    said = capsys.readouterr().err
    assert "'single', because of `loss`" in said and "skips LOPS; for the usual recipe, add recipe='self_train'" in said
    Path("overlay.yaml").write_text("trainer: {max_steps: 1}")
    said = fit("--config=overlay.yaml").err
    assert "'single', because of --trainer.max_steps" in said and "add --recipe select" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"selector": "LOPS"}, "^`selector` has no effect in the recipe 'select'.*belongs to 'self_train'"),
        ({"selector": Stability()}, "^`selector` has no effect"),
        ({"selector": 3}, "^selector must be a Selector"),
        ({"recipe": "self_train"}, "needs `keywords`"),
        ({"recipe": "other"}, "no recipe 'other'"),
        ({"text_column": "${body}"}, r"no column '\$\{body\}'. Set `text_column` to"),
        ({"group_column": "null"}, "no column 'null'. Set `group_column` to"),
        ({"classes": "fresh"}, "^`classes` must be a list"),
        ({"proportions": None}, "nothing to learn from. Pass `proportions`, `classes`"),
        (
            {"proportions": None, "keywords": KEYWORDS, "group_column": "a"},
            "`group_column` says how to read `proportions`",
        ),
        (
            {"recipe": "select", "settings": {"model.lr": 0.1}},
            r"^settings\['model.lr'\] has no effect.*finetune=True or recipe='single'",
        ),
        ({"settings": {"model.lr": -1}, "recipe": "single"}, r"^settings\['model.lr'\] must be above 0"),
        ({"settings": {"model.lr": object()}}, "is a object"),
        ({"loss": DLLPLoss(), "settings": {"model.loss.alpha": 2}}, "cannot change a loss that is an object"),
        ({"pooling": "sum"}, "pooling"),
    ],
)
def test_python_is_told_of_arguments_and_never_of_flags(encoder, arguments, message):
    with pytest.raises(llp.InputError, match=message) as error:
        llp.fit("texts.csv", **{"proportions": "shares.csv", "encoder": encoder, **arguments})
    assert "--" not in str(error.value)


def test_a_table_that_is_an_object_stays_out_of_the_config(encoder):
    model = llp.fit(Path("texts.csv"), keywords=KEYWORDS, encoder=encoder, recipe="single", settings=ONE_STEP)
    data = yaml.safe_load(model.attachments["config.yaml"])["data"]["init_args"]
    assert (data["texts"], data["keywords"]) == ("texts.csv", None)


def process_state():
    generators = (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate())
    ours = {name: value for name, value in os.environ.items() if name.startswith(("PL_", "JSONARG", "CUBLAS"))}
    return generators, ours, torch.get_float32_matmul_precision(), torch.get_deterministic_debug_mode(), list(sys.path)


def test_a_fit_leaves_the_process_as_it_was(fit, encoder, monkeypatch):
    monkeypatch.delenv("PL_GLOBAL_SEED")
    before = process_state()
    settings = {"tf32": True, "trainer.deterministic": True, "self_train.rounds": 1, **ONE_STEP}
    llp.fit("texts.csv", keywords=KEYWORDS, encoder=encoder, seed=2**40, settings=settings)
    fit("--recipe=single", "--trainer.max_steps=1", "--seed_everything=5")
    assert process_state() == before


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_plain_trainer_keeps_the_callers_seed(encoder):
    module = LLPModule(encoder=encoder, classes=["fresh", "rotten"], finetune=True)
    module.configure_model()
    torch.manual_seed(7)
    before = torch.get_rng_state()
    trainer = Trainer(max_epochs=2, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(module, datamodule=ProportionsDataModule("texts.csv", "shares.csv", batch_size=15))
    assert torch.equal(torch.get_rng_state(), before)


def test_notes_show_once_reach_a_handler_and_can_be_turned_off(capsys, caplog, monkeypatch):
    def read():
        assert ProportionsDataModule("texts.csv", "shares.csv").classes
        return capsys.readouterr().err.count("240 texts in column")

    logger = logging.getLogger("llp_lightning")
    assert (read(), caplog.text.count("240 texts in column")) == (1, 1)
    monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(sys.stderr)])
    assert read() == 1
    monkeypatch.setattr(logger, "level", logging.WARNING)
    assert read() == 0


def test_the_estimator_needs_no_lightning_and_reading_sets_no_global_state():
    script = """
import csv, logging, sys
limit = csv.field_size_limit()
import llp_lightning as llp
llp.BagClassifier([1]).fit([[0], [1]] * 120, [f"film {n // 8}" for n in range(240)], "shares.csv").predict([[1]])
logger = logging.getLogger("llp_lightning")
print({"lightning", "transformers"} & set(sys.modules), logger.handlers, logger.level, csv.field_size_limit() == limit)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "set() [] 0 True\n"
