"""Runs a command in a process of its own, with something going wrong in it."""

import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
from pathlib import Path

import torch

# A fork has all imports done. CUDA does not survive one, so there a server that never used it is forked.
CONTEXT = multiprocessing.get_context("forkserver" if torch.accelerator.is_available() else "fork")
multiprocessing.set_forkserver_preload(["llp_lightning.api", "transformers.models.bert.modeling_bert", __name__])


def start(arguments, log="log.txt", signal_at=None, limits=None):
    """``signal_at`` is a signal, a function's owner and name, and the call before which it is sent."""
    process = CONTEXT.Process(
        target=_run, args=(list(map(str, arguments)), dict(os.environ), log, signal_at, limits or {})
    )
    process.start()
    return process


def run(arguments, **faults):
    process = start(arguments, **faults)
    process.join(120)
    process.kill()
    return process.exitcode, Path("log.txt").read_text()


def _run(arguments, environment, log, signal_at, limits):
    from llp_lightning.cli import main

    os.environ.update(environment)
    sys.stdout = sys.stderr = Path(log).open("w", buffering=1)  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, value in limits.items():
        if name == "RLIMIT_DATA":
            value += int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(getattr(resource, name), (value, value))
    if signal_at:
        number, owner_name, name, call = signal_at
        owner, calls = pkgutil.resolve_name(owner_name), []
        original = getattr(owner, name)

        def signalling(*args, **kwargs):
            calls.append(None)
            if len(calls) == call:
                os.kill(os.getpid(), number)
            return original(*args, **kwargs)

        setattr(owner, name, signalling)
    main(arguments)
