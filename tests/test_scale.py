"""Several processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from llp_lightning.cli.shortcuts import overridden
from tests import samples
from tests.noisy_points import points


def weights_of(folder):
    # Centring leaves the encoder's last bias no gradient but rounding, which Adam enlarges. The centre follows it.
    weights = samples.weights(folder)
    weights["center"] = weights["center"] - weights.pop("encoder.layer.1.output.LayerNorm.bias")
    return weights


def test_two_processes_give_the_weights_metrics_and_kept_set_of_one(lightning, reviews, steady_encoder):
    # Odd numbers of texts and bags, so that one process runs short.
    samples.write_csv("test.csv", samples.reviews(seed=1)[:77])
    common = ["fit", "--texts=texts.csv", f"--encoder={steady_encoder}", "--data.test_texts=test.csv"]
    common += ["--trainer.precision=32-true", "--trainer.enable_checkpointing=false"]
    proportions, keywords = "--proportions=shares.csv", f"--keywords={samples.write_keywords()}"
    tuned = ["--finetune", "--model.loss=TVLoss", "--model.lambda_=0.1", "--model.lr=1e-3", "--trainer.max_epochs=2"]
    rows = samples.reviews(films=17, per_film=33)
    large = [f"--texts={samples.write_csv('large.csv', rows)}", "--model.lr=1e-3"]
    large += [f"--proportions={samples.write_csv('large_shares.csv', samples.shares(rows))}"]
    runs = {
        "tuned": ([*common, proportions, *tuned], 2),
        "large": (
            ["fit", *overridden(common[1:], large), "--finetune", "--select.strengths=[300]", "--trainer.max_epochs=1"],
            None,
        ),
        "keywords": ([*common, keywords, "--self_train.rounds=2", "--trainer.max_epochs=2"], 8),
        "both": ([*common[:-1], proportions, keywords], None),
    }
    commands = [
        [*flags, f"--out={name}2", *[f"--data.batch_size={size}"] * bool(size)] for name, (flags, size) in runs.items()
    ]
    Path("commands.json").write_text(json.dumps(commands))
    path = os.pathsep.join(filter(None, [str(samples.REPOSITORY), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.two_processes"], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved the model") == len(runs)
    for name, (flags, size) in runs.items():
        lightning(
            *flags, f"--out={name}1", "--trainer.accelerator=cpu", *([f"--data.batch_size={2 * size}"] if size else [])
        )
        torch.testing.assert_close(weights_of(f"{name}2"), weights_of(f"{name}1"), atol=5e-4, rtol=1e-2)
        one, two = ({k: v or 0 for k, v in samples.record(f"{name}{n}")["metrics"].items()} for n in (1, 2))
        assert two == pytest.approx(one, rel=1e-2)
    assert samples.read_csv("keywords2/pseudo_labels.csv") == samples.read_csv("keywords1/pseudo_labels.csv")
    ids, features, labels, _ = (tensor.numpy() for tensor in points())
    for saved in map(np.load, ("rank0.npz", "rank1.npz")):
        predicted = (features @ saved["net.1.weight"].T + saved["net.1.bias"]).argmax(1)
        assert (saved["rows"].tolist(), saved["correct"].tolist()) == (ids.tolist(), (predicted == labels).tolist())
