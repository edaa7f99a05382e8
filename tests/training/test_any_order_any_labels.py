"""No order of rows changes a model, and no way to pick true labels makes one worse."""

import random

import numpy as np
import pytest

import llp_lightning as llp
from tests import samples

KEYWORDS = [{"class": name, "keyword": word} for name, words in samples.WORDS.items() for word in words[:2]]


def mixed_reviews():
    """Reviews with words of both classes, of which a model gets about a fifth wrong."""
    generator = random.Random(0)
    rows = samples.reviews(films=50, per_film=12)
    for row in rows:
        other = next(name for name in samples.WORDS if name != row["label"])
        words = [generator.choice(samples.WORDS[other if generator.random() < 0.3 else row["label"]]) for _ in range(5)]
        row["text"] = " ".join(words + generator.choices(samples.FILLER, k=4))
    return rows


def evidence(rows):
    share = round(np.mean([row["label"] == "fresh" for row in rows]), 2)
    return {
        "proportions": {"proportions": samples.tag_counts(rows)},
        "overall": {"proportions": {"fresh": share, "rotten": round(1 - share, 2)}},
        "keywords": {"keywords": KEYWORDS},
        "names": {"classes": list(samples.WORDS), "teacher": "none"},
        "labels": {"labels": [{"text": row["text"], "label": row["label"]} for row in rows[::10]]},
    }


def fit(rows, encoder, **known):
    return llp.fit([{"film": row["film"], "text": row["text"]} for row in rows], encoder=encoder, **known)


@pytest.mark.parametrize("kinds", ["proportions", "overall", "keywords", "names", "labels", "proportions labels"])
def test_the_order_of_rows_changes_nothing(naming_encoder, kinds):
    rows = mixed_reviews()
    known = {name: value for kind in kinds.split() for name, value in evidence(rows)[kind].items()}
    turned = {name: value[::-1] for name, value in known.items() if name != "classes" and isinstance(value, list)}
    shuffled = random.Random(1).sample(rows, len(rows))
    models = [fit(rows, naming_encoder, **known), fit(shuffled, naming_encoder, **known | turned)]
    first, second = (model.label([row["text"] for row in rows])["p_fresh"] for model in models)
    np.testing.assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("kind", ["proportions", "overall", "keywords", "names"])
def test_labels_do_no_harm_however_they_were_picked(naming_encoder, kind):
    rows = mixed_reviews()
    known, texts = evidence(rows)[kind], [row["text"] for row in rows]
    true = np.array([row["label"] for row in rows])
    before = fit(rows, naming_encoder, **known).label(texts)
    was_right = before["predicted_label"].to_numpy() == true
    assert 0.7 < was_right.mean() < 0.9
    mistakes = np.flatnonzero(~was_right)
    picks = {
        "10 mistakes": mistakes[:10],
        "50 mistakes": mistakes[:50],
        "half mistakes": np.r_[mistakes[:40], np.flatnonzero(was_right)[:40]],
        "least sure": before["confidence"].to_numpy().argsort()[:50],
        "random": np.arange(0, len(rows), 3),
    }
    for name, picked in picks.items():
        labels = [{"text": texts[row], "label": true[row]} for row in picked]
        is_right = np.array(fit(rows, naming_encoder, labels=labels, **known).predict(texts)) == true
        assert np.delete(is_right, picked).mean() > np.delete(was_right, picked).mean() - 0.03, name


def test_random_labels_teach_classes_whose_names_are_mere_codes(reviews, encoder):
    coded = [row | {"label": "ab"[row["label"] == "rotten"]} for row in reviews]
    labels = [{"text": row["text"], "label": row["label"]} for row in coded[:60]]
    model = llp.fit("texts.csv", classes=["a", "b"], labels=labels, encoder=encoder, teacher="none")
    assert samples.accuracy(model, coded) > 0.9


@pytest.mark.parametrize("options", [{"pair_column": "film"}, {"settings": {"select.class_names": False}}])
def test_labels_teach_by_themselves_where_the_names_cannot(reviews, encoder, options):
    model = llp.fit("texts.csv", classes=list(samples.WORDS), labels=reviews[:60], encoder=encoder, **options)
    assert model.record["summary"][0].removesuffix(" and the teacher.").rstrip(".") == "Learnt from 60 labels"


def test_labels_of_one_tag_do_not_make_that_tag_common(naming_encoder):
    rows = samples.tagged()
    labels = [{"text": row["text"], "label": "fresh"} for row in rows if row["label"] == "fresh"][:20]
    model = fit(rows, naming_encoder, keywords=samples.WORDS, labels=labels, multi_label=True)
    assert samples.accuracy(model, samples.tagged(seed=1)) > 0.9


@pytest.mark.parametrize("most", list(samples.WORDS))
def test_labels_on_copies_of_a_text_are_averaged(reviews, encoder, most):
    least = next(name for name in samples.WORDS if name != most)
    copies = [{"text": "the story", "label": label} for label in [least, *[most] * 8, least]]
    model = llp.fit([row["text"] for row in reviews + copies], labels=reviews[:20] + copies, encoder=encoder)
    assert model.predict(["the story"]) == [most]
