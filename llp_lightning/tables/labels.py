"""Texts with a person's labels: a table of ``text`` and ``label``, or a filled audit sheet."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import xxhash

from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.common.texts import Text, cell_text, parts_of
from llp_lightning.tables.formats.formula_guard import remove_formula_guard
from llp_lightning.tables.formats.reading import read_table
from llp_lightning.tables.label_cells import Label
from llp_lightning.tables.table import Table, TableSource
from llp_lightning.tables.texts import texts_in
from llp_lightning.tables.wording import names_classes

#: The column of an audit sheet that has a text's row in its own table.
ROW = "row"
#: The column that says how the texts were drawn, if not at random.
DRAWN = "drawn"
#: The column that a person fills in.
LABEL = "your_label"
# A sheet holds only the start of a very long text.
_CHARACTERS_COMPARED = 10_000


@dataclass(frozen=True)
class LabelSheet:
    """A row for each text of ``table``, with what stands in its ``column``."""

    table: Table
    column: str
    rows: list[Label]


def read_labels(source: TableSource, columns: Sequence[str], encoding: str | None) -> LabelSheet:
    """Read a table of labelled texts. ``columns`` are the headers that the texts may stand under."""
    table = read_table(source, "labels", ["text", "label", LABEL, *columns], encoding)
    return labels_in(table, columns)


def labels_in(table: Table, columns: Sequence[str]) -> LabelSheet:
    likely = [h for h in table.header if names_classes(h) and not h.lower().startswith("predicted")]
    column = table.find(LABEL) or table.find("label") or (likely[0] if len(likely) == 1 else None)
    if column is None:
        raise InputError(f"{table.name} has the columns {listed(table.header)}. Head its labels 'label'.")
    read = texts_in(table, *(table.find(name) for name in columns))
    require(column not in read.columns, f"{table.name} has labels and no texts. Add those, in a column 'text'.")
    # A frame holds a list of classes as an array.
    written = [cell_text(cell.tolist() if hasattr(cell, "tolist") else cell).strip() for cell in table.column(column)]
    sources = table.strings(ROW) if ROW in table.header else list(map(str, table.row_numbers))
    rows = [
        Label(text, written[row], table.where(row, column), table.row_numbers[row], sources[row])
        for row, text in enumerate(read.texts)
        if not read.empty[row]
    ]
    require(
        any(row.written for row in rows),
        f"{table.name}: column {column!r} is empty. Fill in each text's class, and save the file.",
    )
    return LabelSheet(table, column, rows)


def digest_of(text: Text) -> str:
    """Return a hash of a text, which stays the same when the text goes through a spreadsheet.

    >>> digest_of("'=A  b") == digest_of("=A\\r\\nb ") != digest_of("=a b")
    True
    """
    plain = "\0".join(
        " ".join(remove_formula_guard(part)[: 2 * _CHARACTERS_COMPARED].split())[:_CHARACTERS_COMPARED]
        for part in parts_of(text)
    )
    return xxhash.xxh3_64_hexdigest(unicodedata.normalize("NFC", plain).encode(errors="backslashreplace"))
