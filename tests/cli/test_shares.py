"""`lightning shares`, and the texts that are unlike those of training."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import llp_lightning as llp
from llp_lightning.inference.unlike import theme_names
from tests import samples

POOLS = {name: [row for row in samples.reviews(150, seed=2) if row["label"] == name] for name in samples.WORDS}
# Out of 100 texts a month, in a table that is not in the order of time.
FRESH = {"2026-03": 80, "2026-01": 30, "2026-02": 32}
HOSTILE = "=1+1 <b>x</b>"


@pytest.fixture
def months():
    pools = {name: iter(pool) for name, pool in POOLS.items()}
    rows = [
        {"shop": HOSTILE if n % 2 else "b", "when": f"{month}-{1 + n % 28:02} 10:{n % 60:02}"}
        | {key: value for key, value in next(pools["fresh" if n < fresh else "rotten"]).items() if key != "film"}
        for month, fresh in FRESH.items()
        for n in range(100)
    ]
    samples.write_csv("months.csv", rows)
    return rows


def test_periods_are_in_order_with_their_changes_and_only_a_real_one_is_called_so(model, lightning, months):
    printed = lightning("shares", "model", "months.csv", "--period=month", "--out=by_month.csv").out
    assert "Mar 2026: fresh rose from 3" in printed and "Feb 2026" not in printed
    table = pd.read_csv("by_month.csv")
    names = [f"{kind}_{c}{end}" for kind in ("share", "change") for c in samples.WORDS for end in ("", "_low", "_high")]
    assert list(table) == ["when", "texts", *names, "basis"] and set(table["basis"]) == {"groups"}
    assert table["when"].tolist() == ["2026-01-01", "2026-02-01", "2026-03-01"]
    assert table["share_fresh"].tolist() == pytest.approx([0.3, 0.32, 0.8], abs=0.02)
    assert table["change_fresh"].tolist() == pytest.approx([np.nan, 0.02, 0.48], abs=0.02, nan_ok=True)
    # Chance among 100 texts and 100 others: 1.645 * sqrt(2 * 0.31 * 0.69 / 100), and a little more.
    assert 0.107 < table["change_fresh_high"][1] - table["change_fresh"][1] < 0.125
    in_python = model.shares(pd.DataFrame(months).astype({"when": "datetime64[ns]"}), period="month")
    assert in_python["when"].tolist() == [datetime.date(2026, month, 1) for month in (1, 2, 3)]
    assert np.allclose(in_python[names].astype(float), table[names], atol=2e-4, equal_nan=True)


def test_a_change_is_from_the_same_groups_row_and_without_groups_there_is_one_row(model, months):
    table = model.shares(months, "shop", "month")
    assert table["shop"].tolist() == ["b", HOSTILE] * 3 and table["texts"].tolist() == [50] * 6
    expected = table.groupby("shop")["share_fresh"].diff()
    assert table["change_fresh"].tolist() == pytest.approx(expected.tolist(), abs=2e-4, nan_ok=True)
    (row,) = model.shares(months).to_dict("records")
    assert (row["texts"], row["share_fresh"]) == (300, pytest.approx(142 / 300, abs=0.01))


@pytest.mark.parametrize(
    ("dates", "period", "starts"),
    [
        (["03/02/2026", "13/02/2026", ""], "week", ["2026-02-02", "2026-02-09"]),
        (["02/03/2026 9:15 PM", "04/13/2026 1:00 AM", "04/14/2026 1:00 AM"], "quarter", ["2026-01-01", "2026-04-01"]),
        (["2026-01-15 10:00:00+00", "2026-01-31T23:00:00Z", ""], "month", ["2026-01-01"]),
        (["Feb-26", "Jan-25", "Mar-26"], "year", ["2025-01-01", "2026-01-01"]),
        (["46056.75", "46056.25", "46057"], "day", ["2026-02-03", "2026-02-04"]),
    ],
)
def test_dates_are_read_as_people_write_them(model, dates, period, starts):
    table = model.shares({"text": ["great film"] * 3, "date": dates}, period=period, date_column="date")
    assert list(map(str, table["date"])) == starts


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": ["03/02/2026", "04/05/2026"]}, {}, "either the day or the month could come first"),
        ({"a": ["2026-01-01", "soon"]}, {"date_column": "a"}, "row 1, column 'a': 'soon' is no date"),
        ({"a": ["2026-01", "2026-02"]}, {"period": "week"}, "is longer than a week"),
        ({"a": ["26-01-15", "26-02-17"]}, {}, "the year could come first or last"),
        ({"a": ["2026-01-01"] * 2, "b": ["2026-01-02"] * 2}, {}, "several columns of dates, 'a', 'b'"),
        ({"a": [1, 2]}, {}, "no column of dates"),
        ({"a": ["", ""]}, {"date_column": "a"}, "no text to count"),
        ({"a": ["2026-01-01"] * 2}, {"period": None, "date_column": "a"}, "needs `period`"),
        ({"a": ["2026-01-01"] * 2}, {"period": "hour"}, "must be one of 'day'"),
        ({"a": ["2026-01-01"] * 2}, {"group_column": "a"}, "gives the periods"),
    ],
)
def test_dates_that_could_be_misread_are_refused(model, columns, options, message):
    with pytest.raises(llp.InputError, match=message):
        model.shares({"text": ["great film", "dull film"], **columns}, **{"period": "month"} | options)


@pytest.mark.parametrize("period", [[], ["--period=month"]])
def test_the_workbook_and_the_page_have_charts_and_keep_names_as_text(model, lightning, months, period):
    for out in ("shares.xlsx", "shares.html"):
        lightning("shares", "model", "months.csv", "--group-column=shop", *period, "--out", out)
    book = openpyxl.load_workbook("shares.xlsx")
    assert book.sheetnames == ["Shares", "Summary"]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value is not None]
    assert {cell.data_type for cell in cells if cell.value == HOSTILE} == {"s"}
    assert all("%" in cell.number_format for cell in cells if isinstance(cell.value, float))
    charts = [name for name in zipfile.ZipFile("shares.xlsx").namelist() if name.startswith("xl/charts/chart")]
    assert len(charts) == (3 if period else 1)
    page = Path("shares.html").read_text()
    assert (
        "&lt;b&gt;x" in page
        and "<b>x" not in page
        and "<script" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert (page.count("<polygon"), page.count('class="changed"')) == ((2, 2) if period else (0, 0))


def test_an_audit_corrects_the_shares_and_gives_any_model_intervals(model, lightning, months):
    Path("model/statistics.json").unlink()
    # This person calls every review with the word 'flat' fresh, and the model does not.
    truth = {row["text"]: "fresh" if "flat" in row["text"] else row["label"] for row in months}
    true = np.mean([truth[row["text"]] == "fresh" for row in months])
    lightning("audit", "model", "months.csv", "--out=sheet.csv")
    samples.write_csv("sheet.csv", [row | {"your_label": truth[row["text"]]} for row in samples.read_csv("sheet.csv")])
    assert "without intervals" in lightning("shares", "model", "months.csv", "--out=plain.csv").out
    lightning("shares", "model", "months.csv", "--audit=sheet.csv", "--out=audited.csv")
    plain, audited = (pd.read_csv(name).iloc[0] for name in ("plain.csv", "audited.csv"))
    assert plain["share_fresh"] < audited["share_fresh_low"] < true < audited["share_fresh_high"] < true + 0.12
    assert audited["share_fresh"] + audited["share_rotten"] == pytest.approx(1, abs=2e-4)
    everything = [{"text": text, "your_label": label} for text, label in truth.items()]
    by_month = model.shares(months, period="month", audit=everything)
    true_by_month = pd.DataFrame(months).groupby(lambda n: months[n]["when"][:7])["text"]
    expected = true_by_month.agg(lambda texts: (texts.map(truth) == "fresh").mean())
    for end in ("", "_low", "_high"):
        assert by_month[f"share_fresh{end}"].tolist() == pytest.approx(expected.tolist(), abs=2e-3)
    other = lightning("shares", "model", "texts.csv", "--audit=sheet.csv", "--out=other.csv", code=2)
    assert "Draw the sample from this very table" in other.err


def test_ratings_change_in_points_of_their_scale(fit, reviews, months):
    samples.write_csv("means.csv", samples.mean_stars(reviews))
    fit("--proportions=means.csv", "--scale", 1, 5, "--out=stars")
    last = llp.TextClassifier.load("stars").shares(months, period="month").iloc[-1]
    assert (last["mean_rating"], last["change_mean_rating"]) == pytest.approx((4.2, 1.92), abs=0.3)
    assert 0 < last["change_mean_rating_low"] < 1.92 < last["change_mean_rating_high"] <= 4


def test_a_new_topic_is_noticed_marked_and_named_and_usual_texts_are_not(model, lightning):
    usual = [row["text"] for row in samples.reviews(35, seed=5)]
    generator = np.random.default_rng(0)
    new = [" ".join(generator.choice(["refund", "parcel", "story"], 3 + n % 9)) + " refund parcel" for n in range(30)]
    for name, texts in {"usual.csv": usual, "mixed.csv": [*new, " ", *usual]}.items():
        samples.write_csv(name, [{"id": 1, "text": text} for text in texts])
    assert "unlike" not in lightning("label", "model", "usual.csv", "--out=a.csv").err
    assert "label with --unlike" in lightning("label", "model", "mixed.csv", "--out=b.csv").err
    assert "unlike" not in samples.read_csv("b.csv")[0]
    printed = lightning("label", "model", "mixed.csv", "--out=c.parquet", "--unlike").out
    table = pd.read_parquet("c.parquet")
    top, count = next(iter(table["theme"].value_counts().items()))
    assert top.startswith("parcel, refund") and f"{count}  {count / 311:6.1%}  {top}" in printed
    assert table["unlike"][:30].sum() >= 27 and table["unlike"][31:].sum() <= 10 and table["unlike"][30] is None
    assert table["theme"].notna().tolist() == [mark is True for mark in table["unlike"]]
    assert model.label("mixed.csv", unlike=True)["theme"].dropna().tolist() == table["theme"].dropna().tolist()
    Path("model/statistics.json").unlink()
    assert "--unlike needs" in lightning("label", "model", "mixed.csv", "--out=d.csv", "--unlike", code=2).err


@pytest.mark.parametrize("copies", [6, 200])
def test_copies_of_one_new_complaint_are_a_theme(model, copies):
    usual = [row["text"] for row in samples.reviews(100, seed=5)]
    themes = model.label(["Refund my parcel"] * copies + usual, unlike=True)["theme"]
    assert set(themes[:copies]) == {"parcel, refund"}


def test_themes_in_a_script_without_spaces_are_named_by_words():
    texts = ["新型コロナウイルスの影響で客が減った。", "コロナの影響が出ている。", "天気が良いので客が増えた。"]
    assert theme_names(texts, np.array([1, 1, -1]))[1].split(", ")[:2] == ["コロナ", "影響"]
