"""What every released format stored still opens, and predicts what it did."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from llp_lightning import InputError, TextClassifier
from llp_lightning.inference.predictor import GraphPredictor
from llp_lightning.models import checkpoints, folder
from llp_lightning.models.folder import ModelFolder
from llp_lightning.modules import BertModule, LLPModule
from tests import samples
from tests.stored.make_tasks import NEW

EXAMPLES = sorted(Path(__file__).parent.glob("format?/"))
CHECKPOINTS = {"frozen.ckpt": LLPModule, "finetuned.ckpt": BertModule}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=EXAMPLES, ids=lambda path: path.name)
def expected(request):
    """Copies the example here. Its checkpoints and its config name an encoder in the folder `encoder`."""
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    shutil.copytree("model/encoder", "encoder")
    return json.loads(Path("expected.json").read_text())


def assert_predicts(model, expected, tolerance=1e-4):
    assert model.description.classes == ["fresh", "rotten"]
    np.testing.assert_allclose(model.predict_proba(list(expected)), list(expected.values()), atol=tolerance)


def test_the_present_formats_have_an_example():
    newest = EXAMPLES[-1]
    assert json.loads((newest / "own_model/model.json").read_text())["format_version"] == folder.FORMAT_VERSION
    assert torch.load(newest / "frozen.ckpt")[checkpoints.KEY]["format_version"] == checkpoints.FORMAT_VERSION


def test_a_model_folder_opens_whole(expected):
    shutil.rmtree("encoder")
    model = TextClassifier.load("model", "cpu", "32-true")
    assert_predicts(model, expected["model"])
    model.save("again")
    assert samples.record("again") == samples.record("model")
    for name in ("config.yaml", "report.html", "pseudo_labels.csv"):
        assert Path("again", name).read_bytes() == Path("model", name).read_bytes()


def test_a_folder_that_cannot_tell_unlike_texts_gives_its_shares_without_intervals():
    stored = Path(__file__).parent / "format2"
    model = TextClassifier.load(stored / "model", "cpu")
    shares, means = model.shares(stored / "texts.csv", "film"), model.label(stored / "texts.csv").groupby("film")
    assert shares["share_fresh"].tolist() == pytest.approx(means["p_fresh"].mean()[shares["film"]].tolist(), abs=1e-4)
    assert set(shares["basis"]) == {"none"} and shares["share_fresh_high"].isna().all()


def test_a_folder_with_dense_layers_and_a_module_of_ones_own_opens():
    stored = Path(__file__).parent / "format2"
    expected = json.loads((stored / "expected.json").read_text())["own_model"]
    assert_predicts(TextClassifier.load(stored / "own_model", "cpu", "32-true"), expected)


def test_an_int8_folder_runs_its_stored_graphs(monkeypatch):
    monkeypatch.setattr("llp_lightning.models.encoders.compiling.trace_encoder", None)
    stored = Path(__file__).parent / "format2/int8_model"
    expected = json.loads((stored.parent / "expected.json").read_text())["int8_model"]
    assert_predicts(TextClassifier.load(stored), expected, 5e-3)
    assert_predicts(GraphPredictor(ModelFolder.open(stored)), expected, 5e-3)


def test_a_stored_config_trains_again(expected, lightning):
    lightning("fit", "--config=model/config.yaml", "--out=again")
    assert TextClassifier.load("again").predict(list(expected["model"])[:2]) == ["fresh", "rotten"]


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_opens_in_python_and_on_the_command_line(expected, lightning, name):
    CHECKPOINTS[name].load_from_checkpoint(name, map_location="cpu").to_classifier().save("loaded")
    assert_predicts(TextClassifier.load("loaded", "cpu", "32-true"), expected[name])
    samples.write_csv("new.csv", [{"text": text} for text in expected[name]])
    printed = lightning("predict", "--texts=new.csv", "--ckpt_path", name, "--trainer.precision=32-true").out
    found = [float(row["p_fresh"]) for row in csv.DictReader(io.StringIO(printed))]
    assert found == pytest.approx([row[0] for row in expected[name].values()], abs=1e-4)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(expected, lightning, name):
    flags = ("--texts=texts.csv", "--proportions=shares.csv", "--recipe=single", "--data.validation_fraction=0")
    # Three epochs of twelve bags, which fine-tuning has taken four at a time since format 3.
    steps = 9 if name == "finetuned.ckpt" and torch.load(name)[checkpoints.KEY]["format_version"] >= 3 else 36
    assert f"for {steps} steps" in lightning("fit", *flags, "--ckpt_path", name, "--trainer.max_epochs=3").out


def test_a_newer_checkpoint_is_refused_before_its_settings_are_read(expected, lightning):
    newer = torch.load("frozen.ckpt")
    newer[checkpoints.KEY]["format_version"], newer["hyper_parameters"]["not_yet_known"] = 99, 1
    torch.save(newer, "newer.ckpt")
    assert "has format 99" in lightning("predict", "--texts=texts.csv", "--ckpt_path=newer.ckpt", code=2).err
    with pytest.raises(InputError, match="Upgrade llp-lightning"):
        LLPModule.load_from_checkpoint("newer.ckpt")


@pytest.fixture(params=["format2_tasks", "format3_tasks"])
def task_examples(request):
    """Copies here a model of each task. The configs and checkpoints name an encoder in the folder `encoder`."""
    shutil.copytree(Path(__file__).parent / request.param, ".", dirs_exist_ok=True)
    shutil.copytree("tags/encoder", "encoder")
    return json.loads(Path("expected.json").read_text())


def assert_answers(model, expected):
    for name, table in {"labels": model.label(NEW), "shares": model.shares(NEW, "film")}.items():
        stored = pd.DataFrame(expected[name])
        if "basis" in table and (is_unchecked := table["basis"] == "none").any():
            # Half of the first film's texts are unlike those of training.
            ends = [column for column in stored if column.endswith(("_low", "_high"))]
            assert not ends or is_unchecked.tolist() == [True, False]
            stored.loc[is_unchecked, ends] = np.nan
        pd.testing.assert_frame_equal(table[stored.columns], stored, atol=2e-3, check_dtype=False)
        assert table.drop(columns=[*stored.columns, "basis"], errors="ignore").isna().all(axis=None)


@pytest.mark.parametrize("name", ["statistics", "tags", "scale"])
def test_a_folder_of_each_task_gives_its_labels_shares_and_intervals(task_examples, lightning, name):
    TextClassifier.load(name, "cpu").save("again")
    for path in (name, "again"):
        assert_answers(TextClassifier.load(path, "cpu"), task_examples[name])
    lightning("fit", f"--config={name}/config.yaml", "--out=refitted")
    assert TextClassifier.load("refitted").predict(["great lovely film"]) == ["high" if name == "scale" else "fresh"]


@pytest.mark.parametrize("name", ["tags.ckpt", "scale.ckpt"])
def test_a_checkpoint_of_each_task_gives_its_labels(task_examples, name):
    LLPModule.load_from_checkpoint(name, map_location="cpu").to_classifier().save("loaded")
    assert_answers(TextClassifier.load("loaded", "cpu", "32-true"), task_examples[name])
