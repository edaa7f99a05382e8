"""Tables of texts as people save them, and tables written back."""

import csv
import gzip
import io
import zipfile
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.io import limits
from llp_lightning.io.formats.writing import write_table
from llp_lightning.io.texts import read_texts

TEXTS = ["NA", "null", "None", 'She said "oui, très"; twice', "two\nlines", "", "Über 5 €"]
IDS = [f"00{n}" for n in range(7)]


def as_csv(delimiter=",", line_end="\n", header=("id", "text"), rows=None):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=line_end).writerows(
        [header, *(rows or zip(IDS, TEXTS, strict=True))]
    )
    return file.getvalue()


def saved(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("top", ["", "Our reviews\r\n\r\n"])
def test_encodings_delimiters_and_title_rows(encoding, delimiter, top):
    read = read_texts(saved((top + as_csv(delimiter, "\r\n", ("id", " Text "))).encode(encoding)))
    assert (read.texts, read.table.strings("id")) == (TEXTS, IDS)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "csv.gz", "tsv.gz", "jsonl.gz", "xlsx", "parquet"])
def test_every_format_keeps_texts_and_leading_zeros(suffix):
    write_table(Path(f"t.{suffix}"), ["id", "text"], zip(IDS, TEXTS, strict=True))
    read = read_texts(f"t.{suffix}")
    assert (read.texts, read.table.strings("id")) == (TEXTS, IDS)


def test_objects_are_tables_too():
    columns = {"id": IDS, "text": TEXTS}
    for source in (columns, pd.DataFrame(columns), datasets.Dataset.from_dict(columns), TEXTS, pd.Series(TEXTS)):
        assert read_texts(source).texts == TEXTS
    assert read_texts(pd.DataFrame({"text": ["a", None, pd.NA]})).texts == ["a", "", ""]


def test_a_txt_holds_a_text_a_line():
    assert read_texts(saved('one, "two"\r\n\r\nthree\n', "t.txt")).texts == ['one, "two"', "", "three"]


def test_one_column_may_hold_unquoted_commas_and_blank_rows():
    assert read_texts(saved("text\nwell, yes\n\nno, never\n\n")).texts == ["well, yes", "", "no, never"]


def test_a_tsv_without_quoting_keeps_its_quote_marks():
    assert read_texts(saved('id\ttext\n1\t"Great" film\n2\t"open\n3\tshut"\n', "t.tsv")).texts == [
        '"Great" film',
        '"open',
        'shut"',
    ]


def test_the_only_column_of_prose_holds_the_texts():
    columns = {"film": ["The Lord of the Rings"] * 3, "review": ["far too long", "a real treat", "这部电影非常好看"]}
    assert read_texts(columns).columns == ("review",)
    columns["reply"] = ["thanks a lot", "glad you liked it", "sorry about that"]
    with pytest.raises(InputError, match=r"'review', 'reply'.*with `text_column`"):
        read_texts(columns)
    assert read_texts(columns, "Review", "reply").texts[0] == ("far too long", "thanks a lot")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id,text\n1,fine\n2,well, yes\n3,fine\n", "t.csv, row 3 has 3 cells"),
        ("t.csv", "id,text\n1,fine\n2,broken\nline\n3,fine\n", "row 4 has 1 cell"),
        ("t.csv", 'id,text\n1,fine\n2,"open\n3,fine\n', "row 3: a quote is left open"),
        ("t.csv", "", "is empty"),
        ("t.csv", "id,text\n1,\n", "column 'text' is empty"),
        ("t.csv", "this first line is already a review\nand so is this one\n", "no header"),
        ("t.csv", b"PK\x03\x04\xff\x81", "not plain text.*is a workbook"),
        ("t.ods", "text\nfine\n", "no ods file"),
        ("t.csv.gz", gzip.compress(b"text\nfine\n", mtime=0)[:-6], "not a whole gzip"),
        ("t.jsonl", '{"text": "a"}\n{"text": \n', "line 2"),
        ("t.jsonl", '{"text": ["a"]}\n', "row 1, column 'text' holds a list"),
        ("t.xlsx", "text\nfine\n", "no xlsx file"),
        ("t.parquet", "text\nfine\n", "no parquet file"),
        ("t.docx", "text", "Save it as .csv"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(name, content, message):
    with pytest.raises(InputError, match=message):
        read_texts(saved(content, name))


def test_limits_on_a_text_and_on_what_a_zip_unpacks_to(monkeypatch):
    with pytest.raises(InputError, match=r"row 2.*over 10,000,000 characters"):
        read_texts(saved("id,text\n1," + "a" * 10_000_001))
    monkeypatch.setattr(limits, "MAX_UNPACKED_FLOOR", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read_texts(saved(gzip.compress(b"a\n" * 2_000_000), "t.csv.gz"))
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", "a" * 4_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        read_texts("t.xlsx")


def test_a_text_never_becomes_a_formula():
    cells = ["=1+1", "+SUM(A1)", "-cmd", "@x", "-3.5"]
    write_table(Path("out.csv"), ["text"], [[cell] for cell in cells])
    write_table(Path("out.xlsx"), ["text"], [[cell] for cell in cells])
    assert Path("out.csv").read_text("utf-8-sig").split()[1:] == ["'=1+1", "'+SUM(A1)", "'-cmd", "'@x", "-3.5"]
    written = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in written] == [(cell, "s") for cell in cells]


def test_a_failed_write_leaves_the_old_file():
    saved("old", "out.xlsx")
    with pytest.raises(InputError, match="Row 3"):
        write_table(Path("out.xlsx"), ["text"], [["fine"], ["a" * 40_000]])
    assert [path.name for path in Path().iterdir()] == ["out.xlsx"]
    assert Path("out.xlsx").read_text() == "old"


@given(
    st.lists(st.text(' ,;\t"\n\rab€', max_size=12).map("x{}".format), min_size=1, max_size=8), st.sampled_from(",;\t")
)
def test_whatever_csv_writes_is_read_back(texts, delimiter):
    # With both a tab and a line break in a text, the bytes can be those of a TSV file that never quotes.
    texts = [text.replace("\t", "") if delimiter == "\t" else text for text in texts]
    assert read_texts(saved(as_csv(delimiter, "\r\n", rows=list(enumerate(texts))))).texts == texts
