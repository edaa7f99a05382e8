"""Flags that several commands share."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from llp_lightning._utils.errors import InputError, spelling
from llp_lightning._utils.urls import is_url
from llp_lightning.evidence.base import Form, Option
from llp_lightning.evidence.kinds import INPUTS, checked_inputs
from llp_lightning.io.formats.paths import file_and_sheet, without_sheet
from llp_lightning.io.formats.shards import Shards
from llp_lightning.training.config.request import check_one_value

# Config keys keep their underscores.
_KEYS = ("ckpt_path", "save_model", "seed_everything", "self_train")
_SEVERAL_NAMES = {"metavar": "NAME", "nargs": "+", "action": "extend"}
_HOW_TO_PARSE: dict[Form, dict[str, Any]] = {
    Form.TABLE: {"metavar": "FILE"},
    Form.TABLES: {"metavar": "FILE", "action": "append"},
    Form.NAME: {"metavar": "NAME"},
    Form.MODEL: {"metavar": "NAME"},
    Form.NAMES: _SEVERAL_NAMES,
    Form.COLUMNS: _SEVERAL_NAMES,
    Form.COLUMNS_OR_MATRIX: _SEVERAL_NAMES,
    Form.SWITCH: {"action": "store_true"},
    Form.ENDS: {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")},
    Form.COUNT: {"type": int, "metavar": "N"},
}


@contextmanager
def on_the_command_line() -> Iterator[None]:
    """Make messages name flags, and let a ``class_path`` find the user's own modules, as under ``python -m``."""
    here = str(Path.cwd())
    is_added = here not in sys.path
    if is_added:
        sys.path.append(here)
    try:
        with spelling(_as_flag):
            yield
    finally:
        if is_added:
            sys.path.remove(here)


def _as_flag(name: str, value: object) -> str:
    name = "out" if name == "audit_sample" else name
    flag = f"--{name if '.' in name or name in _KEYS else name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {'false' if value is False else value}"


class _StoreOnce(argparse.Action):
    """Stores a flag's value. argparse itself would let a second one replace the first without a word."""

    def __call__(self, parser: Any, flags: argparse.Namespace, value: Any, spelt: str | None = None) -> None:
        check_one_value(
            self.option_strings[0] if spelt else self.dest, parser.given.setdefault(self.dest, value), value
        )
        setattr(flags, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            f"lightning {command}", None, description, epilog, formatter_class=formatter, allow_abbrev=False
        )
        self.given: dict[str, Any] = {}
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def add_model(parser: Parser, takes_checkpoint: bool = True) -> None:
    meaning = "the folder that `lightning fit` wrote, or its name on the hub"
    parser.add_argument("model", help=f"{meaning}; or a .ckpt" if takes_checkpoint else meaning)


def add_options(parser: Parser, options: Iterable[Option], required: Collection[Option] = ()) -> None:
    for option in options:
        flag = _as_flag(option.name, None)
        meaning = option.meaning.replace("%", "%%")
        parser.add_argument(flag, help=meaning, required=option in required, **_HOW_TO_PARSE[option.form])


def inputs_in(flags: argparse.Namespace) -> dict[str, Any]:
    """Return the value of every input, with None for those that are not given."""
    values = {name: getattr(flags, name) for name in INPUTS}
    for name, option in INPUTS.items():
        if option.takes_names:
            values[name] = split_names(values[name])
        elif option.form is Form.TABLES and len(values[name] or ()) == 1:
            values[name] = values[name][0]
    return checked_inputs(values)


def split_names(values: Sequence[str] | None) -> list[str] | None:
    """Take names as separate words, or as one word with commas. Among several words, a comma is part of a name.

    >>> split_names(["a,b"]), split_names(["a, b", "c"]), split_names(["[a, b]"]), split_names(["Q1 [id]"])
    (['a', 'b'], ['a, b', 'c'], ['a', 'b'], ['Q1 [id]'])
    """
    if values and len(values) == 1:
        as_list = re.fullmatch(r"\[([^\[\]]*,[^\[\]]*)\]", values[0])
        return [name.strip() for name in (as_list[1] if as_list else values[0]).split(",")]
    return list(values) if values else None


def files_named(values: Iterable[object]) -> list[Path]:
    """List the files and folders that exist among the values of some flags or settings."""
    words = [word for value in values for word in (value if isinstance(value, list) else [value])]
    local = [word for word in words if word and isinstance(word, str | Path) and not is_url(word)]
    # Unlike Path.exists, this takes a word that is too long for a path.
    return list(filter(os.path.exists, (Path(without_sheet(word)) for word in local)))


def tables_named(sources: Iterable[Any]) -> list[Path]:
    """List the files of some tables, each of which may be a folder or a glob."""
    named = (
        shards.paths if (shards := Shards.of(source)) else [file_and_sheet(source)[0]] for source in sources if source
    )
    return [path for paths in named for path in paths]


def command_line(*words: str) -> str:
    """Write a command to paste into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
