"""The real W&B client: offline, and its agent against a mock on loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import wandb
import yaml

import llp_lightning as llp
from tests import faults, samples, wandb_mock


@pytest.fixture(autouse=True)
def _nothing_leaves_this_machine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb-home"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
    yield
    wandb.teardown()


def offline_run(root="."):
    (folder,) = Path(root, "wandb").glob("offline-run-*")
    (log,) = folder.glob("*.wandb")
    tables = [json.loads(table.read_text()) for table in folder.rglob("predictions*.table.json")]
    return log.read_bytes(), *tables


def test_nothing_is_logged_to_wandb_unless_asked(fit):
    fit()
    assert not Path("wandb").exists()


def test_one_flag_logs_the_config_the_curves_and_predictions_to_one_run(lightning, reviews, encoder, monkeypatch):
    monkeypatch.setenv("WANDB_DIR", "elsewhere")
    flags = ("--texts=texts.csv", "--keywords", samples.write_keywords(), "--self_train.rounds=2", "--encoder", encoder)
    result = lightning("fit", *flags, "--wandb", "my-project", "--wandb-texts")
    log, table = offline_run("elsewhere")
    assert all(name in log for name in (b"my-project", b"self_train.rounds", b"train_loss", b"kept"))
    assert table["columns"] == ["text", "predicted_label", "confidence", "p_fresh", "p_rotten"]
    truth = {row["text"]: row["label"] for row in reviews}
    assert sum(truth[row[0]] == row[1] for row in table["data"]) > 0.9 * len(table["data"]) == 180
    assert "wandb" not in result.out


def test_texts_for_wandb_need_a_run(fit):
    assert "--wandb-texts has no effect without --wandb" in fit("--wandb-texts", code=2).err


def test_no_text_is_in_any_byte_that_is_written_or_logged(lightning, reviews, encoder):
    # Each text has a marker of its own, and a keyword is a slip for one of those.
    marked = [row | {"text": f"{row['text']} zqsecret{n}"} for n, row in enumerate(reviews)]
    samples.write_csv("texts.csv", marked)
    samples.write_csv("labelled.csv", marked[::10])
    samples.write_csv("sheet.csv", [{"text": row["text"], "your_label": "fresh"} for row in marked[1::10]])
    Path("keywords.yaml").write_text("fresh: [great, qsecre17]\nrotten: [dull]")
    inputs = set(Path().iterdir())
    evidence = {
        "all": [
            "--texts=texts.csv",
            "--proportions=shares.csv",
            "--labels=labelled.csv",
            "--data.test_texts=texts.csv",
        ],
        "single": ["--texts=texts.csv", "--recipe=single", "--trainer.max_epochs=1"],
        "rounds": ["--texts=texts.csv", "--classes", "fresh", "rotten"],
    }
    for name, flags in evidence.items():
        lightning("fit", *flags, "--keywords=keywords.yaml", "--encoder", encoder, "--wandb=p", "--out", name)
    assert "you: fresh" not in Path("all/report.html").read_text()
    lightning("audit", "all", "sheet.csv")
    report = Path("all/report.html").read_text()
    assert "you: fresh" in report and "--report-texts" in report
    written = [path for path in set(Path().rglob("*")) - inputs if path.is_file()]
    assert {".wandb", ".ckpt", ".html", ".yaml", ".json", ".csv"} <= {path.suffix for path in written}
    assert [path for path in written if b"zqsecret" in path.read_bytes()] == []


def test_a_run_that_the_caller_began_stays_open(reviews, encoder):
    with wandb.init(project="mine") as run:
        llp.fit("texts.csv", "shares.csv", encoder=encoder, settings={"wandb": "mine"})
        assert wandb.run is run
        run.log({"afterwards": 1})
    assert all(name in offline_run()[0] for name in (b"held_out_share_error", b"afterwards"))
    llp.fit("texts.csv", "shares.csv", encoder=encoder, settings={"wandb": "ours"})
    assert wandb.run is None


def test_a_sweep_says_how_to_sync_its_offline_runs(lightning, reviews, encoder, monkeypatch):
    monkeypatch.setattr("multiprocessing.get_context", lambda method: faults.CONTEXT)
    command = ["fit", "--data.source=labelled.csv", f"--encoder={encoder}", "--recipe=select", "--wandb=p", "${args}"]
    sweep = {"command": command, "method": "grid", "metric": {"name": "held_out_share_error"}}
    Path("s.yaml").write_text(yaml.safe_dump(sweep | {"parameters": {"data.bag_size": {"value": 8}}}))
    folder = lightning("sweep", "s.yaml").err.rpartition("wandb sync ")[2].strip()
    assert len(list(Path(folder).glob("*.wandb"))) == 1


def test_the_real_agent_runs_the_shipped_sweep_file(reviews, encoder, monkeypatch):
    shutil.copytree(samples.REPOSITORY / "experiments", "experiments")
    Path("data/financial_phrasebank").mkdir(parents=True)
    shutil.copy("labelled.csv", "data/financial_phrasebank/train.csv")
    # The server chooses the parameters. The small encoder comes as one more.
    point = {"model.loss.alpha": 3, "model.lambda_": 0.25, "model.encoder": encoder, "trainer.max_epochs": 1}
    point |= {"model.prefix": None, "model.max_length": None, "recipe": None}
    command = {
        "type": "run",
        "run_id": "run1",
        "program": "",
        "args": {name: {"value": v} for name, v in point.items()},
    }
    # The agent talks to the mock, and a wrapper takes its run offline.
    wrapper = Path("bin/llp-lightning").absolute()
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nWANDB_MODE=offline exec "{sys.executable}" -m llp_lightning "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.delenv("WANDB_MODE")
    with wandb_mock.serving([command]) as server:
        environment = os.environ | {
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "WANDB_API_KEY": "0" * 40,
            "LLP_LIGHTNING_DATA": "data",
            "PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}",
        }
        for arguments in (
            ["sweep", "experiments/sweeps/alpha_lambda.yaml"],
            ["agent", "--count=1", "team/llp-lightning/sweep1"],
        ):
            done = subprocess.run(
                [sys.executable, "-m", "wandb", *arguments],
                env=environment,
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert done.returncode == 0, done.stderr
    assert yaml.safe_load(server.sweep)["metric"]["name"] == "val_bag_brier"
    (config,) = Path("lightning_logs").rglob("config.yaml")
    model = yaml.safe_load(config.read_text())["model"]["init_args"]
    assert (model["loss"]["init_args"]["alpha"], model["lambda_"], model["prefix"]) == (3, 0.25, None)
    assert all(name in offline_run()[0] for name in (b"val_bag_brier", b"run1", b"sweep1"))
