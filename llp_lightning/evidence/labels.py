"""Some texts' classes: a bag of one each. A labelled text leaves its group, and takes its count along."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from llp_lightning.common.arrays import NO_LABEL, Floats, Integers
from llp_lightning.common.errors import counted, listed, option, require
from llp_lightning.common.texts import are_pairs
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.label_cells import NO_CLASS, has_label, names_in_label
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.shares import without_labelled
from llp_lightning.supervision.task import Task
from llp_lightning.tables.descriptions import class_named
from llp_lightning.tables.keys import shown
from llp_lightning.tables.labels import Label, LabelSheet, digest_of
from llp_lightning.tables.numbers import comparable, is_number, without_scale
from llp_lightning.tables.table import folded

# Where this share of the labels name several classes, that is the task. Fewer may be slips.
_SHARE_WITH_SEVERAL = 0.1
_WARNINGS_SHOWN = 3
_CLASSES_SHOWN = 30


@dataclass(frozen=True)
class LabelledTextsToo:
    """The sheet's texts that the corpus lacks. It comes before the evidence that reads the texts."""

    sheet: LabelSheet

    def add_to(self, corpus: Corpus) -> Corpus:
        table, written = self.sheet.table, [label for label in self.sheet.rows if label.written]
        require(
            are_pairs(label.text for label in written) == are_pairs(corpus.texts),
            f"Of {table.name} and the texts, only one has pairs. Give both the same columns.",
        )
        known, new = set(map(digest_of, corpus.texts)), dict[str, Label]()
        for label in written:
            if (digest := digest_of(label.text)) not in known:
                new.setdefault(digest, label)
        notes = (
            [f"Not among the other texts, and so added: {counted(len(new), 'text')} of {table.name}."] if new else []
        )
        return replace(
            corpus,
            texts=corpus.texts + [label.text for label in new.values()],
            row_numbers=[*map(corpus.row_number, range(len(corpus.texts))), *(label.row for label in new.values())],
            notes=corpus.notes + notes,
            warnings=corpus.warnings + table.warnings,
        )


@dataclass(frozen=True)
class LabelClasses:
    """The classes, where nothing but the labels names them, and whether a text may have several.

    ``multi_label`` is the user's word on that, and None where the labels may decide it.
    """

    sheets: Sequence[LabelSheet]
    multi_label: bool | None

    def add_to(self, corpus: Corpus) -> Corpus:
        known = corpus.classes or _signs_among(self.sheets)
        labels = _labels_that_count(self.sheets, known)[0]
        names = [names_in_label(label, known) for label in labels]
        if self.multi_label:
            corpus = replace(corpus, task=Task(multi_label=True))
        elif self.multi_label is None and fmean(len(own) > 1 for own in names) >= _SHARE_WITH_SEVERAL:
            note = "Many labels name several classes, so a text may have several, or none."
            corpus = replace(corpus, task=Task(multi_label=True), notes=[*corpus.notes, note])
        if corpus.classes:
            return corpus
        written = [name for own in names for name in own if not (corpus.task.multi_label and folded(name) == NO_CLASS)]
        counts = Counter(map(folded, written))
        spellings = {folded(name): name for name, _ in Counter(written).most_common()[::-1]}
        for label in labels:
            parts = [folded(part) for part in re.split(r"[,|\n]", label.written)]
            is_joined = len(parts) > 1 and (self.multi_label or any(part in counts for part in parts))
            require(
                not (is_joined and folded(label.written) in counts),
                f"{label.place}: {label.written!r} seems to name several classes. Join them by ';'. If it is one "
                f"class, name all the classes with {option('classes')}.",
            )
        warnings = [
            f"The label {spellings[rare]!r} is taken for a class of its own. If it is a slip for "
            f"{spellings[near]!r}, correct it."
            for rare in [name for name, count in counts.items() if count <= 2][:100]
            for near in difflib.get_close_matches(rare, [name for name in counts if counts[name] > 2], 1, 0.8)
        ]
        classes = sorted(spellings.values())
        notes = [*corpus.notes, f"The labels name the classes {listed(classes, _CLASSES_SHOWN)}."]
        return replace(corpus, classes=classes, notes=notes, warnings=corpus.warnings + warnings)


def _signs_among(sheets: Sequence[LabelSheet]) -> list[str]:
    """Beside ``+``, a ``-`` is a class and no placeholder."""
    return ["-"] if any(label.written == "+" for sheet in sheets for label in sheet.rows) else []


def _labels_that_count(sheets: Sequence[LabelSheet], classes: Sequence[str]) -> tuple[list[Label], list[str]]:
    """The labels of all sheets, and notes on each sheet. Where two sheets label a text, the later one wins."""
    labels: list[Label] = []
    notes = []
    for sheet in sheets:
        table, own = sheet.table, [label for label in sheet.rows if has_label(label, classes)]
        require(own, f"{table.name}: column {sheet.column!r} holds only placeholders. Fill in each text's class.")
        notes.append(f"{table.name}: {counted(len(own), 'label')} in column {sheet.column!r}{table.how_read}.")
        if len(own) < len(sheet.rows):
            marks = {label.written for label in sheet.rows} - {"", *(label.written for label in own)}
            hint = f", blank or {listed(sorted(marks))}. If one of those is a class, add it to {option('classes')}"
            notes.append(f"  Without a label: {counted(len(sheet.rows) - len(own), 'row')}{hint if marks else ''}.")
        digests = {digest_of(label.text) for label in own} if labels else set()
        earlier = [label for label in labels if digest_of(label.text) not in digests]
        if len(earlier) < len(labels):
            notes.append(f"  They replace {counted(len(labels) - len(earlier), 'earlier label')} of the same texts.")
        labels = earlier + own
    return labels, notes


@dataclass(frozen=True)
class Labels:
    """It comes last, once the classes and the groups are known."""

    sheets: Sequence[LabelSheet]

    def add_to(self, corpus: Corpus) -> Corpus:
        labels, notes = _labels_that_count(self.sheets, corpus.classes)
        files = " and ".join(sheet.table.name for sheet in self.sheets)
        counts = np.array([_counts(label, corpus) for label in labels])
        rows, warnings = _rows_in_corpus(labels, counts, corpus)
        places = np.flatnonzero(rows != NO_LABEL)
        require(len(places), f"In {files}, each text has two different labels. Keep one.")
        rows, counts, ones = rows[places], counts[places], np.ones(len(places), np.int64)
        bags = Bags(rows, ones, counts, counts, np.zeros(len(places)), corpus.task.multi_label)
        if corpus.train is not None and corpus.groups is not None:
            groups, at_odds = without_labelled(corpus.train, bags)
            if len(at_odds):
                label = labels[places[at_odds[0]]]
                group = corpus.train.index[corpus.train.rows == rows[at_odds[0]]][0]
                more = f", as do {len(at_odds) - 1:,} more labels for their groups" if len(at_odds) > 1 else ""
                warnings.append(
                    f"{label.place}: {label.written!r} contradicts the counts of the group "
                    f"{shown(corpus.groups.keys[group])!r} in {corpus.groups.table_name}{more}. The labels are "
                    "believed. Check both."
                )
            bags = groups.joined(bags)
        elif bare := [name for name, count in zip(corpus.classes, counts.sum(0), strict=True) if not count]:
            warnings.append(f"There is no text of {listed(bare)} in {files}, so the model may never predict it.")
        return replace(
            corpus, train=bags, labelled_rows=rows, notes=corpus.notes + notes, warnings=corpus.warnings + warnings
        )


def _counts(label: Label, corpus: Corpus) -> Floats:
    """Return the text's part in each class, with shape [classes]."""
    if corpus.task.scale:
        lowest, highest = corpus.task.scale
        rating = without_scale(label.written, highest)
        require(
            is_number(rating) and lowest <= comparable(rating)[0] <= comparable(rating)[1] <= highest,
            f"{label.place}: {label.written!r} is no rating on the scale. Correct it, or {option('scale')}.",
        )
        high = (np.mean(comparable(rating)) - lowest) / (highest - lowest)
        return np.array([1 - high, high])
    names = names_in_label(label, corpus.classes)
    if not corpus.task.multi_label:
        require(
            len(names) == 1,
            f"{label.place}: {label.written[:100]!r} is not one class. If a text may have several or none, pass "
            f"{option('multi_label', True)}.",
        )
    elif NO_CLASS not in map(folded, corpus.classes):
        names = [name for name in names if folded(name) != NO_CLASS]
    return np.isin(corpus.classes, [class_named(name, corpus.classes, label.place) for name in names]).astype(float)


def _rows_in_corpus(labels: Sequence[Label], counts: Floats, corpus: Corpus) -> tuple[Integers, list[str]]:
    """Each label's text in the corpus, or −1 for a repeat. Of equal texts, an audit sheet names the row."""
    free, taken = defaultdict(list), dict[str, int]()
    for row, text in enumerate(corpus.texts):
        free[digest_of(text)].append(row)
    rows, warnings = np.full(len(labels), NO_LABEL), []
    for place, label in enumerate(labels):
        if own := free[digest := digest_of(label.text)]:
            rows[place] = next((row for row in own if str(corpus.row_number(row)) == label.source_row), own[0])
            own.remove(rows[place])
            taken[digest] = place
        elif (counts[place] != counts[taken[digest]]).any():
            rows[taken[digest]], first = NO_LABEL, labels[taken[digest]].row
            warnings.append(f"{label.place}: row {first} labels that text otherwise. Both are left out.")
    return rows, warnings[:_WARNINGS_SHOWN]
