"""Some labelled texts, alone and beside other evidence. They never score the model that they trained."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning.data import EvidenceDataModule
from tests import samples

TEXTS = [{"shop": "AB"[n // 4], "text": f"text {n}"} for n in range(8)]
COUNTS = {"A": {"good": 1, "bad": 3}, "B": {"good": 2, "bad": 2}}


def labels(**classes):
    return [{"text": f"text {n}", "label": name} for name, numbers in classes.items() for n in numbers]


def test_labels_alone_teach_and_are_left_out_of_audits_and_tests(lightning, reviews, encoder):
    samples.write_csv("some.csv", reviews[:20])
    flags = ("--texts", "texts.csv", "--labels", "some.csv", "--encoder", encoder, "--out", "model")
    assert "Learnt from 20 labels" in lightning("fit", *flags).out
    model = llp.TextClassifier.load("model")
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9
    assert model.record["metrics"]["expected_accuracy"] is None and "held_out_groups" not in model.record["metrics"]
    assert reviews[0]["text"] not in Path("model/model.json").read_text()

    samples.write_csv("sheet.csv", [{"text": row["text"], "your_label": row["label"]} for row in reviews[10:50]])
    audit = lightning("audit", "model", "sheet.csv", "--json")
    assert audit.json["accuracy"]["of"] == 30 and "Left out: 10 texts that the model was trained on" in audit.err
    assert not {row["text"] for row in reviews[:20]} & set(model.audit_sample("texts.csv", 240)["text"])
    refusal = lightning("test", "--texts", "some.csv", "--out", "model", code=2).err
    assert "trained on all the labels in some.csv" in refusal


def test_the_least_sure_texts_teach_and_never_score(lightning, fit, model, reviews):
    lightning("audit", "model", "texts.csv", "--least-sure", "--size", 12, "--out", "sheet.csv")
    sheet, confidences = samples.read_csv("sheet.csv"), model.label("texts.csv")["confidence"].to_numpy()
    drawn = [int(row["row"]) - 2 for row in sheet]
    assert drawn[0] == confidences.argmin() and confidences[drawn].mean() < confidences.mean()
    samples.write_csv("sheet.csv", [row | {"your_label": reviews[int(row["row"]) - 2]["label"]} for row in sheet])
    assert "least sure texts, which would make it look" in lightning("audit", "model", "sheet.csv", code=2).err
    assert "30 groups and 12 labels" in fit("--labels", "sheet.csv", "--out", "taught").out
    assert samples.record("taught")["metrics"]["held_out_groups"] == 30


def test_labels_overrule_keywords_that_mislead(reviews, encoder):
    swapped = {"fresh": ["dull", "awful"], "rotten": ["great", "lovely"]}
    model = llp.fit("texts.csv", keywords=swapped, labels=reviews[:60], encoder=encoder)
    assert model.record["metrics"]["keyword_trust"] < 0.5
    assert max(source["precision"] for source in model.record["sources"]) < 0.2
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.9


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=8, max_size=8).filter(lambda r: any(k for _, k in r)))
def test_a_labelled_text_counts_once(rows):
    is_good, is_known = np.array(rows).T
    counts = {
        shop: {"good": int(own.sum()), "bad": int((~own).sum())}
        for shop, own in zip("AB", is_good.reshape(2, 4), strict=True)
    }
    known = labels(good=np.flatnonzero(is_good & is_known), bad=np.flatnonzero(~is_good & is_known))
    corpus = EvidenceDataModule(TEXTS, counts, labels=known + known[:1]).load_corpus()
    assert sorted(corpus.train.rows) == list(range(8)) and "contradicts" not in str(corpus.warnings)
    true = np.bincount(corpus.train.index, is_good[corpus.train.rows])
    assert corpus.train.lower[:, 0].tolist() == corpus.train.upper[:, 0].tolist() == true.tolist()


@pytest.mark.parametrize(
    ("known", "warning"),
    [
        (labels(good=[0, 1]), "'good' contradicts the counts in row 0 of the proportions table"),
        (labels(good=[0, 4], bad=[0]), "labels that text otherwise. Both are left out"),
    ],
)
def test_labels_at_odds_are_reported(known, warning):
    assert warning in " ".join(llp.check(TEXTS, COUNTS, labels=known)["warnings"])


def test_labels_name_the_classes_and_bring_texts_of_their_own():
    found = llp.check(TEXTS, labels=labels(good=[0, 1, 2], Good=[3], bad=[4, 5, 99], goood=[6]))
    assert (found["classes"], found["texts"], found["labels"]) == (["bad", "good", "goood"], 9, 8)
    assert "If it is a slip for 'good'" in found["warnings"][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "text,label\ngreat,fresh\ndull,roten\n",
            "l.csv, row 3, column 'label': 'roten' is no class. The nearest is 'rotten'",
        ),
        ("text,label\ngreat,\n", "l.csv: column 'label' is empty"),
        ("text,a,b\ngreat,1,2\n", "Head its labels 'label'"),
    ],
)
def test_a_bad_sheet_is_refused(fit, content, message):
    Path("l.csv").write_text(content)
    assert message in fit("--labels", "l.csv", code=2).err


def test_a_text_is_known_again_in_either_unicode_form():
    found = llp.check(
        ["caf\u00e9", "tea"], labels=[{"text": "cafe\u0301", "label": "a"}, {"text": "tea", "label": "b"}]
    )
    assert (found["texts"], found["labels"]) == (2, 2)


def test_labels_are_not_taken_for_their_own_texts():
    with pytest.raises(llp.InputError, match="has labels and no texts"):
        llp.check(TEXTS, labels=[{"label": "good"}, {"label": "bad"}])


@pytest.mark.parametrize("seed", range(8))
def test_overall_shares_are_never_held_out_beside_labels(reviews, seed):
    shares, labels = {"fresh": 0.5, "rotten": 0.5}, [{"text": r["text"], "label": r["label"]} for r in reviews[:240:12]]
    corpus = EvidenceDataModule("texts.csv", shares, labels=labels, validation_fraction=0.5, seed=seed).corpus
    assert corpus.train.sizes.max() > 200 and set(corpus.validation.sizes) == {1}
