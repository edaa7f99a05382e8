"""Fewer layers, and a small student of a trained model."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import llp_lightning as llp
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples
from tests.inference.test_page import Page
from tests.subclasses import OwnEmbed

UNSEEN = samples.reviews(seed=1)


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_an_encoder_of_its_first_layer_gives_that_layers_states_and_is_saved_so(encoders, kind, pooling):
    texts = ["a great film", "the plot is very dull and flat"]
    whole, tokenizer = (
        load.from_pretrained(encoders[kind]) for load in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    expected = []
    for text in texts:
        ids = torch.tensor([tokenizer(text)["input_ids"]])
        attends = (
            {"global_attention_mask": (torch.arange(ids.shape[1]) == 0)[None].long()} if kind == "longformer" else {}
        )
        states = whole(ids, output_hidden_states=True, **attends).hidden_states[1][0].detach()
        expected.append(states.mean(0) if pooling == "mean" else states[0])
    encoder = TextEncoder(encoders[kind], pooling, depth=1)
    encoder.save(Path("saved"))
    for found in (encoder, TextEncoder("saved")):
        assert found.depth == 1
        torch.testing.assert_close(found.encode(texts, "32-true"), torch.stack(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("flags", [[], ["--finetune"], ["--recipe=single", "--trainer.enable_checkpointing=true"]])
def test_a_fit_of_fewer_layers_is_saved_explained_exported_and_repeated(fit, lightning, flags):
    fit("--model.layers=1", *flags, "--out=model")
    assert json.loads(Path("model/encoder/config.json").read_text())["num_hidden_layers"] == 1
    lightning("label", "model", "texts.csv", "--explain", "--out=labels.csv")
    lightning("export", "model", "--out=served")
    lightning("fit", "--config=model/config.yaml", "--out=again")
    assert samples.same_weights("model", "again")
    for checkpoint in Path().rglob("*.ckpt"):
        assert llp.TextClassifier.load(checkpoint).encoder.depth == 1


@pytest.mark.parametrize("layers", [0, 3])
def test_layers_that_the_encoder_lacks_are_refused(fit, layers):
    assert f"has 2 separate layers, so --model.layers cannot be {layers}" in fit(f"--model.layers={layers}", code=2).err


def test_a_student_is_an_ordinary_model_with_a_verdict_of_its_own(model, lightning):
    before = model.predict_proba(["great plot"])
    printed = lightning("distil", "model", "texts.csv", "--layers=1", "--out=fast").out
    assert "On 24 texts that it did not learn from, it gives its teacher's label for 100%" in printed
    student = llp.TextClassifier.load("fast")
    assert student.encoder.depth == 1 and student.precision == "int8" and samples.accuracy(student, UNSEEN) > 0.97
    assert student.label(["the film is awful"], explain=True)["because"][0].startswith("awful")
    assert set(student.shares(UNSEEN, "film")["basis"]) == {"none"} != set(model.shares(UNSEEN, "film")["basis"])
    assert "Can I use this? Only with an audit." in Page("fast").text
    samples.write_csv("sheet.csv", [{"text": row["text"], "your_label": row["label"]} for row in UNSEEN[:40]])
    lightning("audit", "fast", "sheet.csv", "--against=model")
    assert "Can I use this? Yes" in Page("fast").text and "its teacher's label" in Page("fast").text
    assert not any(b"lovely" in path.read_bytes() for path in Path("fast").glob("*.*") if path.suffix != ".onnx")

    state = torch.get_rng_state()
    model.distil(samples.read_csv("texts.csv")[::-1], layers=1).save("again")
    assert samples.same_weights("fast", "again") and torch.equal(state, torch.get_rng_state())
    assert model.encoder.depth == 2 and np.array_equal(before, model.predict_proba(["great plot"]))


@pytest.mark.parametrize("kind", ["tags", "ratings", "fine-tuned", "own embed", "pairs"])
def test_any_teacher_is_learnt_from(encoder, kind):
    rows, new = (samples.tagged(seed=seed) if kind == "tags" else samples.reviews(seed=seed) for seed in (0, 1))
    table = {"tags": samples.tag_counts, "ratings": samples.mean_stars}.get(kind, samples.shares)(rows)
    options = {
        "tags": {"multi_label": True},
        "ratings": {"scale": (1, 5)},
        "fine-tuned": {"finetune": True},
        "own embed": {"recipe": "single", "settings": {"model": OwnEmbed}},
    }.get(kind, {})
    texts, new = (
        [{"film": r["film"], "text": r["text"]} | ({"text_pair": "the film"} if kind == "pairs" else {}) for r in part]
        for part in (rows, new)
    )
    teacher = llp.fit(texts, table, encoder=encoder, **options)
    student = teacher.distil(texts, layers=1)
    theirs, ours = (model.label(new).filter(regex="^p_").to_numpy() for model in (teacher, student))
    assert (
        abs(ours - theirs).mean() < 0.35 * theirs.std(0).mean() and student.description.task == teacher.description.task
    )
    assert ("its ratings differ" in student.record["summary"][1]) == (kind == "ratings")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model texts.csv --out=fast", "has 2 layers, so --layers must be at least 1 and below that, not 3"),
        ("model few.csv --layers=1 --out=fast", "few.csv has 1 different text"),
        ("model texts.csv --layers=1 --out=model --overwrite", "which this command reads"),
        ("model --out=fast", "Name a table of texts after it"),
        ("model/encoder --layers=1 --out=fast", "--layers is for a model and texts"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(model, lightning, words, message):
    samples.write_csv("few.csv", [{"text": "a great film"}] * 60)
    assert message in lightning("distil", *words.split(), code=2).err and not Path("fast").exists()
