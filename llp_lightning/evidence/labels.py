"""Some texts' classes: a bag of one each. A labelled text leaves its group, and takes its count along."""

import difflib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from llp_lightning.common.errors import InputError, counted, listed, option, require
from llp_lightning.common.texts import Text, are_pairs
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.supervision.bags import Bags, Floats, Integers
from llp_lightning.supervision.matching import NO_LABEL
from llp_lightning.supervision.shares import without_labelled
from llp_lightning.tables.descriptions import class_named
from llp_lightning.tables.keys import shown
from llp_lightning.tables.labels import LabelSheet, digest_of
from llp_lightning.tables.numbers import comparable, is_number
from llp_lightning.tables.table import folded

NO_CLASS = "none"


@dataclass(frozen=True)
class LabelledTextsToo:
    """The sheet's texts that the corpus lacks. It comes before the evidence that reads the texts."""

    sheet: LabelSheet

    def add_to(self, corpus: Corpus) -> Corpus:
        require(
            are_pairs(self.sheet.texts) == are_pairs(corpus.texts),
            f"Of {self.sheet.table.name} and the texts, only one has pairs. Give both the same columns.",
        )
        known, new = set(map(digest_of, corpus.texts)), dict[str, tuple[Text, int]]()
        for text, number in zip(self.sheet.texts, self.sheet.table.row_numbers, strict=True):
            if (digest := digest_of(text)) not in known:
                new.setdefault(digest, (text, number))
        numbers = [*map(corpus.row_number, range(len(corpus.texts))), *(number for _, number in new.values())]
        how = f" ({', '.join(self.sheet.table.notes)})" * bool(self.sheet.table.notes)
        notes = [
            f"{self.sheet.table.name}: {counted(len(self.sheet.texts), 'label')} in column {self.sheet.column!r}{how}."
        ]
        notes += [f"  Not among the other texts, and so added: {counted(len(new), 'text')}."] * bool(new)
        corpus = replace(corpus, notes=corpus.notes + notes, warnings=corpus.warnings + self.sheet.table.warnings)
        return replace(corpus, texts=corpus.texts + [text for text, _ in new.values()], row_numbers=numbers)


@dataclass(frozen=True)
class LabelClasses:
    """The classes, where nothing but the labels names them."""

    sheet: LabelSheet

    def add_to(self, corpus: Corpus) -> Corpus:
        if corpus.classes:
            return corpus
        counts = Counter(map(folded, self.sheet.labels))
        spellings = {folded(label): label for label, _ in Counter(self.sheet.labels).most_common()[::-1]}
        warnings = [
            f"{self.sheet.table.name}: {spellings[rare]!r} is taken for a class of its own. If it is a slip for "
            f"{spellings[near]!r}, correct it."
            for rare in [name for name, count in counts.items() if count <= 2][:100]
            for near in difflib.get_close_matches(rare, [name for name in counts if counts[name] > 2], 1, 0.8)
        ]
        return replace(corpus, classes=sorted(spellings.values()), warnings=corpus.warnings + warnings)


@dataclass(frozen=True)
class Labels:
    """It comes last, once the classes and the groups are known."""

    sheet: LabelSheet

    def add_to(self, corpus: Corpus) -> Corpus:
        counts = np.array([self._counts(place, corpus) for place in range(len(self.sheet.texts))])
        rows, warnings = self._rows(corpus, counts)
        places = np.flatnonzero(rows != NO_LABEL)
        require(len(places), f"{self.sheet.table.name} gives each of its texts two different labels. Keep one.")
        rows, counts, ones = rows[places], counts[places], np.ones(len(places), np.int64)
        bags = Bags(rows, ones, counts, counts, np.zeros(len(places)), corpus.task.multi_label)
        if corpus.train is not None and corpus.groups is not None:
            groups, at_odds = without_labelled(corpus.train, bags)
            if len(at_odds):
                group = corpus.train.index[corpus.train.rows == rows[at_odds[0]]][0]
                more = f", as do {len(at_odds) - 1:,} more labels for their groups" * (len(at_odds) > 1)
                warnings.append(
                    f"{self.sheet.where(places[at_odds[0]])}: {self.sheet.labels[places[at_odds[0]]]!r} contradicts "
                    f"the counts of the group {shown(corpus.groups.keys[group])!r} in {corpus.groups.table_name}"
                    f"{more}. The labels are believed. Check both."
                )
            bags = groups.joined(bags)
        elif bare := [name for name, count in zip(corpus.classes, counts.sum(0), strict=True) if not count]:
            warnings.append(
                f"{self.sheet.table.name} has no text of {listed(bare)}, which the model may never predict."
            )
        return replace(corpus, train=bags, labelled_rows=rows, warnings=corpus.warnings + warnings)

    def _counts(self, place: int, corpus: Corpus) -> Floats:
        """``[C]``, the text's part in each class."""
        label, where, task = self.sheet.labels[place], self.sheet.where(place), corpus.task
        if task.scale:
            if not (
                is_number(label) and task.scale[0] <= comparable(label)[0] <= comparable(label)[1] <= task.scale[1]
            ):
                raise InputError(f"{where}: {label!r} is no rating on the scale. Correct it, or {option('scale')}.")
            high = (np.mean(comparable(label)) - task.scale[0]) / (task.scale[1] - task.scale[0])
            return np.array([1 - high, high])
        parts = [part for part in label.split(";") if part.strip()] if task.multi_label else [label]
        if task.multi_label and folded(label) == NO_CLASS and NO_CLASS not in map(folded, corpus.classes):
            parts = []
        return np.isin(corpus.classes, [class_named(part, corpus.classes, where) for part in parts]).astype(float)

    def _rows(self, corpus: Corpus, counts: Floats) -> tuple[Integers, list[str]]:
        """Each label's text in the corpus, or −1 for a repeat. Of equal texts, an audit sheet names the row."""
        free, taken = defaultdict(list), dict[str, int]()
        for row, text in enumerate(corpus.texts):
            free[digest_of(text)].append(row)
        rows, warnings = np.full(len(counts), NO_LABEL), []
        for place, (digest, named) in enumerate(
            zip(map(digest_of, self.sheet.texts), self.sheet.source_rows, strict=True)
        ):
            if own := free[digest]:
                rows[place] = next((row for row in own if str(corpus.row_number(row)) == named), own[0])
                own.remove(rows[place])
                taken[digest] = place
            elif (counts[place] != counts[taken[digest]]).any():
                rows[taken[digest]], first = NO_LABEL, self.sheet.table.row_numbers[taken[digest]]
                warnings.append(
                    f"{self.sheet.where(place)}: row {first} labels that text otherwise. Both are left out."
                )
        return rows, warnings[:3]
