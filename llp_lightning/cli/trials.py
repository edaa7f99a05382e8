"""What ``sweep`` and ``grid`` share: one fit from its flags."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from llp_lightning import __version__
from llp_lightning.cli import training
from llp_lightning.cli.options import on_the_command_line
from llp_lightning.cli.shortcuts import parse_invocation
from llp_lightning.common.errors import require
from llp_lightning.studies.trials import Trial

# A study wants figures. These come first, so that a flag of the user's can turn them on.
_NO_FILES = ["--save_model=false"]


def make_trial(title: str, flags: list[str], folder: Path) -> Trial:
    plan = parse_invocation("fit", flags).plan
    settings = plan.settings
    require("out" not in settings, "Every run has a folder of its own. Remove `out` from the config.")
    require(
        str(settings.get("trainer.devices", 1)) == "1",
        "Each run of a sweep or a grid takes one device. Set trainer.devices to 1, and start one on each device.",
    )
    inputs = [__version__, plan.defaults, settings, list(map(_contents, settings.values()))]
    digest = xxhash.xxh32_hexdigest(json.dumps(inputs, sort_keys=True, default=os.fspath).encode())
    return Trial(title, [*_NO_FILES, *flags], folder / digest)


def _contents(setting: Any) -> str | None:
    """A digest of the file that a setting names: a table, keywords, or a plug-in in the working folder."""
    if not isinstance(setting, str):
        return None
    with suppress(OmegaConfBaseException, OSError, ValueError):
        name = str(OmegaConf.create({"name": setting}).name)
        for path in (Path(name), Path(name.rpartition(".")[0].replace(".", "/") + ".py")):
            if path.is_file():
                return _file_digest(path.absolute(), path.stat().st_mtime_ns)
    return None


@cache
def _file_digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fit(flags: list[str]) -> dict[str, Any]:
    with on_the_command_line():
        classifier = training.fit(parse_invocation("fit", flags))
    return classifier.record | {"config": classifier.attachments["config.yaml"]}
