"""A Weights & Biases sweep file, read without Weights & Biases."""

import json
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import yaml

from llp_lightning._utils.errors import InputError, listed, option, require

Point = dict[str, Any]

_KEYS = {"name", "description", "project", "entity", "program", "command", "method", "metric", "parameters", "run_cap"}
_DISTRIBUTIONS = ("uniform", "int_uniform", "log_uniform", "log_uniform_values", "normal", "log_normal")

#: How the names of metrics start that no sweep may choose by.
FROM_TRUE_LABELS = ("test_", "noise_")
KEYWORD_SCORE = "val_keyword_score"
_SEEDS = ("seed_everything", "data.seed", "data.init_args.seed")


@dataclass(frozen=True)
class Sweep:
    """The runs of a sweep. All of them get the ``flags`` of ``lightning fit``, and each the parameters of its point."""

    flags: list[str]
    metric: str
    minimize: bool
    points: list[Point]

    @staticmethod
    def flags_of(point: Point) -> list[str]:
        written = {name: value if isinstance(value, str) else json.dumps(value) for name, value in point.items()}
        return [f"--{name}={value}" for name, value in written.items()]


def title_of(point: Point) -> str:
    return " ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}" for name, value in point.items()
    )


def without_seeds(point: Point) -> Point:
    """Return a point's hyperparameters. A seed is none: the best one is only the luckiest."""
    return {name: value for name, value in point.items() if name not in _SEEDS}


def read_sweep(path: Path, count: int | None, seed: int) -> Sweep:
    """Read a sweep file. ``count`` replaces its ``run_cap``, and ``seed`` decides the points of a random sweep."""
    require(path.is_file(), f"The sweep file {path} does not exist.")
    try:
        content = yaml.safe_load(path.read_bytes())
        return _sweep(content, count or content.get("run_cap"), random.Random(seed))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} is not a sweep file: {what}. It needs command, method, metric and parameters."
        ) from error


def _sweep(content: Mapping[str, Any], count: int | None, generator: random.Random) -> Sweep:
    require(set(content) <= _KEYS, f"only `wandb agent` can follow {listed(set(content) - _KEYS)}. Remove it.")
    command = [str(part) for part in content["command"]]
    metric = content["metric"]
    method = content["method"]
    require("fit" in command and "${args}" in command, "its command must hold `fit`, and then `${args}`.")
    require(
        not metric["name"].startswith(FROM_TRUE_LABELS),
        f"{metric['name']} is measured on true labels, which must not choose settings. Use val_bag_brier, "
        f"or {KEYWORD_SCORE} for keywords.",
    )
    goal = metric.get("goal", "minimize")
    require(goal in ("minimize", "maximize"), f"the goal must be minimize or maximize, not {goal!r}.")
    parameters = dict(_flat(content["parameters"]))
    if method == "grid":
        grid = product(*(_values(name, spec) for name, spec in parameters.items()))
        points = [dict(zip(parameters, values, strict=True)) for values in islice(grid, count)]
    else:
        require(method == "random", f"the method {method!r} needs `wandb agent`. Use grid or random.")
        require(count, f"a random sweep needs an end. Add run_cap, or pass {option('count')}.")
        points = [{name: _draw(name, spec, generator) for name, spec in parameters.items()} for _ in range(count or 0)]
    require(points and parameters, "it has no runs. Give each parameter a value.")
    flags = [part for part in command[command.index("fit") + 1 :] if part != "${args}"]
    return Sweep(flags, metric["name"], goal == "minimize", points)


def _flat(parameters: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    for name, spec in parameters.items():
        if "parameters" in spec:
            yield from _flat(spec["parameters"], f"{prefix}{name}.")
        else:
            yield prefix + name, spec


def _is_whole(spec: Mapping[str, Any]) -> bool:
    whole = all(isinstance(spec.get(end), int) for end in ("min", "max"))
    return whole and spec.get("distribution", "int_uniform") == "int_uniform"


def _values(name: str, spec: Mapping[str, Any]) -> list[Any]:
    if _is_whole(spec):
        return list(range(spec["min"], spec["max"] + 1))
    require("value" in spec or "values" in spec, f"a grid needs `values` for {name}.")
    return [spec["value"]] if "value" in spec else list(spec["values"])


def _draw(name: str, spec: Mapping[str, Any], generator: random.Random) -> Any:
    if "value" in spec or "values" in spec or _is_whole(spec):
        return generator.choices(_values(name, spec), spec.get("probabilities"))[0]
    written = spec.get("distribution", "uniform")
    kind = written.removeprefix("q_")
    require(kind in _DISTRIBUTIONS, f"{name} has the distribution {written!r}. Use one of {listed(_DISTRIBUTIONS)}.")
    if kind.endswith("normal"):
        value = generator.gauss(float(spec.get("mu", 0)), float(spec.get("sigma", 1)))
    else:
        ends = [float(spec["min"]), float(spec["max"])]
        value = generator.uniform(*(map(math.log, ends) if kind == "log_uniform_values" else ends))
    value = math.exp(value) if kind.startswith("log_") else value
    step = spec.get("q", 1)
    return value if kind == written else round(value / step) * step
