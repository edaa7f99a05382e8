"""The teacher: when it is asked, about what, and what its answers do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import llp_lightning as llp
from llp_lightning.models.teachers.entailment import entailment_log_odds
from tests import samples

CPU = torch.device("cpu")
CLASSES = list(samples.WORDS)


def test_its_answers_are_the_models_and_are_cached(nli, monkeypatch):
    monkeypatch.setattr("llp_lightning.models.teachers.entailment.best_precision", lambda _: "32-true")
    questions = [("the plot is very dull and flat", "great"), ("funny", "the film is lovely")]
    peer = transformers.pipeline("text-classification", nli, top_k=None, device="cpu")
    scores = [peer({"text": text, "text_pair": statement}) for text, statement in questions]
    expected = np.array([one["score"] for own in scores for one in own if one["label"] == "Entailment"])
    found = entailment_log_odds(nli, questions, CPU)
    np.testing.assert_allclose(found, np.log(expected / (1 - expected)), atol=1e-4)
    monkeypatch.setattr("llp_lightning.models.teachers.entailment.from_folder_or_hub", None)
    assert entailment_log_odds(nli, questions[::-1], CPU).tolist() == found[::-1].tolist()


def test_a_function_teaches_classes_whose_names_say_nothing(reviews, encoder):
    def ask(texts, classes):
        assert classes == ["a", "b"]
        return samples.teacher(texts, CLASSES)

    model = llp.fit("texts.csv", classes=["a", "b"], teacher=ask, encoder=encoder)
    unseen = [row | {"label": "ab"[CLASSES.index(row["label"])]} for row in samples.reviews(seed=1)]
    assert samples.accuracy(model, unseen) > 0.95
    model.save("model")
    assert "teacher: null" in Path("model/config.yaml").read_text()


@pytest.mark.parametrize(
    ("known", "is_asked"),
    [
        ({"classes": CLASSES}, True),
        ({"descriptions": {"fresh": "it is lovely", "rotten": "it is dull"}}, True),
        ({"classes": CLASSES, "labels": samples.reviews()[:4]}, True),
        ({"classes": CLASSES, "teacher": "none"}, False),
        ({"classes": CLASSES, "teacher": False}, False),
        ({"classes": CLASSES, "proportions": "shares.csv"}, False),
        ({"classes": CLASSES, "keywords": samples.WORDS}, False),
        ({"classes": CLASSES, "patterns": {"fresh": ["gr"], "rotten": ["du"]}}, False),
        ({"labels": samples.reviews()[:20]}, False),
    ],
)
def test_the_default_one_runs_where_only_words_or_labels_tell_the_classes(reviews, naming_encoder, known, is_asked):
    model = llp.fit("texts.csv", encoder=naming_encoder, **known)
    assert ("teacher_texts" in model.record["metrics"]) == is_asked


def test_the_default_one_is_not_asked_in_other_languages(naming_encoder):
    texts = [f"Das Essen war kalt und die Bedienung war sehr unfreundlich. {row['text']}" for row in samples.reviews()]
    assert "teacher_texts" not in llp.fit(texts, classes=CLASSES, encoder=naming_encoder).record["metrics"]


def test_its_work_is_bounded_whatever_the_classes_and_the_texts(encoder, monkeypatch):
    asked = []

    def log_odds(name, questions, device):
        asked.extend(questions)
        return np.zeros(len(questions))

    monkeypatch.setattr("llp_lightning.training.teacher.entailment_log_odds", log_odds)
    texts = [f"{row['text']} " * 20 for row in samples.reviews(films=60)]
    classes = [f"{first} {second}" for first in samples.FILLER for second in samples.WORDS["fresh"]]
    llp.fit(texts, classes=classes, encoder=encoder)
    assert len(asked) == 4 * len({text for text, _ in asked}) == 4 * 400
    assert max(len(text) for text, _ in asked) < 410
    asked.clear()
    llp.fit(texts, classes=classes, encoder=encoder, teacher_texts=30)
    assert len(asked) == 4 * 30


def test_a_name_that_fits_no_text_takes_almost_none_and_is_reported(reviews, naming_encoder):
    model = llp.fit("texts.csv", classes=[*CLASSES, "story"], encoder=naming_encoder)
    assert model.predict([row["text"] for row in reviews]).count("story") <= 2
    assert "Next to no text fits 'story'" in " ".join(model.record["warnings"])


def test_held_out_groups_distrust_a_teacher_that_misleads(reviews, encoder):
    def misleading(texts, classes):
        return samples.teacher(texts, classes[::-1])

    good = llp.fit("texts.csv", "shares.csv", teacher=samples.teacher, encoder=encoder)
    bad = llp.fit("texts.csv", "shares.csv", teacher=misleading, encoder=encoder)
    assert bad.record["metrics"]["teacher_trust"] < 0.5 < good.record["metrics"]["teacher_trust"]
    assert samples.accuracy(bad, samples.reviews(seed=1)) > 0.9


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([[0.5, 0.5]], r"It returned the shape \(1, 2\)"),
        ([[2.0, -1.0]] * 240, r"Its row 0 is \[2.0, -1.0\]"),
        ([[np.nan, 1.0]] * 240, "Its row 0 is"),
        (["fresh"] * 240, "no array of numbers"),
    ],
)
def test_answers_that_are_no_probabilities_are_refused(reviews, encoder, answer, message):
    with pytest.raises(llp.InputError, match=message):
        llp.fit("texts.csv", classes=CLASSES, teacher=lambda *_: answer, encoder=encoder)


def test_a_folder_is_a_teacher_and_what_is_none_is_refused(lightning, reviews, encoder, nli, monkeypatch):
    flags = ("fit", "--texts=texts.csv", "--classes", *CLASSES, "--encoder", encoder, "--teacher")
    assert "The teacher labelled 240 texts" in lightning(*flags, shutil.copytree(nli, "nli")).err
    assert "has no label for entailment" in lightning(*flags, encoder, code=2).err
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "do without one by --teacher none" in lightning(*flags, "nobody/nothing", code=2).err
