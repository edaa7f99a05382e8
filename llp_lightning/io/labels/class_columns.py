"""Labels that stand in a column for each class: 0 and 1, TRUE and FALSE, or a tick and a blank."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from llp_lightning._utils.errors import InputError, option
from llp_lightning.io.table import Table, folded, is_saved_index
from llp_lightning.io.wording import names_classes

_TICKS = (
    "true",
    "t",
    "yes",
    "y",
    "x",
    "wahr",
    "vrai",
    "verdadero",
    "waar",
    "ja",
    "oui",
    "sí",
    "✓",
    "✔",
    "✔️",
    "☑",
    "✅",
)
_CROSSES = ("false", "f", "no", "n", "falsch", "faux", "falso", "onwaar", "nein", "nee", "non", "☐")


def class_columns(table: Table, texts: Collection[str], classes: Sequence[str]) -> dict[str, str]:
    """Return the class of each column that holds mostly such marks, or only of those that are among the ``classes``."""

    def holds_marks(header: str) -> bool:
        marks = [_is_ticked(cell) for cell in table.strings(header) if cell.strip()]
        return marks.count(None) < len(marks) / 2

    found = [
        header for header in table.header if not (header in texts or is_saved_index(header)) and holds_marks(header)
    ]
    # pandas' get_dummies puts the old column's name before each class.
    starts = {header.partition("_")[0] for header in found}
    are_dummies = len(starts) == 1 and names_classes(min(starts)) and all("_" in header for header in found)
    names = {header: header.partition("_")[2] if are_dummies else header for header in found}
    return {header: name for header, name in names.items() if not classes or folded(name) in map(folded, classes)}


def ticked_classes(table: Table, columns: Mapping[str, str], allows_none: bool) -> list[str]:
    """Return each row's classes as a list in JSON, as one cell might hold them, or "" for a row without a label.

    A row without a tick has no class, if that can be. But it has no label if it is blank where others have a 0, or
    if it stands below the last row that has any mark.
    """
    rows = list(zip(*(_marks(table, column) for column in columns), strict=True))
    names = [[name for name, mark in zip(columns.values(), row, strict=True) if mark] for row in rows]
    allows_none = allows_none or any(len(ticked) > 1 for ticked in names)
    are_read = [set(row) != {None} for row in rows]
    if not any(False in row for row in rows):
        last = max(place for place, is_read in enumerate(are_read) if is_read)
        are_read = [place <= last for place in range(len(rows))]
    return [
        json.dumps(ticked, ensure_ascii=False) if ticked or (is_read and allows_none) else ""
        for ticked, is_read in zip(names, are_read, strict=True)
    ]


def _marks(table: Table, column: str) -> list[bool | None]:
    """Tell for each row whether it is ticked. A blank cell gives None."""
    cells = table.strings(column)
    for row, cell in enumerate(cells):
        if cell.strip() and _is_ticked(cell) is None:
            raise InputError(
                f"{table.where(row, column)}: cannot read {cell!r}. Write 1 if the text has that class, and 0 if not. "
                f"If the column is no class, delete it, or name the classes with {option('classes')}."
            )
    return list(map(_is_ticked, cells))


def _is_ticked(cell: str) -> bool | None:
    """Return None for a cell that holds no mark."""
    with suppress(ValueError):
        return {1.0: True, 0.0: False}.get(float(cell.replace(",", ".")))
    return True if folded(cell) in _TICKS else False if folded(cell) in _CROSSES else None
