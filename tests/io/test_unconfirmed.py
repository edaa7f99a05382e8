"""What nothing confirms is asked about, and what the numbers confirm is read."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import llp_lightning as llp
from llp_lightning import InputError

SHOPS = {"A": (7, 3), "B": (12, 8), "C": (2, 8), "D": (5, 15)}
TEXTS = [{"shop": shop, "text": f"visit {n} to {shop}"} for shop, counts in SHOPS.items() for n in range(sum(counts))]
COUNTS = [{"good": [good, good], "bad": [bad, bad]} for good, bad in SHOPS.values()]
SENTENCES = [f"The parcel came {n} days too late." for n in range(2, 22)]


def check(header, row, *footer, **options):
    """Reads a table with a row for each shop, which a function of its counts gives."""
    rows = [f"{shop},{row(*counts)}" for shop, counts in SHOPS.items()]
    Path("p.csv").write_text("\n".join([*header.split("|"), *rows, *footer]), encoding="utf-8")
    return llp.check(TEXTS, "p.csv", **options)


def counts_in(found):
    return [group["counts"] for group in found["groups"]]


@pytest.mark.parametrize(
    "comments",
    [["Fine"] * 17 + SENTENCES[:3], ["Good", "Too slow"] * 10, SENTENCES],
    ids=["mostly short", "all short", "long"],
)
@pytest.mark.parametrize("street", ["High Street, Leeds", "rue de la Paix"])
def test_an_address_is_not_taken_for_the_texts(comments, street):
    table = {"Address": [f"{n} {street}" for n in range(20)], "Comments": comments}
    with pytest.raises(InputError, match=r"'Address', 'Comments'.*`text_column`"):
        llp.check(table)
    assert llp.check(table, text_column="comments")["text_columns"] == ("Comments",)


def test_names_and_categories_are_no_rivals_of_the_texts():
    table = {"who": [f"Ann {chr(65 + n)}ee" for n in range(20)], "state": ["not yet read"] * 20, "Meinung": SENTENCES}
    assert llp.check(table)["text_columns"] == ("Meinung",)


@pytest.mark.parametrize("first", ["Terrible", "Rude staff", "Why so slow?", "No comment", "It came late again"])
@pytest.mark.parametrize("line", ["{text}", "{n},{text}", "Shop {parity},{text}", "{text},2024-03-{n}"])
def test_a_first_text_is_never_taken_for_a_header(first, line):
    rows = [line.format(text=text, n=10 + n, parity="AB"[n % 2]) for n, text in enumerate([first, *SENTENCES])]
    Path("t.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match=r"has no header.*add a first row.*`text_column`"):
        llp.check("t.csv")
    assert llp.check("t.csv", text_column=first)["texts"] == 20


@pytest.mark.parametrize(("header", "line"), [("Customer feedback", "{text}"), ("Nr,Meinung", "{n},{text}")])
def test_a_header_is_confirmed_by_its_name_or_by_the_other_columns(header, line):
    Path("t.csv").write_text("\n".join([header, *(line.format(text=text, n=n) for n, text in enumerate(SENTENCES))]))
    assert llp.check("t.csv")["texts"] == 20


def test_proportions_without_a_header_are_refused():
    with pytest.raises(InputError, match="has no header: it starts with the group 'A'"):
        check("", lambda good, bad: f"{good},{bad}")


def test_a_key_that_leaves_out_most_of_both_tables_is_refused():
    table = {"shop": ["A", "Shop B", "Shop C", "Shop D"], "good": [0.7] * 4, "bad": [0.3] * 4}
    with pytest.raises(InputError, match=r"only 17% of the texts.*`group_column`"):
        llp.check(TEXTS, table)
    assert len(llp.check(TEXTS, table, group_column="shop")["groups"]) == 1


@pytest.mark.parametrize(
    "header",
    [
        ",good,,bad,|shop,Count,Row %,Count,Row %",
        "Mood by shop||,good,good,bad,bad|shop,n,%,n,%",
        "shop,good,,bad,|,n,%,n,%",
    ],
)
def test_counts_beside_their_percentages(header):
    found = check(header, lambda good, bad: f"{good},{100 * good // (good + bad)},{bad},{100 * bad // (good + bad)}")
    assert counts_in(found) == COUNTS


@pytest.mark.parametrize(
    "header", [",good,,bad,|shop,Count,Row %,Count,Row %", ",Count,Percent,Count,Percent|shop,good,good,bad,bad"]
)
def test_a_stacked_headers_units_are_no_part_of_the_classes(header):
    found = check(header, lambda g, b: f"{9 * g},{100 * g // (g + b)},{9 * b},{100 * b // (g + b)}")
    assert found["classes"] == ["good", "bad"]


@pytest.mark.parametrize("name", ["(blank)", "(Leer)", "NaN"])
@pytest.mark.parametrize("classes", [None, ["good", "bad"]])
def test_a_pivots_blank_column_counts_texts_of_unknown_class(name, classes):
    found = check(f"Row Labels,good,bad,{name},Grand Total", lambda g, b: f"{g - 2},{b},2,{g + b}", classes=classes)
    assert counts_in(found) == [{"good": [good - 2, good], "bad": [bad, bad + 2]} for good, bad in SHOPS.values()]


def test_a_blank_class_in_a_long_table():
    table = {"shop": list("AAACC"), "mood": ["good", "bad", "(blank)", "good", "bad"], "n": [6, 3, 1, 2, 8]}
    assert counts_in(llp.check(TEXTS, table)) == [{"good": [6, 7], "bad": [3, 4]}, COUNTS[2]]


@pytest.mark.parametrize("form", [".2%", ".1%", ".4f"])
@pytest.mark.parametrize("total", ["", ",Grand Total", ",Gesamtergebnis"])
def test_shares_of_the_grand_total(form, total):
    found = check(
        f"shop,good,bad{total}", lambda g, b: ",".join(f"{n / 60:{form}}" for n in (g, b, g + b)[: 2 + bool(total)])
    )
    assert counts_in(found) == COUNTS


def test_shares_of_a_grand_total_that_has_groups_without_texts():
    found = check("shop,good,bad,Total", lambda g, b: f"{g / 80:.2%},{b / 80:.2%},{(g + b) / 80:.2%}", "E,5%,20%,25%")
    assert counts_in(found) == COUNTS


def test_rows_that_lack_a_class_are_not_scaled_up():
    with pytest.raises(InputError, match="class missing"):
        check("shop,good,bad,total", lambda good, bad: f"{good}%,{2 * bad}%,{good + 2 * bad}%")


@pytest.mark.parametrize("shops", [2, 4])
@pytest.mark.parametrize("first", [0, 1])
def test_a_dict_whose_keys_are_small_integers(shops, first):
    numbers = {shop: first + place for place, shop in enumerate(list(SHOPS)[:shops])}
    texts = [row | {"shop": numbers[row["shop"]], "id": n} for n, row in enumerate(TEXTS) if row["shop"] in numbers]
    counts = {number: dict(zip(("good", "bad"), SHOPS[shop], strict=True)) for shop, number in numbers.items()}
    assert counts_in(llp.check(texts, counts)) == COUNTS[:shops]


def test_a_dict_whose_classes_are_small_integers():
    assert llp.check(TEXTS, {shop: dict(enumerate(counts)) for shop, counts in SHOPS.items()})["classes"] == ["0", "1"]
    assert counts_in(llp.check(TEXTS, {0: 26, 1: 34})) == [{"0": [26, 26], "1": [34, 34]}]


@pytest.mark.parametrize(
    "form", ["{:.3f}", '"{:.3f}"', "{:.3f}/5", "{:.3f} / 5.0", "{:.3f} out of 5", "{:.3f} stars", "{:.3f} ★"]
)
def test_mean_ratings_as_people_write_them(form):
    def mean(good, bad):
        cell = form.format(1 + 4 * good / (good + bad))
        return cell.replace(".", ",") if '"' in form else cell

    found = check("shop,stars", mean, scale=(1, 5))
    assert [group["shares"]["high"] for group in found["groups"]] == pytest.approx([0.7, 0.6, 0.2, 0.25])


def test_a_rating_on_another_scale_is_refused():
    with pytest.raises(InputError, match=r"p\.csv"):
        check("shop,stars", lambda good, bad: "3.8/10", scale=(1, 5))


def test_the_scale_finds_the_ratings_and_a_header_does_not():
    found = check("shop,CSAT,wait,n", lambda g, b: f"{1 + 4 * g / (g + b)},{20 + g},{g + b}", scale=(1, 5))
    assert found["groups"][0]["shares"]["high"] == pytest.approx(0.7)
    with pytest.raises(InputError, match=r"'CSAT', 'Average wait' has the mean.*`classes`"):
        check("shop,CSAT,Average wait", lambda good, bad: "3.8,2.5", scale=(1, 5))
    with pytest.raises(InputError, match="'Avg rating', 'wait' has the mean"):
        check("shop,Avg rating,wait", lambda good, bad: "7.5,2.5", scale=(1, 5))
    found = check("shop,CSAT,Average wait", lambda good, bad: "3.8,2.5", scale=(1, 5), classes=["CSAT"])
    assert found["groups"][0]["shares"]["high"] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("name", "cell", "is_class"),
    [
        ("size", lambda good, bad: 4, True),
        ("reviews", lambda good, bad: good // 2, True),
        ("size", lambda good, bad: good + bad, False),
        ("total", lambda good, bad: 50, False),
        ("year", lambda good, bad: 2024, False),
        ("code", lambda good, bad: 2, None),
        ("size", lambda good, bad: good + bad - 1, None),
    ],
)
def test_a_tag_is_dropped_only_where_the_numbers_show_that_it_is_none(name, cell, is_class):
    def read():
        return check(f"shop,fit,colour,{name}", lambda g, b: f"{g},{b // 2},{cell(g, b)}", multi_label=True)["classes"]

    if is_class is None:
        with pytest.raises(InputError, match=f"whether '{name}' is a class.*`classes`"):
            read()
    else:
        assert read() == (["fit", "colour", name] if is_class else ["fit", "colour"])


def test_every_tag_is_listed():
    tags = [f"tag {n}" for n in range(12)] + ["days open"]
    found = check(",".join(["shop", *tags]), lambda good, bad: ",".join([str(good)] * 13), multi_label=True)
    assert any(all(repr(tag) in note for tag in tags) for note in found["notes"])


@pytest.mark.parametrize("number_format", ['0.0"%"', "0.0\\%", '0" %"'])
@pytest.mark.parametrize("values", [(70, 60, 20, 25), (0.7, 0.6, 0.2, 0.25)])
def test_a_percent_sign_that_is_only_shown_does_not_scale_the_number(number_format, values):
    book = openpyxl.Workbook()
    for row in [("shop", "late"), *zip(SHOPS, values, strict=True)]:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.number_format = number_format
    book.save("p.xlsx")
    shares = [group["shares"]["late"] for group in llp.check(TEXTS, "p.xlsx")["groups"]]
    assert shares == pytest.approx([value / 100 for value in values])


@pytest.mark.parametrize(
    "line",
    [
        "good: Our #1 shop.",
        "good: Order # 12 was fine.",
        "good: The # of stars is high.",
        "good: #blessed",
        "good: Our\t# 1",
        "good: Our best\n  #1 shop",
    ],
)
def test_a_hash_never_cuts_a_description_short(line):
    Path("d.yaml").write_text(f"# Our classes\n{line}\nbad: Late.")
    with pytest.raises(InputError, match=r"d\.yaml, line 2: YAML takes #.* for a comment"):
        llp.check(TEXTS, descriptions="d.yaml")


def test_quotes_keep_a_hash_and_a_comment_stays_one():
    Path("d.yaml").write_text('good: "Our #1 shop" #kept\nbad: C# is late.  # a note\nodd: >\n  Order #12\n')
    found = llp.check(TEXTS, descriptions="d.yaml")["descriptions"]
    assert found == {"good": "Our #1 shop", "bad": "C# is late.", "odd": "Order #12"}


def test_the_texts_cannot_be_their_own_key():
    table = pd.DataFrame({"text": [row["text"] for row in TEXTS], "good": 1, "bad": 0})
    with pytest.raises(InputError, match="texts themselves cannot name the groups"):
        llp.check(TEXTS, table, group_column="text")
