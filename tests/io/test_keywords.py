import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from llp_lightning import InputError
from llp_lightning.io.keywords import read_keywords

TEXTS = ["say no", "agent 007", "null and void", "yes 😀", "on a football field"]
WORDS = {"no": ["no", "007"], "yes": ["null", "😀"]}
PAIRS = [(name, word) for name, words in WORDS.items() for word in words]


def written(name, content, encoding="utf-8"):
    Path(name).write_text(content, encoding=encoding)
    return name


def workbook():
    book = openpyxl.Workbook()
    for row in [["My keywords"], [], ["Class", "Keyword"], *PAIRS]:
        book.active.append(row)
    book.save("k.xlsx")
    return "k.xlsx"


FORMS = {
    "dict": lambda: WORDS,
    "yaml": lambda: written("k.yaml", "no:\n- no\n- 007\nyes: [null, 😀]\n"),
    "yaml without lists": lambda: written("k.yml", "no: no, 007\nyes: null, 😀\n", "utf-16"),
    "yaml with a class twice": lambda: written("k.yaml", "no: [no]\nyes: [null, 😀]\nNo: [007, NO]\n", "utf-8-sig"),
    "json": lambda: written("k.json", json.dumps(WORDS, indent="\t")),
    "csv": lambda: written("k.csv", "class;keyword\n" + "".join(f"{c};{w}\n" for c, w in PAIRS)),
    "csv with a row a class": lambda: written("k.csv", 'class,keywords\nno,"no, 007"\nyes,"null, 😀"\n'),
    "csv with keywords across": lambda: written("k.csv", "class,keywords,\nno,no,007\nyes,null;😀,\n"),
    "yaml from a word processor": lambda: written("k.yaml", "no:\n\t- “no”\n\t- 007\nyes: [null, 😀]  # mine\n"),
    "xlsx": workbook,
    "frame": lambda: pd.DataFrame(PAIRS, columns=["class", "keyword"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_keeps_its_words_as_text(form):
    keywords = read_keywords(FORMS[form](), TEXTS)
    assert (keywords.classes, keywords.matches.keywords) == (["no", "yes"], ["no", "007", "null", "😀"])
    assert keywords.matches.labels.tolist() == [0, 0, 1, 1, -1]


def test_shared_and_dead_keywords_are_reported():
    warnings = read_keywords({"a": ["say", "Field", "zebra"], "b": ["agent", "field"]}, TEXTS).warnings
    assert "several classes, and so counted for each: 'field'" in warnings[0]
    assert "No text matches 'zebra'" in warnings[1]
    assert read_keywords({"a": ["say"], "b": ["agent"]}, TEXTS * 5).warnings == []


def test_known_classes_are_matched_in_any_case_and_may_lack_keywords():
    keywords = read_keywords({"ROTTEN ": ["void"]}, TEXTS, ["Fresh", "Rotten"])
    assert (keywords.classes, keywords.matches.labels.tolist()) == (["Fresh", "Rotten"], [-1, -1, 1, -1, -1])
    with pytest.raises(InputError, match=r"no class 'stale'.*'Fresh', 'Rotten'"):
        read_keywords({"stale": ["void"]}, TEXTS, ["Fresh", "Rotten"])


ALIASES = "a: &a [" + "x," * 3000 + "]\n" + "".join(f"c{n}: *a\n" for n in range(3000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [say]\nb: [footbal]\n", "no text matches a keyword of 'b'.*near words 'football'"),
        ("a: [say]\nb: [say]\n", "another class has as many"),
        ("a: [say]\nb:\n", "no keywords for 'b'"),
        ("a: [say]\n", "only the class 'a'"),
        ("a: [say]\nb: ['*']\n", r"line 2: '\*' would match everything"),
        ("a: [say]\nb: [*ball]\n", "line 2.*in quotes"),
        ("a: [say]\nb: [[x]]\n", "line 2 is nested"),
        ("a: [say]\nb:\n- #fail\n", "line 3: YAML takes #fail for a comment"),
        ("- say\n", "lists no classes"),
        ("", "lists no classes"),
        ("[" * 5000, "cannot be read"),
        (ALIASES, "over 200,000 keywords"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_the_file_and_the_fix(content, message):
    with pytest.raises(InputError, match=f"k.yaml.*{message}"):
        read_keywords(written("k.yaml", content), TEXTS)
