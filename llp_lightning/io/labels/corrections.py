"""A table that ``label`` wrote and a person corrected. Her edits are labels, and the model's own guesses are not."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.errors import InputError, option, require
from llp_lightning.io.labels.cells import Label
from llp_lightning.io.numbers import comparable, is_number
from llp_lightning.io.table import Table, folded
from llp_lightning.supervision.tasks.task import Task

#: The column that a person fills in.
LABEL = "your_label"
PREDICTED = "predicted_label"
CONFIDENCE = "confidence"
#: The header of a class's probabilities is this and its name.
PROBABILITY_OF = "p_"
# A class that a text has is more likely than the first of these, and one that it lacks is less likely than the second.
_IN_DOUBT = (0.04, 0.81)
_MOST_IN_DOUBT = 14
_MOST_DECIMALS = 8
# From so many edits on, it is no accident if nearly all of them only move the model's own answers to other rows.
_FEWEST_MOVED, _NEARLY_ALL = 10, 0.9
# Cohen's kappa between a column and the model's answers is below the first if it is shuffled, and the second if sorted.
_SHUFFLED, _SORTED = 0.15, 0.6


def edits_in(table: Table, predictions: list[Label], task: Task) -> list[Label]:
    """Return those of the ``predictions`` that a person has changed. The table has a row for each."""
    classes = probability_classes(table)
    probabilities = np.column_stack([_numbers(table, column) for column in _probability_columns(table)])
    # A row without probabilities was added by hand.
    is_added = np.asarray(np.isnan(probabilities).all(1))
    slack = min(0.1, 0.02 + len(classes) * min(0.005, _rounding(probabilities)))
    if is_one_choice := bool((abs(probabilities[~is_added].sum(1) - 1) < slack).all()):
        edits = _other_than_likeliest(predictions, probabilities, classes)
    else:
        edits = _other_tags(table, predictions, probabilities, classes)
    written = {place: frozenset(np.flatnonzero(_are_named(label, classes))) for place, label in enumerate(predictions)}
    own = written | {place: _own_answer(probabilities[place], is_one_choice) for place in edits if not is_added[place]}
    _check_still_in_their_rows(table, PREDICTED, list(written.values()), list(own.values()))
    for header, expected in task.extra_columns(probabilities).items():
        if column := table.find(header):
            moved = abs(task.extra_columns(probabilities + _rounding(probabilities))[header] - expected)
            changed = _other_numbers(table, column, predictions, expected, moved + 0.002)
            numbers = np.nan_to_num(_numbers(table, column))
            of_model = np.where(np.isin(range(len(numbers)), list(changed)), np.nan_to_num(expected), numbers)
            _check_still_in_their_rows(table, column, numbers.round(1).tolist(), of_model.round(1).tolist())
            edits |= changed
    return [edits[place] for place in sorted(edits)]


def _own_answer(probabilities: Floats, is_one_choice: bool) -> frozenset[int]:
    return frozenset([int(probabilities.argmax())] if is_one_choice else np.flatnonzero(probabilities > 0.5).tolist())


def _check_still_in_their_rows(table: Table, column: str, written: Sequence[Hashable], own: Sequence[Hashable]) -> None:
    """Refuse a column that was sorted or shifted by itself. It has the model's ``own`` answers, in other rows."""
    moved = [(new, old) for new, old in zip(written, own, strict=True) if new != old]
    arrived, left = (Counter(pair[side] for pair in moved) for side in (0, 1))
    if len(moved) < _FEWEST_MOVED or (arrived & left).total() < _NEARLY_ALL * len(moved):
        return
    kinds = Counter(written)
    by_chance = len(written) - sum(count**2 for count in kinds.values()) / len(written)
    runs, own_runs = (sum(1 for _ in groupby(answers)) for answers in (written, own))
    is_sorted = runs <= 3 * len(kinds) < own_runs or runs < own_runs / 10
    kappa = 1 - len(moved) / by_chance
    require(
        abs(kappa) > (_SORTED if is_sorted else _SHUFFLED) or (len(moved) == len(written) and not is_sorted),
        f"{table.name}: column {column!r} seems to have been sorted or moved by itself, as {len(moved):,} of its cells "
        f"hold the model's answers for other rows. Label the texts again, and sort whole rows. If these are your own "
        f"labels, put them into a column {LABEL!r}, and delete the model's columns.",
    )


def heads_probabilities(header: str) -> bool:
    return header.lower().replace(" ", "_").startswith(PROBABILITY_OF)


def probability_classes(table: Table) -> list[str]:
    return [column[len(PROBABILITY_OF) :] for column in _probability_columns(table)]


def _probability_columns(table: Table) -> list[str]:
    """Return the last run of such headers, as the table may have had a ``p_value`` of its own."""
    runs = groupby([header for header in table.header if header != table.find(LABEL)], heads_probabilities)
    found = [list(headers) for are_probabilities, headers in runs if are_probabilities]
    require(found and len(found[-1]) > 1, _cannot_tell(table, "has no probabilities"))
    return found[-1]


def _cannot_tell(table: Table, fault: str) -> str:
    return (
        f"{table.name} {fault}, so your edits in {PREDICTED!r} cannot be told from the model's guesses. Keep all the "
        f"columns as label wrote them, or pass {option('labels')} a table of only `text` and `label`."
    )


def _numbers(table: Table, column: str) -> Floats:
    """Return a column's numbers, with NaN for any other cell. None of them has thousands, so a comma is decimal."""

    def number(cell: str) -> float:
        try:
            return float(cell.replace(",", ".").rstrip("% ")) / (100 if "%" in cell else 1)
        except ValueError:
            return np.nan

    return np.array(list(map(number, table.strings(column))))


def _rounding(numbers: Floats) -> float:
    """Return how far rounding may have moved these numbers, as a spreadsheet saves a CSV file as it shows it."""
    known = numbers[~np.isnan(numbers)]
    fitting = (places for places in range(_MOST_DECIMALS) if np.allclose(known, known.round(places), 0, 1e-12))
    return 0.5 * 10.0 ** -next(fitting, _MOST_DECIMALS) + 1e-9


def _are_named(label: Label, classes: list[str]) -> list[bool]:
    names = list(map(_as_compared, label.names(classes)))
    return [_as_compared(name) in names for name in classes]


def _as_compared(name: str) -> object:
    # A spreadsheet saves the class 01 as 1.
    return comparable(name) if is_number(name) else folded(name)


def _other_than_likeliest(predictions: list[Label], probabilities: Floats, classes: list[str]) -> dict[int, Label]:
    """Return the edits by their places. Where rounding has made a tie, either class may be the model's."""
    edits = {}
    for place, (label, row_probabilities) in enumerate(zip(predictions, probabilities, strict=True)):
        likeliest = [classes[number] for number in np.flatnonzero(row_probabilities == row_probabilities.max())]
        is_untouched = any(_are_named(label, likeliest)) and len(label.names(classes)) == 1
        if label.written and not is_untouched:
            edits[place] = label
    return edits


def _other_tags(table: Table, predictions: list[Label], probabilities: Floats, classes: list[str]) -> dict[int, Label]:
    """Return the edits where a text may have several classes.

    The table does not say from which probability a text got a class. But its confidence is the chance of just the
    classes that it got, and other classes have another chance.
    """
    if not (column := table.find(CONFIDENCE)):
        raise InputError(_cannot_tell(table, f"lacks {CONFIDENCE!r}, or some of its probabilities"))
    confidences = _numbers(table, column)
    # Few decimals may be the luck of a few rows. With that much slack, any classes would fit.
    slack = min(0.005, _rounding(np.c_[probabilities, confidences]))
    edits, cleared, least_sure = {}, [], 1.0
    for place, (label, row_probabilities, confidence) in enumerate(
        zip(predictions, probabilities, confidences, strict=True)
    ):
        named = np.array(_are_named(label, classes))
        is_new = np.isnan(row_probabilities).all()
        if _has_chance(named[None], row_probabilities, confidence, slack) and named.sum() == len(label.names(classes)):
            least_sure = min(least_sure, confidence) if label.written else least_sure
        elif not (is_new or _has_chance(_possible_answers(row_probabilities), row_probabilities, confidence, slack)):
            raise InputError(_cannot_tell(table, f"has probabilities that misfit the confidence in row {label.row}"))
        elif label.written:
            edits[place] = label
        else:
            cleared.append(place)
    # A blank that is less sure than every label may be the work of min_confidence. Any other was cleared by hand.
    return edits | {p: predictions[p]._replace(written="none") for p in cleared if confidences[p] > least_sure}


def _possible_answers(probabilities: Floats) -> Mask:
    """Return each set of classes that a model may have given a text, with shape [sets, classes]."""
    in_doubt = np.flatnonzero((_IN_DOUBT[0] < probabilities) & (probabilities < _IN_DOUBT[1]))[:_MOST_IN_DOUBT]
    answers = np.tile(probabilities > 0.5, (2 ** len(in_doubt), 1))
    answers[:, in_doubt] = np.arange(len(answers))[:, None] >> np.arange(len(in_doubt)) & 1
    return answers


def _has_chance(answers: Mask, probabilities: Floats, confidence: float, slack: float) -> bool:
    """Tell whether any of these sets of classes has this chance, if each number may be off by the ``slack``."""
    chances = np.where(answers, probabilities, 1 - probabilities)
    lowest, highest = ((chances + shift).clip(0, 1).prod(1) + shift for shift in (-slack, slack))
    return bool(((lowest <= confidence) & (confidence <= highest)).any())


def _other_numbers(
    table: Table, column: str, predictions: list[Label], expected: Floats, slack: Floats
) -> dict[int, Label]:
    """Return the edits in a column of numbers that follow from the probabilities, such as ratings."""
    numbers = _numbers(table, column)
    is_untouched = abs(numbers - expected) <= slack + _rounding(numbers)
    written = table.strings(column)
    return {
        place: predictions[place]._replace(written=written[place], place=table.where(place, column))
        for place in np.flatnonzero(~is_untouched).tolist()
        if written[place].strip()
    }
