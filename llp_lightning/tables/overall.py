"""A table without a key, which has the shares of all the texts. It is read as one group's."""

from dataclasses import replace

from llp_lightning.common.texts import cell_text
from llp_lightning.tables import wording
from llp_lightning.tables.formats.grid import filled
from llp_lightning.tables.numbers import is_number, states_nothing
from llp_lightning.tables.table import Table, is_saved_index
from llp_lightning.tables.texts import TextTable
from llp_lightning.tables.wording import says

ALL_TEXTS = "all texts"


def as_one_group(table: Table, texts: TextTable) -> tuple[Table, TextTable] | None:
    """Both with a key that joins them, if the table is one row of numbers, or has a row for each class."""
    # Notes that are numbers may be a class. The layouts decide that, as for any table.
    places = [
        place
        for place, name in enumerate(table.header)
        if not says(wording.NOTES, name) or all(is_number(row[place]) for row in table.rows)
    ]
    header, rows = [table.header[place] for place in places], [[row[place] for place in places] for row in table.rows]
    if len(rows) > 1 and len(header) == 2 and (says(wording.CLASS_LIKE, header[0]) or is_saved_index(header[0])):
        header, rows = [cell_text(row[0]).strip() for row in rows], [[row[1] for row in rows]]
    elif (
        len(rows) > 1 or filled(table.rows[0][len(table.header) :]) or any(map(texts.table.find, filter(None, header)))
    ):
        return None
    if not all(is_number(cell) or states_nothing(cell) or says(wording.TOTAL_ROW, cell_text(cell)) for cell in rows[0]):
        return None
    own = texts.table.header.index
    keyed = [[ALL_TEXTS, *(row[own(column)] for column in texts.columns)] for row in texts.table.rows]
    return (
        replace(table, header=[ALL_TEXTS, *header], rows=[[ALL_TEXTS, *rows[0]]], row_numbers=table.row_numbers[:1]),
        TextTable(replace(texts.table, header=[ALL_TEXTS, *texts.columns], rows=list(keyed)), texts.columns),
    )
