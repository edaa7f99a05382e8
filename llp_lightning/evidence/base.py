"""What a kind of evidence is: one option, and the constraints or signals that its value gives."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

import numpy as np

from llp_lightning._utils.class_paths import describe
from llp_lightning._utils.errors import option, require
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.table import names_in
from llp_lightning.io.texts import TextTable

#: The value that turns off a model that would run by default.
NO_MODEL = "none"


class Form(Enum):
    """What an option takes. Each value is what the reference calls that."""

    TABLE = "table"
    TABLES = "tables"
    NAME = "name"
    NAMES = "names"
    COLUMNS = "name or names"
    COLUMNS_OR_MATRIX = "names, or a matrix"
    MODEL = "name, folder or function"
    SWITCH = "switch"
    ENDS = "lowest, highest"
    COUNT = "number"


@dataclass(frozen=True)
class Option:
    """One input of a fit. Its flag, its Python arguments, its config key and its row in the reference follow from this.

    Attributes:
        name: Its name in Python.
        form: What it takes.
        meaning: A sentence or two for the help and the reference.
        page: The page of the manual that explains it.
    """

    name: str
    form: Form
    meaning: str
    page: str = ""

    @property
    def takes_tables(self) -> bool:
        return self.form in (Form.TABLE, Form.TABLES)

    def checked(self, value: Any) -> Any:
        """Return a value in its plain form, or None if it says nothing. A value of the wrong form is refused."""
        if self.form is Form.MODEL and (value is False or (isinstance(value, str) and value.lower() == NO_MODEL)):
            return NO_MODEL
        if value is None or (isinstance(value, bool | list | tuple) and not value):
            return None
        match self.form:
            case Form.COLUMNS_OR_MATRIX:
                return value if _is_matrix(value) else names_in(value) or None
            case Form.NAME:
                return str(value)
            case Form.NAMES | Form.COLUMNS:
                is_one_name = isinstance(value, str) and self.form is Form.NAMES
                require(not is_one_name, f"{option(self.name)} must be a list of names.")
                return names_in(value) or None
            case Form.SWITCH:
                return bool(value) or None
            case Form.MODEL:
                is_model = isinstance(value, str | os.PathLike) or callable(value)
                require(is_model, f"{option(self.name)} must be a model's name, its folder or a function.")
            case Form.COUNT:
                is_count = isinstance(value, Integral) and int(value) > 0
                require(is_count, f"{option(self.name)} must be a whole number above 0, not {value!r}.")
                return int(value)
            case Form.ENDS:
                return self._checked_ends(describe(value))
        if self.form is Form.TABLES and isinstance(value, list | tuple):
            return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
        return (os.fspath(value) or None) if isinstance(value, str | os.PathLike) else value

    def _checked_ends(self, value: Any) -> list[float]:
        ends = list(value) if isinstance(value, Sequence) else []
        are_numbers = len(ends) == 2 and all(isinstance(end, Real) and math.isfinite(end) for end in ends)
        require(
            are_numbers and ends[0] < ends[1],
            f"{option(self.name)} needs the lowest rating and then the highest, such as 1 and 5.",
        )
        return [float(end) for end in ends]

    @property
    def takes_names(self) -> bool:
        return self.form in (Form.NAMES, Form.COLUMNS, Form.COLUMNS_OR_MATRIX)

    def is_in_memory(self, value: Any) -> bool:
        """Tell whether a checked value is a table, a matrix or a function itself. That is never stored or logged."""
        if self.form is Form.COLUMNS_OR_MATRIX:
            return _is_matrix(value)
        items = value if self.form is Form.TABLES and isinstance(value, list) else [value]
        takes_objects = self.takes_tables or self.form is Form.MODEL
        return takes_objects and not all(isinstance(item, str | None) for item in items)


def _is_matrix(value: Any) -> bool:
    has_rows = isinstance(value, list | tuple) and any(np.ndim(item) for item in value[:1])
    # A single rule's numbers are taken for one too, and refused for their shape.
    return has_rows or len(getattr(value, "shape", ())) > 1 or getattr(getattr(value, "dtype", None), "kind", "") == "i"


class Evidence:
    """One kind of knowledge about the texts. A subclass declares its option, and writes the steps that it needs.

    All kinds take the first step before any takes the second, and so on. Each step returns the corpus with more in it.

    Args:
        inputs: The value of every option by its name, with None for those that were not given.
        texts: The table of texts.
    """

    option: ClassVar[Option]
    #: What this kind adds. It decides the usual recipe, and which tasks refuse the kind.
    #: ``names`` are the classes' own, and ``rest`` is a class for the texts that are in no other.
    gives: ClassVar[Literal["constraints", "votes", "likeness", "names", "rest"]]

    def __init__(self, inputs: Mapping[str, Any], texts: TextTable) -> None:
        self.inputs, self.texts = inputs, texts
        self.value = inputs[self.option.name]
        self.encoding = inputs["encoding"]

    @classmethod
    def is_used(cls, inputs: Mapping[str, Any]) -> bool:
        """Tell whether a fit with these inputs has this kind of evidence."""
        return inputs.get(cls.option.name) is not None

    def add_texts(self, corpus: Corpus) -> Corpus:
        """Add the texts that only this evidence has."""
        return corpus

    def add_classes(self, corpus: Corpus) -> Corpus:
        """Name the classes, if no kind before this one has."""
        return corpus

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        """Add constraints or signals, by the corpus's ``with_groups``, ``with_labels`` or ``with_signal``."""
        return corpus
