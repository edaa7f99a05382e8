"""What stands behind each row of shares, and how commands, pages and workbooks say so."""

import json
import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import llp_lightning as llp
from tests import samples
from tests.inference.test_page import Page

OTHER = {"fresh": "rotten", "rotten": "fresh"}


def half_year(fresh=(0.5,) * 6, size=150, shops=1):
    """Different reviews, in no order."""
    generator = random.Random(0)
    rows = []
    for month, share in enumerate(fresh, 1):
        for number in range(size):
            label = "fresh" if generator.random() < share else "rotten"
            text = samples.review(label, generator)
            rows.append({"shop": f"s{number % shops}", "date": f"2026-{month:02}-{1 + number % 28:02}", "text": text})
            rows[-1]["label"] = label
    return pd.DataFrame(rows).drop_duplicates("text").sample(frac=1, random_state=0).reset_index(drop=True)


def filled(model, table, size=100, as_label=lambda label: label):
    sheet = model.audit_sample(table.drop(columns="label"), size)
    return sheet.assign(
        your_label=sheet["text"].map(dict(zip(table["text"], table["label"], strict=True))).map(as_label)
    )


def shown(path):
    """The text of a page, or that of the sheet at which a workbook opens."""
    if path.endswith(".html"):
        return Page(".", path).text
    return " ".join(str(cell) for row in openpyxl.load_workbook(path).active.values for cell in row if cell)


@pytest.mark.parametrize("out", ["shares.html", "shares.xlsx"])
def test_unlike_months_have_no_intervals_and_the_page_says_all_that_the_terminal_did(model, lightning, out):
    table = half_year()
    is_new = table["date"] >= "2026-05"
    table.loc[is_new, "text"] = [
        f"refund parcel {'story ' * (n % 7)}{'parcel ' * (n % 5)}" for n in range(is_new.sum())
    ]
    table.loc[0, "date"] = ""
    table.to_csv("new.csv", index=False)
    result = lightning("shares", "model", "new.csv", "--period=month", "--out", out)
    assert "lightning audit model new.csv --out audit.xlsx --size 120" in result.out
    warnings = [line.removeprefix("Warning: ") for line in result.err.splitlines() if line.startswith("Warning")]
    text = shown(out)
    assert len(warnings) >= 3 and all(warning in text for warning in warnings) and "no intervals for 2 of 6" in text
    assert text.index("Only those with an interval.") < text.index("The model beats") < text.index("What rose or fell")
    shares = model.shares("new.csv", period="month")
    assert shares["basis"].tolist() == ["groups"] * 4 + ["none"] * 2
    assert shares["share_fresh_low"].notna().tolist() == [True] * 4 + [False] * 2
    assert shares["change_fresh_low"].notna().tolist() == [False, True, True, True, False, False]
    assert shares["change_fresh"][1:].notna().all()


def test_an_audit_that_rejects_a_model_takes_its_intervals_until_another_clears_it(model, lightning, fit):
    table = half_year((0.2, 0.8))
    table.to_csv("new.csv", index=False)
    filled(model, table, 30, OTHER.get).to_csv("bad.csv", index=False)
    assert "Can I use this? No." in lightning("audit", "model", "bad.csv").out
    assert "Do not rely on this model" in lightning("label", "model", "new.csv", "--out=labels.csv").err
    assert "Do not rely on this model" in lightning("export", "model", "--out=served").err
    result = lightning("shares", "model", "new.csv", "--period=month", "--out=shares.html")
    assert "an audit has rejected" in result.err and "true change" not in result.out + shown("shares.html")
    # An earlier release kept an audit only in the report.
    stored = json.loads(Path("model/model.json").read_text())
    assert stored["record"].pop("audit")["outcome"] == "rejected"
    Path("model/model.json").write_text(json.dumps(stored))
    rejected = llp.TextClassifier.load("model")
    for size, basis in [(3, "none"), (60, "groups")]:
        rejected.audit(filled(model, table, size))
        rejected.save("again", overwrite=True)
        assert set(llp.TextClassifier.load("again").shares(table, period="month")["basis"]) == {basis}
    lightning("audit", "model", "bad.csv")
    fit("--out=model", "--overwrite")
    assert "audit" not in samples.record("model")


def test_a_model_that_groups_do_not_vouch_for_has_intervals_only_from_an_audit(fit, reviews, lightning):
    rows = samples.shares(reviews)
    films = random.Random(0).sample([row["film"] for row in rows], len(rows))
    samples.write_csv("shares.csv", [row | {"film": film} for row, film in zip(rows, films, strict=True)])
    fit("--out=model")
    model, table = llp.TextClassifier.load("model"), half_year((0.1, 0.1, 0.9, 0.9))
    assert set(model.shares(table, period="month")["basis"]) == {"none"}
    assert not model.changes(table)["marked"].any()
    shares = model.shares(table, period="month", audit=filled(model, table))
    true = (table["label"] == "fresh").groupby(table["date"].str[:7]).mean().diff().to_numpy()[1:]
    low, high = (shares[f"change_fresh_{end}"][1:] for end in ("low", "high"))
    assert set(shares["basis"]) == {"audit"} and ((low <= true) & (true <= high)).all() and low[2] > 0.4


@pytest.mark.parametrize("columns", [["date", "text"], ["text"]])
def test_an_audit_of_two_months_stands_for_no_others(model, capsys, columns):
    Path("model/statistics.json").unlink()
    model, table = llp.TextClassifier.load("model"), half_year()
    sheet = filled(model, table[table["date"] >= "2026-05"])
    assert model.shares(table, period="month", audit=sheet)["basis"].tolist() == ["none"] * 4 + ["audit"] * 2
    (row,) = model.shares(table[columns], audit=sheet).to_dict("records")
    assert row["basis"] == "none" and np.isnan(row["share_fresh_low"])
    assert ("in their dates" if "date" in columns else "drawn from a table of about") in capsys.readouterr().err
    # Neither another order of the rows nor a sheet without their numbers is a fault.
    whole = filled(model, table)
    for audit in (whole, whole.drop(columns="row")):
        assert model.shares(table[columns][::-1], audit=audit)["basis"].tolist() == ["audit"]


def test_a_sheet_is_spread_over_the_periods_from_its_top_down(model):
    table = half_year()
    months = filled(model, table, 120)["text"].map(dict(zip(table["text"], table["date"].str[:7], strict=True)))
    for size in (30, 120):
        expected = size * table["date"].str[:7].value_counts(normalize=True)
        assert (months[:size].value_counts() - expected).abs().max() <= 2


def test_an_audit_weighs_a_repeated_text_as_its_rows(model, lightning):
    different = half_year(size=70)
    # The person disagrees on every fifth of the different texts, and agrees on the one that is repeated.
    different["label"] = [OTHER[label] if n % 5 == 0 else label for n, label in enumerate(different["label"])]
    table = pd.concat([different, pd.DataFrame({"text": ["great great"] * 600, "label": "fresh"})], ignore_index=True)
    true = (model.label(table[["text"]])["predicted_label"] == table["label"]).mean()
    sheet = filled(model, table, 150)
    assert sheet.set_index("text")["copies"]["great great"] == f"600 of {len(table)}"
    by_hand = table.sample(300, random_state=0).rename(columns={"label": "your_label"})
    for audit in (sheet, sheet[:80], by_hand):
        accuracy = model.audit(audit).accuracy
        assert accuracy.value == pytest.approx(true, abs=0.035) and accuracy.low < true < accuracy.high
        assert accuracy.right / accuracy.of < 0.88 < true
    sheet.assign(copies="many").to_csv("sheet.csv", index=False)
    assert "row 2, column 'copies'" in lightning("audit", "model", "sheet.csv", code=2).err


def test_neither_of_two_models_is_kept_if_a_constant_answer_beats_both(model, lightning):
    model.classes = model.classes[::-1]
    model.save("old")
    table = half_year((0.7,), 60)
    table.assign(your_label=["rotten"] * 5 + ["fresh"] * (len(table) - 5)).to_csv("sheet.csv", index=False)
    printed = lightning("audit", "model", "sheet.csv", "--against=old").out
    assert "Keep neither" in printed and "Keep model" not in printed and "Keep neither" in Page("model").text


def test_a_model_that_finds_a_rare_class_is_not_rejected_for_a_tie(model):
    table = half_year((0.04,), 120)
    wrong = table.index[table["label"] == "fresh"][: (table["label"] == "fresh").sum() // 2]
    missed = table.index[table["label"] == "rotten"][: len(wrong) + 1]
    table.loc[wrong, "label"], table.loc[missed, "label"] = "rotten", "fresh"
    audit = model.audit(table.rename(columns={"label": "your_label"}))
    assert audit.accuracy.value <= audit.guessing + 0.01 and audit.outcome == "unclear"


def test_steady_sites_get_no_mark_and_a_slow_rise_leads_the_findings(model, lightning):
    assert not model.changes(half_year((0.5,) * 12, 450, shops=15), "shop")["marked"].any()
    table = half_year(np.linspace(0.35, 0.65, 12), 450, shops=15)
    table.to_csv("new.csv", index=False)
    printed = lightning("shares", "model", "new.csv", "--period=month", "--group-column=shop", "--out=a.html").out
    assert "Jan 2026 to Dec 2026, All texts: fresh rose" in printed.splitlines()[1] and "rotten" not in printed
    first = model.changes(table, "shop").iloc[0]
    days = pd.to_datetime(table["date"].str[:7]).map(pd.Timestamp.toordinal)
    slope = np.polyfit(days - days.min(), table["label"] == "fresh", 1)[0]
    assert pd.isna(first["shop"]) and first["change"] == pytest.approx(slope * np.ptp(days), abs=0.01)
    assert first["change_low"] < 0.3 < first["change_high"] and Path("a.html").read_text().count("<svg") <= 13


@pytest.mark.parametrize("scale", [None, (1, 5)])
def test_a_sample_of_each_group_does_not_turn_the_verdict_against_a_good_model(encoder, scale):
    generator = random.Random(0)
    shares = {f"film {n}": round(generator.uniform(0.25, 0.75), 3) for n in range(300)}
    texts = [
        {"film": film, "text": samples.review("fresh" if generator.random() < share else "rotten", generator)}
        for film, share in shares.items()
        for _ in range(5)
    ]
    table = [
        {"film": film} | ({"stars": 1 + 4 * share} if scale else {"fresh": share, "rotten": round(1 - share, 3)})
        for film, share in shares.items()
    ]
    assert llp.fit(texts, table, scale=scale, encoder=encoder).record["verdict"] == "better"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_table_with_nothing_to_compare_or_check_keeps_its_types(model, lightning, library):
    Path("model/statistics.json").unlink()
    table = {"basis": ["a", "b"], "date": ["2026-01-05", "2026-01-09"], "text": ["great film", "dull film"]}
    model, frame = llp.TextClassifier.load("model"), pytest.importorskip(library).DataFrame(table)
    shares = model.shares(frame, "basis", "month")
    assert list(shares["basis"]) == ["none"] * 2 and "64" in str(shares["share_fresh_low"].dtype)
    assert len(model.changes(frame, "basis")) == 0 and len(model.changes(frame, "basis", "day")) == 1
    pd.DataFrame(table).to_csv("new.csv", index=False)
    for out in ("a.html", "a.xlsx", "a.parquet"):
        printed = lightning("shares", "model", "new.csv", "--period=month", "--group-column=basis", "--out", out).out
        assert "nothing to compare" in printed
    assert "Not without an audit." in shown("a.html") and "Not without an audit." in shown("a.xlsx")


@pytest.mark.parametrize("task", [["--multi-label"], ["--scale", 1, 5]])
def test_tags_and_ratings_have_trends_and_audits_on_their_pages(fit, lightning, task):
    rows = samples.tagged() if len(task) == 1 else samples.reviews()
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("known.csv", samples.tag_counts(rows) if len(task) == 1 else samples.mean_stars(rows))
    fit("--proportions=known.csv", *task, "--out=model")
    table = half_year(np.linspace(0.1, 0.9, 6))
    table.to_csv("new.csv", index=False)
    as_label = {"fresh": 5, "rotten": 1}.get if len(task) > 1 else str
    filled(llp.TextClassifier.load("model"), table, 120, as_label).to_csv("sheet.csv", index=False)
    for out in ("a.html", "a.xlsx"):
        lightning("shares", "model", "new.csv", "--period=month", "--audit=sheet.csv", "--out", out)
        assert ("fresh rose" if len(task) == 1 else "mean rating rose from 1.") in shown(out)
        assert "checked by 120 labels" in shown(out)
