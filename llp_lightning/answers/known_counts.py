"""A table of proportions, read for a trained model: its groups' counts inform their texts' labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.common.messages import say, warn
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import conditioned
from llp_lightning.supervision.task import Task
from llp_lightning.tables.groups import Groups
from llp_lightning.tables.proportions import read_proportions
from llp_lightning.tables.table import TableSource, folded
from llp_lightning.tables.texts import TextTable

# Against very sure predictions, the scaling moves slowly. Only the groups that need these steps take them.
_MOST_STEPS = 20_000


def read_counts(
    source: TableSource, texts: TextTable, known: Mapping[str, Any], key: Sequence[str], encoding: str | None
) -> Bags:
    """The groups' bags, in the order of the ``known`` model's classes. ``key`` is used if the table has it."""
    groups, classes = None, known["classes"]
    with suppress(InputError):
        groups = _read(source, texts, known, key, encoding) if key else None
    groups = groups or _read(source, texts, known, None, encoding)
    say(*groups.notes)
    warn(*groups.doubts)
    bags = groups.bags
    columns = np.array([[folded(theirs) == folded(ours) for ours in classes] for theirs in groups.classes], float)
    # A class that the table lacks has no texts, as its sums are whole without it. Without such sums, it is unknown.
    unknown = bags.multi_label * bags.sizes[:, None] * ~columns.any(0)
    return replace(bags, lower=bags.lower @ columns, upper=bags.upper @ columns + unknown)


def _read(
    source: TableSource, texts: TextTable, known: Mapping[str, Any], key: Sequence[str] | None, encoding: str | None
) -> Groups:
    classes, lone_column, task = known["classes"], known["record"].get("lone_column"), Task.read(known.get("task"))
    read = partial(
        read_proportions, source, texts, key, encoding=encoding, task=task, other=known["record"].get("other")
    )
    try:
        groups = read()
    except InputError as error:
        # As `fit` may have been told which columns to read.
        try:
            groups = read([lone_column] if task.scale else classes)
        except InputError:
            raise error from None
        require(groups.lone_column in (None, lone_column), str(error))
    if groups.lone_column is not None and len(classes) == 2 and task.is_plain:
        # Which class it counts must not be a guess: the model was trained on such a column, or its header says so.
        if groups.lone_column == lone_column:
            return read(classes)
        named = sorted((name for name in classes if folded(name) in folded(groups.lone_column)), key=len)
        if len(named) == 1 or (named and folded(named[0]) in folded(named[1])):
            return read(sorted(classes, key=lambda name: name != named[-1]))
    require(
        set(map(folded, groups.classes)) <= set(map(folded, classes)),
        f"{groups.table_name} has the classes {listed(groups.classes)}, and the model has {listed(classes)}. "
        "Give the table's classes the model's names.",
    )
    return groups


def meeting_counts(probabilities: Floats, bags: Bags) -> Floats:
    """Texts outside the bags keep their probabilities."""
    informed, own = probabilities.copy(), probabilities[bags.rows].clip(1e-300, 1 - 1e-16)
    informed[bags.rows] = conditioned(np.log(own) - bags.multi_label * np.log1p(-own), bags, most_steps=_MOST_STEPS)
    return informed
