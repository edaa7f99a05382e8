"""What ``sweep`` and ``grid`` share: one fit from its flags."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
import yaml

from llp_lightning import __version__
from llp_lightning._utils.errors import InputError, counted, require
from llp_lightning._utils.messages import say
from llp_lightning.cli import training
from llp_lightning.cli.options import Parser, command_line, on_the_command_line
from llp_lightning.cli.shortcuts import overridden, parse_invocation
from llp_lightning.cli.studies.trials import Trial
from llp_lightning.training.config.files import escape_interpolations

# A study wants figures. These come first, so that a flag of the user's can turn them on.
_NO_FILES = ["--save_model=false"]


def study_parser(command: str, description: str, file_help: str) -> Parser:
    """Return a parser with the file that describes a study, and the folder for its runs."""
    parser = Parser(command, description, "Other flags go to every fit.")
    parser.add_argument("file", type=Path, help=file_help)
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the runs go; results/NAME by default")
    return parser


def make_trial(title: str, flags: list[str], folder: Path) -> Trial:
    settings = parse_invocation("fit", flags).request.given
    require("out" not in settings, "Every run has a folder of its own. Remove `out` from the config.")
    require(
        str(settings.get("trainer.devices", 1)) == "1",
        "Each run of a sweep or a grid takes one device. Set trainer.devices to 1, and start one on each device.",
    )
    values = [item for value in settings.values() for item in (value if isinstance(value, list) else [value])]
    inputs = [__version__, settings, list(map(_contents, values))]
    digest = xxhash.xxh32_hexdigest(json.dumps(inputs, sort_keys=True, default=os.fspath).encode())
    trial = Trial(title, overridden(_NO_FILES, flags), folder / digest)
    result = trial.result
    return replace(trial, discarded=result) if result and not _resolves_to(trial.flags, result["config"]) else trial


def _resolves_to(flags: list[str], stored: str) -> bool:
    """Tell whether the flags still give the stored config, which also follows the environment and the defaults."""
    from llp_lightning.training.config.config import Config

    try:
        now = escape_interpolations(Config.of(parse_invocation("fit", flags).request).as_dict())
    except InputError:
        return False
    before = yaml.safe_load(stored)
    for config in (now, before):
        # The folder may have moved, and a seed may have been drawn.
        del config["trainer"]["default_root_dir"], config["seed_everything"]
    return bool(now == before)


def _contents(setting: Any) -> str | None:
    """Return a digest of the file that a setting names: a table, keywords, or a plug-in in the working folder."""
    if not isinstance(setting, str):
        return None
    with suppress(OSError, ValueError):
        for path in (Path(setting), Path(setting.rpartition(".")[0].replace(".", "/") + ".py")):
            if path.is_file():
                return _file_digest(path.absolute(), path.stat().st_mtime_ns)
    return None


@cache
def _file_digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fit(flags: list[str], folder: Path) -> dict[str, Any]:
    from llp_lightning._utils.provenance import commit, hardware

    code = commit()
    with on_the_command_line():
        classifier, inputs = training.fit(parse_invocation("fit", flags), resumes_in=folder)
    origin = {"flags": flags, "commit": code, "hardware": hardware(inputs.trainers.device)}
    return classifier.record | origin | {"config": inputs.config_text, "offline_runs": inputs.trainers.offline_runs}


def suggest_syncing(trials: Sequence[Trial]) -> None:
    """W&B says so itself, but only in each run's log."""
    if folders := [name for trial in trials for name in (trial.result or {}).get("offline_runs", ())]:
        say(f"To send {counted(len(folders), 'offline run')} to W&B:\n  {command_line('wandb', 'sync', *folders)}")
