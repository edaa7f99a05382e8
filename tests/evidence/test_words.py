"""Names, descriptions, overall shares, and a class for the rest."""

from pathlib import Path

import pytest

import llp_lightning as llp
from tests import samples

SENTENCES = {"fresh": "the film is very lovely and funny", "rotten": "the film is very boring and flat"}
FORMS = {
    "d.yaml": "".join(f"{name}: {text}\n" for name, text in SENTENCES.items()),
    "d.json": str(SENTENCES).replace("'", '"'),
    "d.csv": "Class;Description\r\n" + "".join(f"{name} ; {text}\r\n" for name, text in SENTENCES.items()),
}


@pytest.fixture
def learn(reviews, naming_encoder):
    return lambda texts="texts.csv", **known: llp.fit(texts, encoder=naming_encoder, **known)


def test_names_alone_teach_and_a_column_of_labels_does_not(learn, reviews, lightning, naming_encoder):
    wrong = [row | {"label": "fresh"} for row in reviews]
    samples.write_csv("wrong.csv", wrong)
    flags = ("--classes", "rotten", "fresh", "--encoder", naming_encoder, "--out", "model")
    assert "Learnt from the teacher and the class names" in lightning("fit", "--texts", "wrong.csv", *flags).out
    assert "Class names labelled 240 of 240 texts, and LOPS kept" in samples.details("model")
    learn("labelled.csv", classes=["rotten", "fresh"]).save("other")
    assert samples.same_weights("model", "other")
    model = llp.TextClassifier.load("model")
    assert model.classes == ["rotten", "fresh"] and samples.accuracy(model, samples.reviews(seed=1)) > 0.95
    assert model.record["metrics"]["expected_accuracy"] is None
    assert len(samples.read_csv("model/pseudo_labels.csv")) == 240


def test_descriptions_count_for_more_than_names(learn):
    swapped = learn(descriptions={"fresh": SENTENCES["rotten"], "rotten": SENTENCES["fresh"]})
    assert samples.accuracy(swapped, samples.reviews(seed=1)) < 0.05


@pytest.mark.parametrize("name", FORMS)
def test_descriptions_in_each_form(reviews, name):
    Path(name).write_text(FORMS[name], encoding="utf-8-sig")
    found = llp.check("texts.csv", descriptions=name)
    assert (found["classes"], found["descriptions"]) == (["fresh", "rotten"], SENTENCES)


def test_held_out_groups_distrust_descriptions_that_mislead(learn, encoder):
    swapped = {"fresh": SENTENCES["rotten"], "rotten": SENTENCES["fresh"]}
    good, bad = (llp.fit("texts.csv", "shares.csv", descriptions=own, encoder=encoder) for own in (SENTENCES, swapped))
    assert bad.record["metrics"]["description_trust"] < 0.5 < good.record["metrics"]["description_trust"]
    assert samples.accuracy(bad, samples.reviews(seed=1)) > 0.9
    bad.save("model")
    assert "trust in the descriptions" in Path("model/report.html").read_text()


@pytest.mark.parametrize(
    "table",
    [
        "fresh,rotten\n25%,75%\n",
        "fresh;rotten\n0,25;0,75\n",
        "class,count\nfresh,60\nrotten,180\n",
        "fresh,rotten,Remarks\n25%,75%,checked\n",
        "class,count,note\nfresh,60,\nrotten,180,a guess\n",
    ],
)
def test_overall_shares_are_one_group(reviews, table):
    Path("overall.csv").write_text(table)
    (group,) = llp.check("texts.csv", "overall.csv")["groups"]
    assert (group["texts"], group["shares"]) == (240, {"fresh": 0.25, "rotten": 0.75})


def test_overall_shares_may_have_a_class_called_notes(reviews):
    table = [{"letters": "75%", "notes": "25%"}]
    assert "Left out, as not classes: 1 column, 'notes'" in "".join(llp.check("texts.csv", table)["notes"])
    (group,) = llp.check("texts.csv", table, classes=["letters", "notes"])["groups"]
    assert group["shares"] == {"letters": 0.75, "notes": 0.25}


def test_overall_shares_with_a_word_among_them_are_refused_as_such(reviews):
    Path("overall.csv").write_text("fresh,rotten\nabout 0.25,0.75\n")
    with pytest.raises(llp.InputError, match="shares of all the texts, give it one row of numbers"):
        llp.check("texts.csv", "overall.csv")


def test_overall_shares_move_the_line_between_the_classes(learn):
    # A quarter has no telling word, so only the shares can say where those go.
    rows = [row for row in samples.tagged(films=40) if ";" not in row["label"]]
    texts, bland = [row["text"] for row in rows], [row["text"] for row in rows if not row["label"]]
    for rare, common in (("fresh", "rotten"), ("rotten", "fresh")):
        share = round(sum(row["label"] == rare for row in rows) / len(rows), 2)
        model = learn(texts, proportions={rare: share, common: round(1 - share, 2)})
        assert model.predict(bland).count(common) > 0.9 * len(bland)
        assert model.predict(["great and lovely", "dull and awful"]) == ["fresh", "rotten"]


@pytest.mark.parametrize("known", ["classes", "keywords", "proportions"])
def test_texts_in_no_class_get_the_other_one(learn, known):
    rows = [row | {"label": row["label"] or "neither"} for row in samples.tagged(films=40) if ";" not in row["label"]]
    given = {"classes": list(samples.WORDS), "keywords": samples.WORDS, "proportions": samples.tag_counts(rows)}
    model = learn(
        [{"film": row["film"], "text": row["text"]} for row in rows], other="neither", **{known: given[known]}
    )
    assert model.classes == ["fresh", "rotten", "neither"]
    assert samples.accuracy(model, rows) > 0.85


def test_the_other_class_gets_what_the_columns_leave():
    texts = [{"shop": shop, "text": f"text {n}"} for shop in "AB" for n in range(10)]
    table = [{"shop": "A", "late": "20%", "rude": "30%"}, {"shop": "B", "late": "60%", "rude": "10%"}]
    counts = [group["counts"]["fine"] for group in llp.check(texts, table, other="fine")["groups"]]
    assert counts == [pytest.approx([5, 5]), pytest.approx([3, 3])]
    table[1]["rude"] = "50%"
    with pytest.raises(llp.InputError, match="sum to 110% of the group, which leaves nothing for 'fine'"):
        llp.check(texts, table, other="fine")


@pytest.mark.parametrize("command", ["check", "fit"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--classes fresh", "only the class 'fresh'. Add another, or name the rest with --other"),
        ("--classes fresh Fresh", "--classes needs names that all differ"),
        ("--other rest", "--other needs classes to be other than"),
        ("--keywords keywords.yaml --other Rotten", "'rotten' has keywords. --other takes"),
        ("--descriptions d.yaml --other rotten", "'rotten' has a description"),
        (
            "--descriptions d.yaml --classes fresh rotted",
            "d.yaml, line 2: 'rotten' is no class. The nearest is 'rotted'",
        ),
        ("--descriptions shares.csv", "It needs 'class' and 'description'"),
        ("--classes fresh rotten --scale 1 5", "--scale needs --proportions or --labels"),
        ("--classes fresh rotten --pair-column film", "says nothing of how two texts compare"),
        ("--proportions shares.csv --multi-label --scale 1 5", "--multi-label and --scale do not go together"),
        ("--proportions shares.csv --multi-label --other rest", "--multi-label and --other do not go together"),
        ("--proportions shares.csv --scale 1 5 --descriptions d.yaml", "--scale and --descriptions do not go"),
        ("--proportions shares.csv --scale 5 1", "--scale needs the lowest rating and then the highest"),
    ],
)
def test_what_cannot_work_is_refused_by_name(lightning, reviews, encoder, command, flags, message):
    samples.write_keywords()
    Path("d.yaml").write_text(FORMS["d.yaml"])
    own = ["--encoder", encoder] * (command == "fit")
    assert message in lightning(command, "--texts", "texts.csv", *flags.split(), *own, code=2).err
