"""A table without a key, which has the shares of all the texts. It is read as one group's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from llp_lightning._utils.texts import cell_text
from llp_lightning.io.formats.grid import filled
from llp_lightning.io.numbers import is_number, states_nothing
from llp_lightning.io.table import Table, TableStream, is_saved_index
from llp_lightning.io.texts import TextTable
from llp_lightning.io.wording import names_a_total, names_classes, names_notes

ALL_TEXTS = "all texts"


def as_one_group(table: Table, texts: TextTable) -> tuple[Table, TextTable] | None:
    """Give both tables a key that puts all the texts into one group.

    Returns:
        None, unless the table is one row of numbers or has a row for each class.
    """
    # Notes that are numbers may be a class. The layouts decide that, as for any table.
    columns = zip(table.header, *table.rows, strict=False)
    kept = [(name, *cells) for name, *cells in columns if not names_notes(name) or all(map(is_number, cells))]
    if not kept:
        return None
    header, *rows = map(list, zip(*kept, strict=True))
    if len(rows) > 1 and len(header) == 2 and (names_classes(header[0]) or is_saved_index(header[0])):
        header = [cell_text(row[0]).strip() for row in rows]
        rows = [[row[1] for row in rows]]
    elif (
        len(rows) > 1 or filled(table.rows[0][len(table.header) :]) or any(map(texts.table.find, filter(None, header)))
    ):
        return None
    if not all(is_number(cell) or states_nothing(cell) or names_a_total(cell_text(cell)) for cell in rows[0]):
        return None
    return (
        replace(table, header=[ALL_TEXTS, *header], rows=[[ALL_TEXTS, *rows[0]]], row_numbers=table.row_numbers[:1]),
        _with_one_key(texts),
    )


def _with_one_key(texts: TextTable) -> TextTable:
    """Return only the texts' own columns, after a key that all of them share."""
    table = texts.table
    header = [ALL_TEXTS, *texts.columns]
    places = list(map(table.header.index, texts.columns))

    def keyed(row: Sequence[Any]) -> list[Any]:
        return [ALL_TEXTS, *(row[place] for place in places)]

    def open_keyed(open_whole: Callable[[], TableStream]) -> TableStream:
        stream = open_whole()
        return replace(stream, header=header, rows=((number, keyed(row)) for number, row in stream.rows))

    open_whole = table.open_whole and partial(open_keyed, table.open_whole)
    rows: list[Sequence[Any]] = list(map(keyed, table.rows))
    return TextTable(replace(table, header=header, rows=rows, open_whole=open_whole), texts.columns)
