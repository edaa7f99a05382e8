import gc
import json
import os
import shutil
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import HealthCheck, settings

import llp_lightning as llp
from llp_lightning._utils.hardware import best_device
from llp_lightning.cli import main
from llp_lightning.cli.shortcuts import overridden
from llp_lightning.models.encoders.known_models import DEFAULT_TEACHER
from llp_lightning.models.teachers.entailment import entailment_log_odds
from llp_lightning.training.recipes import Recipe
from tests import brief, samples

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tiny models gain nothing from threads, and a process without any can be forked.
torch.set_num_threads(1)
os.environ["TOKENIZERS_PARALLELISM"] = "false"

_START_PROCESSES = ("test_scale.py", "test_wandb.py", "test_install.py", "test_labelling.py")
_PUBLIC_DATA = Path(os.environ["LLP_LIGHTNING_DATA"]).resolve() if os.environ.get("LLP_LIGHTNING_DATA") else None


def pytest_collection_modifyitems(items):
    # The longest tests start processes. One that began last would leave the other worker idle.
    items.sort(key=lambda item: item.path.name not in _START_PROCESSES)


def pytest_collection_finish():
    # Otherwise every full collection walks all that torch and transformers have imported.
    gc.freeze()


@pytest.fixture(autouse=True)
def _brief_recipes(request, monkeypatch):
    if not request.node.get_closest_marker("real_defaults"):
        monkeypatch.setattr(Recipe, "defaults", brief.defaults)


@pytest.fixture(autouse=True)
def _no_real_teacher(monkeypatch):
    """The default teacher would be a download, so one that knows the samples' words answers in its place."""

    def log_odds(name, questions, device):
        if name != DEFAULT_TEACHER:
            return entailment_log_odds(name, questions, device)
        return np.array([samples.entailment(*question) for question in questions])

    monkeypatch.setattr("llp_lightning.training.teacher.entailment_log_odds", log_odds)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and best_device().type != "cpu":
        pytest.skip("tests the defaults of a machine without a GPU")


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A small model of each architecture, by its type."""
    root = tmp_path_factory.mktemp("encoders")
    return {kind: str(samples.save_encoder(kind, root / kind)) for kind in samples.ARCHITECTURES}


@pytest.fixture(scope="session")
def encoder(encoders):
    return encoders["bert"]


@pytest.fixture(scope="session")
def naming_encoder(tmp_path_factory, encoder):
    """The small BERT, which here also knows what the classes' names mean."""
    return str(samples.teach_class_names(shutil.copytree(encoder, tmp_path_factory.mktemp("naming") / "bert")))


@pytest.fixture(scope="session")
def steady_encoder(tmp_path_factory):
    """A small BERT without dropout."""
    return str(samples.save_encoder("bert", tmp_path_factory.mktemp("steady"), dropout=0.0))


@pytest.fixture(scope="session")
def nli(tmp_path_factory, encoder):
    """A small entailment model with random answers."""
    folder = tmp_path_factory.mktemp("nli")
    labels = dict(enumerate(["contradiction", "Entailment", "neutral"]))
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_pretrained(encoder, id2label=labels).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LLP_LIGHTNING_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def lightning(capsys):
    """Runs the real command line in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
            actual = 0
        except SystemExit as stop:
            actual = stop.code or 0
        result = Result(actual, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def reviews():
    """Writes texts.csv, shares.csv and labelled.csv to the working folder, and returns the labelled rows."""
    return samples.write_reviews()


@pytest.fixture(scope="session")
def _trained(tmp_path_factory, encoder):
    root = tmp_path_factory.mktemp("trained")
    with chdir(root), pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLP_LIGHTNING_CACHE", "cache")
        samples.write_reviews()
        llp.fit("texts.csv", "shares.csv", encoder=encoder).save("model")
    return root / "model"


@pytest.fixture
def model(_trained, reviews):
    """A model of the reviews, by the real defaults, which is also in the folder `model`."""
    return llp.TextClassifier.load(shutil.copytree(_trained, "model"))


@pytest.fixture
def fit(lightning, reviews, encoder):
    """`lightning fit` on the reviews with the small encoder, unless the arguments name others."""

    def run(*arguments, code=0):
        files = ("--texts", "texts.csv", "--proportions", "shares.csv", "--encoder", encoder)
        return lightning("fit", *overridden(files, list(map(str, arguments))), code=code)

    return run


@pytest.fixture
def public_data():
    if _PUBLIC_DATA is None:
        pytest.skip("set LLP_LIGHTNING_DATA to a folder of public data sets")
    return _PUBLIC_DATA
