"""Texts with a person's labels: a table of ``text`` and ``label``, or a filled audit sheet."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import xxhash

from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.common.texts import Text, parts_of
from llp_lightning.tables import wording
from llp_lightning.tables.formats.reading import read_table
from llp_lightning.tables.formats.writing import unguarded
from llp_lightning.tables.table import Table, TableSource
from llp_lightning.tables.texts import texts_in
from llp_lightning.tables.wording import says

#: The columns of an audit sheet: a text's row in its own table, how it was drawn if not at random, and its label.
ROW, DRAWN, LABEL = "row", "drawn", "your_label"
# A sheet holds only the start of a very long text.
_CHARACTERS_COMPARED = 10_000


@dataclass(frozen=True)
class LabelSheet:
    """The rows of ``table`` that have both a text and a label, with the label's ``column`` and the rows ``skipped``."""

    table: Table
    column: str
    texts: list[Text]
    labels: list[str]
    skipped: int

    def where(self, place: int) -> str:
        return self.table.where(place, self.column)

    @property
    def source_rows(self) -> list[str]:
        """Each text's row in the table that it was drawn from, if the sheet says, and else its own."""
        return self.table.strings(own) if (own := self.table.find(ROW)) else list(map(str, self.table.row_numbers))


def read_labels(source: TableSource, columns: Sequence[str], encoding: str | None) -> LabelSheet:
    """``columns`` are those that the texts may stand under."""
    table = read_table(source, "labels", ["text", "label", LABEL, *columns], encoding)
    return labels_in(table, columns, "Fill in each text's class, and save the file.")


def labels_in(table: Table, columns: Sequence[str], advice: str) -> LabelSheet:
    """``advice`` says how to fill in an empty sheet."""
    likely = [h for h in table.header if says(wording.CLASS_LIKE, h) and not h.lower().startswith("predicted")]
    column = table.find(LABEL) or table.find("label") or (likely[0] if len(likely) == 1 else None)
    if column is None:
        raise InputError(f"{table.name} has the columns {listed(table.header)}. Head its labels 'label'.")
    read = texts_in(table, *(table.find(name) for name in columns))
    require(column not in read.columns, f"{table.name} has labels and no texts. Add those, in a column 'text'.")
    written = [unguarded(cell).strip() for cell in table.strings(column)]
    rows = [row for row, cell in enumerate(written) if cell and not read.empty[row]]
    require(rows, f"{table.name}: column {column!r} is empty. {advice}")
    parts = (tuple(map(unguarded, parts_of(read.texts[row]))) for row in rows)
    texts: list[Text] = [own[0] if len(own) == 1 else (own[0], own[1]) for own in parts]
    return LabelSheet(table.at(rows), column, texts, [written[row] for row in rows], rows[-1] + 1 - len(rows))


def digest_of(text: Text) -> str:
    """The same for a text that went through a spreadsheet.

    >>> digest_of("'=A  b") == digest_of("=A\\r\\nb ") != digest_of("=a b")
    True
    """
    plain = "\0".join(
        " ".join(unguarded(part)[: 2 * _CHARACTERS_COMPARED].split())[:_CHARACTERS_COMPARED] for part in parts_of(text)
    )
    return xxhash.xxh3_64_hexdigest(unicodedata.normalize("NFC", plain).encode(errors="backslashreplace"))
