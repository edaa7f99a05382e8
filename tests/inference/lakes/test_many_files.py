"""A folder, a glob or a list of paths as one table, and a sample of a large one."""

import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning.evidence.reading import read_corpus
from tests import samples


def test_many_files_read_as_the_one_that_they_were_cut_from(lake, lightning):
    pq.write_table(pa.table({}), "lake/empty.parquet")
    first = pq.read_table(Path("lake", lake[0]), partitioning=None)
    pq.write_table(first.select(["text", "id", "film"]), Path("lake", lake[0]))
    paths = [Path("lake", name) for name in lake]

    def counts(texts):
        return sorted(
            (group["key"], group["texts"], group["counts"]) for group in llp.check(texts, "shares.csv")["groups"]
        )

    for texts in ("lake", "lake/*/part-*.parquet", "lake/**", paths, list(map(str, paths)), ds.dataset(paths)):
        assert counts(texts) == counts("texts.csv")
    told = lightning("check", "--texts=lake")
    assert "lake: 240 texts in column 'text' (5 files" in told.out
    assert "lake is read without 1 file: 'README.txt'" in told.err
    assert "holds no table" in lightning("check", "--texts=lake/*.csv", code=2).err


def test_a_fault_names_its_own_file_and_row():
    Path("parts").mkdir()
    Path("parts/a.csv").write_text("id,text\n1,a fine film\n2,a dull film\n")
    Path("parts/b.csv").write_text("")
    Path("parts/c.jsonl").write_text('{"id": 3, "text": "fine"}\n{"id": 4, "text": {"a": 1}}\n')
    with pytest.raises(llp.InputError, match=r"c\.jsonl, row 2, column 'text' holds a dict"):
        llp.check("parts")
    Path("parts/c.jsonl").write_text('{"id": 3, "body": "fine"}\n')
    with pytest.raises(llp.InputError, match=r"c\.jsonl has the columns 'id', 'body', and parts/a\.csv has"):
        llp.check("parts")


def test_every_answer_takes_a_folder_and_arrow(model, lake, lightning):
    lightning("shares", "model", "lake", "--period=month", "--out=months.csv")
    assert pd.read_csv("months.csv")[["month", "texts"]].to_numpy().tolist() == [
        ["2026-01-01", 120],
        ["2026-02-01", 120],
    ]
    lightning("audit", "model", "lake", "--out=sheet.csv")
    assert len(samples.read_csv("sheet.csv")) == 100
    assert (
        "which this command reads"
        in lightning("shares", "model", "lake", f"--out=lake/{lake[0]}", "--overwrite", code=2).err
    )
    paths = [Path("lake", name) for name in lake]
    table = ds.dataset(paths).to_table()
    expected = model.predict(table["text"].to_pylist())
    assert model.label(list(map(str, paths)))["predicted_label"].tolist() == expected
    assert model.label(ds.dataset(paths))["predicted_label"].to_pylist() == expected
    assert model.label(table.to_batches()[0])["predicted_label"].to_pylist() == expected[:60]
    assert model.shares(ds.dataset(paths))["texts"].to_pylist() == [240]
    assert len(model.label(["see the report.csv", "a great film"])) == 2
    with pytest.raises(llp.InputError, match="is a path, not a text"):
        model.predict(paths)


@given(st.integers(0, 100), st.integers(80, 239))
def test_a_sample_is_of_whole_groups_whatever_the_rows_order(seed, most):
    rows = [{"film": row["film"], "text": row["text"]} for row in samples.reviews()]
    shuffled = random.Random(seed).sample(rows, len(rows))
    first, second = (
        read_corpus({"texts": own, "proportions": samples.shares(samples.reviews()), "max_texts": most})
        for own in (rows, shuffled)
    )
    assert first.train.sizes.tolist() == [8] * (most // 8)
    assert sorted(first.texts) == sorted(second.texts) and not first.warnings
    assert [shuffled[number]["text"] for number in second.row_numbers] == second.texts


@pytest.mark.parametrize(("day", "are_whole"), [("2026-01-{:02}", True), ("2026-01-{:02} 10:30", False)])
def test_groups_by_date_are_whole_where_the_texts_have_the_tables_own_dates(reviews, day, are_whole):
    rows = [row | {"film": int(row["film"][5:]) + 1} for row in reviews]
    texts = [{"film": day.format(row["film"]), "text": row["text"]} for row in rows]
    shares = [row | {"film": f"2026-01-{row['film']:02}"} for row in samples.shares(rows)]
    assert ("20 whole groups" in "".join(llp.check(texts, shares, max_texts=160)["notes"])) == are_whole


def test_groups_that_are_too_large_are_sampled_within_and_their_counts_still_serve():
    rows = samples.reviews(12, 600)
    texts = [{"film": row["film"], "text": row["text"]} for row in rows]
    counts = samples.totals(rows, fresh=lambda label: label == "fresh", rotten=lambda label: label == "rotten")
    found = llp.check(texts, counts, max_texts=1200)
    assert found["texts"] == 1200 and "a sample of its 7,200 rows, drawn at random" in "".join(found["notes"])
    assert {group["key"][0]: group["shares"]["fresh"] for group in found["groups"]} == pytest.approx(
        {row["film"]: row["fresh"] / 600 for row in counts}
    )
    with pytest.raises(llp.InputError, match="whole number above 0"):
        llp.check(texts, counts, max_texts=0)


def test_fit_says_that_it_samples_and_predict_labels_all(fit, lightning, lake):
    result = fit("--texts=lake", "--max-texts=120", "--out=model")
    assert "a sample of its 240 rows, drawn in 15 whole groups" in result.err and "Learnt from 15 groups" in result.out
    assert "Left out: 15 rows without texts in the sample" in result.err
    lightning("predict", "--config=model/config.yaml", "--ckpt_path=model", "--out=all.csv")
    assert len(samples.read_csv("all.csv")) == 240
