"""What is at `--out`, what a terminal can show, and how soon bad input is refused."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from llp_lightning import TextClassifier
from llp_lightning.io.formats.reading import read_table
from llp_lightning.models.encoders.tokens import Tokenizer


@pytest.fixture
def meanwhile(monkeypatch):
    """Does something once, when the work has begun."""

    def plan(action):
        original, pending = Tokenizer.__call__, [action]

        def tokenize(*args, **kwargs):
            while pending:
                pending.pop()()
            return original(*args, **kwargs)

        monkeypatch.setattr(Tokenizer, "__call__", tokenize)

    return plan


def test_of_two_fits_to_one_place_neither_model_is_lost(model, fit, meanwhile):
    meanwhile(lambda: shutil.copytree("model", "out"))
    assert "out-2" in fit("--out=out", "--classes", "rotten", "fresh", code=2).err
    assert [TextClassifier.load(name).classes for name in ("out", "out-2")] == [
        ["fresh", "rotten"],
        ["rotten", "fresh"],
    ]


def test_a_file_that_appears_while_labelling_stays(model, lightning, meanwhile):
    meanwhile(lambda: Path("out.csv").write_text("mine"))
    assert "out-2.csv" in lightning("label", "model", "texts.csv", "--out=out.csv", code=2).err
    assert (Path("out.csv").read_text(), len(read_table("out-2.csv"))) == ("mine", 240)


def test_an_emoji_in_a_path(lightning, reviews, encoder):
    shutil.copy("texts.csv", "😀.csv")
    lightning("fit", "--texts=😀.csv", "--proportions=shares.csv", "--encoder", encoder, "--out=🎬/model")
    lightning("label", "🎬/model", "😀.csv", "--out=🎬/😀.xlsx")
    assert len(read_table("🎬/😀.xlsx")) == 240


def run_alone(*arguments, **environment):
    line = [sys.executable, "-X", "importtime", "-m", "llp_lightning", *arguments]
    return subprocess.run(line, capture_output=True, env=os.environ | environment, check=False)


def test_a_terminal_that_lacks_a_character_gets_it_spelled_out():
    Path("t.csv").write_text("shop,text\nA,Fine.\nB,Bad.\n")
    Path("p.csv").write_text("shop,да,нет\nA,1,0\nB,0,1\n", encoding="utf-8")
    done = run_alone("check", "--texts=t.csv", "--proportions=p.csv", PYTHONIOENCODING="cp1252")
    assert (done.returncode, b"\\u0434\\u0430" in done.stdout) == (0, True)


@pytest.mark.parametrize(("flag", "message"), [("--proportions=texts.csv", b"texts.csv"), ("--other=x", b"--other")])
def test_fit_refuses_bad_input_before_it_imports_torch(reviews, flag, message):
    done = run_alone("fit", "--texts=texts.csv", flag)
    assert (done.returncode, message in done.stderr.splitlines()[-1], b" torch\n" in done.stderr) == (2, True, False)
