"""What ``sweep`` and ``grid`` share: one fit from its flags."""

import json
import os
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning.cli.shortcuts import parse_invocation
from llp_lightning.cli.training import run_invocation
from llp_lightning.errors import require
from llp_lightning.studies.trials import Trial

# A study wants figures. These come first, so that a flag of the user's can turn them on.
_NO_FILES = ["--save_model=false"]


def make_trial(title: str, flags: list[str], folder: Path) -> Trial:
    settings = parse_invocation("fit", flags).settings
    require("out" not in settings, "Every run has a folder of its own. Remove `out` from the config.")
    require(
        str(settings.get("trainer.devices", 1)) == "1",
        "Each run of a sweep or a grid takes one device. Set trainer.devices to 1, and start one on each device.",
    )
    digest = xxhash.xxh3_64_hexdigest(json.dumps(settings, sort_keys=True, default=os.fspath).encode())
    return Trial(title, [*_NO_FILES, *flags], digest, folder)


def fit(flags: list[str]) -> dict[str, Any]:
    classifier = run_invocation(parse_invocation("fit", flags)).classifier
    return classifier.record | {"config": classifier.attachments["config.yaml"]}
