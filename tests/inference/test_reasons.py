"""`label --explain` and `--min-confidence`."""

import numpy as np
import pandas as pd
import pytest

import llp_lightning as llp
from llp_lightning.inference.reasons import texts_without_each_word
from tests import samples
from tests.subclasses import OwnEmbed

TEXTS = ["the film is Superb, very story", "plot cast boring and very film", "", "the"]


def test_the_reasons_are_the_class_words_by_graphs_and_by_torch_and_change_no_prediction(model, lightning):
    samples.write_csv("new.csv", [{"id": n, "text": text} for n, text in enumerate(TEXTS)])
    lightning("label", "model", "new.csv", "--out=out.csv", "--explain")
    exact = llp.TextClassifier.load("model", precision="32-true")
    for labelled, by in ((pd.read_csv("out.csv"), model), (exact.label("new.csv", explain=True), exact)):
        plain = by.label("new.csv")
        assert list(labelled) == [*plain, "because"]
        assert labelled["p_fresh"].tolist() == pytest.approx(plain["p_fresh"].tolist(), abs=1e-5, nan_ok=True)
        assert [because.split(", ")[0] for because in labelled["because"].fillna("")] == ["Superb", "boring", "", ""]


def test_deleting_the_reasons_moves_a_prediction_more_than_deleting_other_words(model):
    labelled = model.label([row["text"] for row in samples.reviews(films=5, seed=1)], explain=True)
    falls = []
    for text, label, because in labelled[["text", "predicted_label", "because"]].itertuples(index=False):
        first = because.split(", ")[0]
        other = next(word for word in text.split() if word not in because.split(", ")[:1])
        cut = [" ".join(word for word in text.split() if word != gone) for gone in ("", first, other)]
        sure = model.predict_proba(cut)[:, model.classes.index(label)]
        falls.append(sure[0] - sure[1:])
    assert np.mean(falls, 0)[0] > 3 * abs(np.mean(falls, 0)[1])


@pytest.mark.cpu_only
def test_explaining_takes_one_pass(model, monkeypatch):
    embedder, seen = model._lookup.embedder, []
    run = embedder._run_in_rows
    monkeypatch.setattr(embedder, "_run_in_rows", lambda tokens, outputs: seen.extend(tokens) or run(tokens, outputs))
    model.label(TEXTS, explain=True)
    assert len(seen) == 3


@pytest.mark.parametrize("settings", [{"model.pooling": "max"}, {"model": OwnEmbed}], ids=["max", "subclass"])
def test_a_model_that_reads_no_plain_mean_is_explained_by_deleting_words(reviews, encoder, settings, capsys):
    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, settings=settings)
    assert [because.split(", ")[0] for because in model.label(TEXTS[:2], explain=True)["because"]] == [
        "Superb",
        "boring",
    ]
    assert "by a pass without it" in capsys.readouterr().err


@pytest.mark.parametrize("apart", [True, False])
def test_a_reason_may_stand_in_either_text_of_a_pair(reviews, encoder, apart):
    table = pd.DataFrame(reviews).assign(text_pair=lambda t: t["text"], text="the film").drop(columns="label")
    model = llp.fit(table, "shares.csv", encoder=encoder, settings={"model.pairs_apart": apart})
    labelled = model.label({"text": ["the film"] * 2, "text_pair": TEXTS[:2]}, explain=True)
    assert [because.split(", ")[0] for because in labelled["because"]] == ["Superb", "boring"]


def test_a_reason_stays_text_and_follows_a_label_that_known_counts_turn(model, lightning):
    samples.write_csv("new.csv", [{"film": "a", "text": text} for text in ("@dull", "great superb boring film")])
    samples.write_csv("known.csv", [{"film": "a", "fresh": 0, "rotten": 2}])
    lightning("label", "model", "new.csv", "--out=out.csv", "--explain", "--proportions=known.csv")
    assert [row["because"].split(", ")[0] for row in samples.read_csv("out.csv")] == ["'@dull", "boring"]


def test_below_the_least_confidence_only_the_label_is_empty(model, lightning):
    plain = model.label("texts.csv")
    least = plain["confidence"].sort_values().iloc[60]
    printed = lightning("label", "model", "texts.csv", "--out=out.csv", "--min-confidence", least).out
    sure = plain["confidence"] >= least
    assert f"{(~sure).sum()}   {(~sure).mean():.1%}  (less than" in printed and "240 rows" in printed
    for found in (pd.read_csv("out.csv"), model.label("texts.csv", min_confidence=least)):
        assert found["predicted_label"].fillna("").tolist() == plain["predicted_label"].where(sure, "").tolist()
        assert found["confidence"].tolist() == pytest.approx(plain["confidence"].tolist(), abs=1e-6)
    said = lightning("label", "model", "texts.csv", "--out=x.csv", "--min-confidence=80", code=2).err
    assert "--min-confidence is a number from 0 to 1" in said


def test_texts_of_another_kind_get_a_warning_and_new_reviews_none(model, lightning):
    samples.write_csv("new.csv", samples.reviews(seed=1))
    samples.write_csv("news.csv", [{"text": f"Shares rose by {n} percent in Tokyo"} for n in range(20)])
    assert "unlike" not in lightning("label", "model", "new.csv", "--out=a.csv").err
    assert "news.csv: 100% of the texts are unlike" in lightning("label", "model", "news.csv", "--out=b.csv").err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("𠮷😀来客の単価はバーゲンセールで", ["𠮷", "😀", "来客", "単価", "バーゲンセール"]),
        ("这个产品的质量", ["产品", "质量"]),
        ("อาหารอร่อย OK", ["อาหาร", "อร่อย", "OK"]),
    ],
)
def test_a_script_without_spaces_has_whole_words_and_no_particles(text, words):
    assert texts_without_each_word(text, 20)[0] == words
