import subprocess
import sys
from pathlib import Path

import pytest

from llp_lightning import TextClassifier
from llp_lightning.io.formats.reading import read_table
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_label_keeps_rows_and_columns_in_order(model, lightning, suffix):
    Path("new.csv").write_text("id,text,confidence\n007,dull flat plot,a\n008,,b\n009,great lovely cast,c\n")
    assert "Wrote 3 rows" in lightning("label", "model", "new.csv", "--out", f"out.{suffix}").out
    table = read_table(f"out.{suffix}")
    assert table.header == ["id", "text", "input_confidence", "predicted_label", "confidence", "p_fresh", "p_rotten"]
    assert (table.strings("id"), table.strings("predicted_label")) == (["007", "008", "009"], ["rotten", "", "fresh"])
    assert table.strings("confidence") == [table.strings("p_rotten")[0], "", table.strings("p_fresh")[2]]
    assert "--overwrite" in lightning("label", "model", "new.csv", "--out", f"out.{suffix}", code=2).err


def test_label_streams_blocks_and_leaves_nothing_after_a_late_fault(model, lightning):
    lines = "id,text\n" + "".join(f"{n},{'great' if n % 3 else 'dull'}\n" for n in range(9000))
    Path("new.csv").write_text(lines)
    lightning("label", "model", "new.csv", "--out", "out.csv")
    assert [row["predicted_label"] for row in samples.read_csv("out.csv")] == ["rotten", "fresh", "fresh"] * 3000
    Path("new.csv").write_text(lines + "1,2,3\n")
    assert "row 9002" in lightning("label", "model", "new.csv", "--out", "bad.csv", code=2).err
    assert not list(Path().glob("*bad*"))


def test_check_prints_the_contracts_json(lightning):
    Path("t.csv").write_text("film,text\nA,x\nA,y\nB,z\nB,w\n")
    Path("p.csv").write_text("film,a,b\nA,50%,50%\nB,<60%,*\n")
    result = lightning("check", "--texts", "t.csv", "--proportions", "p.csv", "--json").json
    assert (result["texts"], result["classes"]) == (4, ["a", "b"])
    assert [(group["key"], group["texts"], group["shares"]) for group in result["groups"]] == [
        (["A"], 2, {"a": 0.5, "b": 0.5}),
        (["B"], 2, {"a": None, "b": None}),
    ]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", "torch"),
        ("fit --help", "torch"),
        ("check --texts texts.csv --proportions shares.csv", "torch"),
        ("label model texts.csv --out out.csv", "lightning"),
    ],
)
def test_quick_commands_skip_slow_imports(model, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "llp_lightning", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "llp_lightning.cli" in imported
    assert unwanted not in imported


@pytest.mark.parametrize("arguments", [["train"], ["fit"], ["label", "nowhere", "t.csv", "--out", "o.csv"], ["check"]])
def test_a_mistake_is_one_line(lightning, arguments):
    assert len(lightning(*arguments, code=2).err.splitlines()) == 1


def test_label_encodes_only_the_texts_that_fit_has_not(fit, lightning, reviews, monkeypatch):
    fit("--out", "model")
    texts = [reviews[0]["text"], "quite new", reviews[1]["text"]]
    samples.write_csv("new.csv", [{"text": text} for text in texts])
    expected = TextClassifier.load("model").predict_proba(texts)[:, 0]
    encode_chunk, encoded = TextEncoder.encode_chunk, []
    monkeypatch.setattr(
        TextEncoder, "encode_chunk", lambda self, tokens: encoded.extend(tokens) or encode_chunk(self, tokens)
    )
    lightning("label", "model", "new.csv", "--out", "out.csv")
    assert len(encoded) == 1
    assert [float(row["p_fresh"]) for row in samples.read_csv("out.csv")] == pytest.approx(expected, abs=0.02)
