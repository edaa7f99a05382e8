"""What a user has asked for, by flags, config files or Python arguments. Nothing here imports torch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from llp_lightning._utils.class_paths import Described
from llp_lightning._utils.errors import require
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.training.config.files import (
    Layer,
    escape_interpolations,
    fill_in,
    flattened,
    nested,
    read_layers,
    short_key,
)

#: The config key of each option that a user may also name without its section.
KEYS = {
    **{name: f"data.{name}" for name in INPUTS},
    **{name: f"model.{name}" for name in ("encoder", "finetune", "loss", "pooling", "max_length")},
    "selector": "self_train.selector",
    "seed": "seed_everything",
}
#: Stands in a layer for an object, which the parser never sees.
STAND_IN = "(given in Python)"


@dataclass(frozen=True)
class Request:
    """Each part overrides those before it.

    Attributes:
        command: ``fit``, ``validate``, ``test`` or ``predict``.
        configs: The paths of config files.
        values: Python values by their config keys, from the arguments of ``llp.fit`` or from shortcuts like ``texts``.
        flags: The command line's other words, in the syntax of LightningCLI.
    """

    command: str = "fit"
    configs: Sequence[str] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    flags: Sequence[str] = ()

    @property
    def asks_for_help_or_config(self) -> bool:
        """Whether it asks for the config or for help, and not for a run."""
        return any(re.match(r"--(print_config|([\w.]+\.)?help)", word) for word in self.flags)

    @cached_property
    def flag_values(self) -> dict[str, Any]:
        """The flags' values by their config keys, as they were typed. The word ``null`` is no value."""
        flags = list(flags_in(self.flags))
        # A flag that ends in + adds an item to a list, and each item has flags of its own.
        lists = tuple(short_key(flag.name) for flag in flags if flag.name.endswith("+"))
        found: dict[str, Any] = {}
        for flag in flags:
            if (key := short_key(flag.name)) in found and not key.startswith(lists):
                check_one_value(f"--{key}", found[key], flag.value)
            found[key] = flag.value
        return {key: None if value == "null" else value for key, value in found.items()}

    @cached_property
    def objects(self) -> dict[str, Any]:
        """The values that reach their constructor as they are: tables in memory, and a loss or a selector."""
        return {
            key: value
            for key, value in self.values.items()
            if is_table_in_memory(key, value) or isinstance(value, Described)
        }

    @cached_property
    def layers(self) -> list[Layer]:
        """The files and then the values, in the order in which they override each other."""
        plain = {key: value for key, value in self.values.items() if key not in self.objects}
        plain |= {key: STAND_IN for key, value in self.objects.items() if not isinstance(value, Described)}
        files = read_layers(self.configs)
        # Only a config file may hold ${…}. What is typed or passed stays text, and a file may refer to it.
        direct = [nested({key: escape_interpolations(value)}) for key, value in (plain | self.flag_values).items()]
        return [*fill_in(files, [{"seed_everything": 0}, *files, *direct]), *_as_layers(plain)]

    @cached_property
    def given(self) -> dict[str, Any]:
        """All that the user has set, by config key, before the parser has checked any of it."""
        written = {key: value for layer in self.layers for key, value in flattened(layer).items()}
        return written | dict.fromkeys(self.objects, STAND_IN) | self.flag_values

    @property
    def direct_keys(self) -> set[str]:
        """The keys that were typed or passed, and not only written in a file."""
        return {*map(short_key, self.values), *self.flag_values}


def is_table_in_memory(key: str, value: Any) -> bool:
    section, _, name = key.partition(".")
    declared = INPUTS.get("texts" if name in ("test_texts", "source") else name)
    return section == "data" and declared is not None and declared.is_in_memory(value)


def _as_layers(values: Mapping[str, Any]) -> list[Layer]:
    """Make a layer of each value. A callback's or a logger's arguments go with its name, as it is an item of a list."""
    rest = dict(values)
    layers = []
    for key in sorted(values, key=lambda key: key.count(".")):
        if key in rest:
            value = rest.pop(key)
            start = f"{short_key(key)}."
            is_class = isinstance(value, str) and key.startswith("trainer.")
            if arguments := {
                argument.removeprefix(start): rest.pop(argument)
                for argument in list(rest)
                if is_class and argument.startswith(start)
            }:
                value = {"class_path": value, "init_args": arguments}
            layers.append({key: value})
    return layers


class Flag(NamedTuple):
    """One flag of a command line: its name without dashes, its value, and the words that it takes up."""

    name: str
    value: str
    words: Sequence[str]


def flags_in(words: Sequence[str]) -> Iterator[Flag]:
    starts = [place for place, word in enumerate(words) if re.match("--|-c$", word)]
    for start, end in pairwise([*starts, len(words)]):
        name, equals, value = words[start].lstrip("-").partition("=")
        yield Flag(name, value if equals else " ".join(words[start + 1 : end]), words[start:end])


def check_one_value(flag: str, first: object, second: object) -> None:
    require(first == second, f"{flag} takes one value, and has both {first} and {second}. Remove one.")
