"""Bytes and cells: what is read, and what is written."""

import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.formats.writing import write_table
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.texts import read_texts
from tests import samples
from tests.io.test_spreadsheet_habits import workbook

LONG = "The parcel came late again this week."
TWO_SHOPS = {"shop": list("AAAABBBBB"), "text": ["Fine."] * 9}


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        ("Посылка пришла вовремя и была хорошо упакована", "cp1251", "Windows-1251"),
        ("Dziękuję za szybką wysyłkę, paczka przyszła w całości", "cp1250", "Windows-1250"),
        ("Le café était très bon, et la crème brûlée à tomber", "cp1252", "Windows-1252"),
        ("这家餐厅的服务很好，菜也非常好吃，我们下次还会再来", "gbk", "GB18030"),
        ("とても美味しかったです。また来たいと思います。", "cp932", "cp932"),
        ("Naïve, but fine", "utf-16-le", "UTF-16-le"),
    ],
)
def test_the_encoding_is_found_and_named(model, lightning, text, encoding, name):
    Path("t.csv").write_text(f'id,text\n1,Fine.\n2,"{text}"\n', encoding=encoding)
    assert name.lower() in lightning("label", "model", "t.csv", "--out=out.csv").err.lower()
    assert samples.read_csv("out.csv")[1]["text"] == text


def test_curly_quotes_leave_no_doubt_between_windows_and_unix():
    typed = ["Le café était très bon, et la crème brûlée à tomber"] * 30 + ["C’est très bien"]
    Path("t.csv").write_text("id;text\n" + "".join(f"{n};{text}\n" for n, text in enumerate(typed)), "cp1252")
    assert read_texts("t.csv").texts == typed


def test_a_named_encoding_overrules_the_one_found():
    Path("t.csv").write_bytes(b"text\nPrice was \xa35\n")
    for encoding, sign in (("cp1252", "£"), ("cp1250", "Ł"), ("mac_roman", "£")):
        assert read_texts("t.csv", encoding=encoding).texts == [f"Price was {sign}5"]


@pytest.mark.parametrize("megabytes", [1, 35])
def test_an_accent_after_megabytes_of_ascii(megabytes):
    Path("t.csv").write_text("text\n" + f"{LONG * 2700}\n" * 10 * megabytes + "café\n", encoding="utf-8")
    assert read_texts("t.csv").texts[-1] == "café"


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_file_of_many_blocks_is_read_in_its_encoding(monkeypatch, encoding):
    monkeypatch.setattr("llp_lightning.io.formats.text_files._BYTES_A_BLOCK", 1001)
    texts = [LONG] * 100 + ["这家餐厅的服务很好，菜也非常好吃，我们下次还会再来"] * 100
    Path("t.csv").write_text("\n".join(["text", *texts]), encoding=encoding)
    assert read_texts("t.csv").texts == texts


@pytest.mark.parametrize("text", ["Naïve café", "Очень хорошо", "很好吃"])
@pytest.mark.parametrize("lines", [1, 300])
def test_a_stray_byte_garbles_no_line(text, lines):
    Path("t.csv").write_bytes(("text\n" + f"{text}\n" * lines).encode() + b"Only \xa35\n")
    with pytest.raises(InputError, match=f"line {lines + 2} has a character that is not UTF-8"):
        read_texts("t.csv")


def test_one_encoding_serves_files_of_which_some_are_utf8():
    Path("t.csv").write_text("shop,text\nЮг,Хорошо\nСевер,Плохо\n", encoding="cp1251")
    Path("p.csv").write_text("shop,да,нет\nЮг,1,0\nСевер,0,1\n", encoding="utf-8")
    assert llp.check("t.csv", "p.csv", encoding="cp1251")["classes"] == ["да", "нет"]
    with pytest.raises(InputError, match="unknown encoding: klingon"):
        llp.check("t.csv", encoding="klingon")


def test_fit_and_label_take_the_encoding(lightning, reviews, encoder):
    for name in ("texts.csv", "shares.csv"):
        Path(name).write_text(Path(name).read_text().replace("fresh", "свежий") + "\n", encoding="cp1251")
    files = ("--texts=texts.csv", "--proportions=shares.csv", "--encoding=cp1251")
    lightning("fit", *files, "--encoder", encoder, "--out=model")
    Path("new.csv").write_text("text\ngreat фильм\n", encoding="cp1251")
    lightning("label", "model", "new.csv", "--encoding=cp1251", "--out=out.csv")
    table = read_table("out.csv")
    assert (table.strings("text"), "p_свежий" in table.header) == (["great фильм"], True)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (f"id,message\n1,text\n2,{LONG}\n3,{LONG}\n", ["text", LONG, LONG]),
        (f"shop,What did you think of it?\nA,{LONG}\nA,Fine.\n", [LONG, "Fine."]),
        ("review\nGood, but late\nBad, and cold\nFine, really\n", ["Good, but late", "Bad, and cold", "Fine, really"]),
    ],
)
def test_no_text_is_taken_for_the_header(content, texts):
    Path("t.csv").write_text(content)
    assert read_texts("t.csv").texts == texts


def test_keywords_in_a_column_a_class():
    Path("k.csv").write_text("delivery,quality\nlate,broken\nslow,\n")
    found = llp.check({"text": ["It came late", "So slow", "All broken"]}, keywords="k.csv")
    as_dict = {"delivery": ["late", "slow"], "quality": ["broken"]}
    same = llp.check({"text": ["It came late", "So slow", "All broken"]}, keywords=as_dict)
    assert found["keywords"] == same["keywords"]
    assert found["classes"] == ["delivery", "quality"]


def test_keywords_in_a_row_a_class_under_other_headers_are_refused():
    Path("k.csv").write_text('Theme,Examples\nsport,"goal, match"\npolitics,"vote, senate"\n')
    with pytest.raises(InputError, match="needs 'class' and 'keyword'"):
        llp.check({"text": ["A sport goal", "A vote"]}, keywords="k.csv")


def test_an_ods_sheet():
    pd.DataFrame({"shop": ["A", "B"], "x": [1, 3], "y": [3, 2]}).to_excel("p.ods", index=False)
    assert read_proportions("p.ods", read_texts(TWO_SHOPS)).bags.counts.tolist() == [[1, 3], [3, 2]]


def test_a_formula_without_a_value_is_no_blank():
    with pytest.raises(InputError, match=r"row 3, column 'y'.*formula"):
        read_proportions(workbook([["shop", "x", "y"], ["A", 1, 3], ["B", 3, "=5-B3"]]), read_texts(TWO_SHOPS))
    with pytest.raises(InputError, match=r"row 3, column 'text'.*formula"):
        llp.check(workbook([["id", "text"], [1, "Fine."], [2, "=B2"]]))
    found = llp.check(workbook([["id", "text"], [1, "Fine."], ["=A2+1", "Bad."]]))
    assert any("A3" in warning and "formula" in warning for warning in found["warnings"])


def test_a_cell_shown_in_percent_is_what_it_shows():
    book = openpyxl.load_workbook(workbook([["shop", "late (%)"], ["A", 0.25], ["B", 0.6]]))
    for cell in book.active["B"]:
        cell.number_format = "0%"
    book.save("book.xlsx")
    assert read_proportions("book.xlsx", read_texts(TWO_SHOPS)).shares[:, 0] == pytest.approx([0.25, 0.6])


@given(st.text(st.sampled_from("_x01F=<r>/&é😀\uffff\x01\n "), max_size=12).filter(str.strip))
@example("img_x1080_a")
@example("a_x000D_b_x005F_")
@example("<r>bold</r>")
@example("=1+1")
def test_a_text_survives_a_round_trip_through_xlsx(text):
    write_table(Path("t.xlsx"), ["id", "text"], [[1, text]], overwrite=True)
    assert read_table("t.xlsx").rows == [[1, text]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_half_an_emoji_is_written(model, lightning, suffix):
    Path("new.jsonl").write_text('{"text": "great \\ud83d"}\n')
    lightning("label", "model", "new.jsonl", f"--out=out.{suffix}")
    assert read_table(f"out.{suffix}").strings("predicted_label") == ["fresh"]


def test_label_says_what_a_spreadsheet_will_show_otherwise(model, lightning):
    def said(text, out):
        Path("new.csv").write_text(f"id,text\n1,{text}\n", encoding="utf-8")
        return lightning("label", "model", "new.csv", "--out", out, "--overwrite").err

    assert all(part in said("@you great", "out.csv") for part in ("apostrophe keeps 1 cell", ".xlsx"))
    assert Path("out.csv").read_bytes().split(b"\r\n")[1].startswith(b"1,'@you great,fresh,")
    assert "apostrophe" not in said("great", "out.csv") + said("@you café", "out.xlsx")


@pytest.mark.parametrize(
    ("typed", "encoding"),
    [
        (["Je recommande voilà", "Parfait"], "cp1252"),
        (["Tack", "Helt okej på"], "cp1252"),
        (["Only £5"], "cp1252"),
        (["Książka jest świetna, polecam każdemu", "Źle zapakowana przesyłka"], "iso8859_2"),
        (["Очень хороший фильм, всем советую посмотреть"], "iso8859_5"),
        (["Très bon café à 5 €", "Un délice, déjà prêt"], "iso8859_15"),
        (["Das Essen war schön, aber viel zu süß"], "mac_roman"),
        (["Le café était très bon, et la crème brûlée à tomber"], "cp850"),
        (["とても美味しかったです。また来たいと思います。"] * 5 + [LONG] * 500, "cp932"),
    ],
)
def test_a_text_is_read_as_typed_or_its_encoding_is_asked_for(typed, encoding):
    Path("t.csv").write_text("id;text\n" + "".join(f"{n};{text}\n" for n, text in enumerate(typed)), encoding)
    try:
        found = read_texts("t.csv").texts
    except InputError as error:
        readings = re.search(r"has '(.+)' if it is .*, or '(.+)' if it is .* `encoding`", str(error)).groups()
        assert readings[0] != readings[1] and any(word in "".join(typed) for word in readings)
        found = read_texts("t.csv", encoding=encoding).texts
    assert found == typed
