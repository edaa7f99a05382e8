"""A table of proportions, read for a trained model: its groups' counts inform their texts' labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError, listed, require
from llp_lightning._utils.messages import say, warn
from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.table import TableSource, folded
from llp_lightning.io.texts import TextTable
from llp_lightning.models.description import KnownModel
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts

# Against very sure predictions, the scaling moves slowly. Only the groups that need these steps take them.
_MOST_STEPS = 20_000


def read_counts(
    source: TableSource, texts: TextTable, model: KnownModel, key: str | Sequence[str] | None, encoding: str | None
) -> Bags:
    """Read a table of proportions as bags, whose counts are in the order of the model's classes."""
    groups = _read_groups(source, texts, model, key, encoding)
    say(*groups.notes)
    warn(*groups.doubts)
    bags, classes = groups.bags, model.description.classes
    columns = np.array([[folded(theirs) == folded(ours) for ours in classes] for theirs in groups.classes], float)
    unlisted = np.outer(bags.task.most_of_unlisted_class(bags.sizes), ~columns.any(0))
    return replace(bags, lower=bags.lower @ columns, upper=bags.upper @ columns + unlisted)


def _read_groups(
    source: TableSource, texts: TextTable, model: KnownModel, key: str | Sequence[str] | None, encoding: str | None
) -> Groups:
    classes, task = model.description.classes, model.description.task
    lone_column = model.record.get("lone_column", "")
    other = model.record.get("other")
    read = partial(read_proportions, source, texts, key, encoding=encoding, task=task, other=other)
    try:
        groups = read()
    except InputError as error:
        # As `fit` may have been told which columns to read.
        try:
            groups = read(task.table_columns(classes, lone_column))
        except InputError:
            raise error from None
        require(groups.lone_column in (None, lone_column), str(error))
    if groups.lone_column is not None and len(classes) == 2 and task.picks_one_class:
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


def meet_counts(probabilities: Floats, bags: Bags) -> Floats:
    """Return the probabilities that meet the bags' counts. Texts outside the bags keep theirs."""
    informed = probabilities.copy()
    logits = bags.task.logits_of(probabilities[bags.rows].clip(1e-300, 1 - 1e-16))
    informed[bags.rows] = condition_on_counts(logits, bags, most_steps=_MOST_STEPS)
    return informed
