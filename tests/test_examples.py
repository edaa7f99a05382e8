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


USES_PATTERNS = """
import inspect, sys
import llp_lightning as llp
from llp_lightning.cli import main
common = ["--texts=texts.csv", "--patterns=patterns.csv", "--encoder", sys.argv[1], "--precision=32-true"]
main(["fit", *common, "--self_train.rounds=2", "--model.lr=0.02", "--out=alone"])
main(["fit", *common, "--proportions=shares.csv", "--out=beside"])
llp.fit(config="alone/config.yaml").save("again")
print(llp.check("texts.csv", patterns=[{"class": "a", "pattern": "gr"}, {"class": "b", "pattern": "du"}])["classes"])
print("patterns" in inspect.signature(llp.fit).parameters, "patterns: Regular expressions" in llp.fit.__doc__)
main(["check", "--texts=texts.csv", "--patterns=patterns.csv", "--proportions=shares.csv", "--scale", "1", "5"])
"""


def test_a_kind_of_evidence_is_one_file_and_one_line(reviews, encoder):
    package = shutil.copytree(samples.REPOSITORY / "llp_lightning", Path("copy/llp_lightning"))
    shutil.copy(samples.REPOSITORY / "docs/examples/patterns.py", package / "evidence")
    kinds, line = package / "evidence/kinds.py", '        "keywords.Keywords",\n'
    kinds.write_text(kinds.read_text().replace(line, f'{line}        "patterns.Patterns",\n'))
    Path("patterns.csv").write_text("class,pattern\nfresh,gre+at|lov\\w+\nrotten,dul+|awful\n")
    environment = os.environ | {"PYTHONPATH": "copy"}
    done = subprocess.run(
        [sys.executable, "-c", USES_PATTERNS, encoder], capture_output=True, text=True, env=environment
    )
    assert "--scale and --patterns do not go together" in done.stderr.splitlines()[-1], done.stderr
    assert done.stdout.splitlines()[-2:] == ["['a', 'b']", "True True"]
    assert samples.details("alone").startswith("Patterns labelled") and accuracy("alone") > 0.9
    assert samples.record("beside")["metrics"]["pattern_trust"] > 0.5
    assert samples.same_weights("alone", "again")
