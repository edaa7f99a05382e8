"""Flags that several commands share."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from llp_lightning.common.errors import InputError, require, spelling
from llp_lightning.tables.formats.reading import file_and_sheet

# Config keys keep their underscores.
_KEYS = ("ckpt_path", "save_model", "seed_everything", "self_train")


@contextmanager
def on_the_command_line() -> Iterator[None]:
    """Messages name flags, and a class_path finds the user's own modules, as it does under `python -m`."""
    here = str(Path.cwd())
    is_added = here not in sys.path
    sys.path += [here] * is_added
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


def check_one_value(flag: str, first: object, second: object) -> None:
    require(first == second, f"{flag} takes one value, and has both {first} and {second}. Remove one.")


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


def add_text_columns(parser: Parser) -> None:
    parser.add_argument(
        "--text-column", metavar="NAME", help="the column of texts, if it is not `text` or the only prose"
    )
    parser.add_argument("--pair-column", metavar="NAME", help="the column of second texts, if it is not `text_pair`")
    parser.add_argument("--encoding", metavar="NAME", help="of text files, such as cp1251, if the one found is wrong")


def add_inputs(parser: Parser, required: bool) -> None:
    parser.add_argument(
        "--texts", metavar="FILE", required=required, help="a table of texts: CSV, TSV, JSONL, a workbook or Parquet"
    )
    parser.add_argument("--proportions", metavar="FILE", help="a row a group and a column a class, or one row for all")
    parser.add_argument(
        "--keywords", metavar="FILE", help="a few words a class: YAML, JSON, or a table of class and keyword"
    )
    parser.add_argument(
        "--descriptions", metavar="FILE", help="a sentence a class: YAML, JSON, or a table of class and description"
    )
    parser.add_argument(
        "--labels",
        metavar="FILE",
        action="append",
        help="to learn from: a table of text and label, or an audit sheet; may be repeated, and a later file wins",
    )
    parser.add_argument("--other", metavar="NAME", help="one more class, for the texts that are in none of the others")
    parser.add_argument("--multi-label", action="store_true", help="a text may have several classes, or none")
    parser.add_argument(
        "--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the proportions are mean ratings on this scale"
    )
    add_text_columns(parser)
    names: dict = {"metavar": "NAME", "nargs": "+", "action": "extend"}
    parser.add_argument("--group-column", help="the columns that name a group; by default, the shared ones", **names)
    parser.add_argument(
        "--classes", help="the classes' names; with proportions, their columns, or two names for one column", **names
    )


def split_names(values: Sequence[str] | None) -> list[str] | None:
    """Names come as separate words, or as one word with commas. Among several words, a comma is part of a name.

    >>> split_names(["a,b"]), split_names(["a, b", "c"])
    (['a', 'b'], ['a, b', 'c'])
    """
    if values and len(values) == 1:
        return [name.strip() for name in values[0].strip("[]").split(",")]
    return list(values) if values else None


def files_named(values: Iterable[object]) -> list[Path]:
    """The files and folders that exist among the values of some flags or settings."""
    words = [word for value in values for word in (value if isinstance(value, list) else [value])]
    paths = [file_and_sheet(word)[0] for word in words if word and isinstance(word, str | Path)]
    # Unlike Path.exists, this takes a word that is too long for a path.
    return list(filter(os.path.exists, paths))


def command_line(*words: str) -> str:
    """A command to paste into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
