"""Tables that could be taken for something else."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.texts import read_texts
from tests.io.test_proportions import SHARES, read


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize(
    ("table", "classes"),
    [
        ("film,late,no complaint|A,50,150|B,120,80|C,300,300", ["late", "no complaint"]),
        ("film,Good %,Bad (%)|A,25,75|B,60,40|C,50,50", ["Good", "Bad"]),
        ("film,class,share,n|A,x,0.25,100|A,y,0.75,100|B,x,0.6,100|B,y,0.4,100|C,x,0.5,100|C,y,0.5,100", ["x", "y"]),
        ("film,Y,N|A,50,150|B,120,80|C,300,300", ["Y", "N"]),
        ("film,n_good,n_bad|A,50,150|B,120,80|C,300,300", ["n_good", "n_bad"]),
        ("film,good,bad,asked|A,50,150,200|B,120,80,200|C,300,300,600", ["good", "bad"]),
        ("film,good,reviews|A,50,200|B,120,200|C,300,600", ["good", "other"]),
        ("film,% good,mean rating|A,25,2.1|B,60,3.4|C,50,3", ["% good", "other"]),
        ("film,type,good rate|A,new,0.25|B,new,0.6|C,old,0.5", ["good rate", "other"]),
        ("film,good,bad,notes|A,1,3,2024|B,6,4,strike|C,10,10,", ["good", "bad"]),
        ("film,(All),||film,good,bad|A,1,3|B,6,4|C,10,10", ["good", "bad"]),
        ("film,class,count|A,x,1|,y,3|B,x,6|,y,4|C,x,10|,y,10", ["x", "y"]),
        ("film,class,count|A,x,1|a,y,3|A Total,,4|B,x,6|B,y,4|B Total,,10|C,x,10|C,y,10|C Total,,20", ["x", "y"]),
        ("film,score,count|A,1,1|A,2,3|B,1,6|B,2,4|C,1,10|C,2,10", ["1", "2"]),
    ],
)
def test_the_right_classes_and_shares(table, classes):
    groups = read(table)
    assert groups.classes == classes
    assert groups.shares == pytest.approx(np.array(SHARES))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("film,a,b,c|A,50,25,25|B,60,40,30|C,50,20,10", "row 3.*130%"),
        ("film,shop,a,b,reviews|A,x,0.2,0.8,2|A,y,0.5,0.5,2|B,x,0.3,0.7,5|B,y,0.1,0.9,5", "row for each 'shop'"),
        ("film,shop,a,b,reviews|A,x,1,1,2|A,y,0,2,2|B,x,3,2,5|B,y,1,4,5", "row for each 'shop'"),
        ("class,A,B,C|good,0.25,0.6,0.5|bad,0.75,0.4,0.5", "transpose it"),
        ("film,a %,b %|A,30,15|B,25,20|C,10,30", "Is a class missing"),
        ("film,late,lost,total|A,150,50,30|B,100,200,40|C,30,170,100", "whether 'total' is a class"),
        ("film,a,b|A,1950,300|B,2050,500|C,2000,900", "whether 'a' is a class"),
        ("film,date,rate|A,2015-02-17,0.2|A,2015-02-18,0.3|B,2015-02-17,0.1|B,2015-02-18,0.3", "same header in both"),
    ],
)
def test_a_doubtful_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_ranges_in_words_and_formula_errors_are_not_zero():
    groups = read("film,a,b,c,asked|A,fewer than 5,50,147,200|B,120,80,100,300|C,#DIV/0!,300,100,600")
    assert groups.classes == ["a", "b", "c"]
    assert np.isnan(groups.shares[:, 0]).tolist() == [True, False, True]


def test_percent_cells_beside_a_typed_range():
    texts = read_texts({"film": ["A", "B"] * 100, "text": ["some words"] * 200})
    groups = read_proportions(workbook([["film", "bad"], ["A", "<5%"], ["B", 0.2]]), texts)
    assert groups.shares[1, 0] == pytest.approx(0.2)
    assert groups.bags.upper[0, 0] <= 5


@pytest.mark.parametrize(
    "numbers", [{"count": [1, 3, 2, 2], "share": [0.25, 0.75, 0.5, 0.5]}, {"tweets": [50, 150, 70, 70]}]
)
def test_true_labels_under_the_name_of_a_long_tables_classes_are_no_key(numbers):
    texts = read_texts({"film": list("AAAABBBB"), "sentiment": list("xyyyxxyy"), "text": ["some words"] * 8})
    groups = read_proportions({"film": list("AABB"), "sentiment": list("xyxy"), **numbers}, texts)
    assert (groups.key_columns, groups.classes, groups.shares[:, 0].tolist()) == (["film"], ["x", "y"], [0.25, 0.5])


def test_each_table_has_its_own_order_of_day_and_month():
    texts = read_texts({"day": ["01/02/2015", "02/01/2015", "13/01/2015"], "text": ["some words"] * 3})
    table = {"day": ["01/02/2015", "02/01/2015", "01/13/2015"], "a": [0.1, 0.2, 0.3], "b": [0.9, 0.8, 0.7]}
    assert read_proportions(table, texts).bags.rows.tolist() == [1, 0, 2]


def test_a_column_that_both_tables_have_by_chance():
    assert read("film,good,bad,notes|A,1,3,x|B,6,4,|C,10,10,", extra={"notes": [""] * 34}).key_columns == ["film"]
    with pytest.raises(InputError, match=r"By 'id', 'film', only 3%.*with `group_column`"):
        read("id,film,good,bad|1,A,.25,.75|2,B,.6,.4|3,C,.5,.5", extra={"id": list(range(1, 35))})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "shop\tcomment\nA\tIt came too late\nB\tAll was fine here\n"),
        ("t.csv", "Exported:,2024-01-05\n\nshop,comment\nA,It came too late\nB,All was fine here\n"),
        ("t.csv", "Customer feedback 2024\n\ncomment\nIt came too late\nAll was fine here\n"),
    ],
)
def test_the_header_is_found(name, content):
    Path(name).write_text(content)
    assert read_texts(name).texts == ["It came too late", "All was fine here"]


def test_a_table_without_a_header_is_refused():
    Path("t.csv").write_text("A,It came too late\nA,All was fine here\nB,Never again for me\n")
    with pytest.raises(InputError, match="has no header"):
        read_texts("t.csv")


def test_a_workbooks_carriage_return():
    assert read_texts(workbook([["text"], ["one_x000D_\ntwo"]])).texts == ["one\r\ntwo"]


def test_a_key_column_that_group_column_leaves_out_is_named():
    texts = read_texts({"film": list("AABB"), "shop": list("xyxy"), "text": list("wxyz")})
    table = {"film": list("AABB"), "shop": list("xyxy"), "a": [1, 0, 1, 0], "b": [0, 1, 0, 1], "reviews": [1] * 4}
    with pytest.raises(InputError, match="Add it to `group_column`"):
        read_proportions(table, texts, "film")


@pytest.mark.parametrize("measure", ["Count", "Anzahl", "Sum of tweets", "no. of reviews"])
@pytest.mark.parametrize("named", [None, ["very good", "very bad"]])
def test_the_measure_in_a_header_of_two_rows_is_no_part_of_a_class(measure, named):
    below = f",very good,very bad|film,{measure},{measure}|A,1,3|B,6,4|C,10,10"
    above = f",{measure},,Row %,|film,very good,very bad,very good,very bad|A,1,3,25,75|B,6,4,60,40|C,10,10,50,50"
    for table in (below, above):
        groups = read(table, classes=named)
        assert groups.classes == ["very good", "very bad"]
        assert groups.shares == pytest.approx(np.array(SHARES))


@pytest.mark.parametrize("header", ["film,good,|,Count,%", ",good,good|film,sum,percent"])
def test_nor_is_it_the_name_of_a_lone_class(header):
    groups = read(f"{header}|A,1,25%|B,6,60%|C,10,50%")
    assert groups.classes == ["good", "other"] and groups.shares == pytest.approx(np.array(SHARES))


@pytest.mark.parametrize("size", [10, 200])
def test_nor_do_the_percentages_beside_the_counts_of_tags_become_tags(size):
    Path("tags.csv").write_text(
        f"shop,food,,staff,\n,n,%,n,%\nA,{size // 2},50,0,0\nB,{size // 10},10,{size // 5},20\n"
    )
    found = llp.check({"shop": ["A", "B"] * size, "text": ["Fine."] * 2 * size}, "tags.csv", multi_label=True)
    assert [group["shares"] for group in found["groups"]] == [{"food": 0.5, "staff": 0}, {"food": 0.1, "staff": 0.2}]


def test_nor_is_it_in_a_frame_with_two_levels_of_columns():
    columns = pd.MultiIndex.from_product([["good", "bad"], ["tweets"]])
    frame = pd.DataFrame([[1, 3], [2, 2]], pd.Index(["A", "B"], name="film"), columns)
    assert read_proportions(frame, read_texts({"film": list("AAAABBBB"), "text": ["Fine."] * 8})).classes == [
        "good",
        "bad",
    ]
