"""Every form of the table of proportions, with its right result."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.texts import read_texts

SHARES = [[0.25, 0.75], [0.6, 0.4], [0.5, 0.5]]


def read(table, sizes=None, extra=None, **options):
    sizes = sizes or {"A": 4, "B": 10, "C": 20}
    films = [film for film, size in sizes.items() for _ in range(size)]
    texts = read_texts({"film": films, "text": ["some words"] * len(films), **(extra or {})})
    Path("p.csv").write_text(table.replace("|", "\n") + "\n", encoding="utf-8")
    return read_proportions("p.csv", texts, **options)


@pytest.mark.parametrize(
    "table",
    [
        "film,good,bad|A,0.25,0.75|B,0.6,0.4|C,.5,.5",
        "film,good,bad|A,25,75|B,60,40|C,50,50",
        "film,good,bad|A,25%,75%|B,60%,40%|C,50%,50%",
        "film;good;bad|A;25,0 %;75,0 %|B;60,0 %;40,0 %|C;50 %;50 %",
        "film;good;bad|A;0,25;0,75|B;0,6;0,4|C;0,5;0,5",
        "film,good,bad|A,1,3|B,6,4|C,10,10",
        "film\tgood\tbad|A\t1\t3|B\t6\t4|C\t10\t10",
        "film,good,bad,n|A,1,3,4|B,6,4,10|C,10,10,20|Total,17,17,34",
        "film,total,good,bad,notes|A,4,25,75,|B,10,60,40,check this|C,20,50,50,",
        "film,year,good,bad|A,1999,0.25,0.75|B,2004,0.6,0.4|C,2010,0.5,0.5",
        "film,runtime,good,bad|A,95,1,3|B,120,6,4|C,88,10,10",
        ",film,good,bad|0,A,1,3|1,B,6,4|2,C,10,10",
        "Reviews of 2024||Exported,today| FILM ,good,bad|A,1,3||B,6,4|C,10,10||Source: the archive",
        "film,class,count|A,good,1|A,bad,3|B,good,6|B,bad,4|C,good,10|C,bad,10",
        "film,verdict,share|A,good,0.25|A,bad,0.75|B,good,0.6|B,bad,0.4|C,good,0.5|C,bad,0.5",
        "film,good,bad|a ,1,3| b,6,4|c,10,10",
        "film,good,bad|A,1,3|B,6,4|C,10,10|A,1,3",
    ],
)
def test_an_ordinary_table_gives_the_same_result_as_a_clean_one(table):
    groups = read(table)
    assert groups.classes == ["good", "bad"]
    assert groups.shares.tolist() == SHARES
    assert groups.bags.lower.tolist() == groups.bags.upper.tolist() == [[1, 3], [6, 4], [10, 10]]
    assert not groups.bags.sampling.any()


@pytest.mark.parametrize("mark", [",", ".", " ", "\u202f"])
def test_counts_with_thousands_separators_describe_larger_groups(mark):
    groups = read("film;good;bad|A;1_000;3_000|B;1_200;800|C;5_000;5_000".replace("_", mark))
    assert groups.shares.tolist() == SHARES
    assert groups.bags.counts.tolist() == [[1, 3], [6, 4], [10, 10]]
    assert groups.bags.sampling == pytest.approx([3996 / 3999, 1990 / 1999, 9980 / 9999])
    assert "more texts than are here" in "".join(groups.notes)


def test_rounded_rows_are_accepted():
    groups = read("film,a,b,c|A,33,33,33|B,67,17,17", {"A": 3, "B": 6})
    assert groups.bags.lower.tolist() == groups.bags.upper.tolist() == [[1, 1, 1], [4, 1, 1]]
    assert groups.shares[0] == pytest.approx(1 / 3)


def test_rounding_becomes_a_range_in_a_large_group():
    bags = read("film,a,b|A,33,67|B,50,50", {"A": 1001, "B": 7}).bags
    assert (bags.lower[0].tolist(), bags.upper[0].tolist()) == ([326, 666], [335, 675])


def test_ranges_and_blanks_are_never_zero():
    groups = read("film,a,b,c|A,*,,2|B,<5,3-4,4|C,10,5,5")
    assert groups.bags.lower.tolist() == [[0, 0, 2], [0, 3, 4], [10, 5, 5]]
    assert groups.bags.upper.tolist() == [[4, 4, 2], [4, 4, 4], [10, 5, 5]]
    np.testing.assert_equal(groups.shares[:2], [[np.nan, np.nan, 0.5], [np.nan, np.nan, 0.4]])


def test_a_suppressed_percentage_is_below_its_bound():
    bags = read("film,a,b,c|A,<5,57,40|B,20,30,50", {"A": 100, "B": 10}).bags
    assert (bags.lower[0].tolist(), bags.upper[0].tolist()) == ([0, 57, 40], [4, 57, 40])


def test_in_long_form_an_absent_pair_is_zero():
    assert read("film,label,n|A,x,4|B,x,3|B,y,7|C,y,20").bags.counts.tolist() == [[4, 0], [3, 7], [0, 20]]


@pytest.mark.parametrize("column", ["label", "sentiment", "verdict"])
def test_true_labels_are_never_taken_for_a_key(column):
    table = f"film,{column},share|A,good,0.25|A,bad,0.75|B,good,0.6|B,bad,0.4|C,good,0.5|C,bad,0.5"
    groups = read(table, extra={column: ["good", "bad"] * 17})
    assert (groups.key_columns, groups.shares.tolist()) == (["film"], SHARES)


@pytest.mark.parametrize("values", [("0.25", "0.6", "0.5"), ("25", "60", "50"), ("25%", "60%", "50%")])
def test_one_share_column_gives_two_classes(values):
    table = "film,fresh_rate,n|A,{},4|B,{},10|C,{},20".format(*values)
    assert (read(table).classes, read(table).shares.tolist()) == (["fresh_rate", "other"], SHARES)
    assert read(table, classes=["fresh", "rotten"]).classes == ["fresh", "rotten"]


def test_a_class_may_be_called_n():
    assert read("film,Y,N|A,1,3|B,6,4|C,10,10").classes == ["Y", "N"]


def test_classes_picks_and_orders_the_columns():
    groups = read("film,year,good,bad|A,1999,100,300|B,2004,600,400|C,2010,500,500", classes=["BAD", "good"])
    assert (groups.classes, groups.shares[:, ::-1].tolist()) == (["bad", "good"], SHARES)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("film,a,b|A,0.25,0.75|B,0.5,0.3|C,0.5,0.5", r"p.csv, row 3: .* sum to 0.8, not 1"),
        ("film,a,b|A,25%,75%|B,60%,40%|C,80%,50%", r"row 4: .* sum to 130%"),
        ("film,a,b|A,0.2,0.5|B,0.5,0.3|C,0.1,0.5", "class missing"),
        ("film,a,b|A,20,50|B,50,30|C,10,55", "class missing.*'total'"),
        ("film,a,b|A,1,3|B,2,4|C,10,10", "row 3: .* sum to 6, but the group has 10 texts"),
        ("film,a,b|A,-0.25,1.25|B,0.6,0.4|C,0.5,0.5", "row 2, column 'a' is negative"),
        ("film,a,b|A,1,3|B,six,4|C,10,10", "row 3, column 'a': cannot read 'six'"),
        ("film,a,b|A,1,3|B,6,4|A,2,2", "rows 2 and 4 give different numbers"),
        ("film,class,count|A,x,1|A,y,3|A,x,2|B,x,10", "rows 2 and 4 give different numbers"),
        ("film,year,a,b|A,1999,100,300|B,2004,600,400|C,2010,500,500", "'year'.*`classes`"),
        ("film,a,b|X,1,3|Y,6,4", "it has 'X', and the texts table has 'A'"),
        ("movie,x,y|Z,1,3", "share no column"),
        ("film,a,A|A,1,3", "2 columns named 'a'"),
        ("film,a,b", "no rows"),
        ("film,notes|A,fine", "no column of numbers"),
        ("film,good|A,1|B,6|C,10", "shares or counts"),
    ],
)
def test_a_faulty_table_is_refused_with_its_place(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_what_is_left_out_is_reported():
    groups = read("film,a,b,n,notes|A,1,3,4,x|B,6,4,10,|Z,1,1,2,|Total,8,8,16,")
    notes = "\n".join(groups.notes)
    for part in ("'n' is a total", "'notes'", "1 row without texts (row 4). Keys: 'Z'", "1 row of totals"):
        assert part in notes
    assert "20 texts with no proportions. That is 59%" in groups.warnings[0] and "Keys: 'C'" in groups.warnings[0]
    few = read("film,a,b|A,1,3|B,6,4", {"A": 4, "B": 10, "C": 1})
    assert "1 text with no proportions" in few.notes[-1] and "no proportions" not in "".join(few.warnings)
    assert groups.keys == [("A",), ("B",)]


def test_an_empty_text_leaves_its_group_with_a_range():
    bags = read("film,a,b|A,1,3|B,1,1", {"A": 4, "B": 2}, {"text": ["x", " ", "x", "x", "x", "x"]}).bags
    assert (bags.rows.tolist(), bags.lower[0].tolist(), bags.upper[0].tolist()) == ([0, 2, 3, 4, 5], [0, 2], [1, 3])


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        ("film,a,b|A,1,3", "only one group"),
        ("film,a,b|A,2,2|B,5,5", "same shares"),
        ("film,a,b,c|A,1,3,0|B,6,4,0", "No group has any 'c'"),
    ],
)
def test_a_weak_table_gets_a_warning(table, warning):
    assert warning in "".join(read(table).warnings)


@pytest.mark.parametrize(
    "days",
    [
        ("2015-02-17", "2015-02-03"),
        ("17.02.2015", "03.02.2015"),
        ("2/17/2015", "2/3/15"),
        ("17 Feb 2015", "Feb 3, 2015"),
    ],
)
def test_a_key_of_several_columns_with_dates_and_numbers(days):
    extra = {"day": ["2015-02-17", "2015-02-17", "2015-02-03", "2015-02-03"]}
    groups = read("film;day;a;b|7.0;{1};0;2|7.0;{0};1;1".format(*days), {"7": 4}, extra)
    assert (groups.bags.rows.tolist(), groups.shares.tolist()) == ([2, 3, 0, 1], [[0, 1], [0.5, 0.5]])
    assert "Matched despite the spelling" in "".join(groups.notes)


@pytest.mark.parametrize(
    "months", [("Feb-15", "Mar-15"), ("February 2015", "March 2015"), ("2015-02-01", "2015-03-01")]
)
def test_a_month_matches_as_a_spreadsheet_rewrites_it(months):
    groups = read("film;a;b|{1};0;2|{0};1;1".format(*months), {"2015-02": 2, "2015-03": 2})
    assert (groups.bags.rows.tolist(), groups.shares.tolist()) == ([2, 3, 0, 1], [[0, 1], [0.5, 0.5]])


def test_a_month_does_not_match_one_of_its_days():
    with pytest.raises(InputError):
        read("film,a,b|Feb-15,1,1|Mar-15,0,2", {"2015-02-01": 2, "2015-02-15": 2})


def test_an_ambiguous_date_is_refused_unless_both_tables_spell_it_alike():
    table = "film,a,b|01/02/2015,1,1|03/02/2015,0,2"
    with pytest.raises(InputError, match="day or the month"):
        read(table, {"2015-02-01": 2, "2015-01-02": 2})
    assert len(read(table, {"01/02/2015": 2, "03/02/2015": 2}).bags) == 2


def test_keys_that_both_tables_tell_apart_stay_apart():
    assert (
        read("film,a,b|Heat,1,1|HEAT,0,2|007,2,0|7,1,1", {"Heat": 2, "HEAT": 2, "007": 2, "7": 2}).bags.sizes.tolist()
        == [2] * 4
    )
    with pytest.raises(InputError, match="could be any of"):
        read("film,a,b|Heat,1,1|HEAT,0,2", {"Heat": 2, "HEAT": 2, "heat": 2})


def test_a_named_sheet_with_dates_and_a_title():
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Shares")
    for row in [["By day"], [], [None, "day", "a", "b"], [None, datetime.datetime(2015, 2, 3), 0.25, 0.75]]:
        sheet.append(row)
    workbook.save("book.xlsx")
    texts = read_texts({"day": ["2015-02-03"] * 4, "text": list("wxyz")})
    assert read_proportions("book.xlsx#shares", texts).bags.counts.tolist() == [[1, 3]]
    with pytest.raises(InputError, match="Its sheets are 'Sheet', 'Shares'"):
        read_proportions("book.xlsx#Other", texts)


def test_a_crosstab_keeps_its_groups_in_the_index():
    frame = pd.DataFrame({"film": [1, 1, 2, 2], "text": list("wxyz"), "label": ["a", "b", "b", "b"]})
    groups = read_proportions(pd.crosstab(frame.film, frame.label, normalize="index"), read_texts(frame))
    assert groups.bags.counts.tolist() == [[1, 1], [0, 2]]


@given(
    st.lists(st.lists(st.integers(0, 400), min_size=3, max_size=3).filter(any), min_size=3, max_size=6),
    st.sampled_from(["{count}", "{share:.2f}", "{share}", "{percent:.0f}%", "{percent:.1f}"]),
    st.booleans(),
)
def test_the_true_counts_are_always_within_what_is_read(counts, form, decimal_comma):
    rows = [[form.format(count=n, share=n / sum(row), percent=100 * n / sum(row)) for n in row] for row in counts]
    table = "film;a;b;c|" + "|".join(f"g{n};" + ";".join(row) for n, row in enumerate(rows))
    bags = read(
        table.replace(".", "," if decimal_comma else "."), {f"g{n}": sum(row) for n, row in enumerate(counts)}
    ).bags
    assert (bags.lower <= counts).all() and (counts <= bags.upper).all()
