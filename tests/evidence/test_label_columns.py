"""Labels under other headers, in a column for each class, and beside texts that a save has destroyed."""

import pytest

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.evidence.reading import read_corpus
from tests import samples

TEXTS = ["The nurse listened.", "We waited for hours.", "Nobody listened, and we waited.", "It rained."]


def learnt(labels, **inputs):
    """Each labelled text's classes."""
    corpus = read_corpus({"texts": TEXTS, "labels": labels, **inputs})
    rows = zip(corpus.train.rows, corpus.train.lower, strict=True)
    return {row: {name for name, count in zip(corpus.classes, counts, strict=True) if count} for row, counts in rows}


@pytest.mark.parametrize(
    ("yes", "no"), [(1, 0), ("TRUE", "FALSE"), (True, False), ("x", ""), ("✓", None), (1.0, 0.0), ("1,0", "0E+00")]
)
@pytest.mark.parametrize("multi_label", [True, False])
def test_a_column_for_each_class(yes, no, multi_label):
    order = [0, 1, 3, 2]
    ticks = {"staff; manner": [yes, no, no, yes], "waiting": [no, yes, no, yes]}
    labels = {"id": [7, 8, 9, 10], "text": [TEXTS[row] for row in order], **ticks}
    expected = {0: {"staff; manner"}, 1: {"waiting"}, 2: {"staff; manner", "waiting"}, 3: set()}
    assert learnt(labels, multi_label=multi_label) == expected


def test_such_columns_give_one_class_a_text_and_leave_unreached_rows_alone():
    labels = {"text": TEXTS, "staff": [1, 0, 0, None], "waiting": [0, 1, 0, None], "parking": [0, 0, 0, None]}
    assert learnt(labels) == {0: {"staff"}, 1: {"waiting"}}
    assert llp.check(TEXTS, labels=labels)["classes"] == ["parking", "staff", "waiting"]
    assert learnt(labels, multi_label=True) == {0: {"staff"}, 1: {"waiting"}, 2: set()}
    with_a_flag = labels | {"is_reply": [1, 1, 0, 0]}
    assert learnt(with_a_flag, classes=["staff", "waiting"], teacher="none") == {0: {"staff"}, 1: {"waiting"}}


@pytest.mark.parametrize("odd", ["n/a", "#REF!", "2", "maybe"])
def test_one_odd_cell_does_not_cost_a_class(odd):
    labels = {"text": TEXTS, "staff": [1, 0, 0, 0], "waiting": [0, 1, 0, 0], "rain": [0, 0, odd, 1]}
    with pytest.raises(InputError, match=f"row 2, column 'rain': cannot read '{odd}'"):
        learnt(labels)


def test_the_columns_of_get_dummies_name_their_classes():
    labels = {"text": TEXTS[:2], "label_staff": ["WAHR", "FALSCH"], "label_waiting": ["FALSCH", "WAHR"]}
    assert learnt(labels) == {0: {"staff"}, 1: {"waiting"}}


@pytest.mark.parametrize("other", ["rating", "tags"])
def test_a_column_of_classes_beside_columns_of_ticks_is_asked_about(other):
    labels = {"text": TEXTS[:2], other: ["2", "3"], "staff": [1, 0], "waiting": [0, 1]}
    with pytest.raises(InputError, match=f"in the column '{other}', or in the columns 'staff', 'waiting'"):
        learnt(labels, multi_label=True)
    assert learnt(labels, multi_label=True, classes=["staff", "waiting"], teacher="none") == {
        0: {"staff"},
        1: {"waiting"},
    }


def test_a_comma_is_part_of_a_name_where_semicolons_join_classes():
    written = ["Listening, care", "Waiting", "Listening, care; Waiting", "Rain, wind"]
    assert learnt({"text": TEXTS, "label": written}, multi_label=True) == {
        0: {"Listening, care"},
        1: {"Waiting"},
        2: {"Listening, care", "Waiting"},
        3: {"Rain, wind"},
    }
    with pytest.raises(InputError, match="'Waiting, Rain' seems to name several classes"):
        learnt({"text": TEXTS, "label": [*written[:3], "Waiting, Rain"]}, multi_label=True)


@pytest.mark.parametrize("header", ["Your Label", "YOUR_LABEL", " your  label "])
def test_the_header_of_ones_own_labels_may_be_typed_with_a_space(model, header):
    sheet = {"text": ["a great film", "dull"], header: ["fresh", "fresh"]}
    assert model.audit(sheet).accuracy.right == 1
    corrected = model.label(["a great film", "dull"]).assign(**{header: ["", "fresh"]})
    assert llp.check("texts.csv", "shares.csv", labels=corrected)["labels"] == 1


@pytest.mark.parametrize(("header", "place"), [("correct_label", 5), ("Anna", 2), ("my answer", 1)])
@pytest.mark.parametrize("has_edits", [False, True])
def test_corrections_in_a_column_of_another_name_are_not_passed_over(model, header, place, has_edits):
    sheet = model.label(["a great film", "dull", "lovely"])
    sheet.insert(place, header, ["", "Fresh", "?"])
    sheet.loc[0, "predicted_label"] = "rotten" if has_edits else "fresh"
    with pytest.raises(InputError, match=f"has labels in its column '{header}'"):
        llp.check("texts.csv", "shares.csv", labels=sheet)


@pytest.mark.parametrize(("place", "rest"), [(1, ""), (5, "ok")])
def test_nor_are_a_few_corrections_among_many_rows(model, place, rest):
    sheet = model.label(["a great film", "dull", "lovely", "a mess", "funny"])
    sheet.insert(place, "should be", [rest, "fresh", rest, rest, rest])
    sheet.loc[0, "predicted_label"] = "rotten"
    with pytest.raises(InputError, match="has labels in its column 'should be'"):
        llp.check("texts.csv", "shares.csv", labels=sheet)


def test_true_labels_that_came_with_the_texts_and_remarks_stay_unread(model):
    sheet = model.label({"text": ["a great film", "dull"], "sentiment": ["fresh", "rotten"]})
    sheet = sheet.assign(predicted_label="fresh", remark=["", "sarcastic"])
    assert llp.check("texts.csv", "shares.csv", labels=sheet)["labels"] == 1


@pytest.mark.parametrize(
    "typed",
    ["Очень хороший фильм, всем советую", "这家餐厅的服务很好菜也非常好吃", "Zażółć gęślą jaźń, to była świetna część"],
)
def test_texts_that_a_save_turned_into_question_marks_are_refused(model, lightning, typed):
    lost = typed.encode("cp1252", "replace").decode("cp1252")
    samples.write_csv("sheet.csv", [{"text": text, "your_label": "fresh"} for text in ("a great film", lost)])
    cause = "sheet.csv, row 3, column 'text' has question marks in place of its letters"
    assert cause in lightning("audit", "model", "sheet.csv", code=2).err
    assert cause in lightning("check", "--texts=texts.csv", "--labels=sheet.csv", code=2).err
    assert cause in lightning("label", "model", "sheet.csv", "--out=out.csv").err
    assert cause in lightning("check", "--texts=sheet.csv").err


@pytest.mark.parametrize("typed", ["很好吃啊", "정말 좋아요", "Kargo çok hızlı geldi", "všechno v pořádku"])
def test_so_is_a_column_of_short_texts_that_each_show_little_of_it(model, typed):
    lost = [f"{typed} {number}".encode("cp1252", "replace").decode("cp1252") for number in range(5)]
    with pytest.raises(InputError, match="question marks in place of its letters, as have 4 more"):
        model.audit({"text": lost, "your_label": ["fresh"] * 5})


def test_a_persons_own_question_marks_are_text(model):
    texts = ["???", "What?????????? Why???", "great ?? ?? ??", "see a.org/?id=1 b.org/x?y=2 c.org/z?q", "Who?Me?No?"]
    texts += [f"I don?t like part {number}" for number in range(5)]
    assert model.audit({"text": texts, "your_label": ["fresh"] * 10}).accuracy.of == 10
