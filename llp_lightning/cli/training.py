"""``lightning fit``, ``validate``, ``test`` and ``predict``: the shortcuts first, and only then Lightning."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from llp_lightning.cli.shortcuts import Invocation, parse_invocation

if TYPE_CHECKING:
    from llp_lightning.cli.lightning_cli import WeakSupervisionCLI


def run(command: str, arguments: list[str]) -> None:
    run_invocation(parse_invocation(command, arguments))


def run_invocation(invocation: Invocation) -> "WeakSupervisionCLI":
    # So that a class_path finds the user's own modules, as it does under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))

    from llp_lightning.cli.lightning_cli import run_lightning

    return run_lightning(invocation)
