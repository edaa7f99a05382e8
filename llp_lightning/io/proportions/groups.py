"""The groups that a reading gives, with how it was read and what is doubtful."""

import re
from dataclasses import dataclass, replace

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted, listed, option, require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.dates.parsing import is_period
from llp_lightning.io.keys import Key
from llp_lightning.io.proportions.group_warnings import group_warnings
from llp_lightning.io.proportions.joining import Join
from llp_lightning.io.proportions.overall import ALL_TEXTS
from llp_lightning.io.proportions.readings import Block, Reading, shares_of, targets_of
from llp_lightning.io.table import Table, folded, is_saved_index
from llp_lightning.io.wording import names_a_measure, names_no_value
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.shares import Targets, in_sample, with_unknown_texts
from llp_lightning.supervision.tasks.task import Task

_PERCENT_SIGN = re.compile(r"^%[ _]*|(?<![\d ,_])[ ,_]*(\(%\)|%)$")


@dataclass(frozen=True)
class Groups:
    """The groups that have both texts and proportions, in the order of the proportions.

    Attributes:
        keys: Each group's key, as the proportions spell it.
        row_numbers: Each group's first row in the proportions, by which a model's folder names it.
        shares: ``[B, C]``, with NaN where a share is not stated exactly.
        bags: The groups' texts, as rows of their table, and the counts that the numbers allow.
        notes: How the file was read.
        warnings: What makes it a weak teacher.
        table_name: The table, as a message names it.
        lone_column: The header of the shares, where one column stands for two classes, or of the means.
        doubts: Those of the warnings that are about how the table was read.
    """

    classes: list[str]
    key_columns: list[str]
    keys: list[Key]
    row_numbers: list[int]
    shares: Floats
    bags: Bags
    notes: list[str]
    warnings: list[str]
    table_name: str
    lone_column: str | None
    doubts: list[str]


@dataclass(frozen=True)
class Candidate:
    """A reading of a table, with the join and the block that it was made from."""

    join: Join
    block: Block
    reading: Reading

    @property
    def shares(self) -> Floats:
        return shares_of(self.block, self.reading)


def groups_of(found: Candidate, classes: list[str], task: Task) -> Groups:
    """Build the bags that a reading gives, and describe in words how the table was read."""
    join = found.join
    block = found.block
    reading = found.reading
    table = join.table
    layout = join.layout
    used = [block.headers[place] for place in reading.columns]
    table.check_no_other_sheet_has([layout.class_column] if layout.class_column else used)
    names = _class_names(found, used, classes)
    targets = targets_of(block, reading)
    shares = found.shares
    unknown = [name for name in names if names_no_value(name) and name not in classes]
    if unknown:
        is_class = ~np.isin(names, unknown)
        targets = with_unknown_texts(targets, is_class, block.filled)
        names = [name for name in names if name not in unknown]
        shares = np.where((targets.lower < targets.upper).any(1, keepdims=True), np.nan, shares[:, is_class])
    bag_of_text = np.where(join.texts.empty, -1, join.group_of_text)
    sampled = int((targets.sampling > 0).sum())
    drawn = np.bincount(bag_of_text[bag_of_text >= 0], minlength=len(shares))
    kept = np.flatnonzero(drawn)
    require(len(kept), f"The sample has no text of any group in {table.name}. Raise {option('max_texts')}.")
    if join.texts.table.open_whole:
        targets = in_sample(Targets(*(part[kept] for part in targets)), block.filled[kept], drawn[kept])
        bag_of_text = np.where(bag_of_text < 0, -1, kept.searchsorted(bag_of_text))
        shares = shares[kept]
    bags = Bags.grouping(bag_of_text, *targets, task)
    all_keys = join.keys
    keys = [all_keys[group] for group in kept]
    row_numbers = [block.row_numbers[group] for group in kept.tolist()]

    if layout.class_column:
        table = replace(
            table, notes=[*table.notes, f"classes in column {layout.class_column!r}, numbers in {layout.numeric[0]!r}"]
        )
    by = " and ".join(map(repr, layout.key))
    is_overall = layout.key == [ALL_TEXTS]
    whose = "all the texts" if is_overall else f"{counted(len(bags), 'group')} by {by}"
    headline = f"{table.name}: {reading.unit} of {listed(used if reading.unit == 'means' else names)} for {whose}"
    span = " to ".join(dict.fromkeys(f"{size:,}" for size in (bags.sizes.min(), bags.sizes.max())))
    size = [] if reading.size_column is None else [block.headers[reading.size_column]]
    read = {*layout.key, *used, *size, layout.class_column, layout.class_column and layout.numeric[0]}
    unused = [h for h in dict.fromkeys(table.header + block.headers) if h not in read and not is_saved_index(h)]
    amounts = block.columns(reading.columns)
    inexact = int((amounts.least != amounts.most).sum())
    notes = {
        f"The groups hold {counted(len(bags.rows), 'text')}, {span} each.": not is_overall,
        f"{listed(unknown)} counts texts of unknown class, which may be in any of the others.": unknown,
        f"Column {listed(size)} is a total, not a class.": size,
        f"Left out, as not classes: {counted(len(unused), 'column')}, {listed(unused)}.": unused,
        f"Read as a range or as unknown, not as 0: {counted(inexact, 'cell')}.": inexact,
        f"In {counted(sampled, 'group')} the numbers are of more texts than are here; their shares are used.": sampled,
    }
    join_notes, warnings = join.notes()
    if missed := [join.first_rows[group] for group in np.flatnonzero(drawn == 0)]:
        join_notes.append(join.note_on_skipped(missed, "without texts in the sample"))
    lines = [
        f"{headline}{table.how_read}.",
        *(
            f"  {note}"
            for note in [*task.notes_on_columns(names, bool(classes)), *filter(notes.get, notes), *join_notes]
        ),
    ]
    doubts = [f"{table.name}: {reading.doubt}"] if reading.doubt else []
    warnings = table.warnings + doubts + warnings
    warnings += _ignored_periods(join) if sampled or reading.unit != "counts" else []
    weak = [] if is_overall else group_warnings(names, bags, keys, row_numbers, join.texts.texts)
    lone = used[0] if len(used) == 1 and (reading.unit == "means" or not reading.precomputed) else None
    key = [] if is_overall else layout.key
    return Groups(names, key, keys, row_numbers, shares, bags, lines, warnings + weak, table.name, lone, warnings)


def _class_names(found: Candidate, used: list[str], classes: list[str]) -> list[str]:
    precomputed = found.reading.precomputed
    if precomputed or len(used) > 1:
        headers = [] if found.reading.unit == "means" else _without_units(_without_measure(used, found.join.table))
        return [*headers, *(precomputed.classes if precomputed else ())]
    above, below = found.join.table.header_parts.get(used[0], ("", ""))
    name = above if names_a_measure(below) and not names_a_measure(above) else used[0]
    names = classes or [name, "rest" if folded(name) == "other" else "other"]
    return names[::-1] if classes and folded(classes[1]) == folded(name) else names


def _ignored_periods(join: Join) -> list[str]:
    """Warn where both tables have dates under different headers, which are no part of the key.

    They may be meant as one key. They may as well be a film's release and the days of its reviews.
    """

    def dated(table: Table) -> list[str]:
        first = zip(table.header, table.rows[0], strict=False)
        return [
            header for header, cell in first if header not in join.layout.key and is_period(folded(cell_text(cell)))
        ]

    return [
        f"{join.table.name}: {table_column!r} is no part of the key, so a group has its texts of any "
        f"{text_column!r}. If it should be, give both columns one header."
        for table_column, text_column in zip(dated(join.table), dated(join.texts.table), strict=False)
        if table_column != text_column
    ]


def _without_measure(headers: list[str], table: Table) -> list[str]:
    """In a header of two rows, a name that all the classes have above or below them says what is measured."""
    parts = [table.header_parts[header] for header in headers if header in table.header_parts]
    differing = [row for row in zip(*parts, strict=True) if len(set(map(folded, row))) > 1]
    if len(differing) != 1:
        return headers
    names = iter(differing[0])
    return [next(names) if header in table.header_parts else header for header in headers]


def _without_units(headers: list[str]) -> list[str]:
    """Remove a sign that all the headers have, as it is their unit and no part of a class's name.

    >>> _without_units(["Good %", "Bad (%)"]), _without_units(["0-50%", "51-100%"])
    (['Good', 'Bad'], ['0-50%', '51-100%'])
    """
    names = [_PERCENT_SIGN.sub("", header) for header in headers]
    all_signed = all(name and name != header for name, header in zip(names, headers, strict=True))
    return names if all_signed and len(set(map(folded, names))) == len(names) else headers
