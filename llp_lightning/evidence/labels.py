"""Some texts' classes or ratings. Each is a constraint on a bag of one."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers
from llp_lightning._utils.errors import counted, listed, option, require
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.keys import with_keys
from llp_lightning.io.labels.cells import Label
from llp_lightning.io.labels.classes import classes_among
from llp_lightning.io.labels.sheets import LabelSheet, digest_of, read_labels
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.table import TableSource, folded
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.shares import without_labelled
from llp_lightning.supervision.tasks.several_classes import SeveralClasses

# Where this share of the labels name several classes, that is the task. Fewer may be slips.
_SHARE_WITH_SEVERAL = 0.1
_WARNINGS_SHOWN = 3
_CLASSES_SHOWN = 30


class Labels(Evidence):
    option = Option(
        "labels",
        Form.TABLES,
        "Texts to learn from: a table of `text` and `label`, a filled audit sheet, or what `label` wrote with your "
        "corrections. Give several, and a later one wins on the same text.",
        "evidence.md#some-labelled-texts",
    )
    gives = "constraints"

    def add_texts(self, corpus: Corpus) -> Corpus:
        tables = _tables_in(self.value)
        classes = self.inputs["classes"] or ()
        self.sheets = [read_labels(table, corpus.columns, self.encoding, corpus.task, classes) for table in tables]
        for sheet in self.sheets:
            corpus = _with_texts_of(sheet, corpus)
        return corpus

    def add_classes(self, corpus: Corpus) -> Corpus:
        """Name the classes if nothing else has, and notice if the labels give a text several."""
        known = corpus.classes or _signs_among(self.sheets)
        self.labels, notes = _labels_that_count(self.sheets, known)
        corpus = corpus.with_notes(notes)
        names = [label.names(known) for label in self.labels]
        is_task_open = all(self.inputs[name] is None for name in ("multi_label", "scale", "proportions", "other"))
        if (
            is_task_open
            and not corpus.weak_labels
            and fmean(len(label_names) > 1 for label_names in names) >= _SHARE_WITH_SEVERAL
        ):
            corpus = replace(corpus, task=SeveralClasses())
            corpus = corpus.with_notes(["Many labels name several classes, so a text may have several, or none."])
        if corpus.classes:
            return corpus
        written = [name for label_names in names for name in label_names if not corpus.task.means_no_class(name)]
        _check_none_is_joined(self.labels, names, expects_several=self.inputs["multi_label"])
        classes, warnings = classes_among([*written, *(name for sheet in self.sheets for name in sheet.classes)])
        note = f"The labels name the classes {listed(classes, _CLASSES_SHOWN)}."
        return replace(corpus, classes=classes).with_notes([note], warnings)

    def add_knowledge(self, corpus: Corpus) -> Corpus:
        files = " and ".join(sheet.table.name for sheet in self.sheets)
        counts = np.array([corpus.task.read_label(label, corpus.classes) for label in self.labels])
        rows, warnings = _rows_in_corpus(self.labels, counts, corpus)
        places = np.flatnonzero(rows != NO_LABEL)
        require(len(places), f"In {files}, each text has two different labels. Keep one.")
        bags = Bags.of_labels(rows[places], counts[places], corpus.task)
        if corpus.groups:
            warnings += _contradictions([self.labels[place] for place in places], bags, corpus.groups)
        elif not corpus.signals and (bare := np.array(corpus.classes)[bags.lower.sum(0) == 0].tolist()):
            warnings.append(f"There is no text of {listed(bare)} in {files}, so the model may never predict it.")
        return corpus.with_labels(bags).with_notes(warnings=warnings)


def _tables_in(labels: Any) -> list[TableSource]:
    """Take one table, or a list of them. A list of dicts is one table, unless each dict is one of columns."""

    def is_record(item: Any) -> bool:
        return isinstance(item, Mapping) and any(isinstance(value, str) for value in item.values())

    return labels if isinstance(labels, list) and not any(map(is_record, labels)) else [labels]


def _with_texts_of(sheet: LabelSheet, corpus: Corpus) -> Corpus:
    """Add the labelled texts that the corpus lacks."""
    table = sheet.table
    written = [label for label in sheet.rows if label.written]
    require(
        are_pairs(label.text for label in written) == are_pairs(corpus.texts),
        f"Of {table.name} and the texts, only one has pairs. Give both the same columns.",
    )
    known = set(map(digest_of, corpus.texts))
    new = dict[str, Label]()
    for label in written:
        if (digest := digest_of(label.text)) not in known:
            new.setdefault(digest, label)
    texts = corpus.texts + [label.text for label in new.values()]
    row_numbers = [*map(corpus.row_number, range(len(corpus.texts))), *(label.row for label in new.values())]
    notes = [f"Not among the other texts, and so added: {counted(len(new), 'text')} of {table.name}."] if new else []
    return replace(corpus, texts=texts, row_numbers=row_numbers).with_notes(notes, table.warnings)


def _signs_among(sheets: Sequence[LabelSheet]) -> list[str]:
    """Return ``-`` as a class if the sheets also have ``+``. By itself it is a placeholder."""
    return ["-"] if any(label.written == "+" for sheet in sheets for label in sheet.rows) else []


def _labels_that_count(sheets: Sequence[LabelSheet], classes: Sequence[str]) -> tuple[list[Label], list[str]]:
    """Return the labels of all sheets, and notes on each sheet. Where two sheets label a text, the later one wins."""
    labels: list[Label] = []
    notes = []
    for sheet in sheets:
        table = sheet.table
        filled = [label for label in sheet.rows if label.is_filled(classes)]
        require(filled, f"{table.name}: column {sheet.column!r} holds only placeholders. Fill in each text's class.")
        notes.append(f"{table.name}: {counted(len(filled), 'label')} in column {sheet.column!r}{table.how_read}.")
        if len(filled) < len(sheet.rows):
            marks = {label.written for label in sheet.rows} - {"", *(label.written for label in filled)}
            hint = f", blank or {listed(sorted(marks))}. If one of those is a class, add it to {option('classes')}"
            notes.append(f"  Without a label: {counted(len(sheet.rows) - len(filled), 'row')}{hint if marks else ''}.")
        digests = {digest_of(label.text) for label in filled} if labels else set()
        earlier = [label for label in labels if digest_of(label.text) not in digests]
        if len(earlier) < len(labels):
            notes.append(f"  They replace {counted(len(labels) - len(earlier), 'earlier label')} of the same texts.")
        labels = earlier + filled
    return labels, notes


def _check_none_is_joined(labels: Sequence[Label], names_by_label: list[list[str]], expects_several: bool) -> None:
    """Refuse a label such as ``late, rude``, which would become a class of its own.

    Where other labels show how classes are joined, a comma is part of a name, unless what it joins are classes too.
    """
    names = {folded(name) for label_names in names_by_label for name in label_names}
    listed_names = {folded(name) for label_names in names_by_label if len(label_names) > 1 for name in label_names}
    expects_several = expects_several and not listed_names
    lone_names = names - listed_names
    for label in labels:
        parts = [folded(part) for part in re.split(r"[,|\n]", label.written)]
        is_joined = len(parts) > 1 and (expects_several or any(part in names for part in parts))
        require(
            not (is_joined and folded(label.written) in lone_names),
            f"{label.place}: {label.written!r} seems to name several classes. Join them by ';'. If it is one "
            f"class, name all the classes with {option('classes')}.",
        )


def _contradictions(labels: Sequence[Label], bags: Bags, groups: Groups) -> list[str]:
    """Warn once if labels do not fit their groups' counts. ``bags`` has a bag for each label."""
    _, at_odds = without_labelled(groups.bags, bags)
    if not len(at_odds):
        return []
    label = labels[at_odds[0]]
    group = groups.bags.index[groups.bags.rows == bags.rows[at_odds[0]]][0]
    more = f", as do {len(at_odds) - 1:,} more labels for their groups" if len(at_odds) > 1 else ""
    warning = (
        f"{label.place}: {label.written!r} contradicts the counts in row {groups.row_numbers[group]} of "
        f"{groups.table_name}{more}. The labels are believed. Check both."
    )
    return [with_keys(warning, [groups.keys[group]])]


def _rows_in_corpus(labels: Sequence[Label], counts: Floats, corpus: Corpus) -> tuple[Integers, list[str]]:
    """Find each label's text in the corpus, and warn of texts that have two different labels.

    Of equal texts, an audit sheet names the row. A label that repeats or contradicts another gets NO_LABEL.
    """
    free = defaultdict(list)
    taken = dict[str, int]()
    for row, text in enumerate(corpus.texts):
        free[digest_of(text)].append(row)
    rows = np.full(len(labels), NO_LABEL)
    warnings = []
    for place, label in enumerate(labels):
        if free_rows := free[digest := digest_of(label.text)]:
            rows[place] = next(
                (row for row in free_rows if str(corpus.row_number(row)) == label.source_row), free_rows[0]
            )
            free_rows.remove(rows[place])
            taken[digest] = place
        elif (counts[place] != counts[taken[digest]]).any():
            rows[taken[digest]] = NO_LABEL
            first = labels[taken[digest]].row
            warnings.append(f"{label.place}: row {first} labels that text otherwise. Both are left out.")
    return rows, warnings[:_WARNINGS_SHOWN]
