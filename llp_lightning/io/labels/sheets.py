"""Texts with a person's labels: a table of ``text`` and ``label``, a filled audit sheet, or corrected predictions."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from llp_lightning._utils.errors import InputError, counted, listed, option, require
from llp_lightning._utils.texts import Text, cell_text, parts_of
from llp_lightning.io.formats.cells import remove_formula_guard
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.labels.cells import Label
from llp_lightning.io.labels.class_columns import class_columns, ticked_classes
from llp_lightning.io.labels.corrections import (
    CONFIDENCE,
    LABEL,
    PREDICTED,
    edits_in,
    heads_probabilities,
    probability_classes,
)
from llp_lightning.io.table import Table, TableSource, folded
from llp_lightning.io.texts import TextTable, texts_in
from llp_lightning.io.wording import names_classes, names_corrections, names_tags
from llp_lightning.supervision.tasks.task import Task

#: The column of an audit sheet that has a text's row in its own table.
ROW = "row"
#: The column that says how the texts were drawn, if not at random.
DRAWN = "drawn"
# A sheet holds only the start of a very long text.
_CHARACTERS_COMPARED = 10_000


@dataclass(frozen=True)
class LabelSheet:
    """A row for each text of ``table``, with what stands in its ``column``, or in its columns of ``classes``."""

    table: Table
    column: str
    rows: list[Label]
    classes: Sequence[str] = ()


def read_labels(
    source: TableSource, columns: Sequence[str], encoding: str | None, task: Task, classes: Sequence[str]
) -> LabelSheet:
    """Read a table of labelled texts, which may stand under these ``columns``. The user may have named ``classes``."""
    table = read_table(source, "labels", ["text", "label", LABEL, PREDICTED, *columns], encoding)
    predicted = _predicted_column(table)
    if not predicted and (ticked := _ticked_in(table, columns, task, classes)):
        return ticked
    has_label_column = _label_column(table) not in (None, predicted)
    # Without its probabilities, a table of predictions can only have labels in a column of their own.
    if not predicted or (has_label_column and not any(map(heads_probabilities, table.header))):
        return labels_in(table, columns)
    by_place = _cells_of(table, predicted, columns)
    rows_with_texts = table.at(by_place)
    predictions = list(by_place.values())
    edits = edits_in(rows_with_texts, predictions, task)
    _check_no_unread_labels(rows_with_texts, predicted, predictions, task, has_others=bool(edits or has_label_column))
    if not edits and has_label_column:
        return labels_in(table, columns)
    answers = next(iter(task.extra_columns(np.zeros((0, 2)))), predicted)
    require(
        edits,
        f"{table.name} holds only the model's own guesses, which teach it nothing. Change the wrong ones in "
        f"{answers!r}, or add a column {LABEL!r} for your own labels, and save the file.",
    )
    typed_column = table.find(LABEL)
    typed = list(_cells_of(table, typed_column, columns).values()) if typed_column else []
    # A placeholder such as ? gives way to an edit.
    in_order = [
        *(label for label in typed if label.written),
        *edits,
        *(label for label in typed if label.is_filled(())),
    ]
    by_row = {label.row: label for label in in_order}
    if has_label_column and not typed_column:
        table.warnings.append(
            f"{table.name}: only your edits are read. For its column 'label' too, head that {LABEL!r}."
        )
    note = f"{counted(len(predictions) - len(by_row), 'row')} left out as the model's own guesses"
    return LabelSheet(replace(table, notes=[*table.notes, note]), answers, [by_row[row] for row in sorted(by_row)])


def _ticked_in(table: Table, columns: Sequence[str], task: Task, classes: Sequence[str]) -> LabelSheet | None:
    """Read labels that have a column for each class, unless the table has one column of them."""
    if table.find(LABEL) or table.find("label"):
        return None
    read = texts_in(table, *map(table.find, columns))
    found = class_columns(table, read.columns, classes)
    if len(found) < 2:
        return None
    rivals = [h for h in table.header if h not in found and (names_classes(h) or names_tags(h))]
    if rivals and not classes:
        # Where a text has one class, such columns beside a column of classes are most often flags, such as 'verified'.
        if task.picks_one_class and _label_column(table) in rivals:
            return None
        raise InputError(
            f"{table.name} could have its labels in the column {rivals[0]!r}, or in the columns {listed(found)}. "
            f"Head that one 'label', or name the classes with {option('classes')}."
        )
    written = ticked_classes(table, found, allows_none=not task.picks_one_class)
    first, *_, last = found
    column = f"{first} … {last}"
    rows = list(_labels_of(read, column, written).values())
    return LabelSheet(
        replace(table, notes=[*table.notes, "a column for each class"]), column, rows, list(found.values())
    )


def _check_no_unread_labels(table: Table, predicted: str, guesses: list[Label], task: Task, has_others: bool) -> None:
    """Refuse a column of labels that a person has added to a model's guesses, under a header that we do not know.

    It is not simply read, as true labels that came with the texts must not reach training unasked. If the table
    ``has_others``, a column is taken for those when it stands before the guesses and is mostly filled.
    """
    classes = probability_classes(table)
    names = (LABEL, "label", CONFIDENCE, "because", "theme", "unlike", predicted, *task.extra_columns(np.zeros((0, 2))))
    known_headers = set(map(table.find, names))
    for place, header in enumerate(table.header):
        if header in known_headers or heads_probabilities(header):
            continue
        written = zip(guesses, map(str.strip, table.strings(header)), strict=True)
        cells = [label for guess, cell in written if (label := guess._replace(written=cell)).is_filled(classes)]
        is_added = place > table.header.index(predicted) or names_corrections(header) or len(cells) < len(guesses) / 2
        # Each wording counts once, as most rows may only say "ok".
        kinds = list({folded(cell.written): cell for cell in cells}.values())[:100]
        has_labels = any(
            sample and 2 * sum(_is_label(cell, classes, task) for cell in sample) >= len(sample)
            for sample in (kinds, cells[:100])
        )
        if has_labels and (is_added or not has_others):
            raise InputError(
                f"{table.name} has labels in its column {header or place + 1!r}. If those are yours, head it "
                f"{LABEL!r}. If not, delete it."
            )


def _is_label(cell: Label, classes: Sequence[str], task: Task) -> bool:
    try:
        task.read_label(cell, classes)
    except InputError:
        return False
    return True


def _predicted_column(table: Table) -> str | None:
    """Find the column that holds a model's guesses, also where it has been renamed."""
    for before, header, after in zip(table.header, table.header[1:], table.header[2:], strict=False):
        if (
            folded(header) == CONFIDENCE
            and heads_probabilities(after)
            and before == _label_column(table) != table.find(LABEL)
        ):
            return table.find(PREDICTED) or before
    return table.find(PREDICTED)


def labels_in(table: Table, columns: Sequence[str]) -> LabelSheet:
    """Read the labels that stand in a column of their own."""
    column = _label_column(table)
    if column is None:
        raise InputError(f"{table.name} has the columns {listed(table.header)}. Head its labels 'label'.")
    rows = list(_cells_of(table, column, columns).values())
    require(
        any(row.written for row in rows),
        f"{table.name}: column {column!r} is empty. Fill in each text's class, and save the file.",
    )
    return LabelSheet(table, column, rows)


def _label_column(table: Table) -> str | None:
    # Beside predictions, a column such as 'category' came with the texts, and is not what the person has written.
    likely = [] if table.find(PREDICTED) else [header for header in table.header if names_classes(header)]
    likely = [header for header in likely if not header.lower().startswith("predicted")]
    return table.find(LABEL) or table.find("label") or (likely[0] if len(likely) == 1 else None)


def _cells_of(table: Table, column: str, columns: Sequence[str]) -> dict[int, Label]:
    """Return what stands in a column beside each text that is not empty, by the place of its row."""
    read = texts_in(table, *map(table.find, columns))
    require(column not in read.columns, f"{table.name} has labels and no texts. Add those, in a column 'text'.")
    # A frame holds a list of classes as an array.
    written = [cell_text(cell.tolist() if hasattr(cell, "tolist") else cell).strip() for cell in table.column(column)]
    return _labels_of(read, column, written)


def _labels_of(read: TextTable, column: str, written: list[str]) -> dict[int, Label]:
    table = read.table
    for fault in read.lost_letters(row for row, cell in enumerate(written) if cell):
        raise InputError(fault)
    sources = table.strings(ROW) if ROW in table.header else list(map(str, table.row_numbers))
    return {
        row: Label(text, written[row], table.where(row, column), table.row_numbers[row], sources[row])
        for row, text in enumerate(read.texts)
        if not read.empty[row]
    }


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
