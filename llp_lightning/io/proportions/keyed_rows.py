"""Proportions for the rows of a matrix, which have keys and no table."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llp_lightning._utils.errors import require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.formats.objects import is_nested, is_table
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.texts import TextTable

_ROW = "row of X"


def read_keyed_rows(keys: Any, proportions: Any, count: int) -> tuple[Groups, NDArray[Any]]:
    """Read the groups of a matrix that has ``count`` rows and a key for each.

    Returns:
        The groups, and the classes in the types that the caller gave them, such as integers.
    """
    require(keys is not None and not isinstance(keys, str), "groups needs a key for each row of X.")
    if not is_table(keys):
        name = getattr(keys, "name", None)
        keys = np.asarray(keys) if hasattr(keys, "numpy") else keys
        parts = [tuple(key) if isinstance(key, tuple | list | np.ndarray) else (key,) for key in keys]
        keys = [{(f"group {n + 1}" if n else name or "group"): part for n, part in enumerate(key)} for key in parts]
    table = read_table(keys, "groups")
    require(len(table) == count, f"X has {count:,} rows, and groups has {len(table):,} keys. Give each row one.")
    # A row's number stands in for its text.
    rows: list[Any] = [[*key, str(number)] for number, key in enumerate(table.rows)]
    table = replace(table, name="X", header=[*table.header, _ROW], rows=rows)
    groups = read_proportions(proportions, TextTable(table, (_ROW,)), table.header[:-1])
    if is_nested(proportions):
        given = [name for numbers in proportions.values() for name in numbers]
    else:
        given = list(proportions if isinstance(proportions, Mapping) else getattr(proportions, "columns", ()))
    if not (isinstance(proportions, str | os.PathLike) or set(groups.classes) <= set(map(cell_text, given))):
        # A long table has its classes in a column.
        long = read_table(proportions, "proportions")
        given = next((long.column(h) for h in long.header if set(long.strings(h)) == set(groups.classes)), given)
    originals = {cell_text(name).strip(): name for name in given}
    classes = [originals.get(name, name) for name in groups.classes]
    return groups, np.array(classes if len(set(map(type, classes))) == 1 else groups.classes)
