"""Each example runs from a folder outside the package, by the command in its docstring."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from llp_lightning import TextClassifier
from llp_lightning.losses.testing import check_loss
from tests import samples


@pytest.fixture
def example(lightning, reviews, encoder):
    def run(name, *flags):
        source = shutil.copy(samples.REPOSITORY / "docs/examples" / f"{name}.py", ".")
        command = ast.get_docstring(ast.parse(Path(source).read_text())).partition("lightning ")[2].split()
        files = {"T": "texts.csv", "P": "shares.csv", "K": samples.write_keywords()}
        lightning(*(files.get(word, word) for word in command), "--encoder", encoder, *flags)

    return run


def accuracy(folder):
    return samples.accuracy(TextClassifier.load(folder), samples.reviews(seed=1))


def test_my_loss(example):
    example("my_loss", "--trainer.max_epochs", 4, "--out", "model")
    assert accuracy("model") > 0.9
    check_loss(sys.modules["my_loss"].HuberLoss())


def test_my_data(example):
    example("my_data", "--out", "model")
    assert samples.record("model")["metrics"]["test_f1"] > 0.9


def test_my_module(example, lightning):
    example("my_module", "--trainer.max_epochs", 2, "--model.entropy_weight", 0, "--out", "without")
    example("my_module", "--trainer.max_epochs", 2, "--model.entropy_weight", 3, "--out", "with")
    losses = [samples.record(name)["metrics"]["val_loss"] for name in ("without", "with")]
    assert losses[1] > losses[0] + 0.5
    checkpoint = max(Path("lightning_logs").rglob("*.ckpt"))
    scores = lightning("validate", "--config", "with/config.yaml", "--ckpt_path", checkpoint).json
    assert scores["val_loss"] == pytest.approx(losses[1])


def test_my_head(example, lightning):
    example("my_head", "--trainer.max_epochs", 4, "--model.lr", 0.01, "--model.width", 7, "--out", "model")
    # As in a later process, which has not imported it.
    del sys.modules["my_head"]
    lightning("label", "model", "labelled.csv", "--out", "out.csv")
    assert sum(row["predicted_label"] == row["label"] for row in samples.read_csv("out.csv")) > 0.9 * 240
    assert samples.weights("model")["head.0.weight"].shape == (7, 32)


def test_my_selector(example):
    example(
        "my_selector", "--self_train.selector.epoch", 3, "--self_train.rounds", 2, "--model.lr", 0.02, "--out", "model"
    )
    assert accuracy("model") > 0.9
    assert "NeverForgotten kept" in samples.details("model")


USES_STARS = """
import inspect, sys
import llp_lightning as llp
from llp_lightning.cli import main
known = ["--texts=starred.csv", "--classes=rotten,fresh", "--stars=stars", "--teacher=none"]
common = [*known, "--encoder", sys.argv[1], "--precision=32-true"]
main(["fit", *common, "--out=alone"])
main(["fit", *common, "--proportions=shares.csv", "--out=beside"])
llp.fit(config="alone/config.yaml").save("again")
print(llp.check("starred.csv", classes=["a", "b"], stars="stars")["sources"][0]["classes"])
print("stars" in inspect.signature(llp.fit).parameters, "stars: A column of stars" in llp.fit.__doc__)
main(["check", "--texts=starred.csv", "--stars=stars", "--proportions=shares.csv", "--scale", "1", "5"])
"""


def test_a_kind_of_evidence_is_one_file_and_one_line(reviews, encoder):
    package = shutil.copytree(samples.REPOSITORY / "llp_lightning", Path("copy/llp_lightning"))
    shutil.copy(samples.REPOSITORY / "docs/examples/stars.py", package / "evidence")
    kinds, line = package / "evidence/kinds.py", '        "keywords.Keywords",\n'
    kinds.write_text(kinds.read_text().replace(line, f'{line}        "stars.Stars",\n'))
    stars = [3 if number % 3 else 5 if row["label"] == "fresh" else 1 for number, row in enumerate(reviews)]
    samples.write_csv("starred.csv", [row | {"stars": count} for row, count in zip(reviews, stars, strict=True)])
    environment = os.environ | {"PYTHONPATH": "copy"}
    done = subprocess.run([sys.executable, "-c", USES_STARS, encoder], capture_output=True, text=True, env=environment)
    assert "--scale and --stars do not go together" in done.stderr.splitlines()[-1], done.stderr
    assert done.stdout.splitlines()[-2:] == ["['a', 'b']", "True True"]
    assert "stars labelled 80" in samples.details("alone") and accuracy("alone") > 0.9
    assert samples.record("beside")["metrics"]["star_trust"] > 0.5
    assert samples.same_weights("alone", "again")
