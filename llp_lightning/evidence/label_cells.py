"""What a person means by a cell of labels: a class, several, or that the text has no label."""

import re
from collections.abc import Collection

import yaml

from llp_lightning.common.errors import InputError
from llp_lightning.tables.labels import Label
from llp_lightning.tables.table import folded

#: Stands for no class, where a text may have several.
NO_CLASS = "none"
# Not "unknown", "other" or "none", which are as often classes.
_PLACEHOLDER = re.compile(
    r"[-–—?.*/_… ]*|#?n[/.]?a\.?|nan|null|<na>|\(blank\)|#(value|ref|name)[!?]|tb[cd]|to ?do|skip(ped)?|unlabell?ed"
    r"|unsure|not sure|(don['’]?t|do not) know|idk"
)
# A list, a set, or a tuple of strings. Other words in round brackets are a name.
_LIST = re.compile(r"(?s)\[.*\]|\{.*\}|\((['\"].*)?\)")
# The end of &amp; separates nothing.
_SEPARATOR = re.compile(r"(?<!&amp);")


def has_label(label: Label, classes: Collection[str]) -> bool:
    """Whether the cell is neither blank nor a placeholder such as ``?``. One of the known ``classes`` is none."""
    return not _is_placeholder(label.written, classes)


def names_in_label(label: Label, classes: Collection[str]) -> list[str]:
    """The names in a cell: one, several joined by ``;``, or a list as JSON or Python writes it."""
    if _is_class(label.written, classes):
        return [label.written]
    if not _LIST.fullmatch(label.written):
        return _without_placeholders(_SEPARATOR.split(label.written), classes)
    try:
        names = yaml.load(f"[{label.written[1:-1]}]", yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        names = None
    # A name that repeats shows a list of a 0 or a 1 for each class.
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"{label.place}: {label.written[:100]!r} is no list of classes. Join their names by ';'.")
    return _without_placeholders(names, classes)


def _without_placeholders(names: list[str], classes: Collection[str]) -> list[str]:
    return [name.strip() for name in names if not _is_placeholder(name, classes)]


def _is_placeholder(written: str, classes: Collection[str]) -> bool:
    return bool(_PLACEHOLDER.fullmatch(folded(written))) and not _is_class(written, classes)


def _is_class(written: str, classes: Collection[str]) -> bool:
    return written in classes or folded(written) in map(folded, classes)
