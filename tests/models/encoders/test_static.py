"""Static encoders: those of model2vec, and those that are distilled here."""

import sys

import numpy as np
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer

import llp_lightning as llp
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples

TEXTS = ["a great, funny film", "the plot is dull " * 100, "superb"]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_its_vectors_point_as_model2vecs_do(encoder, is_quantized):
    tokenizer, generator = Tokenizer.from_file(f"{encoder}/tokenizer.json"), np.random.default_rng(0)
    size = tokenizer.get_vocab_size()
    parts = (
        {"weights": generator.random(size).astype("f4"), "token_mapping": np.arange(size) % 7} if is_quantized else {}
    )
    source = StaticModel(generator.normal(size=(7 if parts else size, 8)).astype("f4"), tokenizer, **parts)
    source.save_pretrained("static")
    ours = TextEncoder("static").encode([*TEXTS, "unknown words"], "32-true").numpy()
    assert np.allclose(unit(ours[:-1]), unit(source.encode(TEXTS)), atol=1e-4)
    assert not ours[-1].any()


@pytest.mark.real_defaults
def test_a_distilled_encoder_learns_and_its_model_needs_no_model2vec(lightning, fit, encoder, monkeypatch):
    lightning("distil", encoder, "--out=static")
    assert "static exists" in lightning("distil", encoder, "--out=static", code=2).err
    assert StaticModel.from_pretrained("static").encode(TEXTS).shape == (3, 32)
    assert "runs in torch" not in fit("--encoder=static", "--out=model").err
    monkeypatch.setitem(sys.modules, "model2vec", None)
    assert "llp-lightning[static]" in fit("--encoder=static", "--out=other", code=2).err
    model = llp.TextClassifier.load("model", precision="32-true")
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.95
    assert model.label(["the film is awful"], explain=True)["because"][0].startswith("awful")
    lightning("export", "model", "--out=served")
    lightning("label", "model", "texts.csv", "--out=labels.csv")
    rows = samples.read_csv("labels.csv")
    assert [row["predicted_label"] for row in rows] == model.predict([row["text"] for row in rows])
