"""The shipped experiments, through the real parser."""

import json
import random
from itertools import combinations_with_replacement

import pytest

from llp_lightning.cli.shortcuts import parse_invocation
from llp_lightning.cli.studies.grids import parse_grid
from llp_lightning.cli.studies.sweeps import read_sweep
from llp_lightning.training.config.config import Config
from llp_lightning.training.config.files import flattened, read_layers
from tests import samples

EXPERIMENTS = samples.REPOSITORY / "experiments"


def resolve(*flags):
    """Parses a command, and builds its module and data module."""
    config = Config.of(parse_invocation("fit", list(map(str, flags))).request)
    config.instantiate()
    return flattened(config.values.as_dict())


def grid_of(name):
    return parse_grid(read_layers([EXPERIMENTS / "grids" / name]), name)


def covering(cells):
    """Enough of the cells for every value of an axis to meet every value of each other one."""
    seen = set()
    for cell in random.Random(0).sample(cells, len(cells)):
        if new := set(combinations_with_replacement(cell.items(), 2)) - seen:
            seen |= new
            yield cell


@pytest.mark.parametrize("name", sorted(path.name for path in EXPERIMENTS.glob("grids/*.yaml")))
def test_cells_resolve_to_runs_of_their_own(name):
    grid = grid_of(name)
    configs = [resolve(*grid.flags(cell, 0, EXPERIMENTS / "grids")) for cell in covering(grid.cells)]
    assert not any("${" in str(config) for config in configs)
    # Where the published λ is 0, TV* + SSC is TV*.
    distinct = {json.dumps({k: v for k, v in config.items() if k != "config"}, default=str) for config in configs}
    assert len(distinct) >= len(configs) - 2 * (name == "llp_frozen.yaml")


def test_a_cell_has_the_papers_settings():
    parts = ("data/hyperpartisan", "encoders/roberta", "methods/tv_ssc", "bags/redrawn")
    flags = [f"--config={EXPERIMENTS}/llp/{part}.yaml" for part in parts]
    names = ("data.bag_size", "trainer.max_epochs", "model.lambda_", "model.loss.alpha", "model.max_length", "model.lr")
    assert list(map(resolve(*flags).get, names)) == [16, 10, 1, 2.5, 256, 5e-5]
    published = resolve(*flags, f"--config={EXPERIMENTS}/llp/published_rates.yaml")
    assert (published["model.lr"], published["model.schedule"]) == (3e-3, "linear_per_epoch")


@pytest.mark.parametrize("method", ["count", "dllp", "llpselfclr", "oracle", "tv"])
def test_a_method_replaces_the_whole_of_an_earlier_one(method):
    config = resolve(
        f"--config={EXPERIMENTS}/roberta_rotten_tomatoes.yaml", f"--config={EXPERIMENTS}/llp/methods/{method}.yaml"
    )
    assert config["model.lambda_"] == 0


def test_every_paper_cell_has_its_published_figure():
    for name, count in (("llp_paper.yaml", 80), ("llp_ablation.yaml", 12), ("lops_paper.yaml", 54)):
        assert sum(map(bool, grid_of(name).published_figures(EXPERIMENTS / "grids"))) == count


def test_the_single_configs_and_the_sweeps_resolve(monkeypatch):
    monkeypatch.chdir(samples.REPOSITORY)
    for path in set(EXPERIMENTS.glob("*.yaml")) - {EXPERIMENTS / "a100.yaml"}:
        config = resolve("--config", path, "--config", EXPERIMENTS / "a100.yaml")
        assert (config["trainer.precision"], config["tf32"]) == ("bf16-mixed", True)
    for path in EXPERIMENTS.glob("sweeps/*.yaml"):
        sweep = read_sweep(path, None, 0)
        assert len(sweep.points) == (12 if path.stem in ("keywords", "alpha_lambda_distilbert") else 20)
        point, config = sweep.points[-1], resolve(*sweep.flags, *sweep.flags_of(sweep.points[-1]))
        classes = {"LOPS": "llp_lightning.supervision.LOPS"}
        assert {key: config[key] for key in point} == {key: classes.get(value, value) for key, value in point.items()}
