"""A table that `label` wrote comes back with a person's edits."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.io.formats.reading import read_table
from tests import samples

OTHER = {"fresh": "rotten", "rotten": "fresh"}


def labels_read(path, **inputs):
    """The counts of each label, by the place of its text."""
    corpus = read_corpus({"texts": "texts.csv", "labels": path, **inputs})
    return dict(zip(corpus.train.rows.tolist(), corpus.train.counts.round(3).tolist(), strict=True))


def test_only_the_edits_of_a_workbook_are_labels(model, lightning):
    lightning("label", "model", "texts.csv", "--out=labelled.xlsx", "--explain", "--unlike")
    message = lightning("check", "--texts=texts.csv", "--labels=labelled.xlsx", code=2).err
    assert "labelled.xlsx holds only the model's own guesses" in message
    book = openpyxl.load_workbook("labelled.xlsx")
    sheet = book.active
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:I241")
    assert all(cell.value == round(cell.value, 4) for cell in sheet["E"][1:])
    sheet["C2"], sheet["C3"], sheet["C4"] = OTHER[sheet["C2"].value], None, f" {sheet['C4'].value.upper()}"
    sheet["J1"], sheet["J6"] = "your_label", sheet["C6"].value
    sheet["C7"], sheet["J7"] = "rotten", "fresh"
    book.save("labelled.xlsx")
    as_counts = {"fresh": [1, 0], "rotten": [0, 1]}
    expected = {0: as_counts[sheet["C2"].value], 4: as_counts[sheet["C6"].value], 5: [1, 0]}
    assert labels_read("labelled.xlsx", classes=["fresh", "rotten"], teacher="none") == expected


@pytest.mark.parametrize("decimal_mark", [".", ","])
def test_blanks_ties_and_the_tables_own_columns_are_no_labels(reviews, decimal_mark):
    rows = [
        [reviews[0]["text"], "0.03", "rotten", "01", "0.9", "0.9", "0.1"],
        [reviews[1]["text"], "0.03", "rotten", "1", "0.9", "0.9", "0.1"],
        [reviews[2]["text"], "0.03", "rotten", "", "0.6", "0.4", "0.6"],
        [reviews[3]["text"], "0.03", "rotten", "b", "0.5", "0.5", "0.5"],
        [reviews[4]["text"], "0.03", "rotten", "b", "0.7", "0.7", "0.3"],
        [reviews[5]["text"], "", "", "01", "", "", ""],
    ]
    with open("edited.csv", "w", newline="") as file:  # noqa: PTH123
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["text", "p_value", "category", "predicted_label", "confidence", "p_01", "p_b"])
        writer.writerows([cell.replace(".", decimal_mark) for cell in row] for row in rows)
    assert labels_read("edited.csv") == {4: [0, 1], 5: [1, 0]}


def test_edited_tags_are_told_by_the_confidence_whatever_the_thresholds_were(reviews):
    def row(place, label, confidence):
        cells = {"predicted_label": label, "confidence": confidence, "p_a": 0.3, "p_b": 0.9}
        return {"text": reviews[place]["text"], **cells}

    # The model gives a from 0.2 on, and so both: 0.3 * 0.9.
    rows = [row(place, "a; b", 0.27) for place in range(4)] + [row(4, "b", 0.27), row(5, "", 0.27)]
    rows += [row(6, "", 0.855) | {"p_a": 0.95}, row(7, "", 0.81) | {"p_a": 0.1, "p_b": 0.1}, row(8, "A", 0.27)]
    assert labels_read(samples.write_csv("tags.csv", rows), multi_label=True) == {4: [0, 1], 6: [0, 0], 8: [1, 0]}
    for gone in ("confidence", "p_a"):
        samples.write_csv("tags.csv", [{name: cell for name, cell in one.items() if name != gone} for one in rows])
        with pytest.raises(llp.InputError, match="cannot be told from the model's guesses"):
            labels_read("tags.csv", multi_label=True)


def test_an_edited_rating_is_a_label(fit, lightning, reviews):
    samples.write_csv("means.csv", samples.mean_stars(reviews))
    fit("--proportions=means.csv", "--scale", 1, 5, "--out=stars")
    lightning("label", "stars", "texts.csv", "--out=rated.xlsx")
    book = openpyxl.load_workbook("rated.xlsx")
    assert read_table("rated.xlsx").header[-1] == "predicted_rating"
    book.active["G3"], book.active["C9"] = 2.5, 4
    book.save("rated.xlsx")
    assert labels_read("rated.xlsx", scale=[1, 5]) == {1: [0.625, 0.375], 7: [0.25, 0.75]}
    rounded = pd.read_excel("rated.xlsx").round({"predicted_rating": 1, "p_low": 2, "p_high": 2})
    assert labels_read(rounded, scale=[1, 5]) == {1: [0.625, 0.375], 7: [0.25, 0.75]}


@given(st.integers(0, 1000), st.sampled_from([2, 3, 8]))
def test_guessed_tags_are_never_labels_however_the_numbers_are_rounded_or_cut(seed, decimals):
    generator = np.random.default_rng(seed)
    chances = generator.beta(0.3, 1, (30, 4))
    chosen = chances >= generator.uniform(0.05, 0.8, 4)
    table = pd.DataFrame({"text": [f"text number {n}" for n in range(30)]}).assign(
        predicted_label=["; ".join(np.array(list("abcd"))[own]) for own in chosen],
        confidence=np.where(chosen, chances, 1 - chances).prod(1),
        **{f"p_{name}": own for name, own in zip("abcd", chances.T, strict=True)},
    )
    renamed = table.rename(columns={"predicted_label": "category"})
    for untouched in (table.round(decimals), table.drop(columns="p_b"), renamed, renamed.rename(columns=str.title)):
        with pytest.raises(llp.InputError, match="guesses"):
            llp.check(table[["text"]], labels=untouched, multi_label=True)
    assert (
        llp.check(table[["text"]], labels=table[:3].assign(predicted_label="a; new"), multi_label=True)["labels"] == 3
    )


@pytest.mark.parametrize("move", [sorted, lambda cells: [*cells[1:], cells[0]]], ids=["sorted", "shifted"])
def test_a_column_that_was_moved_by_itself_is_refused_and_whole_rows_may_be_sorted(model, reviews, move):
    labelled = model.label("texts.csv")
    labelled.assign(predicted_label=move(labelled["predicted_label"].tolist())).to_csv("moved.csv", index=False)
    with pytest.raises(llp.InputError, match="'predicted_label' seems to have been sorted or moved by itself"):
        labels_read("moved.csv")
    edited = labelled.groupby("predicted_label").head(10).index
    labelled.loc[edited, "predicted_label"] = labelled["predicted_label"][edited].map(OTHER)
    for table in (labelled, labelled.loc[edited]):
        table.sort_values("predicted_label").to_csv("edited.csv", index=False)
        assert sorted(labels_read("edited.csv")) == sorted(edited)


@pytest.mark.parametrize("task", [{"multi_label": True}, {"scale": (1, 5)}])
def test_sorted_tags_and_ratings_are_refused_too(encoder, task):
    rows = samples.reviews() if "scale" in task else samples.tagged()
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    table = samples.mean_stars(rows) if "scale" in task else samples.tag_counts(rows)
    labelled = llp.fit("texts.csv", table, encoder=encoder, **task).label("texts.csv")
    column = "predicted_rating" if "scale" in task else "predicted_label"
    labelled.assign(**{column: sorted(labelled[column])}).to_csv("sorted.csv", index=False)
    with pytest.raises(llp.InputError, match=f"'{column}' seems to have been sorted"):
        labels_read("sorted.csv", **task)
