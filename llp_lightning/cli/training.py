"""``lightning fit``, ``validate``, ``test`` and ``predict``: the shortcuts first, and only then Lightning."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from llp_lightning.cli.shortcuts import Invocation, parse_invocation
from llp_lightning.folder import check_model_path

if TYPE_CHECKING:
    from llp_lightning.cli.lightning_cli import WeakSupervisionCLI


def run(command: str, arguments: list[str]) -> None:
    invocation = parse_invocation(command, arguments)
    out = invocation.layers[-1][1].get("out")
    if command == "fit" and out and not any(flag.startswith("--print_config") for flag in invocation.flags):
        # Now, and not after the seconds that Lightning takes to import.
        check_model_path(Path(out).expanduser(), invocation.overwrite)
    run_invocation(invocation)


def run_invocation(invocation: Invocation) -> "WeakSupervisionCLI":
    # So that a class_path finds the user's own modules, as it does under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))

    from llp_lightning.cli.lightning_cli import run_lightning

    return run_lightning(invocation)
