"""Several processes, stopped runs, and GPUs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from llp_lightning import TextClassifier
from llp_lightning.encoders import TextEncoder
from tests import samples
from tests.noisy_points import points

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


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
        "large": ([*common, *large, "--finetune", "--select.strengths=[300]", "--trainer.max_epochs=1"], None),
        "keywords": ([*common, keywords, "--self_train.rounds=2", "--trainer.max_epochs=2"], 8),
        "both": ([*common[:-1], proportions, keywords], None),
    }
    commands = [
        [*flags, f"--out={name}2", *[f"--data.batch_size={size}"] * bool(size)] for name, (flags, size) in runs.items()
    ]
    Path("commands.json").write_text(json.dumps(commands))
    environment = os.environ | {"PYTHONPATH": str(samples.REPOSITORY), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.two_processes"], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved the model") == len(runs)
    for name, (flags, size) in runs.items():
        lightning(
            *flags, f"--out={name}1", "--trainer.accelerator=cpu", *([f"--data.batch_size={2 * size}"] if size else [])
        )
        torch.testing.assert_close(samples.weights(f"{name}2"), samples.weights(f"{name}1"), atol=5e-4, rtol=1e-2)
        one, two = ({k: v or 0 for k, v in samples.record(f"{name}{n}")["metrics"].items()} for n in (1, 2))
        assert two == pytest.approx(one, rel=1e-2)
    assert samples.read_csv("keywords2/pseudo_labels.csv") == samples.read_csv("keywords1/pseudo_labels.csv")
    ids, features, labels, _ = (tensor.numpy() for tensor in points())
    for saved in map(np.load, ("rank0.npz", "rank1.npz")):
        predicted = (features @ saved["net.1.weight"].T + saved["net.1.bias"]).argmax(1)
        assert (saved["rows"].tolist(), saved["correct"].tolist()) == (ids.tolist(), (predicted == labels).tolist())


@pytest.mark.parametrize("mode", [(), ("--finetune",)], ids=["frozen", "fine-tuned"])
def test_a_run_resumed_at_an_epochs_end_has_the_same_weights(lightning, reviews, encoder, mode):
    flags = ("fit", "--data.source=labelled.csv", "--data.protocol=redrawn", "--encoder", encoder, *mode)
    flags += ("--model.loss=TVLoss", "--model.lambda_=0.1", "--model.dropout=0.2", "--trainer.max_epochs=3")
    lightning(*flags, "--trainer.callbacks=ModelCheckpoint", "--trainer.callbacks.save_top_k=-1", "--out=whole")
    (first,) = Path("lightning_logs").rglob("epoch=0-*.ckpt")
    lightning(*flags, "--ckpt_path", first, "--out=resumed")
    assert samples.same_weights("whole", "resumed")
    assert samples.record("whole")["metrics"] == samples.record("resumed")["metrics"]


@needs_gpu
@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
def test_a_gpu_gives_the_vectors_of_a_cpu(encoders, kind):
    texts, encoder = [row["text"] for row in samples.reviews()], TextEncoder(encoders[kind]).eval()
    expected = encoder(texts)
    torch.testing.assert_close(encoder.cuda()(texts).cpu(), expected, atol=1e-3, rtol=1e-3)


@needs_gpu
@pytest.mark.parametrize("mode", [(), ("--finetune", "--model.lr=1e-3")], ids=["frozen", "fine-tuned"])
@pytest.mark.parametrize("supervision", ["--proportions=shares.csv", "--keywords=keywords.yaml"])
def test_the_a100_config_trains_a_model_that_runs_on_a_cpu(lightning, reviews, encoder, supervision, mode):
    samples.write_keywords()
    recipe = "select" if "proportions" in supervision else "self_train"
    a100 = samples.REPOSITORY / "experiments/a100.yaml"
    lightning(
        "fit",
        "--texts=texts.csv",
        supervision,
        "--encoder",
        encoder,
        "--config",
        a100,
        "--recipe",
        recipe,
        *mode,
        "--out=model",
    )
    assert samples.accuracy(TextClassifier.load("model", "cpu"), samples.reviews(seed=1)) > 0.9
