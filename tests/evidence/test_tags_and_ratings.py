"""Several classes a text, and groups' mean ratings: from the table to the export."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import llp_lightning as llp
from tests import samples
from tests.models.test_export import served

TEXTS = [{"shop": shop, "text": f"text {n}"} for shop in "AB" for n in range(4)]


def test_several_classes_a_text(lightning, encoder):
    rows, new = samples.tagged(), samples.tagged(seed=1)
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("tags.csv", samples.tag_counts(rows))
    samples.write_csv("some.csv", [row | {"label": row["label"] or "none"} for row in rows[::20]])
    known = ("--texts", "texts.csv", "--proportions", "tags.csv", "--multi-label", "--labels", "some.csv")
    lightning("fit", *known, "--encoder", encoder, "--out", "model")
    model, texts = llp.TextClassifier.load("model"), [row["text"] for row in new]
    assert set(model.predict(texts)) == {"", "fresh", "rotten", "fresh; rotten"}
    assert samples.accuracy(model, new) > 0.9

    lightning("label", "model", "texts.csv", "--proportions", "tags.csv", "--explain", "--out", "out.csv")
    first = samples.read_csv("out.csv")[:8]
    counts = [sum(float(row[f"p_{name}"]) for row in first) for name in model.classes]
    assert counts == pytest.approx([samples.tag_counts(rows)[0][name] for name in model.classes], abs=0.05)

    assert "thresholds.json" in lightning("export", "model", "--out", "served").out
    chosen = served("served", texts) >= json.loads(Path("served/thresholds.json").read_text())
    assert ["; ".join(np.array(model.classes)[own]) for own in chosen] == model.predict(texts)


def test_mean_ratings(lightning, reviews, encoder):
    samples.write_csv("means.csv", samples.mean_stars(reviews))
    known = ("--texts", "texts.csv", "--proportions", "means.csv", "--scale", 1, 5)
    assert "the predicted means are off by 0.0" in lightning("fit", *known, "--encoder", encoder, "--out", "model").out
    new = samples.reviews(seed=1)
    samples.write_csv("new.csv", new)
    lightning("label", "model", "new.csv", "--group-column", "film", "--out", "out.csv")
    ratings = [float(row["predicted_rating"]) for row in samples.read_csv("out.csv")]
    assert np.abs(np.array(ratings) - [5 if row["label"] == "fresh" else 1 for row in new]).mean() < 0.3
    means = [float(row["mean_rating"]) for row in samples.read_csv("out_groups.csv")]
    assert means == pytest.approx([row["stars"] for row in samples.mean_stars(new)], abs=0.3)

    lightning("export", "model", "--out", "served")
    lowest, highest = json.loads(Path("served/scale.json").read_text())
    high = served("served", [row["text"] for row in new])[:, 1]
    assert lowest + (highest - lowest) * high == pytest.approx(ratings, abs=2e-3)


@pytest.mark.parametrize("cells", [("3,2", "0,4"), ("75%,50%", "0%,100%"), ("0.75,0.5", "0,1")])
def test_tags_need_not_sum_to_anything(cells):
    Path("tags.csv").write_text("shop,late,rude\nA,{}\nB,{}\n".format(*cells))
    groups = llp.check(TEXTS, "tags.csv", multi_label=True)["groups"]
    assert [group["counts"] for group in groups] == [{"late": [3, 3], "rude": [2, 2]}, {"late": [0, 0], "rude": [4, 4]}]


def test_a_mean_is_a_place_on_the_scale():
    Path("means.csv").write_text("shop;reviews;rating\nA;4;4,5\nB;4;2\n")
    groups = llp.check(TEXTS, "means.csv", scale=(0, 10))["groups"]
    assert [group["shares"]["high"] for group in groups] == pytest.approx([0.45, 0.2])


@pytest.mark.parametrize(
    ("table", "known", "message"),
    [
        ("shop,rating\nA,4.2\nB,5.3", {"scale": (1, 5)}, "row 3, column 'rating': the mean 5.3 is not on the scale"),
        ("shop,food,wine\nA,4.2,3\nB,2,3.5", {"scale": (1, 5)}, "which of 'food', 'wine' has the mean ratings"),
        ("shop,late,rude\nA,3,2\nB,5,1", {"multi_label": True}, "row 3, column 'late' has 5, but the group has 4"),
        (
            "shop,rating\nA,4.2\nB,3",
            {"scale": (1, 5), "labels": {"text": ["text 1"], "label": ["6"]}},
            "'6' is no rating on the scale",
        ),
    ],
)
def test_a_bad_table_is_refused(table, known, message):
    Path("t.csv").write_text(table)
    with pytest.raises(llp.InputError, match=message):
        llp.check(TEXTS, "t.csv", **known)


@pytest.fixture
def tags():
    rows = samples.tagged(films=40)
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("shares.csv", samples.tag_counts(rows))
    return rows


def test_a_checkpoint_has_the_thresholds_of_its_folder(fit, lightning, tags):
    fit("--multi-label", "--trainer.max_epochs=1", "--model.lr=3e-4", "--out=model")
    (checkpoint,) = Path("lightning_logs").rglob("*.ckpt")
    lightning("predict", "--texts=texts.csv", "--ckpt_path", checkpoint, "--out=out.csv")
    model, texts = llp.TextClassifier.load("model"), [row["text"] for row in tags]
    assert [row["predicted_label"] for row in samples.read_csv("out.csv")] == model.predict(texts)
    # So short a fit leaves every probability near one half, and only the thresholds give each class its share.
    for name, column in zip(model.classes, model.predict_proba(texts).T, strict=True):
        share = np.mean([name in row["label"] for row in tags])
        assert np.mean([name in label for label in model.predict(texts)]) == pytest.approx(share, abs=0.03)
        assert abs(np.mean(column >= 0.5) - share) > 0.05


@pytest.mark.parametrize("task", ["tags", "labels"])
def test_the_logs_and_the_report_give_one_share_error(fit, reviews, task):
    rows = samples.tagged(films=40) if task == "tags" else reviews
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    # With two tags, the mean over the classes would be half of the sum.
    counts = [row | {"both": min(row["fresh"], row["rotten"])} for row in samples.tag_counts(rows)]
    samples.write_csv("shares.csv", counts if task == "tags" else samples.shares(rows))
    flag = "--multi-label" if task == "tags" else f"--labels={samples.write_csv('some.csv', rows[::8])}"
    fit(flag, "--trainer.max_epochs=1", "--data.validation_fraction=0.3", "--out=model")
    metrics = samples.record("model")["metrics"]
    assert metrics["val_share_error"] == pytest.approx(metrics["held_out_share_error"], rel=1e-4)


def test_the_folder_the_checkpoint_and_the_export_describe_one_model(fit, lightning, tags):
    fit("--multi-label", "--trainer.max_epochs=1", "--out=model")
    lightning("export", "model", "--out=served")
    (metadata,) = onnx.load("served/model.onnx").metadata_props
    exported, folder = json.loads(metadata.value), json.loads(Path("model/model.json").read_text())
    checkpoint = torch.load(next(Path("lightning_logs").rglob("*.ckpt")))["llp_lightning"]
    assert exported == {name: folder[name] for name in exported} and len(exported["task"]["thresholds"]) == 2
    del exported["encoder"]["name"]
    assert exported == {name: checkpoint[name] for name in exported}
