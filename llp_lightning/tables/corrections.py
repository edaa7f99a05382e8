"""A table that ``label`` wrote and a person corrected. Her edits are labels, and the model's own guesses are not."""

from itertools import groupby

import numpy as np

from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import InputError, option, require
from llp_lightning.tables.label_cells import Label
from llp_lightning.tables.numbers import comparable, is_number
from llp_lightning.tables.table import Table, folded
from llp_lightning.tasks.task import Task

PREDICTED = "predicted_label"
CONFIDENCE = "confidence"
#: The header of a class's probabilities is this and its name.
PROBABILITY_OF = "p_"
# A workbook has each probability to four decimals, and so is off by half of this at most.
_ROUNDING = 1e-4


def edits_in(table: Table, predictions: list[Label], rows: list[int], task: Task) -> list[Label]:
    """Return those of the ``predictions`` that a person has changed. They stand in these ``rows`` of the table."""
    columns = _probability_columns(table)
    classes = [column.removeprefix(PROBABILITY_OF) for column in columns]
    probabilities = np.column_stack([_numbers(table, column, rows) for column in columns])
    # A row without probabilities was added by hand.
    is_added = np.isnan(probabilities).all(1)
    if (abs(probabilities[~is_added].sum(1) - 1) < 0.02).all():
        edits = _other_than_likeliest(predictions, probabilities, classes)
    else:
        edits = _other_tags(table, predictions, probabilities, classes, rows)
    for header, expected in task.extra_columns(probabilities).items():
        if column := table.find(header):
            edits |= _other_numbers(table, column, predictions, expected, rows)
    return [edits[place] for place in sorted(edits)]


def _probability_columns(table: Table) -> list[str]:
    """Return the last run of such headers, as the table may have had a ``p_value`` of its own."""
    runs = groupby(table.header, lambda header: header.startswith(PROBABILITY_OF))
    found = [list(headers) for are_probabilities, headers in runs if are_probabilities]
    require(found and len(found[-1]) > 1, _cannot_tell(table, "has no probabilities"))
    return found[-1]


def _cannot_tell(table: Table, fault: str) -> str:
    return (
        f"{table.name} {fault}, so your edits in {PREDICTED!r} cannot be told from the model's guesses. Keep all the "
        f"columns that label wrote, or pass {option('labels')} a table of only `text` and `label`."
    )


def _numbers(table: Table, column: str, rows: list[int]) -> Floats:
    """Return a column's numbers, with NaN for any other cell. None of them has thousands, so a comma is decimal."""

    def number(cell: str) -> float:
        try:
            return float(cell.replace(",", ".").rstrip("% ")) / (100 if "%" in cell else 1)
        except ValueError:
            return np.nan

    return np.array(list(map(number, table.at(rows).strings(column))))


def _are_named(label: Label, classes: list[str]) -> list[bool]:
    names = list(map(_as_compared, label.names(classes)))
    return [_as_compared(name) in names for name in classes]


def _as_compared(name: str) -> object:
    # A spreadsheet saves the class 01 as 1.
    return comparable(name) if is_number(name) else folded(name)


def _other_than_likeliest(predictions: list[Label], probabilities: Floats, classes: list[str]) -> dict[int, Label]:
    """Return the edits by their places. Where rounding has made a tie, either class may be the model's."""
    edits = {}
    for place, (label, own) in enumerate(zip(predictions, probabilities, strict=True)):
        likeliest = [classes[number] for number in np.flatnonzero(own == own.max())]
        is_untouched = any(_are_named(label, likeliest)) and len(label.names(classes)) == 1
        if label.written and not is_untouched:
            edits[place] = label
    return edits


def _other_tags(
    table: Table, predictions: list[Label], probabilities: Floats, classes: list[str], rows: list[int]
) -> dict[int, Label]:
    """Return the edits where a text may have several classes.

    The table does not say from which probability a text got a class. But its confidence is the chance of just the
    classes that it got, and other classes have another chance.
    """
    if not (column := table.find(CONFIDENCE)):
        raise InputError(_cannot_tell(table, f"lacks {CONFIDENCE!r}, or some of its probabilities"))
    confidences = _numbers(table, column, rows)
    named = np.array([_are_named(label, classes) for label in predictions])
    chances = np.where(named, probabilities, 1 - probabilities).prod(1)
    has_new_name = named.sum(1) < [len(label.names(classes)) for label in predictions]
    is_untouched = (abs(chances - confidences) <= _ROUNDING * (len(classes) + 1) / 2) & ~has_new_name
    is_blank = np.array([not label.written for label in predictions])
    are_most_untouched = is_untouched.sum() >= max(1, (~is_untouched & ~is_blank).sum())
    require(are_most_untouched, _cannot_tell(table, "has probabilities that fit few of its labels"))
    # A blank that is less sure than every label may be the work of min_confidence. Any other was cleared by hand.
    is_edited = ~is_untouched & (~is_blank | (confidences > confidences[is_untouched & ~is_blank].min(initial=1)))
    return {
        place: predictions[place]._replace(written=predictions[place].written or "none")
        for place in np.flatnonzero(is_edited).tolist()
    }


def _other_numbers(
    table: Table, column: str, predictions: list[Label], expected: Floats, rows: list[int]
) -> dict[int, Label]:
    """Return the edits in a column of numbers that follow from the probabilities, such as ratings."""
    rounding = 0.001 + 5 * _ROUNDING * np.nanmax(abs(expected), initial=0)
    written = table.at(rows).strings(column)
    return {
        place: predictions[place]._replace(written=written[place], place=table.where(rows[place], column))
        for place in np.flatnonzero(~(abs(_numbers(table, column, rows) - expected) <= rounding)).tolist()
        if written[place].strip()
    }
