"""Votes and patterns: how they are read, and what `check`, the record and the report say of them."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import llp_lightning as llp
from tests import samples

CLASSES = list(samples.WORDS)
UNSEEN = samples.reviews(seed=1)
TABLE = {
    "text": ["Win a prize", "See you, 12345", "win win", "Lunch?"],
    "first": ["spam", "Ham ", "spam", ""],
    "second": ["ham", None, "SPAM", "abstain"],
}


def voted(rows):
    """A narrow and exact rule, a person who is right four times in five, and a broad rule that knows nothing."""
    generator = random.Random(0)
    return [
        {
            "film": row["film"],
            "text": row["text"],
            "narrow": "rotten" if "dull" in row["text"] else "",
            "person": row["label"] if generator.random() < 0.8 else CLASSES[row["label"] == "fresh"],
            "broad": "fresh" if generator.random() < 0.9 else "",
        }
        for row in rows
    ]


COLUMNS = ["narrow", "person", "broad"]


def as_matrix(table, classes):
    return np.array([[classes.index(row[name]) if row[name] else -1 for name in COLUMNS] for row in table])


def shares_of(found):
    return [(source["name"], source["coverage"], source["conflicts"]) for source in found["sources"]]


def test_check_gives_each_sources_coverage_and_conflicts(lightning):
    pd.DataFrame(TABLE).to_csv("texts.csv", index=False)
    Path("patterns.csv").write_text('class,pattern\nspam,"\\d{4,}"\nspam,^win\nham,zebra\n')
    flags = ("check", "--texts=texts.csv", "--votes", "first", "second", "--patterns=patterns.csv")
    found = lightning(*flags, "--json").json
    assert found["classes"] == ["spam", "ham"]
    assert shares_of(found) == [
        (r"\d{4,}", 0.25, 0.25),
        ("^win", 0.5, 0.25),
        ("zebra", 0, 0),
        ("first", 0.75, 0.5),
        ("second", 0.5, 0.25),
    ]
    shown = lightning(*flags)
    assert "   75.0%      50.0%  first  ('spam', 'ham')" in shown.out and "No text matches 'zebra'" in shown.err


def test_the_record_and_the_report_estimate_each_sources_precision(lightning, reviews, encoder):
    table = voted(reviews)
    samples.write_csv("voted.csv", [row | {"<b>broad": row["broad"]} for row in table])
    lightning("fit", "--texts=voted.csv", "--votes=narrow,person,<b>broad", "--encoder", encoder, "--out=model")
    assert samples.accuracy(llp.TextClassifier.load("model"), UNSEEN) > 0.95
    record, report = samples.record("model"), Path("model/report.html").read_text()
    assert "teacher_texts" not in record["metrics"] and "&lt;b&gt;broad" in report
    for column, source in zip(COLUMNS, record["sources"], strict=True):
        are_right = [row[column] == true["label"] for row, true in zip(table, reviews, strict=True) if row[column]]
        assert source["coverage"] == pytest.approx(len(are_right) / 240)
        assert source["precision"] == pytest.approx(np.mean(are_right), abs=0.04)
        assert f"{source['precision']:.0%}" in report
    lightning("fit", "--config=model/config.yaml", "--out=again")
    assert samples.same_weights("model", "again")


def test_snorkels_matrix_gives_the_model_of_the_columns_also_in_a_sample(reviews, encoder):
    table = voted(reviews)
    samples.write_csv("voted.csv", table)
    options = {"classes": CLASSES[::-1], "encoder": encoder, "max_texts": 150}
    llp.fit("voted.csv", votes=COLUMNS, **options).save("columns")
    llp.fit("voted.csv", votes=as_matrix(table, CLASSES[::-1]), **options).save("matrix")
    assert samples.same_weights("columns", "matrix")
    assert "votes: null" in Path("matrix/config.yaml").read_text()
    assert [source["name"] for source in samples.record("matrix")["sources"]] == ["rule 0", "rule 1", "rule 2"]


@pytest.mark.parametrize("recipe", ["single", "self_train"])
def test_the_majority_vote_trains_without_the_label_model(reviews, encoder, recipe):
    settings = {"self_train.label_model": False} if recipe == "self_train" else {"model.lr": 0.02}
    model = llp.fit(voted(reviews), votes="person", classes=CLASSES, encoder=encoder, recipe=recipe, settings=settings)
    assert samples.accuracy(model, UNSEEN) > 0.9
    assert model.record["sources"][0]["precision"] is None


def test_one_rule_for_one_class_is_enough(reviews, encoder):
    model = llp.fit(voted(reviews), votes=["narrow"], classes=CLASSES, encoder=encoder)
    assert samples.accuracy(model, UNSEEN) > 0.9


def test_votes_teach_pairs_of_texts(reviews, encoder):
    model = llp.fit(voted(reviews), votes=["person"], classes=CLASSES, pair_column="film", encoder=encoder)
    assert model.record["sources"][0]["precision"] > 0.6


def test_only_a_column_that_ever_says_none_denies_the_tags_that_it_leaves_out():
    table = {"text": ["a b", "c d", "e f"], "rule": ["x", "y", ""], "person": ["y", "x; y", "none"]}
    found = llp.check(table, votes=["rule", "person"], multi_label=True)
    assert found["classes"] == ["x", "y"]
    assert shares_of(found) == [("rule", 2 / 3, 1 / 3), ("person", 1, 1 / 3)]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([True, False, True, False], "'first' and 'third' have no answer in common"),
        (["spam", "none", "spam", "none"], "'none' is taken for a class"),
        (["spam.", "spam.", "spam.", "ham"], "With its full stop, 'spam.'"),
        (["spam", "spma", "spam", ""], "If it is a slip for 'spam'"),
    ],
)
def test_votes_that_may_not_mean_what_they_say_are_warned_of(cells, warning):
    assert warning in " ".join(llp.check(TABLE | {"third": cells}, votes=["first", "third"])["warnings"])


def test_a_vote_may_name_the_class_of_the_rest():
    table = TABLE | {"first": ["spam", "Rest", "", "ham"]}
    found = llp.check(table, votes="first", classes=["spam", "ham"], other="rest")
    assert found["classes"] == found["sources"][0]["classes"] == ["spam", "ham", "rest"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"votes": ["third"]}, "has no column 'third'"),
        ({"votes": ["first"], "classes": ["spam", "eggs"]}, "row 1, column 'first'.*'Ham'"),
        ({"votes": ["minus"]}, "row 0, column 'minus': -1 may be a class, or no vote"),
        ({"votes": ["blank"]}, "there is no vote in 'blank'"),
        ({"votes": [[0], [1], [0], [1]]}, "Name the classes in that order"),
        ({"votes": [[0], [1]], "classes": ["a", "b"]}, r"shape \(2, 1\).*each of the 4 texts"),
        ({"votes": [[0], [2], [0], [1]], "classes": ["a", "b"]}, "row 1, column 0: there is no class 2"),
        ({"votes": [[0], [0.5], [0], [1]], "classes": ["a", "b"]}, "there is no class 0.5"),
        ({"votes": [["a"]] * 4, "classes": ["a", "b"]}, "a matrix of class numbers"),
        ({"votes": [[True]] * 4, "classes": ["a", "b"]}, "holds True and False"),
        ({"votes": np.array([0, 1, -1, 0]), "classes": ["a", "b"]}, r"shape \(4,\)"),
        ({"votes": ["ticks"], "multi_label": True}, "Write a class's name where a rule votes for it"),
        ({"votes": [[-1]] * 4, "classes": ["a", "b"]}, "holds no vote"),
    ],
)
def test_bad_votes_are_refused(options, message):
    with pytest.raises(llp.InputError, match=message):
        llp.check(TABLE | {"minus": [-1, 0, 1, 1], "blank": [""] * 4, "ticks": [0, 1, 1, 0]}, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", 'class,pattern\nspam,"\\d{4,5}"\nspam,^win \nham,lunch|dinner;\n'),
        ("columns.csv", 'spam,ham\n"\\d{4,5}",lunch|dinner;\n^win ,\n'),
        ("lists.yaml", "spam: ['\\d{4,5}', '^win ']\nham: lunch|dinner;\n"),
        ("lists.json", '{"spam": ["\\\\d{4,5}", "^win "], "ham": "lunch|dinner;"}'),
    ],
)
def test_patterns_keep_their_commas_and_spaces_in_every_form(name, content):
    Path(name).write_text(content)
    found = llp.check(TABLE["text"], patterns=name)
    assert [(name, share) for name, share, _ in shares_of(found)] == [
        (r"\d{4,5}", 0.25),
        ("^win ", 0.5),
        ("lunch|dinner;", 0.25),
    ]


@pytest.mark.parametrize(
    ("pattern", "share"), [("win", 0.5), ("Win", 0.25), (r"\Sin\W", 0.5), ("(?i)WIN", 0.5), (r"(?<!win )\bwin$", 0)]
)
def test_a_pattern_minds_the_case_only_if_it_has_a_capital(pattern, share):
    assert llp.check(TABLE["text"], patterns={"a": [pattern], "b": ["l"]}, classes=["a", "b"])["sources"][0][
        "coverage"
    ] == pytest.approx(share)


@pytest.mark.parametrize("pattern", [r"^([^\s]+ ?)*!$", r"^(a|a|aa)+!$", r"^(a+)+!$"])
def test_a_pattern_that_is_exponential_in_re_finds_its_texts(pattern):
    texts = ["a" * 200 + "?!x", "aaa!", "b"]
    assert llp.check(texts, patterns={"x": [pattern], "y": ["^b"]})["sources"][0]["coverage"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("spam,win\nham,(lunch\n", r"patterns.csv, row 3.*no regular expression"),
        ("spam,win\neggs,lunch\n", r"patterns.csv, row 3.*'eggs'"),
        ("spam,win\n,lunch\n", r"patterns.csv, row 3 names no class"),
        ("spam,win\nham,\\d{4,5}\n", r"patterns.csv, row 3"),
        ("spam,win\nham,^(?=a)(a|a|aa)+!$\n", r"patterns.csv, row 3.*takes too long"),
        ("spam,zebra\nham,yak\n", "no text matches any"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_row(rows, message):
    Path("patterns.csv").write_text(f"class,pattern\n{rows}")
    with pytest.raises(llp.InputError, match=message):
        llp.check([*TABLE["text"], "a" * 200 + "?!x"], patterns="patterns.csv", classes=["spam", "ham"])


def test_an_accent_matches_however_it_is_composed():
    found = llp.check(
        ["caf\u00e9", "cafe\u0301", "cafe"], patterns={"a": ["caf\u00e9"], "b": ["cafe\u0301"]}, classes=["a", "b"]
    )
    assert [source["coverage"] for source in found["sources"]] == [2 / 3, 2 / 3]


def test_a_slow_pattern_is_refused_if_the_linear_search_reads_it_otherwise():
    with pytest.raises(llp.InputError, match="takes too long"):
        llp.check(["щи", "a" * 200 + "?!x"], patterns={"x": [r"^(a|a|aa)+!$|\bщи\b"], "y": ["x"]})


def test_a_teachers_lesser_probabilities_are_no_conflict(reviews, encoder):
    model = llp.fit("texts.csv", keywords=samples.WORDS, teacher=samples.teacher, encoder=encoder)
    assert {source["conflicts"] for source in model.record["sources"]} == {0}
