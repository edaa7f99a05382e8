"""``lightning sweep``: a W&B sweep file, run here."""

import math
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from llp_lightning._utils.errors import listed, require
from llp_lightning._utils.markdown import markdown_table
from llp_lightning._utils.messages import warn
from llp_lightning._utils.staging import check_inputs_stay, check_writable, staged
from llp_lightning.cli import trials
from llp_lightning.cli.options import files_named
from llp_lightning.cli.shortcuts import overridden, with_nulls
from llp_lightning.cli.studies.results import notes_on_idle_settings
from llp_lightning.cli.studies.sweeps import (
    FROM_TRUE_LABELS,
    KEYWORD_SCORE,
    Point,
    Sweep,
    read_sweep,
    title_of,
    without_seeds,
)
from llp_lightning.cli.studies.trials import Trial, require_no_failures, run_trials
from llp_lightning.training.config.files import as_yaml


def run(command: str, arguments: list[str]) -> None:
    parser = trials.study_parser(
        command,
        "Run a W&B grid or random sweep file without an account.",
        "a sweep file, such as those in experiments/sweeps",
    )
    parser.add_argument("--count", type=int, metavar="N", help="the most runs, in place of the file's run_cap")
    parser.add_argument("--seed", type=int, default=0, help="decides the points of a random sweep")
    flags, extra = parser.parse_known_args(arguments)
    require(flags.count is None or flags.count > 0, f"--count must be at least 1, not {flags.count}.")
    sweep = read_sweep(flags.file, flags.count, flags.seed)
    out = flags.out or Path("results", flags.file.stem)
    check_writable(out / "best.yaml")
    runs = []
    for number, point in enumerate(sweep.points, 1):
        point_flags = with_nulls(overridden(sweep.flags, sweep.flags_of(point)), "null")
        runs.append(trials.make_trial(title_of(point), overridden(point_flags, extra), out / "runs" / str(number)))
    check_inputs_stay(
        [out / "best.yaml"], files_named([flags.file, *(word.rpartition("=")[2] for word in runs[0].flags)])
    )
    failures = run_trials(runs, trials.fit, sweep.metric)
    if len(failures) < len(runs):
        _report(sweep, runs, out)
    trials.suggest_syncing(runs)
    require_no_failures(failures)


def _mean_of_runs(scores: list[float]) -> str:
    if len(scores) == 1:
        return f"{scores[0]:.4g}"
    return f"{statistics.fmean(scores):.4g} ± {statistics.stdev(scores):.2g} ({len(scores)} runs)"


def _report(sweep: Sweep, runs: list[Trial], out: Path) -> None:
    from llp_lightning.cli.studies.plots import draw_sweep

    results = [(point, result) for point, trial in zip(sweep.points, runs, strict=True) if (result := trial.result)]
    scored = [(point, r) for point, r in results if math.isfinite(r["metrics"].get(sweep.metric, math.nan))]
    known = [name for name in results[0][1]["metrics"] if not name.startswith(FROM_TRUE_LABELS)]
    advice = f"Set the sweep's metric to one of {listed(known, 20)}."
    if "matched" in known and KEYWORD_SCORE not in known:
        advice = f"For keywords alone, maximize {KEYWORD_SCORE}, and add --data.validation_fraction=0.2 to the command."
    require(scored, f"No run measured {sweep.metric}. {advice}")
    by_setting: dict[str, list[tuple[Point, dict[str, Any]]]] = {}
    for point, result in scored:
        by_setting.setdefault(repr(without_seeds(point)), []).append((point, result))
    settings = list(by_setting.values())
    points = [without_seeds(seeds[0][0]) for seeds in settings]
    seed_scores = [[result["metrics"][sweep.metric] for _, result in seeds] for seeds in settings]
    scores = list(map(statistics.fmean, seed_scores))
    ranking = sorted(range(len(settings)), key=scores.__getitem__, reverse=not sweep.minimize)
    # A setting that failed or diverged with some seed comes last, however well the others did.
    planned = Counter(repr(without_seeds(point)) for point in sweep.points)
    ranking.sort(key=lambda n: len(settings[n]) < planned[repr(points[n])])
    rows = [[title_of(points[n]) or "all", _mean_of_runs(seed_scores[n])] for n in ranking]
    print(markdown_table(["run", sweep.metric], rows))
    warn(*notes_on_idle_settings([(point, result["metrics"]) for point, result in scored]))
    # The best setting's first seed, and not its luckiest.
    best = settings[ranking[0]][0][1]
    warn(*(f"In the best run: {warning}" for warning in best["warnings"]))
    config = yaml.safe_load(best["config"]) | {"save_model": True}
    config["trainer"]["default_root_dir"] = None
    if config["recipe"] == "self_train":
        # Nothing but the ranking needs held-out texts there.
        config["data"]["init_args"]["validation_fraction"] = 0.0
    with staged(out / "best.yaml") as draft:
        draft.write_text(as_yaml(config), encoding="utf-8")
    draw_sweep([point or {"run": "all"} for point in points], scores, ranking[0], sweep.metric, out / "sweep.png")
    print(f"\nDrew {out / 'sweep.png'}. To train the best: lightning fit --config {out / 'best.yaml'} --out DIR")
    print("The held-out data chose it, and so flatters it. Judge it on other data.")
