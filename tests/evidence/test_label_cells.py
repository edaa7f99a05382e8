"""Labels as people write them, in one file or several."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

import llp_lightning as llp
from llp_lightning import InputError
from tests import samples

TEXTS = [f"text number {n}" for n in range(8)]


def check(labels, **options):
    return llp.check(TEXTS, labels={"text": TEXTS[: len(labels)], "label": labels}, **options)


@pytest.mark.parametrize("mark", ["?", "??", "n/a", "N/A", "-", "—", "#N/A", "TBD", "null", "not sure", ""])
@pytest.mark.parametrize("classes", [None, ["bad", "good"]])
def test_a_placeholder_is_no_label(mark, classes):
    found = check(["good", mark, "bad", mark], classes=classes)
    assert (found["classes"], found["labels"]) == (["bad", "good"], 2)
    assert any("Without a label: 2 rows" in note for note in found["notes"])


def test_a_class_may_look_like_a_placeholder():
    assert check(["EU", "NA"], classes=["EU", "NA"])["labels"] == 2
    assert check(["food &amp; drink", "staff"])["classes"] == ["food &amp; drink", "staff"]
    assert check(["+", "-", "?"])["classes"] == ["+", "-"]


@pytest.mark.parametrize(
    "labels",
    [
        [["a", "b"], ["a"], [], ["c"]],
        ["a; b", "a; ?", "none", "c"],
        [("a", "b"), ("a",), (), {"c"}],
        ['["a", "b"]', "['a']", "[]", "[c]"],
    ],
)
@pytest.mark.parametrize("multi_label", [False, True])
def test_a_list_is_a_texts_classes(labels, multi_label):
    found = check(labels, multi_label=multi_label)
    assert (found["classes"], found["multi_label"], found["labels"]) == (["a", "b", "c"], True, 4)


def test_lists_of_one_are_single_classes():
    found = check([["a"], ["b"]])
    assert (found["classes"], found["multi_label"]) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", "a, b"], "row 2.*several classes. Join them by ';'"),
        (["a", "b|c", "a|d"], "row 2.*several classes"),
        ([[0, 1, 0], [1, 0, 0]], "row 0.*no list of classes"),
        ([["a"], [], ["b"]], "row 1.*is not one class.*multi_label"),
    ],
)
def test_unclear_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        check(labels)


def test_one_label_with_two_classes_among_many_is_a_slip(reviews):
    reviews[5]["label"] = "fresh; rotten"
    with pytest.raises(InputError, match=r"row 5.*is not one class"):
        llp.check("texts.csv", labels=reviews)


@pytest.mark.real_defaults
def test_a_model_learns_tags_from_lists_alone(encoder):
    posts = samples.tagged()
    labelled = pd.DataFrame(posts[:80]).assign(label=lambda frame: frame.label.str.findall(r"\w+"))
    labelled.to_parquet("labels.parquet")
    model = llp.fit(pd.DataFrame(posts)[["text"]], labels=pd.read_parquet("labels.parquet"), encoder=encoder)
    assert samples.accuracy(model, samples.tagged(seed=1)) > 0.85


def test_every_file_of_labels_counts_and_the_later_one_wins(lightning, reviews, encoder):
    rows = list({row["text"]: row for row in reviews}.values())
    swapped = {"fresh": "rotten", "rotten": "fresh"}
    samples.write_csv("wrong.csv", [row | {"label": swapped[row["label"]]} for row in rows[:40]] + rows[40:44])
    samples.write_csv("right.csv", [*rows[:40], rows[40] | {"label": "?"}])
    flags = ("--texts=texts.csv", "--labels=wrong.csv", "--labels=right.csv")
    found = lightning("check", *flags, "--json")
    assert found.json["labels"] == 44 and "replace 40 earlier labels" in found.err
    lightning("fit", *flags, "--encoder", encoder, "--out=model")
    assert samples.accuracy(llp.TextClassifier.load("model"), reviews) > 0.9
    assert yaml.safe_load(Path("model/config.yaml").read_text())["data"]["init_args"]["labels"] == [
        "wrong.csv",
        "right.csv",
    ]
    hint = lightning("audit", "model", "texts.csv", "--least-sure", "--out=more.csv").out
    assert "--labels wrong.csv --labels right.csv --labels more.csv" in hint
    lightning("fit", "--config=model/config.yaml", "--out=again")
    assert samples.same_weights("model", "again")
    backwards = llp.fit("texts.csv", labels=[Path("right.csv"), pd.read_csv("wrong.csv")], encoder=encoder)
    assert samples.accuracy(backwards, reviews) < 0.2
    assert rows[0]["text"] not in backwards.attachments["config.yaml"]
