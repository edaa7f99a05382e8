"""The benchmark runs from end to end, on made-up data and a small encoder."""

import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from experiments import longformer_from_roberta
from experiments.benchmark.__main__ import main
from experiments.benchmark.findings import read_table
from experiments.benchmark.scores import calibration_error
from experiments.benchmark.timing import Finished, command, seconds
from llp_lightning._utils.messages import logger
from llp_lightning.cli import main as lightning
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture
def measure(monkeypatch, capsys):
    for name in ("rotten_tomatoes", "imdb", "airline_tweets", "financial_phrasebank"):
        Path("data", name).mkdir(parents=True)
        for seed, split in enumerate(("train", "test")):
            samples.write_csv(f"data/{name}/{split}.csv", samples.reviews(seed=seed))
    monkeypatch.setenv("LLP_LIGHTNING_DATA", str(Path("data").absolute()))
    level = logger.level

    def run(*arguments):
        main(list(arguments))
        return [re.split(r" *\| *", line)[1:-1] for line in capsys.readouterr().out.splitlines() if line[:1] == "|"][2:]

    yield run
    logger.setLevel(level)


def test_the_suite_scores_each_cell_and_draws(measure, encoder):
    row, *_ = measure("accuracy", "--sets=rotten_tomatoes", "--bags=8", "--repeats=1", f"--encoder={encoder}")
    ours, ceiling, gap = map(float, row[2:5])
    assert ours > 95
    assert gap == pytest.approx(ceiling - ours, abs=0.11)
    assert Path("results/benchmark/accuracy.png").exists()


def test_later_fits_encode_only_new_texts(measure, encoder):
    first, again, reordered, added = (int(row[2]) for row in measure("cache", "--scale=0.1", f"--encoder={encoder}"))
    assert (first, again, reordered, added) == (360 + 2, 0, 0, 40)


def test_labelling_is_timed_beside_the_peer(measure, encoder, monkeypatch):
    monkeypatch.setattr("experiments.benchmark.labelling._start", lambda _: "")
    ours, _, peer, *_ = measure("labelling", "--repeats=1", f"--encoder={encoder}")
    assert (ours[0], peer[0]) == ("ours", "sentence-transformers")
    assert float(peer[2].split()[0]) == pytest.approx(float(ours[1]) / float(peer[1]), abs=0.01)


def test_a_command_is_measured_in_a_process_of_its_own():
    done = command(Path(), "--version")
    # This process, with torch in it, is several times larger.
    assert done.seconds > 0 and 5 < done.megabytes < 150


def test_calibration_error():
    confidence = np.repeat([0.6, 0.9], 50)
    labels = np.zeros(100, dtype=int)
    # Always right: too modest by 0.4 in one half, and by 0.1 in the other.
    assert calibration_error(np.stack([confidence, 1 - confidence], 1), labels) == pytest.approx(0.25)


def test_fine_tuning_is_timed_beside_the_trainer(measure, encoders, monkeypatch):
    def in_this_process(folder, *arguments):
        with chdir(folder):
            return Finished(seconds(lambda: lightning(list(arguments))), 0)

    monkeypatch.setattr("experiments.benchmark.finetuning.command", in_this_process)
    rows = measure(
        "finetuning", "--sets=rotten_tomatoes", "--scale=0.1", "--repeats=1", f"--encoder={encoders['distilbert']}"
    )
    ours, theirs, ratio = (float(cell.split()[0]) for cell in rows[0][1:4])
    assert ratio == pytest.approx(ours / theirs, abs=0.01)


def test_a_longformer_from_roberta_reads_short_texts_alike_and_longer_ones_too(encoders):
    longformer_from_roberta.main(["long", "--roberta", encoders["roberta"], "--positions=128", "--window=32"])
    short, long = (TextEncoder(name).eval() for name in (encoders["roberta"], "long"))
    texts = ["a great film", "the plot is very dull and flat"]
    torch.testing.assert_close(long(texts), short(texts), atol=1e-5, rtol=1e-4)
    assert not torch.equal(long(["film " * 100 + "great"]), long(["film " * 100 + "dull"]))


def test_large_and_bad_tables_are_timed(measure, lightning, monkeypatch):
    said = []

    def in_this_process(folder, *arguments, code):
        with chdir(folder):
            result = lightning(*arguments, code=code)
        said.append(result.out + result.err)
        return Finished(2.0 * len(said), 0)

    monkeypatch.setattr("experiments.benchmark.tables.command", in_this_process)
    rows = measure("tables", "--repeats=1", "--scale=0.1")
    assert [row[2][:3] for row in rows] == ["1.0", "2.0", "3.0", "4.0", "5.0", "6.0", "7.0"]
    parts = ["2 groups", "100 groups", "1,000 groups", "10,000 classes", "130%", "130%", "nonsense"]
    assert all(part in text for part, text in zip(parts, said, strict=True))


def test_a_command_and_its_twin_are_timed_on_the_same_files(measure, encoder, lightning, monkeypatch):
    themes = {"fresh": ["Positive experience & gratitude"], "rotten": ["Timeliness of care"]}
    rows = [
        {"text": r["text"], "labels": themes[r["label"]], "group": "A", "date": "2026-01-05"} for r in samples.reviews()
    ]
    Path("data/patient_comments").mkdir()
    pd.DataFrame(rows).to_json("data/patient_comments/all.jsonl.gz", orient="records", lines=True)

    def in_this_process(folder, *arguments):
        return Finished(7.0, len(lightning(*arguments).out))

    monkeypatch.setattr("experiments.benchmark.commands.command", in_this_process)
    monkeypatch.setattr("experiments.benchmark.commands._SIZES", (120,))
    measure("commands", "--sets", "ratings", "scoring", f"--encoder={encoder}")
    table, origin = read_table(Path("results/benchmark/tables/commands.json"))
    assert [row[:2] for row in table.rows] == [["fit, ratings", "7.0"], ["audit, scoring", "7.0"]]
    assert origin["command"].startswith("python -m experiments.benchmark commands --sets ratings")
