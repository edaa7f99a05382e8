"""Python gives what the commands write, from the objects that a notebook has."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest
from scipy import sparse

import llp_lightning as llp
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import hub_mock, samples

UNSEEN = pd.DataFrame(samples.reviews(films=6, seed=1))
QUICK = {"select.strengths": [1], "select.class_names": False}


def test_label_and_shares_are_what_the_command_writes(model, lightning):
    UNSEEN.assign(confidence="mine", text=["", *UNSEEN.text[1:]]).to_csv("new.csv", index=False)
    lightning("label", "model", "new.csv", "--out=out.csv", "--group-column=film")
    # Both are rounded to eight places, and the last one may fall either way.
    labelled = model.label("new.csv").replace("", np.nan)
    pd.testing.assert_frame_equal(labelled, pd.read_csv("out.csv"), check_dtype=False, atol=2e-8)
    pd.testing.assert_frame_equal(model.shares("new.csv", "film"), pd.read_csv("out_groups.csv"))


def test_a_frame_comes_back_in_its_library_with_its_index_and_types(model):
    frame = UNSEEN.astype({"film": "category"}).assign(confidence=1).set_axis(range(100, 52, -1))
    for own in (frame, frame.set_index("film")):
        labelled = model.label(own)
        pd.testing.assert_frame_equal(labelled.iloc[:, :-4], own.rename(columns={"confidence": "input_confidence"}))
        assert labelled.predicted_label.tolist() == UNSEEN.label.tolist()
    for own in (pl.DataFrame(UNSEEN.to_dict("list")), pyarrow.table(UNSEEN.to_dict("list"))):
        assert type(model.label(own)) is type(model.shares(own, ["film"])) is type(own)
        assert pl.DataFrame(model.label(own))["predicted_label"].to_list() == UNSEEN.label.tolist()
    assert model.label(frame.text.iloc[[7, 3]]).index.tolist() == [93, 97]
    assert model.shares(UNSEEN.assign(film=np.arange(48) // 24), "film").film.tolist() == [0, 1]
    assert model.label(["great film"]).predicted_label.tolist() == ["fresh"]


def test_shares_join_the_keys_that_fit_joins(model, lightning):
    keys = ["Heat", " HEAT", "7", "7.0", "2024-03-14", "14 Mar 2024", "07"]
    texts = {"film": keys, "text": ["great", "dull"] * 3 + ["great"]}
    read = llp.check(texts, {"film": ["heat", "7", "2024-03-14", "07"], "a": [1, 1, 1, 1], "b": [1, 1, 1, 0]})
    shares = model.shares(texts, "film")
    assert shares.texts.tolist() == [group["texts"] for group in read["groups"]] == [2, 2, 2, 1]
    assert shares.film.tolist() == keys[::2]
    pd.DataFrame(texts).to_csv("new.csv", index=False)
    assert (
        "3 keys, such as ' HEAT' to 'Heat'"
        in lightning("label", "model", "new.csv", "--out=o.csv", "--group-column=film").err
    )


def test_audit_and_check_are_what_the_commands_print(model, lightning):
    lightning("audit", "model", "labelled.csv", "--out=sheet.csv", "--size=20", "--seed=2")
    sheet = model.audit_sample("labelled.csv", 20, 2)
    assert sheet.text.tolist() == pd.read_csv("sheet.csv").text.tolist()
    sheet.assign(your_label="fresh").to_csv("sheet.csv", index=False)
    audit = model.audit(sheet.assign(your_label="fresh"))
    assert asdict(audit) == lightning("audit", "model", "sheet.csv", "--json").json
    assert audit.accuracy.right == model.predict(sheet.text).count("fresh")
    printed = lightning("check", "--texts=texts.csv", "--proportions=shares.csv", "--json").json
    assert json.loads(json.dumps(llp.check("texts.csv", "shares.csv"))) == printed


def test_predict_reads_the_cache_and_adds_nothing_to_it(reviews, encoder, monkeypatch):
    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, settings=QUICK)
    encode, encoded = TextEncoder.encode, []
    monkeypatch.setattr(
        TextEncoder, "encode", lambda self, texts, *rest: encoded.extend(texts) or encode(self, texts, *rest)
    )
    for _ in range(2):
        assert model.predict([reviews[0]["text"], "so dull", "so dull"]) == [reviews[0]["label"], "rotten", "rotten"]
    assert encoded == ["so dull"] * 2


def test_pairs_and_single_texts_are_not_mixed_up(reviews, encoder, model, lightning):
    pairs = [{"film": row["film"], "text": "the film", "text_pair": row["text"]} for row in reviews]
    samples.write_csv("pairs.csv", [pair | {"label": row["label"]} for pair, row in zip(pairs, reviews, strict=True)])
    llp.fit(encoder=encoder, settings=QUICK | {"data.source": "pairs.csv", "data.bag_size": 8}).save("of_pairs")
    of_pairs = llp.TextClassifier.load("of_pairs")
    assert of_pairs.predict([("the film", "is great lovely"), ("the film", "is dull flat")]) == ["fresh", "rotten"]
    with pytest.raises(llp.InputError, match="trained on pairs"):
        of_pairs.predict(["great"])
    assert "--pair-column" in lightning("label", "of_pairs", "texts.csv", "--out=out.csv", code=2).err
    assert "trained on pairs" in lightning("predict", "--ckpt_path=of_pairs", "--texts=texts.csv", code=2).err
    with pytest.raises(llp.InputError, match="trained on single texts"):
        model.predict([("great", "film")])
    assert model.label({"text": ["great"], "text_pair": ["dull dull dull"]}).predicted_label[0] == "fresh"


def test_a_model_loads_from_the_hub_and_then_without_it(model, encoder, lightning, monkeypatch):
    with hub_mock.serving(monkeypatch, {"team/reviews": shutil.move("model", "up"), "team/bert": encoder}) as hub:
        assert llp.TextClassifier.load("team/reviews").predict(UNSEEN.text) == UNSEEN.label.tolist()
        assert "Wrote 240 rows" in lightning("label", "team/reviews", "texts.csv", "--out=out.csv").out
        for name in ("team/bert", "team/nothing"):
            with pytest.raises(llp.InputError, match=f"{name} is not a folder, and the hub gave no"):
                llp.TextClassifier.load(name)
        assert not any("team/bert" in path and "safetensors" in path for path in hub.requests)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    llp.TextClassifier.load("team/reviews").save("copy")
    assert samples.same_weights("copy", "up")
    assert not any(path.is_symlink() for path in Path("copy").rglob("*"))


COUNTS = pd.crosstab(UNSEEN.film, UNSEEN.label)
TABLES = {
    "value_counts": lambda: (UNSEEN, UNSEEN.groupby("film").label.value_counts()),
    "as shares": lambda: (UNSEEN, UNSEEN.groupby("film").label.value_counts(normalize=True)),
    "of the frame": lambda: (UNSEEN, UNSEEN.value_counts(["film", "label"], sort=False)),
    "a mean": lambda: (UNSEEN, (UNSEEN.label == "fresh").groupby(UNSEEN.film).mean().rename("fresh")),
    "a dict": lambda: (UNSEEN, COUNTS.to_dict("index")),
    "a nameless index": lambda: (UNSEEN, COUNTS.rename_axis(None)),
    "polars": lambda: (pl.DataFrame(UNSEEN.to_dict("list")), pl.LazyFrame(COUNTS.reset_index().to_dict("list"))),
    "arrow": lambda: (pyarrow.table(UNSEEN.to_dict("list")), COUNTS),
    "one split": lambda: (datasets.DatasetDict(train=datasets.Dataset.from_pandas(UNSEEN)), COUNTS),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_notebooks_tables_are_read(kind):
    groups = llp.check(*TABLES[kind]())["groups"]
    assert {group["key"][0]: group["shares"]["fresh"] for group in groups} == (COUNTS.fresh / 8).to_dict()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (lambda: UNSEEN.assign(text=list(np.eye(48))), "row 0, column 'text' holds a vector.*BagClassifier"),
        (lambda: pl.DataFrame({"film": ["a"], "embedding": [[0.5, 1.0]]}), "'embedding' holds a vector"),
        (lambda: np.eye(2), "holds a vector.*BagClassifier"),
        (lambda: sparse.eye(3).tocsr(), "BagClassifier"),
        (lambda: datasets.DatasetDict.fromkeys("ab", datasets.Dataset.from_pandas(UNSEEN)), r"'a', 'b'.*\['train'\]"),
        (lambda: UNSEEN.drop(columns="film").assign(id=range(48)), "share no column"),
    ],
)
def test_what_cannot_be_read_gets_its_fix(texts, message):
    with pytest.raises(llp.InputError, match=message):
        llp.check(texts(), COUNTS.reset_index())


def test_numbers_for_classes_and_texts_and_none_for_the_encoder(reviews, encoder):
    shutil.copytree(encoder, "intfloat/e5-small-v2")
    frame = pd.DataFrame(reviews).astype(object)
    frame.loc[0, "text"] = 7
    counts = pd.crosstab(frame.film, (frame.label == "fresh").astype(int))
    model = llp.fit(frame, counts, classes=[0, 1], encoder=None, settings=QUICK)
    assert model.predict(frame.text)[1:] == [str(int(row["label"] == "fresh")) for row in reviews[1:]]
    assert (model.predict_proba([7, np.float32("nan")])[0] == model.predict_proba(pl.Series(["7"]))[0]).all()
    for wrong in (frame, pl.DataFrame({"text": ["a"]}), [np.ones(3)]):
        with pytest.raises(llp.InputError, match=r"one column|BagClassifier"):
            model.predict(wrong)


def test_label_takes_the_key_of_its_proportions(model, reviews):
    # Either column could be the key, and they differ.
    rows = [{"text": row["text"], "film": row["film"], "shop": f"shop {n % 30}"} for n, row in enumerate(reviews)]
    counts = [{"film": f"film {n}", "shop": f"shop {n}", "fresh": n % 9, "rotten": 8 - n % 9} for n in range(30)]
    for key in ("film", "shop"):
        sums = model.label(rows, counts, group_column=key).groupby(key, sort=False)["p_fresh"].sum()
        assert sums.tolist() == pytest.approx([n % 9 for n in range(30)], abs=0.05)
    with pytest.raises(llp.InputError, match="no column 'town'"):
        model.label(rows, counts, group_column="town")
    with pytest.raises(llp.InputError, match="names the key of `proportions`"):
        model.label(rows, group_column="film")
