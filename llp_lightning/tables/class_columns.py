"""Labels that stand in a column for each class: 0 and 1, TRUE and FALSE, or a tick and a blank."""

import json
from collections.abc import Collection, Sequence

from llp_lightning.tables.table import Table, folded, is_saved_index

_TICKS = frozenset({"1", "1.0", "true", "yes", "y", "x", "✓", "✔", "✔️", "☑", "✅"})
_CROSSES = frozenset({"0", "0.0", "false", "no", "n", "☐"})


def class_columns(table: Table, texts: Collection[str], classes: Sequence[str]) -> list[str]:
    """Return the columns that hold only such marks, or those of them that are among the ``classes``."""
    marks = {
        header: set(map(folded, set(table.strings(header)))) - {""}
        for header in table.header
        if header not in texts and not is_saved_index(header)
    }
    found = [header for header, cells in marks.items() if cells and cells <= _TICKS | _CROSSES]
    return [header for header in found if folded(header) in map(folded, classes)] if classes else found


def ticked_classes(table: Table, columns: Sequence[str], allows_none: bool) -> list[str]:
    """Return each row's classes as a list in JSON, as one cell might hold them, or "" for a row without a label.

    A row without a tick has no class, if that can be. But it has no label if it is blank where others have a 0, or
    if it stands below the last row that has any mark.
    """
    rows = [list(map(folded, cells)) for cells in zip(*map(table.strings, columns), strict=True)]
    names = [[column for column, cell in zip(columns, row, strict=True) if cell in _TICKS] for row in rows]
    allows_none = allows_none or any(len(own) > 1 for own in names)
    has_crosses = any(cell in _CROSSES for row in rows for cell in row)
    last = max(place for place, row in enumerate(rows) if any(row))
    are_read = [any(row) if has_crosses else place <= last for place, row in enumerate(rows)]
    return [
        json.dumps(own, ensure_ascii=False) if own or (is_read and allows_none) else ""
        for own, is_read in zip(names, are_read, strict=True)
    ]
