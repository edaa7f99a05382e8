"""What a person means by a cell of labels: a class, several, a rating, or that the text has no label."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import yaml

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError
from llp_lightning._utils.texts import Text
from llp_lightning.io.descriptions import class_named
from llp_lightning.io.numbers import comparable, is_number, without_scale
from llp_lightning.io.table import folded

# Not "unknown", "other" or "none", which are as often classes.
_PLACEHOLDER = re.compile(
    r"[-–—?.*/_… ]*|#?n[/.]?a\.?|nan|null|<na>|\(blank\)|#(value|ref|name)[!?]|tb[cd]|to ?do|skip(ped)?|unlabell?ed"
    r"|unsure|not sure|(don['’]?t|do not) know|idk"
)
# A list, a set, or a tuple of strings. Other words in round brackets are a name.
_LIST = re.compile(r"(?s)\[.*\]|\{.*\}|\((['\"].*)?\)")
# The end of &amp; separates nothing.
_SEPARATOR = re.compile(r"(?<!&amp);")


class Label(NamedTuple):
    """What a person wrote beside a text, which may be nothing. A task reads it, as a ``LabelCell``.

    Attributes:
        text: The text.
        written: The cell's content.
        place: The file, the row and the column, to start a message with.
        row: The row in this sheet.
        source_row: The text's row in the table that the sheet was drawn from, if the sheet says, and else ``row``.
    """

    text: Text
    written: str
    place: str
    row: int
    source_row: str

    def is_filled(self, classes: Collection[str]) -> bool:
        """Tell whether the cell is neither blank nor a placeholder such as ``?``. A known class is no placeholder."""
        return not _is_placeholder(self.written, classes)

    def names(self, classes: Sequence[str]) -> list[str]:
        """Return the names in the cell: one, several joined by ``;``, or a list as JSON or Python writes it."""
        if _is_class(self.written, classes):
            return [self.written]
        names = self._listed_names() if _LIST.fullmatch(self.written) else _SEPARATOR.split(self.written)
        return [name.strip() for name in names if not _is_placeholder(name, classes)]

    def counts_of(self, names: Sequence[str], classes: Sequence[str]) -> Floats:
        return np.isin(classes, [class_named(name, classes, self.place) for name in names]).astype(float)

    def rating(self, highest: float) -> tuple[float, float] | None:
        number = without_scale(self.written, highest)
        return comparable(number) if is_number(number) else None

    def _listed_names(self) -> list[str]:
        try:
            names = yaml.load(f"[{self.written[1:-1]}]", yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            names = None
        is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
        # A name that repeats shows a list of a 0 or a 1 for each class.
        if not is_list or len(set(names)) < len(names):
            raise InputError(f"{self.place}: {self.written[:100]!r} is no list of classes. Join their names by ';'.")
        return names


def _is_placeholder(written: str, classes: Collection[str]) -> bool:
    return bool(_PLACEHOLDER.fullmatch(folded(written))) and not _is_class(written, classes)


def _is_class(written: str, classes: Collection[str]) -> bool:
    return written in classes or folded(written) in map(folded, classes)
