import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from llp_lightning import TextClassifier
from tests import samples
from tests.inference.test_page import Page

UNSEEN = samples.reviews(seed=1)


def test_an_audit_draws_a_blind_sample_and_scores_it(model, lightning):
    samples.write_csv("new.csv", [row | {"text": "=" + row["text"]} for row in UNSEEN])
    lightning("audit", "model", "new.csv", "--out", "audit.xlsx", "--size", 30)
    book = openpyxl.load_workbook("audit.xlsx")
    header, *rows = book.active.iter_rows()
    assert [cell.value for cell in header] == ["row", "text", "your_label"]
    assert book.active.data_validations.dataValidation[0].formula1 == '"fresh,rotten"'
    assert [(text.value, text.data_type) for _, text, _ in rows] == [
        ("=" + UNSEEN[row.value - 2]["text"], "s") for row, _, _ in rows
    ]
    assert len({row.value for row, _, _ in rows}) == 30
    assert "column 'your_label' is empty" in lightning("audit", "model", "audit.xlsx", code=2).err
    truth = [UNSEEN[row.value - 2]["label"] for row, _, _ in rows[:20]]
    # The model is right on all of these, and the person calls two fresh ones rotten.
    flipped = [place for place, label in enumerate(truth) if label == "fresh"][:2]
    for place, label in enumerate(truth):
        rows[place][2].value = " Rotten" if place in flipped else label
    book.save("audit.xlsx")
    scores = lightning("audit", "model", "audit.xlsx", "--json").json
    assert scores["accuracy"] == pytest.approx(
        {"right": 18, "of": 20, "value": 0.9, "low": 0.699, "high": 0.972}, abs=1e-3
    )
    fresh, rotten = truth.count("fresh"), truth.count("rotten")
    assert scores["precision"]["fresh"]["value"] == (fresh - 2) / fresh
    assert scores["recall"]["rotten"]["value"] == rotten / (rotten + 2)
    rows[25][2].value = "fresh"
    book.save("audit.xlsx")
    assert "9 skipped rows" in lightning("audit", "model", "audit.xlsx").err
    rows[3][2].value = "meh"
    book.save("audit.xlsx")
    assert "row 5, column 'your_label': 'meh' is no class" in lightning("audit", "model", "audit.xlsx", code=2).err
    assert "--overwrite" in lightning("audit", "model", "new.csv", "--out", "audit.xlsx", code=2).err


def test_label_writes_each_groups_shares_with_intervals(model, lightning):
    samples.write_csv("new.csv", [*UNSEEN, UNSEEN[0] | {"text": ""}])
    lightning("label", "model", "new.csv", "--out", "out.csv", "--group-column", "Film")
    groups = samples.read_csv("out_groups.csv")
    assert [(group["film"], group["texts"]) for group in groups] == [(f"film {n}", "8") for n in range(30)]
    true = [row["fresh"] for row in samples.shares(UNSEEN)]
    assert [float(group["share_fresh"]) for group in groups] == pytest.approx(true, abs=0.03)
    low, high = (np.array([float(group[f"share_fresh_{end}"]) for group in groups]) for end in ("low", "high"))
    assert ((low <= true) & (true <= high)).mean() >= 0.75
    assert (high - low).max() < 0.2
    assert (
        "no column 'shop'"
        in lightning("label", "model", "new.csv", "--out", "x.csv", "--group-column", "shop", code=2).err
    )


def test_a_model_without_statistics_keeps_the_mean_and_a_damaged_file_is_named(model, lightning):
    Path("model/statistics.json").write_text('{"profile": 1}')
    assert "statistics.json is damaged" in lightning("label", "model", "texts.csv", "--out=out.csv", code=2).err
    Path("model/statistics.json").unlink()
    model = TextClassifier.load("model")
    means = model.label("texts.csv").groupby("film", sort=False)["p_fresh"].mean()
    shares = model.shares("texts.csv", "film")
    assert shares["share_fresh"].tolist() == pytest.approx(means.tolist(), abs=1e-4)
    assert shares["share_fresh_low"].isna().all() and shares["share_fresh_low"].dtype == float


def write_sheet(mistakes):
    """Ten texts that the model gets right, of which the person calls the first ``mistakes`` otherwise."""
    other = {"fresh": "rotten", "rotten": "fresh"}
    rows = [
        {"row": 100 + n, "text": row["text"] + " <b>secret</b><!--/audit-->" * (n == 0), "your_label": row["label"]}
        for n, row in enumerate(UNSEEN[:10])
    ]
    samples.write_csv(
        "sheet.csv", [row | {"your_label": other[row["your_label"]]} for row in rows[:mistakes]] + rows[mistakes:]
    )


def test_an_audit_goes_into_the_report_with_its_mistakes_and_replaces_the_last_one(fit, lightning):
    fit("--out=model", "--report-texts")
    model = TextClassifier.load("model")
    assert "Audit it." in Page("model").text
    for mistakes in (5, 0, 1):
        write_sheet(mistakes)
        lightning("audit", "model", "sheet.csv")
        page = Page("model")
        assert page.text.count("in your audit") == 1 and f"{10 - mistakes}0% of the time, in your audit" in page.text
        assert ("Believe the audit" in page.text) == (mistakes > 0)
        assert [n for n in range(10) if f"Row {100 + n} · you:" in page.text] == list(range(mistakes))
        assert ("<b>secret</b><!--/audit-->" in page.text) == (mistakes > 0) and "Audit it." not in page.text
    model.audit("sheet.csv")
    model.save("saved")
    assert Page("saved").text == page.text


def test_an_audit_keeps_texts_out_of_a_private_report_and_finds_a_place_in_an_old_one(fit, lightning):
    write_sheet(2)
    fit("--out=private", "--no-report-texts")
    shutil.copytree(samples.REPOSITORY / "tests/stored/format1/model", "old")
    shutil.copytree("old", "bare", ignore=shutil.ignore_patterns("report.html"))
    for folder in ("private", "old", "bare"):
        lightning("audit", folder, "sheet.csv")
        assert "of the time, in your audit" in Page(folder).text and "Row 100" in Page(folder).text
        assert ("secret" in Page(folder).text) == (folder != "private")
    assert "How the model was made" in Page("old").text


@pytest.mark.parametrize(("mistakes", "answer"), [(0, "Yes, on texts like"), (8, "No.")])
def test_the_verdict_follows_the_audit(model, lightning, mistakes, answer):
    assert "verdict good" in Path("model/report.html").read_text()
    write_sheet(mistakes)
    lightning("audit", "model", "sheet.csv")
    text = Page("model").text
    assert text.count("Can I use this?") == 1 and answer in text and "The model beats guessing" not in text
    assert ("Label your texts" in text) == (not mistakes)


def test_two_models_are_compared_on_the_texts_that_neither_learnt_from(fit, model, lightning):
    samples.write_csv("learnt.csv", UNSEEN[:5])
    fit("--labels=learnt.csv", "--out=new")
    # The same weights under each other's names: it is wrong wherever the new one is right.
    model.classes = model.classes[::-1]
    model.save("old")
    rows = [{"text": row["text"], "your_label": row["label"]} for row in UNSEEN[:25]]
    rows[-2:] = [row | {"your_label": "rotten" if row["your_label"] == "fresh" else "fresh"} for row in rows[-2:]]
    samples.write_csv("sheet.csv", rows)
    result = lightning("audit", "new", "sheet.csv", "--against=old", "--json")
    # 18 mended and 2 broken of 20: 16/22 ± 1.96 * sqrt((22/22 - (16/22)^2) / 22).
    assert result.json["gain"] == pytest.approx({"value": 0.8, "low": 0.4405, "high": 1}, abs=1e-3)
    assert "5 texts that one of the models was trained on" in result.err
    assert (
        "Keep new: it is 80.0 points more accurate than old"
        in lightning("audit", "old", "sheet.csv", "--against=new").out
    )
    assert "Keep model for now" in lightning("audit", "new", "sheet.csv", "--against=model").out
    assert "gain" not in lightning("audit", "new", "sheet.csv", "--json").json
    assert TextClassifier.load("new").audit("sheet.csv", against=model).gain.value == 0.8
    model.classes = ["a", "b"]
    model.save("other")
    assert "Audit each alone" in lightning("audit", "new", "sheet.csv", "--against=other", code=2).err


def test_tags_ratings_and_the_rest_are_audited(fit, lightning, reviews, naming_encoder):
    def audit(name, **labels):
        samples.write_csv("sheet.csv", [{"text": t.replace("_", " "), "your_label": c} for t, c in labels.items()])
        lightning("audit", name, "texts.csv", f"--out={name}.xlsx")
        assert "Accuracy: " in lightning("audit", name, "sheet.csv").out and "in your audit" in Page(name).text
        return lightning("audit", name, "sheet.csv", "--json").json

    samples.write_csv("means.csv", samples.mean_stars(reviews))
    fit("--proportions=means.csv", "--scale", 1, 5, "--out=stars")
    scores = audit("stars", great_lovely_film_plot=5, dull_awful_film_plot=1, superb_funny_the_cast="1/5")
    assert (scores["accuracy"]["right"], scores["precision"]) == (2, {})
    assert scores["rating_error"] == pytest.approx(4 / 3, abs=0.4)

    posts = samples.tagged()
    samples.write_csv("posts.csv", [{"film": row["film"], "text": row["text"]} for row in posts])
    samples.write_csv("tags.csv", samples.tag_counts(posts))
    fit("--texts=posts.csv", "--proportions=tags.csv", "--multi-label", "--out=tags")
    scores = audit(
        "tags",
        great_lovely_dull_awful_the_film="rotten; fresh",
        the_film_is_very_the_story="none",
        great_funny_the_film_is_very="fresh; rotten",
    )
    assert [
        scores["accuracy"]["right"],
        scores["precision"]["rotten"]["value"],
        scores["recall"]["rotten"]["value"],
    ] == [2, 1, 0.5]

    flags = ("--texts=posts.csv", "--classes", "fresh", "rotten", "--other=off_topic", "--encoder", naming_encoder)
    lightning("fit", *flags, "--out=rest")
    assert audit("rest", the_film_is_very_the_story="off_topic")["recall"]["off_topic"]["of"] == 1


def test_the_least_sure_texts_are_no_copies_of_each_other(model):
    unsure = "great dull film"
    copies = [f"{unsure} {'!' * n}".title() if n % 2 else f"{unsure} {n} 😀" for n in range(12)]
    texts = [*copies, *(row["text"] for row in UNSEEN[:20]), "lovely boring story"]
    assert model.predict_proba(copies).max() < model.predict_proba(texts[12:-1]).max(1).mean()
    drawn = model.audit_sample(texts, 6, least_sure=True)["text"].tolist()
    assert len(set(drawn) & set(copies)) == 1 and "lovely boring story" in drawn and len(drawn) == 6
