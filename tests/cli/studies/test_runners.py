"""`lightning grid` and `lightning sweep`."""

import json
import math
import statistics
from pathlib import Path

import pytest
import yaml

from llp_lightning import InputError
from llp_lightning.cli.studies.sweeps import read_sweep
from llp_lightning.training.recipes import Recipe
from tests import brief, faults, samples

LOSSES = """
import os
from llp_lightning.losses import BagLoss

class Constant(BagLoss):
    def forward(self, bags):
        return bags.mean((bags.logits[:, 0] - bags.logits[:, 1] - 1).square())

class Crash(BagLoss):
    def forward(self, bags):
        os._exit(9)
"""
STOPPING = """
import os
from lightning import Callback

class Stopping(Callback):
    def on_train_epoch_start(self, trainer, module):
        with open("epochs", "a") as file:
            file.write(str(trainer.current_epoch))
        if trainer.current_epoch == 2 and os.path.exists("stop"):
            os._exit(9)
"""


@pytest.fixture
def base(reviews, encoder):
    config = {
        "model": {"init_args": {"encoder": encoder, "lr": 0.1, "loss": "TVLoss"}},
        "data": {
            "class_path": "SimulatedDataModule",
            "init_args": {"source": "labelled.csv", "batch_size": 8, "bag_size": 8},
        },
        "trainer": {"max_epochs": 10, "enable_checkpointing": False},
    }
    Path("base.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture
def forked(monkeypatch):
    """A worker that need not import anything. The sweep's test starts a real one."""
    if faults.CONTEXT.get_start_method() == "fork":
        monkeypatch.setattr("multiprocessing.get_context", lambda method: faults.CONTEXT)
    else:
        # A process that has used a GPU cannot fork, and a fresh one knows nothing of the brief recipes.
        monkeypatch.setattr(Recipe, "defaults", brief.REAL)


@pytest.mark.usefixtures("forked")
def test_a_grid_survives_failures_skips_finished_runs_and_prints_its_table(lightning, base, monkeypatch):
    Path("grid_losses.py").write_text(LOSSES)
    Path("published.csv").write_text("loss,test_f1\nDLLPLoss,12.34\n")
    axes = {
        "loss": {"flag": "model.loss", "values": ["grid_losses.Crash", "Missing", "DLLPLoss", "grid_losses.Constant"]}
    }
    Path("g.yaml").write_text(
        yaml.safe_dump({"axes": axes, "seeds": [0, 1], "published": "published.csv", "curve": "loss"})
    )
    command = ("grid", "g.yaml", "--config", "base.yaml")
    with monkeypatch.context() as patch:
        for name, value in {"ID": 3, "MIN": 3, "COUNT": 2}.items():
            patch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
        first = lightning(*command, code=1)
    assert "2 runs failed" in first.err and "code 9" in first.err and "seed=1" not in first.err
    assert "[1 of 2 seeds]" in first.out
    second = lightning(*command, "--only", "loss=DLLPLoss,grid_losses.Constant")
    assert "Skipping 2 of 4 runs" in second.err and "seed=0" not in second.err
    table = lightning(*command, "--no-run").out
    rows = {
        cells[1].strip(): [c.strip() for c in cells[2:-1]]
        for cells in (line.split("|") for line in table.splitlines()[2:6])
    }
    scores = [
        100 * json.loads(p.read_text())["metrics"]["test_f1"]
        for p in Path("results/g/runs/DLLPLoss").rglob("result.json")
    ]
    assert rows["DLLPLoss"] == ["fixed bags", f"{statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} (12.34)"]
    assert rows["grid_losses.Constant"][1].endswith("†")
    assert rows["Missing"][1] == rows["grid_losses.Crash"][1] == "failed"
    assert Path("results/g/curves.png").read_bytes().startswith(b"\x89PNG")
    assert lightning(*command, "--no-run", "--model.lr=0.2").out.count("not run") == 4
    Path("grid_losses.py").write_text(LOSSES + "# edited")
    assert lightning(*command, "--no-run").out.count("not run") == 2


@pytest.mark.usefixtures("forked")
def test_a_stopped_cell_goes_on_from_its_last_epoch(lightning, base):
    Path("stopping.py").write_text(STOPPING)
    Path("g.yaml").write_text("axes: {rate: {flag: model.lr, values: [0.001]}}\nseeds: [0]")
    command = ("grid", "g.yaml", "--config=base.yaml", "--finetune", "--trainer.max_epochs=3")
    command += ("--trainer.callbacks=stopping.Stopping",)
    Path("stop").touch()
    lightning(*command, "--out=stopped", code=1)
    Path("stop").unlink()
    lightning(*command, "--out=stopped")
    assert Path("epochs").read_text() == "0122" and not list(Path("stopped").rglob("*.ckpt"))
    lightning(*command, "--out=whole")
    stopped, whole = (json.loads(next(Path(name).rglob("result.json")).read_text()) for name in ("stopped", "whole"))
    assert stopped["metrics"] == pytest.approx(whole["metrics"])
    assert (whole["title"], whole["commit"]) == ("rate=0.001 seed=0", None) and "--finetune" in whole["flags"]


@pytest.mark.usefixtures("forked")
def test_a_result_counts_only_while_its_config_resolves_alike(lightning, base, monkeypatch):
    Path("more.yaml").write_text("model: {init_args: {prefix: '${oc.env:PREFIX}'}}\ntrainer: {max_epochs: 1}")
    Path("g.yaml").write_text("axes: {rate: {flag: model.lr, values: [0.1]}}\nseeds: [0]")
    command = ("grid", "g.yaml", "--config=base.yaml", "--config=more.yaml")
    monkeypatch.setenv("PREFIX", "the ")
    lightning(*command)
    assert "Skipping 1 of 1" in lightning(*command).err
    monkeypatch.setenv("PREFIX", "very ")
    assert "not run" in lightning(*command, "--no-run").out


def sweep_file(**changes):
    content = {
        "command": ["${env}", "llp-lightning", "fit", "--config", "base.yaml", "${args}"],
        "method": "grid",
        "metric": {"name": "val_bag_brier", "goal": "minimize"},
        "parameters": {"model.loss.alpha": {"value": 2}, "model.lr": {"values": [1e-6, 0.1, 1e-5]}},
    }
    Path("s.yaml").write_text(yaml.safe_dump(content | changes))
    return Path("s.yaml")


@pytest.mark.real_defaults
def test_a_sweep_finds_the_best_run_and_its_config_trains_it_again(lightning, base):
    result = lightning("sweep", sweep_file())
    assert "model.lr=0.1 " in result.out.splitlines()[2]
    assert Path("results/s/sweep.png").read_bytes().startswith(b"\x89PNG")
    lightning("fit", "--config", "results/s/best.yaml", "--out", "best")
    best = json.loads(next(Path("results/s/runs/2").rglob("result.json")).read_text())["metrics"]
    assert samples.record("best")["metrics"] == pytest.approx(best)
    by_paper = lightning("sweep", sweep_file(metric={"name": "last_epochs_loss", "goal": "maximize"}))
    assert "Skipping 3 of 3" in by_paper.err
    assert "model.lr=1e-06" in by_paper.out.splitlines()[2]


@pytest.mark.usefixtures("forked")
def test_a_sweep_averages_over_seeds(lightning, base):
    parameters = {"model.lr": {"values": [1e-6, 0.1]}, "seed_everything": {"values": [4, 5]}}
    rows = lightning("sweep", sweep_file(parameters=parameters), "--trainer.max_epochs=1").out.split("\n\n")[0]
    found = [json.loads(next(Path(f"results/s/runs/{n}").rglob("result.json")).read_text()) for n in (3, 4)]
    mean = sum(result["metrics"]["val_bag_brier"] for result in found) / 2
    best, _ = rows.splitlines()[2:]
    assert "model.lr=0.1 " in best and f"{mean:.4g} ±" in best and "seed" not in rows
    assert yaml.safe_load(Path("results/s/best.yaml").read_text())["seed_everything"] == 4


@pytest.mark.usefixtures("forked")
def test_a_sweep_names_a_setting_that_had_no_effect(lightning, base):
    parameters = {"model.lr": {"values": [0.01, 0.1]}, "model.max_length": {"values": [50, 60]}}
    told = lightning("sweep", sweep_file(parameters=parameters), "--trainer.max_epochs=1").err
    assert "model.max_length had no effect" in told and "model.lr had no effect" not in told


@pytest.mark.usefixtures("forked")
def test_a_sweep_takes_null_and_shows_its_winners_warnings(lightning, base):
    parameters = {"model.lr": {"values": [1e-9]}, "model.prefix": {"value": None}, "encoder": {"value": None}}
    result = lightning("sweep", sweep_file(parameters=parameters), "--trainer.max_epochs=1")
    assert "Warning: In the best run: " in result.err
    assert yaml.safe_load(Path("results/s/best.yaml").read_text())["model"]["init_args"]["prefix"] is None


@pytest.mark.usefixtures("forked")
def test_a_sweep_on_keywords_ranks_by_their_score(lightning, reviews, encoder):
    files = ["--texts=texts.csv", f"--keywords={samples.write_keywords()}", f"--encoder={encoder}"]
    changes = {"command": ["fit", *files, "--self_train.rounds=1", "${args}"]}
    changes["parameters"] = {"model.lr": {"values": [0.02]}}
    assert "maximize val_keyword_score" in lightning("sweep", sweep_file(**changes), code=2).err
    # Behind the longer prefix, no word of a text is left.
    prefixes = {"model.prefix": {"values": ["the " * 7, "the "]}, "model.max_length": {"value": 9}}
    changes["parameters"] = prefixes | {"data.validation_fraction": {"value": 0.3}}
    ranking = lightning("sweep", sweep_file(metric={"name": "val_keyword_score", "goal": "maximize"}, **changes))
    assert ["the the" in line for line in ranking.out.splitlines()[2:4]] == [False, True]
    assert yaml.safe_load(Path("results/s/best.yaml").read_text())["data"]["init_args"]["validation_fraction"] == 0


def test_a_random_sweep_draws_from_its_distributions():
    parameters = {
        "a": {"distribution": "log_uniform_values", "min": "1e-4", "max": 1},
        "b": {"parameters": {"c": {"min": 1, "max": 3}}},
        "d": {"distribution": "q_uniform", "min": 0, "max": 1, "q": 0.5},
    }
    points = read_sweep(sweep_file(method="random", parameters=parameters, run_cap=400), None, 0).points
    assert statistics.quantiles([math.log10(p["a"]) for p in points]) == pytest.approx([-3, -2, -1], abs=0.3)
    assert ({p["b.c"] for p in points}, {p["d"] for p in points}) == ({1, 2, 3}, {0, 0.5, 1})
    assert read_sweep(Path("s.yaml"), 5, 0).points == points[:5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metric": {"name": "test_f1"}}, "true labels"),
        ({"method": "bayes"}, "needs `wandb agent`"),
        ({"method": "random"}, "needs an end"),
        ({"early_terminate": {}}, "early_terminate"),
        ({"parameters": {"a": {"min": 0.1, "max": 1}}}, "needs `values` for a"),
        ({"parameters": 3}, "is not a sweep file"),
    ],
)
def test_a_sweep_that_cannot_run_here_is_refused(changes, message):
    with pytest.raises(InputError, match=f"s.yaml.*{message}"):
        read_sweep(sweep_file(**changes), None, 0)


def test_runs_that_fail_by_a_users_mistake_exit_with_2(lightning, base, forked):
    Path("grid.yaml").write_text("axes: {alpha: {flag: model.loss.alpah, values: [1]}}\nseeds: [0]")
    assert "--model.loss.alpha?" in lightning("grid", "grid.yaml", "--config=base.yaml", code=2).err
    Path("grid.yaml").write_text("axes: {rate: {flag: model.lr, values: [fast]}}\nseeds: [0]")
    assert "1 run failed" in lightning("grid", "grid.yaml", "--config=base.yaml", code=2).err
