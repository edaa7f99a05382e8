"""No row is lost or made up, nothing hidden comes out visible, and no small file takes gigabytes."""

import datetime
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.formats.writing import write_table
from tests import faults, samples
from tests.io import binary_books

ANSWERS = [f"The parcel came {n} days too late." for n in range(2, 10)]


def save_sheets(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for title, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=title, index=False)


def rewrite(path, pattern, replacement):
    """Changes the XML in a workbook."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(pattern, part) for part in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(pattern, replacement, part))


@pytest.mark.parametrize("path", ["book.xlsx", "book.ods"])
def test_a_second_sheet_of_texts_is_not_dropped(path):
    save_sheets(path, Jan={"shop": "A", "text": ANSWERS}, Feb={"Text": ANSWERS[:3], "shop": "B", "agent": "Ann"})
    with pytest.raises(InputError, match=f"sheet 'Feb' too.*{path}#Feb"):
        llp.check(path)
    assert [llp.check(f"{path}#{title}")["texts"] for title in ("Jan", "Feb")] == [8, 3]


def test_other_sheets_may_hold_other_tables():
    shares = {"shop": ["A"], "good": [3], "bad": [5]}
    save_sheets("book.xlsx", Texts={"shop": "A", "text": ANSWERS}, Shares=shares)
    assert llp.check("book.xlsx", "book.xlsx#Shares")["classes"] == ["good", "bad"]
    save_sheets("pivot.xlsx", Pivot=shares, Raw={"mood": ["good", "bad"]})
    assert llp.check("book.xlsx", "pivot.xlsx")["classes"] == ["good", "bad"]
    save_sheets("shares.xlsx", Jan=shares, Feb=shares)
    with pytest.raises(InputError, match=r"shares\.xlsx#Feb"):
        llp.check("book.xlsx", "shares.xlsx")


@pytest.mark.parametrize(
    "header",
    [
        ["Progress,Duration,Q1", "Progress,Seconds taken,Tell us why.", ",".join(['"{""ImportId"":""QID1""}"'] * 3)],
        ["Progress,Duration,Q1", "Progress,Duration (in seconds),Tell us why."],
        ["Respondent ID,Collector ID,Any comments?", ",,Open-Ended Response"],
    ],
)
def test_a_survey_tools_further_header_rows_are_no_answers(model, lightning, header):
    Path("t.csv").write_text("\n".join([*header, *(f"100,{n},{text}" for n, text in enumerate(ANSWERS))]))
    assert f"a header of {len(header)} rows" in lightning("label", "model", "t.csv", "--out=out.csv").err
    assert [list(row.values())[2] for row in samples.read_csv("out.csv")] == ANSWERS


def test_names_above_several_columns_of_numbers_are_more_of_the_header():
    Path("t.csv").write_text("\n".join(["V1,V2,V3,V4", "Alter,Dauer,Note,Warum?", *(f"30,4,2,{a}" for a in ANSWERS)]))
    assert llp.check("t.csv")["texts"] == 8


@pytest.mark.parametrize("first", [",", "n/a,n/a", "unknown,7", "Guest,N/A", "<18,none"])
def test_a_first_answer_without_numbers_is_kept(first):
    Path("t.csv").write_text("\n".join(["age,stars,text", f"{first},Fine.", *(f"30,4,{text}" for text in ANSWERS)]))
    assert llp.check("t.csv")["texts"] == 9


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz"])
@given(st.lists(st.text("'=+-@ 1.a\"", max_size=5), min_size=1, max_size=4))
@example(["", "a", ""])
@example(["@ShopA", "'@ShopA", "-", "'-5", " =1"])
def test_what_we_write_reads_back_as_it_was(suffix, cells):
    rows = [[cell, "words"] for cell in cells]
    write_table(Path(f"t.{suffix}"), ["@shop", "text"], rows, overwrite=True)
    table = read_table(f"t.{suffix}")
    assert (table.header, table.rows) == (["@shop", "text"], rows)


def test_csv_has_a_byte_order_mark_and_json_has_none():
    for name in ("t.csv", "t.jsonl"):
        write_table(Path(name), ["text", "odds"], [["é", float("inf")]])
    assert Path("t.csv").read_bytes() == b"\xef\xbb\xbftext,odds\r\n\xc3\xa9,inf\r\n"
    assert Path("t.jsonl").read_bytes() == b'{"text": "\xc3\xa9", "odds": "inf"}\n'


def test_what_a_workbook_cannot_hold_is_written_as_text():
    days = [datetime.date(1850, 5, 4), datetime.datetime(1899, 12, 31, 8), datetime.datetime(1950, 5, 4, 8)]
    write_table(Path("t.xlsx"), ["value"], [[value] for value in (*days, float("inf"), float("-inf"), 1e300)])
    cells = openpyxl.load_workbook("t.xlsx").active["A"][1:]
    assert [cell.value for cell in cells] == ["1850-05-04", "1899-12-31 08:00:00", days[2], "inf", "-inf", 1e300]
    assert "f" not in [cell.data_type for cell in cells]


def test_strict_xlsx():
    save_sheets("t.xlsx", Texts={"text": ANSWERS})
    rewrite("t.xlsx", rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/", rb"purl.oclc.org/ooxml/\1/")
    assert read_table("t.xlsx").strings("text") == ANSWERS


@pytest.fixture(params=["t.xlsx", "flat.xlsx", "t.ods", "t.xls", "t.xlsb"])
def hiding(request):
    """A workbook whose second column and whose second row of data are hidden."""
    columns = {"id": [1, 2, 3], "salary": ["secret"] * 3, "text": ["great", "dull", "lovely"]}
    if request.param in ("t.xls", "t.xlsb"):
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        (binary_books.write_xls if request.param == "t.xls" else binary_books.write_xlsb)(request.param, rows, 1, 2)
        return request.param
    save_sheets(request.param, Texts=columns)
    if request.param == "t.xlsx":
        book = openpyxl.load_workbook("t.xlsx")
        book.active.column_dimensions["B"].hidden = book.active.row_dimensions[3].hidden = True
        book.save("t.xlsx")
    elif request.param == "flat.xlsx":
        book = openpyxl.load_workbook("flat.xlsx")
        book.active.column_dimensions["B"].hidden, book.active.row_dimensions[3].height = True, 77
        book.save("flat.xlsx")
        rewrite("flat.xlsx", rb'ht="77"', b'ht="0"')
    else:
        hidden = b' table:visibility="collapse"'
        rewrite("t.ods", rb"(<table:table [^>]*>)", rb"\1<table:table-column/><table:table-column" + hidden + b"/>")
        rewrite("t.ods", rb'<table:table-row(?=><table:table-cell[^>]*office:value="2")', b"<table:table-row" + hidden)
    return request.param


def test_what_a_workbook_hides_stays_hidden(model, lightning, hiding):
    lightning("label", "model", hiding, "--out=out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [name for name, column in sheet.column_dimensions.items() if column.hidden] == ["B"]
    assert [number for number, row in sheet.row_dimensions.items() if row.hidden] == [3]
    assert [cell.value for cell in sheet[3][:4]] == [2, "secret", "dull", "rotten"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_format_that_cannot_hide_leaves_out_what_was_hidden(model, lightning, hiding, out):
    told = lightning("label", "model", hiding, "--out", out)
    assert f"left out of {out}: 'salary'" in told.err and f"hidden rows (1) are left out of {out}" in told.err
    table = read_table(out)
    assert (table.header[:3], table.strings("id")) == (["id", "text", "predicted_label"], ["1", "3"])
    assert "Wrote 2 rows" in told.out


def test_a_hidden_row_is_counted_aloud_and_never_shown(model, lightning, hiding):
    Path("lake").mkdir()
    Path("lake/a.csv").write_text("id,salary,text\n0,,superb\n")
    shutil.copy(hiding, "lake")
    for source, shown in ((hiding, set()), ("lake", {"superb"})):
        told = lightning("audit", "model", source, "--out=sheet.xlsx", "--overwrite").err
        assert set(read_table("sheet.xlsx").strings("text")) == {"great", "lovely", *shown}
        assert "not drawn from: 1 row" in told
        assert "and counted too: 1 row" in lightning("shares", "model", source, "--out=s.csv", "--overwrite").err
    assert "and read too: 1 row" in lightning("check", "--texts", hiding).out
    predicted = lightning("predict", "--texts", hiding, "--ckpt_path=model").out
    assert "lovely" in predicted and "dull" not in predicted


def test_a_hidden_column_is_never_taken_for_the_texts():
    save_sheets("t.xlsx", Texts={"internal": ANSWERS, "Comment": "Good"})
    book = openpyxl.load_workbook("t.xlsx")
    book.active.column_dimensions["A"].hidden = True
    book.save("t.xlsx")
    assert llp.check("t.xlsx")["text_columns"] == ("Comment",)


def many_keys():
    Path("t.jsonl").write_text("".join(json.dumps({"text": "fine", f"key{n}": 1}) + "\n" for n in range(16_000)))
    return "t.jsonl", "16,001 different keys"


def far_cell_in_ods():
    save_sheets("t.ods", Texts={"text": ANSWERS})
    far = (
        b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row><table:table-row>'
        b'<table:table-cell table:number-columns-repeated="90"/><table:table-cell office:value-type="float" '
        b'office:value="1"/></table:table-row>'
    )
    rewrite("t.ods", b"</table:table>", far + b"</table:table>")
    return "t.ods", "unpacks to over"


def repeated_text_in_ods():
    save_sheets("t.ods", Texts={"text": ["word " * 2000]})
    rewrite("t.ods", b"<table:table-row>", b'<table:table-row table:number-rows-repeated="500000">')
    return "t.ods", "unpacks to over"


def far_cells_in_xlsx():
    book = openpyxl.Workbook()
    for row in range(1, 20_000):
        book.active.cell(row, 1, "text"), book.active.cell(row, 16_000, 1)
    book.save("t.xlsx")
    return "t.xlsx", "unpacks to over"


def repeated_text_in_parquet():
    column = pyarrow.DictionaryArray.from_arrays([0] * 5000, ["word " * 200_000])
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), "t.parquet", compression="zstd", store_schema=False)
    return "t.parquet", "unpacks to over"


def repeated_text_as_a_category():
    column = pyarrow.DictionaryArray.from_arrays([0] * 5000, ["word " * 200_000])
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), "t.parquet", compression="zstd")
    return "t.parquet", "unpacks to over"


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
@pytest.mark.parametrize(
    "case",
    [
        many_keys,
        far_cell_in_ods,
        repeated_text_in_ods,
        far_cells_in_xlsx,
        repeated_text_in_parquet,
        repeated_text_as_a_category,
    ],
)
def test_a_small_file_that_would_take_gigabytes_is_refused(case):
    path, message = case()
    code, log = faults.run(["check", "--texts", path], limits={"RLIMIT_DATA": 1_200_000_000, "RLIMIT_CPU": 60})
    assert (code, message in log) == (2, True), log
