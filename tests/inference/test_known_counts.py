"""`label --proportions`."""

from collections import Counter

import pandas as pd
import pytest

from llp_lightning import InputError
from tests import samples


def expected_counts(labelled):
    return labelled.groupby("film")["p_fresh"].sum().to_dict()


def test_counts_are_met_against_a_sure_model_and_other_groups_are_left_alone(lightning, model, reviews):
    # Three of each film's eight, whatever the texts say, and with the classes in another order and case.
    samples.write_csv("known.csv", [{"film": f"film {n}", "Rotten": 5, "Fresh": 3} for n in range(20)])
    lightning("label", "model", "texts.csv", "--proportions=known.csv", "--out=out.csv", "--group-column=film")
    informed, plain = pd.read_csv("out.csv"), model.label("texts.csv")
    assert [expected_counts(informed)[f"film {n}"] for n in range(20)] == pytest.approx([3] * 20, abs=0.01)
    assert informed["p_fresh"][160:].tolist() == pytest.approx(plain["p_fresh"][160:].tolist(), abs=1e-6)
    assert list(informed) == list(plain)
    in_python = model.label("texts.csv", proportions="known.csv")
    assert in_python["p_fresh"].tolist() == pytest.approx(informed["p_fresh"].tolist(), abs=1e-4)


def test_a_range_moves_only_the_groups_that_lie_outside_it(model, reviews):
    table = pd.DataFrame({"film": [f"film {n}" for n in range(30)], "fresh": "<4", "rotten": ">4"})
    table.loc[:9, ["fresh", "rotten"]] = "4"
    found, plain = (expected_counts(model.label("texts.csv", known)) for known in (table, None))
    for film in table["film"][10:]:
        assert found[film] == pytest.approx(min(plain[film], 3), abs=0.01)


def test_a_lone_column_counts_the_class_that_its_header_names(model, reviews):
    rotten = Counter(row["film"] for row in reviews if row["label"] == "rotten")
    table = pd.DataFrame({"film": list(rotten), "share rotten": [count / 8 for count in rotten.values()]})
    found = expected_counts(model.label("texts.csv", table))
    assert found == pytest.approx({film: 8 - count for film, count in rotten.items()}, abs=0.1)
    with pytest.raises(InputError, match="Give the table's classes the model's names"):
        model.label("texts.csv", table.rename(columns={"share rotten": "share"}))


def test_other_classes_are_refused_and_fit_suggests_the_flag(fit, lightning):
    assert "lightning label model texts.csv --proportions shares.csv --out labelled.csv" in fit("--out=model").err
    samples.write_csv("other.csv", [{"film": "film 0", "good": 5, "bad": 3}])
    said = lightning("label", "model", "texts.csv", "--proportions=other.csv", "--out=out.csv", code=2).err
    assert "other.csv has the classes 'good', 'bad', and the model has 'fresh', 'rotten'" in said


def test_a_lone_column_that_fit_was_told_the_classes_of_is_read_alike(fit, lightning, reviews):
    samples.write_csv("shares.csv", [{"film": row["film"], "share": row["rotten"]} for row in samples.shares(reviews)])
    fit("--out=model", "--classes", "bad", "good")
    lightning("label", "model", "texts.csv", "--proportions=shares.csv", "--out=out.csv")
    found = pd.read_csv("out.csv").groupby("film", sort=False)["p_bad"].mean()
    assert found.tolist() == pytest.approx([row["rotten"] for row in samples.shares(reviews)], abs=0.01)
