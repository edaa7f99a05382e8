"""Flags that several commands share."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from llp_lightning.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            f"lightning {command}", None, description, epilog, formatter_class=formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def add_text_columns(parser: Parser) -> None:
    parser.add_argument(
        "--text-column", metavar="NAME", help="the column of texts, if it is not `text` or the only prose"
    )
    parser.add_argument("--pair-column", metavar="NAME", help="the column of second texts, if it is not `text_pair`")


def add_inputs(parser: Parser, required: bool) -> None:
    parser.add_argument(
        "--texts", metavar="FILE", required=required, help="a table of texts: CSV, TSV, JSONL, xlsx or Parquet"
    )
    parser.add_argument("--proportions", metavar="FILE", help="a table with a row a group and a column a class")
    parser.add_argument(
        "--keywords", metavar="FILE", help="a few words a class: YAML, JSON, or a table of class and keyword"
    )
    add_text_columns(parser)
    names: dict = {"metavar": "NAME", "nargs": "+", "action": "extend"}
    parser.add_argument("--group-column", help="the columns that name a group; by default, the shared ones", **names)
    parser.add_argument(
        "--classes", help="the columns that are classes, or two names for one column of shares", **names
    )


def split_names(values: Sequence[str] | None) -> list[str] | None:
    """Names come as separate words, or as one word with commas. Among several words, a comma is part of a name.

    >>> split_names(["a,b"]), split_names(["a, b", "c"])
    (['a', 'b'], ['a, b', 'c'])
    """
    if values and len(values) == 1:
        return [name.strip() for name in values[0].strip("[]").split(",")]
    return list(values) if values else None
