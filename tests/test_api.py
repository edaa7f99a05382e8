"""llp.fit, TextClassifier and the model folder."""

import json
import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

import llp_lightning as llp
from llp_lightning.losses import TVLoss
from tests import samples


def test_paths_frames_datasets_and_the_command_line_give_one_model(fit, encoder, lightning):
    llp.fit("texts.csv", proportions="shares.csv", encoder=encoder).save("paths")
    frames = [pd.read_csv(name) for name in ("texts.csv", "shares.csv")]
    llp.fit(*frames, encoder=encoder).save("frames")
    llp.fit(*map(datasets.Dataset.from_pandas, frames), encoder=encoder).save("datasets")
    assert not Path("lightning_logs").exists()
    fit("--out", "command")
    lightning("fit", "--config", "paths/config.yaml", "--out", "config")
    assert all(samples.same_weights("paths", other) for other in ("frames", "datasets", "command", "config"))


def test_a_loss_may_be_an_object_and_the_callers_random_state_stays(reviews, encoder):
    state = torch.get_rng_state()
    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, loss=TVLoss(alpha=2))
    assert torch.equal(state, torch.get_rng_state())
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9


def test_predictions(model):
    assert model.classes == ["fresh", "rotten"]
    assert model.predict(["great lovely film", " ", None, "dull awful plot"]) == ["fresh", None, None, "rotten"]
    assert model.predict_proba(["great", "dull"]).sum(1) == pytest.approx(1)
    assert model.predict_proba([]).shape == (0, 2)
    with pytest.raises(llp.InputError, match="list of texts"):
        model.predict("one string")


def test_pairs(reviews, encoder):
    pairs = [{"film": row["film"], "text": "the film", "text_pair": row["text"]} for row in reviews]
    model = llp.fit(pairs, "shares.csv", encoder=encoder)
    assert model.predict([("the film", "is great lovely"), ("the film", "is dull flat")]) == ["fresh", "rotten"]


def test_a_moved_folder_loads_without_its_encoder_and_holds_no_pickle_or_text(reviews, encoder):
    model = llp.fit(pd.read_csv("texts.csv"), "shares.csv", encoder=shutil.copytree(encoder, "original"))
    model.save("model")
    shutil.rmtree("original")
    loaded = llp.TextClassifier.load(shutil.move("model", "moved"))
    np.testing.assert_array_equal(loaded.predict_proba(["great film"]), model.predict_proba(["great film"]))
    files = [path for path in Path("moved").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {".json", ".safetensors", ".yaml", ".md", ".html"}
    texts = [row["text"].encode() for row in reviews]
    assert not any(text in path.read_bytes() for path in files if path.name != "report.html" for text in texts)
    loaded.save("copy")
    assert sorted(path.name for path in Path("copy").iterdir()) == sorted(path.name for path in Path("moved").iterdir())


@pytest.mark.parametrize(
    "name", ["head.safetensors", "encoder/model.safetensors", "encoder/tokenizer.json", "model.json"]
)
def test_a_damaged_file_is_named(model, name):
    path = Path("model", name)
    path.write_bytes(path.read_bytes()[:-9] + b"\x01" * 9)
    with pytest.raises(llp.InputError, match=f"{path.name} is missing or damaged"):
        llp.TextClassifier.load("model")


def test_a_newer_format_is_refused(model):
    path = Path("model/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(llp.InputError, match="Upgrade"):
        llp.TextClassifier.load("model")


def test_a_folder_that_is_no_model_is_never_replaced(model):
    Path("photos").mkdir()
    Path("photos/model.json").write_text("{}")
    with pytest.raises(llp.InputError, match="left alone"):
        model.save("photos", overwrite=True)
    assert Path("photos/model.json").read_text() == "{}"


def test_whoever_may_read_the_folder_may_read_its_weights(model):
    assert len({path.stat().st_mode for path in Path("model").rglob("*") if path.is_file()}) == 1


def test_a_model_folder_as_the_encoder_gets_the_right_path(model):
    with pytest.raises(llp.InputError, match=r"Its encoder is in model.encoder"):
        llp.fit("texts.csv", "shares.csv", encoder="model")


def test_a_loss_that_averages_its_bags_is_refused_at_once(reviews, encoder):
    class Averaged(TVLoss):
        def forward(self, bags):
            return super().forward(bags).mean()

    with pytest.raises(llp.InputError, match="Averaged: expected one value a bag"):
        llp.fit("texts.csv", "shares.csv", encoder=encoder, loss=Averaged())
