"""Which precision a model is fitted in, stored with and run in."""

import json
from pathlib import Path

import numpy as np
import pytest

from llp_lightning import TextClassifier
from tests import samples

pytestmark = pytest.mark.cpu_only


def description(folder):
    return json.loads(Path(folder, "model.json").read_text())


def labelled(lightning, *flags):
    lightning("label", "model", "texts.csv", "--out=out.csv", "--overwrite", *flags)
    return np.array([float(row["p_fresh"]) for row in samples.read_csv("out.csv")])


@pytest.mark.real_defaults
def test_a_new_model_is_int8_in_every_command_unless_the_exact_one_is_asked_for(lightning, model, reviews):
    assert (description("model")["precision"], description("model")["format_version"]) == ("int8", 3)
    texts = [row["text"] for row in reviews]
    fast, exact = labelled(lightning), labelled(lightning, "--precision=32-true", "--device=cpu")
    assert 1e-6 < np.abs(fast - exact).max() < 0.02
    assert exact == pytest.approx(model.head(model.encoder(texts)).softmax(-1)[:, 0].tolist(), abs=1e-5)
    lightning("predict", "--texts=texts.csv", "--ckpt_path=model", "--out=predicted.csv")
    assert [float(row["p_fresh"]) for row in samples.read_csv("predicted.csv")] == pytest.approx(fast, abs=1e-6)


@pytest.mark.real_defaults
def test_an_exact_fit_is_recorded_and_leaves_no_graph_of_the_model_before_it(fit, model):
    fit("--precision=32-true", "--select.strengths=[1]", "--out=model", "--overwrite")
    assert (description("model")["precision"], list(Path("model").glob("*.onnx"))) == ("32-true", [])
    assert TextClassifier.load("model").precision == "32-true"


def test_a_fine_tuned_model_gets_the_graph_of_its_new_weights(fit, lightning):
    fit("--precision=int8", "--finetune", "--recipe=single", "--model.lr=3e-3", "--trainer.max_epochs=1", "--out=model")
    fast = labelled(lightning)
    assert 1e-6 < np.abs(fast - labelled(lightning, "--precision=32-true")).max() < 0.02
    lightning("predict", "--config=model/config.yaml", "--out=predicted.csv", "--ckpt_path=model")
    assert [float(row["p_fresh"]) for row in samples.read_csv("predicted.csv")] == pytest.approx(fast, abs=1e-6)


def test_two_precisions_are_refused_only_if_both_are_typed_and_differ(fit):
    assert "differ" in fit("--precision=32-true", "--trainer.precision=bf16-mixed", code=2).err
    Path("half.yaml").write_text("{recipe: select, trainer: {precision: bf16-mixed}}")
    fit("--config=half.yaml", "--precision=32-true", "--out=model")
    assert description("model")["precision"] == "32-true"


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--device=cuda", "--precision=int8"], "runs on a CPU"), (["--device=cuda:99"], "Cannot use the device")],
)
def test_a_device_that_cannot_run_it_is_refused(lightning, model, flags, message):
    assert message in lightning("label", "model", "texts.csv", "--out=out.csv", *flags, code=2).err


@pytest.mark.parametrize("name", ["encoder.onnx", "head.onnx"])
def test_a_damaged_graph_is_named(lightning, model, name):
    Path("model", name).write_bytes(Path("model", name).read_bytes()[:-9])
    assert f"{name} is missing or damaged" in lightning("label", "model", "texts.csv", "--out=out.csv", code=2).err
