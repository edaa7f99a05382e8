"""Run fits one after another. A finished one is skipped, and a failed one does not stop the rest."""

import json
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from llp_lightning._utils.errors import InputError, counted, mistake_behind
from llp_lightning._utils.messages import say
from llp_lightning._utils.staging import staged

#: Takes the flags of ``lightning fit``, and a folder. Returns the model's record, with its resolved ``config``.
Fit = Callable[[list[str], Path], dict[str, Any]]
_RESULT = "result.json"


@dataclass(frozen=True)
class Trial:
    """One fit. Its ``folder`` is named after its settings, so other settings neither reuse nor replace its result.

    ``discarded`` is a result there that counts for nothing, as those settings now resolve to another config.
    """

    title: str
    flags: list[str]
    folder: Path
    discarded: dict[str, Any] | None = None

    @property
    def outcome(self) -> dict[str, Any] | None:
        """The record of a finished fit, or the ``error`` of a failed one."""
        with suppress(OSError, ValueError):
            found = dict(json.loads((self.folder / _RESULT).read_bytes()))
            return None if found == self.discarded else found
        return None

    @property
    def result(self) -> dict[str, Any] | None:
        outcome = self.outcome
        return outcome if outcome and "error" not in outcome else None


def require_no_failures(failures: Sequence[dict[str, Any]]) -> None:
    """Raise an error if any run failed. It is an ``InputError`` if every failure was a user's mistake."""
    if failures:
        kind = InputError if all(failure.get("mistake") for failure in failures) else ChildProcessError
        raise kind(f"{counted(len(failures), 'run')} failed. The same command tries those again.")


def run_trials(trials: Sequence[Trial], fit: Fit, metric: str) -> list[dict[str, Any]]:
    """Run the trials that are not finished yet, and return the outcomes of those that failed."""
    pending = [trial for trial in trials if trial.result is None]
    if len(pending) < len(trials):
        say(f"Skipping {len(trials) - len(pending)} of {len(trials)} runs, which are finished.")
    failures = []
    with _Worker(fit) as worker:
        for number, trial in enumerate(pending, 1):
            trial.folder.mkdir(parents=True, exist_ok=True)
            say(f"[{number}/{len(pending)}] {trial.title}")
            started = time.monotonic()
            outcome = worker.run(trial)
            outcome |= {"title": trial.title, "seconds": time.monotonic() - started}
            with staged(trial.folder / _RESULT) as draft:
                draft.write_text(json.dumps(outcome, indent=2), encoding="utf-8")
            if "error" in outcome:
                failures.append(outcome)
                say(f"  failed: {outcome['error']} See {trial.folder / 'log.txt'}.")
            else:
                say(f"  {metric} {outcome['metrics'].get(metric, float('nan')):.4g}, in {outcome['seconds']:.0f} s")
    return failures


class _Worker:
    """One process for all fits, so that Lightning is imported once. If a fit kills it, the next gets a new one."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._process is not None:
            with suppress(ConnectionError):
                self._connection.send(None)
            self._connection.close()
            self._process.join(0 if error[0] else 10)
            self._process.kill()
            self._process.join()

    def run(self, trial: Trial) -> dict[str, Any]:
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(self._fit, theirs))
            self._process.start()
            theirs.close()
        try:
            self._connection.send(trial)
            outcome = dict(self._connection.recv())
        except (EOFError, ConnectionError):
            self._process.join()
            code, self._process = self._process.exitcode, None
            return {"error": f"Its process ended with code {code}, perhaps for lack of memory."}
        if outcome.get("mistake") is False:
            # After a CUDA error, nothing works in that process any more.
            self.__exit__(None)
            self._process = None
        return outcome


def _serve(fit: Fit, connection: Connection) -> None:
    # The parent answers Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while trial := connection.recv():
            log = (trial.folder / "log.txt").open("w", buffering=1, encoding="utf-8")
            with log, redirect_stdout(log), redirect_stderr(log):
                try:
                    outcome = fit([f"--trainer.default_root_dir={trial.folder}", *trial.flags], trial.folder)
                except Exception as error:
                    traceback.print_exc(file=sys.stderr)
                    cause = mistake_behind(error)
                    outcome = {
                        "error": str(cause) if cause else f"{type(error).__name__}: {error}",
                        "mistake": bool(cause),
                    }
            connection.send(outcome)


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its worker, which would keep the GPU for a result that nobody saves."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
