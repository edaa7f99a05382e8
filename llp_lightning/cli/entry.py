"""Pick the command, and turn a failure into one message and an exit code."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import FrameType

from llp_lightning import __version__
from llp_lightning._utils.errors import InputError, listed, mistake_behind
from llp_lightning.cli.options import on_the_command_line

_COMMANDS = {
    "fit": ("training", "Train a classifier from groups' shares, keywords, class names or a few labels."),
    "label": ("label", "Label a table of texts with a trained model."),
    "shares": ("shares", "Count a table's texts by class, for each group or period, with charts."),
    "check": ("check", "Show how the files are read, without loading a model."),
    "audit": ("audit", "Measure a model's accuracy on a small sample that you label."),
    "export": ("export", "Write a model as ONNX, to serve it without torch."),
    "distil": ("distil", "Teach a small model to give a trained one's answers, several times as fast."),
    "validate": ("training", "Score a model on groups, without labels."),
    "test": ("training", "Score a model on texts with true labels."),
    "predict": ("training", "Label a config's texts with a model or a checkpoint."),
    "sweep": ("sweep", "Run a W&B sweep file here, without an account."),
    "grid": ("grid", "Run a grid of configs over seeds, and print mean ± sd."),
}

_HELP = """usage: lightning COMMAND [options]

Train a text classifier without labelling a text.

commands:
{commands}

example:
  lightning fit --texts reviews.csv --proportions films.csv --out model
  lightning label model reviews.csv --out labelled.csv

`lightning COMMAND --help` lists a command's options."""


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. Exit with 2 for a user's mistake, 1 for a fault of the system, and 128 + n on signal n."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console's encoding may lack the letters of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        # torch then takes large tensors in huge pages, which spares a step of fine-tuning most of its page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        with on_the_command_line():
            _dispatch(arguments)
    except KeyboardInterrupt:
        _fail("Interrupted.", 128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except Exception as error:
        if cause := mistake_behind(error):
            _fail(f"Error: {cause}", 2)
        if isinstance(error, OSError):
            _fail(f"Error: {error}", 1)
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)


def _dispatch(arguments: list[str]) -> None:
    command = arguments[0] if arguments else "--help"
    if command in ("-h", "--help", "help"):
        print(_HELP.format(commands="\n".join(f"  {name:10}{summary}" for name, (_, summary) in _COMMANDS.items())))
    elif command == "--version":
        print(f"llp-lightning {__version__}")
    elif command in _COMMANDS:
        import_module(f"llp_lightning.cli.{_COMMANDS[command][0]}").run(command, arguments[1:])
    else:
        raise InputError(f"There is no command {command!r}. Start with one of {listed(_COMMANDS, 20)}.")


def _terminate(number: int, frame: FrameType | None) -> None:
    # Lightning calls this after its own handler, which would exit with 0.
    _fail("Terminated.", 128 + number)


def _fail(message: str, code: int) -> None:
    print(message, file=sys.stderr)
    raise SystemExit(code)
