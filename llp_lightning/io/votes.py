"""Read votes on the texts: some columns of their table, or Snorkel's matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import InputError, counted, listed, option, require
from llp_lightning.io.descriptions import class_named
from llp_lightning.io.labels.cells import Label
from llp_lightning.io.labels.classes import classes_among
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.table import Table, folded
from llp_lightning.supervision.tasks.task import Task
from llp_lightning.supervision.votes import Votes

_ABSTENTIONS = ("abstain", "-1", "-1.0")
_MARKS = ("0", "1", "true", "false", "yes", "no", "x")


@dataclass(frozen=True)
class FoundVotes:
    """Some sources' classes and votes. ``notes`` say how they were read, and ``warnings`` what is weak in them."""

    classes: list[str]
    votes: Votes
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, sources: str, classes: list[str], votes: Votes, warnings: list[str]) -> "FoundVotes":
        """Add the note on what the ``sources`` cover."""
        text_count = votes.matrix.shape[0]
        covered = np.count_nonzero(votes.matrix.sum(1))
        notes = [f"{sources}, with votes on {covered:,} of {counted(text_count, 'text')} ({covered / text_count:.0%})."]
        if bare := [name for number, name in enumerate(classes) if number not in votes.answers]:
            notes.append(f"  Without such votes: {listed(bare)}.")
        if twins := [name for name in classes if name.endswith(".") and name.rstrip(".") in classes]:
            warnings = [*warnings, f"With its full stop, {listed(twins)} is a class of its own."]
        return cls(classes, votes, notes, warnings)


def read_vote_columns(table: Table, names: Sequence[str], classes: Sequence[str], task: Task, count: int) -> FoundVotes:
    """Read columns whose cells name a class, or are blank. Without ``classes``, the cells name them.

    ``count`` is the number of the corpus's texts, the first of which are the table's.
    """
    columns = list(dict.fromkeys(table.need(name, "votes") for name in names))
    cells = [_distinct_cells(table, column, classes) for column in columns]
    require(any(cells), f"{table.name}: there is no vote in {listed(columns)}. Write a class's name where one applies.")
    warnings: list[str] = []
    if not classes:
        written = [name for found in cells for cell, rows in found for name in cell.names(()) * len(rows)]
        classes, warnings = classes_among([name for name in written if not task.means_no_class(name)])
        require(classes, f"{table.name}: {listed(columns)} name no class. Name the classes with {option('classes')}.")
        require(
            task.picks_one_class or not all(folded(name) in _MARKS for name in classes),
            f"{table.name}: {listed(columns)} hold {listed(classes)}. Write a class's name where a rule votes for it.",
        )
        require(len(classes) <= MAX_CLASSES, f"{table.name}: {listed(columns)} hold too many names to be classes.")
        if task.picks_one_class and "none" in map(folded, classes):
            warnings.append(f"{table.name}: 'none' is taken for a class. Where it means no vote, leave the cell blank.")
    triples = [
        np.broadcast_arrays(rows, source, answer)
        for source, found in enumerate(cells)
        for answer, rows in _answers_in(found, classes, task)
    ]
    votes = Votes.of(columns, count, *np.hstack(triples))
    warnings += _clashing_words(table, columns, cells)
    if blank := [column for column, found in zip(columns, cells, strict=True) if not found]:
        warnings.append(f"{table.name}: there is no vote in {listed(blank)}.")
    return FoundVotes.of(f"{table.name}: {counted(len(columns), 'column')}", list(classes), votes, warnings)


def _clashing_words(table: Table, columns: Sequence[str], cells: list[list[tuple[Label, list[int]]]]) -> list[str]:
    """Warn of two columns that each have several answers, and none in common, as TRUE and FALSE beside 1 and 0."""
    words = {column: {folded(cell.written) for cell, _ in found} for column, found in zip(columns, cells, strict=True)}
    several = [column for column in columns if len(words[column]) > 1]
    return [
        f"{table.name}: {several[0]!r} and {column!r} have no answer in common. If they mean the same classes, use the "
        "same names in both."
        for column in several[1:]
        if not words[column] & words[several[0]]
    ][:1]


def _distinct_cells(table: Table, column: str, classes: Sequence[str]) -> list[tuple[Label, list[int]]]:
    """Return each vote that a column holds, at its first place, with all the rows that have it."""
    rows_of: dict[str, list[int]] = {}
    for row, written in enumerate(table.strings(column)):
        rows_of.setdefault(written.strip(), []).append(row)
    cells = []
    for written, rows in rows_of.items():
        cell = Label("", written, table.where(rows[0], column), rows[0], "")
        abstains = folded(written) in _ABSTENTIONS and folded(written) not in map(folded, classes)
        require(
            classes or not (abstains and written.startswith("-")),
            f"{cell.place}: -1 may be a class, or no vote. Name the classes with {option('classes')}.",
        )
        if cell.is_filled(classes) and not abstains:
            cells.append((cell, rows))
    return cells


def _answers_in(
    cells: list[tuple[Label, list[int]]], classes: Sequence[str], task: Task
) -> Iterator[tuple[int, list[int]]]:
    """Yield each answer of a column, with its rows. A rule says nothing of the classes that it does not name.

    But a column that ever says that a text has none is taken to name all that a text has.
    """
    counts = np.array([task.read_label(cell, classes) for cell, _ in cells]).reshape(len(cells), len(classes))
    strengths, answers = task.as_votes(counts)
    is_complete = not counts.any(1).all()
    for place, column in np.argwhere(strengths * (is_complete | (answers >= 0))):
        yield answers[column], cells[place][1]


def read_vote_matrix(matrix: Any, table: Table, order: Sequence[str], classes: list[str], count: int) -> FoundVotes:
    """Read a matrix with a row a text and a column a rule. It holds places in ``order``, and -1 to abstain."""
    name = option("votes")
    require(order, f"{name} is a matrix of class numbers. Name the classes in that order, with {option('classes')}.")
    try:
        numbers = np.asarray(matrix, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be the names of columns, or a matrix of class numbers.") from None
    require(
        np.asarray(matrix).dtype != bool,
        f"{name} holds True and False. Give each rule's class number, or -1 to abstain.",
    )
    all_rows = [number for number, _ in table.open_whole().rows] if table.open_whole else table.row_numbers
    require(
        numbers.ndim == 2 and len(numbers) == len(all_rows),
        f"{name} has the shape {numbers.shape}. It needs a row for each of the {counted(len(all_rows), 'text')}, and a "
        "column for each rule.",
    )
    for row, column in np.argwhere(~np.isin(numbers, range(NO_LABEL, len(order))))[:1]:
        raise InputError(
            f"{name}, row {row}, column {column}: there is no class {numbers[row, column]:g}. Use 0 to "
            f"{len(order) - 1}, or -1 to abstain."
        )
    answers = numbers[np.searchsorted(all_rows, table.row_numbers)].astype(np.int64)
    rows, sources = np.nonzero(answers != NO_LABEL)
    require(len(rows), f"{name} holds no vote. Write a class's number where a rule applies.")
    places = np.array([classes.index(class_named(known, classes, option("classes"))) for known in order])
    rules = [str(rule) for rule in getattr(matrix, "columns", [f"rule {n}" for n in range(numbers.shape[1])])]
    votes = Votes.of(rules, count, rows, sources, places[answers[rows, sources]])
    return FoundVotes.of(f"The votes: {counted(len(rules), 'rule')}", classes, votes, [])
