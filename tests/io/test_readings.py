"""A reading is confirmed by its numbers, warned of, or refused."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from llp_lightning import InputError
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.texts import read_texts
from tests import samples
from tests.io import forms
from tests.io.test_proportions import SHARES, read


def test_any_mix_of_forms_gives_the_true_shares_or_a_refusal():
    results = Counter()
    for seed in range(250):
        texts, path, shares = forms.draw(seed)
        try:
            groups = read_proportions(path, read_texts(texts))
        except InputError:
            results["refused"] += 1
            continue
        assert forms.is_right(groups, shares), seed
        assert len(groups.bags.rows) == len(texts), seed
    assert results["refused"] <= 10


def documented(section):
    page = (samples.REPOSITORY / "docs/files.md").read_text().split(f"### {section}\n")[1].split("\n#")[0]
    rows = [line.split(" | ") for line in page.splitlines() if "<br>" in line]
    return [pytest.param(row[1].replace("`", "").split("<br>"), row[-1].strip("` |"), id=row[0][2:]) for row in rows]


def read_documented(lines):
    Path("p.csv").write_text("\n".join(lines))
    days = [f"2024-03-{14 + (n > 3)} {n:02}:30" for n in range(14)]
    return read_proportions("p.csv", read_texts({"shop": list("AAAABBBBBBBBBB"), "day": days, "text": ["Fine."] * 14}))


@pytest.mark.parametrize(("lines", "_"), documented("Forms"))
def test_the_documented_forms(lines, _):
    groups = read_documented(lines)
    assert (groups.classes[0], groups.bags.sizes.tolist()) == ("good", [4, 10])
    assert groups.shares == pytest.approx(np.array(SHARES[:2]), abs=1e-4)


@pytest.mark.parametrize(("lines", "message"), documented("Refused"))
def test_the_documented_refusals(lines, message):
    with pytest.raises(InputError, match=re.escape(message.removeprefix("--").replace("multi-", "multi_"))):
        read_documented(lines)


@pytest.mark.parametrize("name", ["Wrong size", "Total loss", "No reply", "Size", "Total", "code", "All good"])
@pytest.mark.parametrize("numbers", ["A,1,3|B,6,4|C,10,10", "A,25,75|B,60,40|C,50,50"])
def test_a_column_that_the_sums_need_is_a_class_whatever_it_is_called(name, numbers):
    groups = read(f"film,Late,{name}|{numbers}")
    assert (groups.classes, groups.shares.tolist()) == (["Late", name], SHARES)


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        ("film,late,lost|A,50,150|B,180,120|C,300,300", "no sum confirms"),
        ("film,a,b,c|A,60,40,30|B,50,50,30|C,70,40,20", "multi_label"),
        ("film,complaints (%)|A,0.5|B,0.2|C,0.9", "is 0.9%"),
        ("film,Anteil in Prozent|A,0.5|B,0.2|C,0.9", "is 0.9%"),
        ("film,good,bad|A,1,3|B,6,4", "59% of the texts"),
    ],
)
def test_what_nothing_confirms_is_warned_of(table, warning):
    assert any(warning in line for line in read(table).warnings)


def test_a_confirmed_table_gets_no_such_warning():
    assert not any("confirm" in line for line in read("film,a,b,asked|A,50,150,200|B,6,4,10|C,30,30,60").warnings)


@pytest.mark.parametrize(
    ("table", "classes"),
    [
        ("film,pct_good|A,0.25|B,0.6|C,0.5", ["pct_good", "other"]),
        ("film,total,good,good %|A,4,1,25%|B,10,6,60%|C,20,10,50%", ["good %", "other"]),
        ("film,good,,bad,|,n,%,n,%|A,1,25,3,75|B,6,60,4,40|C,10,50,10,50", ["good", "bad"]),
        ("Film,All|Period,March||film,good,bad|A,1,3|B,6,4|C,10,10", ["good", "bad"]),
        ("film,star,0|A,1,1|,5,3|B,1,6|,5,4|C,1,10|,5,10", ["1", "5"]),
        ("film,spam,count|A,0,1|A,1,3|B,0,6|B,1,4|C,0,10|C,1,10", ["0", "1"]),
        ("film,mood,count,percent|A,x,1,25|A,y,3,75|B,x,6,60|B,y,4,40|C,x,10,50|C,y,10,50", ["x", "y"]),
        ("film,mood,share|A,x,25%|,y,75%|B,x,60%|B,y,40%|C,x,50%|C,y,50%", ["x", "y"]),
    ],
)
def test_the_numbers_decide_between_readings(table, classes):
    groups = read(table)
    assert (groups.classes, groups.shares.tolist()) == (classes, SHARES)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("film,spam,count|A,0,100|A,1,300|B,0,600|B,1,400|C,0,150|C,1,450", "row for each 'spam'"),
        ("film,via,late,total|A,web,1,3|A,app,0,1|B,web,2,4|B,app,3,6|C,web,1,9|C,app,4,11", "row for each 'via'"),
        ("film,via,rate,n|A,web,.9,3|A,app,0,1|B,web,.2,4|B,app,.9,6|C,web,.1,9|C,app,.4,11", "row for each 'via'"),
        ("film,via,a,b|A,web,1,1|A,app,0,2|B,web,3,2|B,app,3,2|C,web,1,1|C,app,0,3", "row for each 'via'"),
        ("film,a,b,% of total|A,50,150,33%|B,180,120,50%|C,20,80,17%", "Name the classes"),
        ("film,a,b,response rate|A,50,150,25%|B,180,120,60%|C,20,80,50%", "'a', 'b' or 'response rate'"),
        ("cluster,x,y|0,25%,75%|1,60%,40%", "share no column"),
    ],
)
def test_a_sum_that_fits_by_chance_confirms_nothing(table, message):
    with pytest.raises(InputError, match=message):
        read(table, extra={"is_good": [0, 1] * 17})


def test_a_small_class_is_not_taken_for_rounding():
    assert read("film,a,b,Promo code|A,50%,49%,1%|B,60%,39%,1%|C,20%,79%,1%").classes == ["a", "b", "Promo code"]


def test_a_period_that_is_no_part_of_the_key_is_warned_of():
    table = "film,month,a,b|A,2024-03,25%,75%|B,2024-03,60%,40%|C,2024-03,50%,50%"
    warnings = read(table, extra={"date": ["2024-03-09", "2024-04-09"] * 17}).warnings
    assert any("'month' is no part of the key" in line for line in warnings)


def test_a_header_in_percent_is_believed():
    assert read("film,complaints (%)|A,0.5|B,0.2|C,0.9").shares[:, 0] == pytest.approx([0.005, 0.002, 0.009])


@pytest.mark.parametrize(
    "parts", [("Q1", "Q2"), ("2023", "2024"), ("Jan", "Feb"), ("KW 1", "KW 2"), ("2024-01", "2024-02")]
)
def test_periods_never_become_classes(parts):
    rows = "|".join(f"{film},{part},{share}" for film in "ABC" for part, share in zip(parts, (0.4, 0.6), strict=True))
    with pytest.raises(InputError, match="row for each 'when'"):
        read(f"film,when,rate|{rows}")


def test_two_sets_of_classes_are_refused_and_the_flag_decides():
    table = "film,good,bad,old,new|A,0.25,0.75,0.9,0.1|B,0.6,0.4,0.2,0.8|C,0.5,0.5,0.3,0.7"
    with pytest.raises(InputError, match=r"sum up, and so do.*classes"):
        read(table)
    assert read(table, classes=["good", "bad"]).shares.tolist() == SHARES


def test_true_labels_do_not_become_the_groups_of_a_long_table():
    moods = ["x"] + ["y"] * 3 + ["x"] * 6 + ["y"] * 4 + ["x", "y"] * 10
    table = "Row Labels,sentiment,count|A,x,1|A,y,3|B,x,6|B,y,4|C,x,10|C,y,10"
    groups = read(table, extra={"sentiment": moods})
    assert (groups.key_columns, groups.shares.tolist()) == (["film"], SHARES)
    assert read(table, extra={"sentiment": moods}, group_column="film").shares.tolist() == SHARES


def test_a_footnote_names_no_class_of_a_long_table():
    groups = read("film,class,count|A,x,1|A,y,3|B,x,6|B,y,4|C,x,10|C,y,10|Source: wave 2, March, draft, v1")
    assert (groups.classes, groups.shares.tolist()) == (["x", "y"], SHARES)
    assert "Source: wave 2" in "".join(groups.notes)


@pytest.mark.parametrize(
    ("first", "second", "sizes"),
    [
        ("2024-03-31", "2024-04-01", [2, 1]),
        ("45382", "45383", [2, 1]),
        ("20240331", "20240401", [2, 1]),
        ("31.03.2024", "01.04.2024", [2, 1]),
        ("Mar-24", "Apr-24", [3, 2]),
        ("2024-03-01", "2024-04-01", [3, 2]),
        ("2024 Q1", "2024 Q2", [4, 2]),
        ("2024-W13", "2024-W14", [2, 2]),
    ],
)
def test_a_text_joins_the_period_that_holds_it(first, second, sizes):
    times = ["01-09 10:00", "03-02 08:15", "03-31 00:00", "03-31 23:59", "04-01 00:01", "04-07 12:00"]
    texts = read_texts({"when": [f"2024-{time}" for time in times], "text": ["Fine."] * 6})
    groups = read_proportions({"when": [first, second], "a": [0.5, 1.0], "b": [0.5, 0.0]}, texts)
    assert groups.bags.sizes.tolist() == sizes


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("margins", [False, True])
def test_a_pivot_table_as_pandas_saves_it(suffix, margins):
    frame = pd.DataFrame({"shop": list("AAAABBBBB"), "mood": list("xyyyxxxyy"), "text": "Fine."})
    pivot = frame.pivot_table(index="shop", columns="mood", aggfunc="count", margins=margins)
    (pivot.to_csv if suffix == "csv" else pivot.to_excel)(f"p.{suffix}")
    groups = read_proportions(f"p.{suffix}", read_texts(frame.drop(columns="mood")))
    assert (groups.classes, groups.bags.counts.tolist()) == (["x", "y"], [[1, 3], [3, 2]])
