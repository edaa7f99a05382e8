import numpy as np
import openpyxl
import pytest

from tests import samples

UNSEEN = samples.reviews(seed=1)


def test_an_audit_draws_a_blind_sample_and_scores_it(model, lightning):
    samples.write_csv("new.csv", [row | {"text": "=" + row["text"]} for row in UNSEEN])
    lightning("audit", "model", "new.csv", "--out", "audit.xlsx", "--size", 30)
    book = openpyxl.load_workbook("audit.xlsx")
    header, *rows = book.active.iter_rows()
    assert [cell.value for cell in header] == ["row", "text", "your_label"]
    assert book.active.data_validations.dataValidation[0].formula1 == '"fresh,rotten"'
    assert [(text.value, text.data_type) for _, text, _ in rows] == [
        ("=" + UNSEEN[row.value - 2]["text"], "s") for row, _, _ in rows
    ]
    assert len({row.value for row, _, _ in rows}) == 30
    assert "column 'your_label' is empty" in lightning("audit", "model", "audit.xlsx", code=2).err
    truth = [UNSEEN[row.value - 2]["label"] for row, _, _ in rows[:20]]
    # The model is right on all of these, and the person calls two fresh ones rotten.
    flipped = [place for place, label in enumerate(truth) if label == "fresh"][:2]
    for place, label in enumerate(truth):
        rows[place][2].value = " Rotten" if place in flipped else label
    book.save("audit.xlsx")
    scores = lightning("audit", "model", "audit.xlsx", "--json").json
    assert scores["accuracy"] == pytest.approx(
        {"right": 18, "of": 20, "value": 0.9, "low": 0.699, "high": 0.972}, abs=1e-3
    )
    fresh, rotten = truth.count("fresh"), truth.count("rotten")
    assert scores["precision"]["fresh"]["value"] == (fresh - 2) / fresh
    assert scores["recall"]["rotten"]["value"] == rotten / (rotten + 2)
    rows[25][2].value = "fresh"
    book.save("audit.xlsx")
    assert "5 skipped rows" in lightning("audit", "model", "audit.xlsx").err
    rows[3][2].value = "meh"
    book.save("audit.xlsx")
    assert "row 5, column 'your_label': 'meh' is no class" in lightning("audit", "model", "audit.xlsx", code=2).err
    assert "--overwrite" in lightning("audit", "model", "new.csv", "--out", "audit.xlsx", code=2).err


def test_label_writes_each_groups_shares_with_intervals(model, lightning):
    samples.write_csv("new.csv", [*UNSEEN, UNSEEN[0] | {"text": ""}])
    lightning("label", "model", "new.csv", "--out", "out.csv", "--group-column", "Film")
    groups = samples.read_csv("out_groups.csv")
    assert [(group["film"], group["texts"]) for group in groups] == [(f"film {n}", "8") for n in range(30)]
    means = np.reshape([float(row["p_fresh"]) for row in samples.read_csv("out.csv")[:-1]], (30, 8)).mean(1)
    assert [float(group["share_fresh"]) for group in groups] == pytest.approx(means, abs=1e-4)
    low, high = (np.array([float(group[f"share_fresh_{end}"]) for group in groups]) for end in ("low", "high"))
    true = [row["fresh"] for row in samples.shares(UNSEEN)]
    assert ((low <= true) & (true <= high)).mean() >= 0.75
    assert (high - low).max() < 0.2
    assert (
        "no column 'shop'"
        in lightning("label", "model", "new.csv", "--out", "x.csv", "--group-column", "shop", code=2).err
    )
