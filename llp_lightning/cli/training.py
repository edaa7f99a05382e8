"""``lightning fit``, ``validate``, ``test`` and ``predict``: the shortcuts first, and only then Lightning."""

import sys
from pathlib import Path

from llp_lightning.cli.shortcuts import parse_invocation


def run(command: str, arguments: list[str]) -> None:
    invocation = parse_invocation(command, arguments)
    # So that a class_path finds the user's own modules, as it does under `python -m`.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))

    from llp_lightning.cli.lightning_cli import run_lightning

    run_lightning(invocation)
