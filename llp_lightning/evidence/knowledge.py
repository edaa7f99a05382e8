"""All that a user may know of their texts, and which of it goes together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from llp_lightning.common.errors import listed, option, require
from llp_lightning.common.texts import are_pairs, filled_rows
from llp_lightning.evidence.class_names import Descriptions
from llp_lightning.evidence.corpus import Corpus, Evidence, gather
from llp_lightning.evidence.keywords import Keywords
from llp_lightning.evidence.labels import LabelClasses, LabelledTextsToo, Labels
from llp_lightning.evidence.other import Other
from llp_lightning.evidence.proportions import Proportions
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.task import Task
from llp_lightning.tables.labels import read_labels
from llp_lightning.tables.table import TableSource, names_in
from llp_lightning.tables.texts import TextTable

_SAYS_HOW_TO_READ = {
    "group_column": ["proportions"],
    "multi_label": ["proportions", "labels"],
    "scale": ["proportions"],
}
_CLASHES = {
    ("multi_label", "scale"): "a text has either classes or a rating",
    ("multi_label", "other"): "a text in none of the classes then simply gets none",
    ("multi_label", "keywords"): "keywords give a text exactly one class",
    ("scale", "other"): "every text has a rating",
    ("scale", "keywords"): "a rating has no classes to match",
    ("scale", "descriptions"): "a rating has no classes to describe",
}


@dataclass(frozen=True)
class Knowledge:
    """The arguments of ``llp.fit`` of these names."""

    proportions: TableSource | None = None
    keywords: TableSource | None = None
    group_column: str | Sequence[str] | None = None
    classes: Sequence[str] | None = None
    descriptions: TableSource | None = None
    labels: TableSource | None = None
    other: str | None = None
    multi_label: bool = False
    scale: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_combination(self.given)
        require(not isinstance(self.classes, str), f"{option('classes')} must be a list of names.")
        require(self.other is None or str(self.other).strip(), f"{option('other')} needs a name for its class.")
        ends = list(self.scale) if isinstance(self.scale, Sequence) else []
        is_scale = len(ends) == 2 and all(isinstance(end, Real) and math.isfinite(end) for end in ends)
        require(
            self.scale is None or (is_scale and ends[0] < ends[1]),
            f"{option('scale')} needs the lowest rating and then the highest, such as 1 and 5.",
        )

    @property
    def given(self) -> set[str]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        is_empty = {name: isinstance(value, bool | str | list | tuple) and not value for name, value in values.items()}
        return {name for name, value in values.items() if value is not None and not is_empty[name]}

    def corpus_of(self, texts: TextTable, encoding: str | None) -> Corpus:
        corpus = gather(texts, self._evidence(texts, encoding))
        if not self.given:
            return corpus
        require(
            len(corpus.classes) > 1,
            f"There is only the class {listed(corpus.classes)}. Add another, or name the rest with {option('other')}.",
        )
        if corpus.train is not None:
            return corpus
        require(
            not are_pairs(corpus.texts),
            f"What a class is called says nothing of how two texts compare. For pairs, add {option('proportions')} or "
            f"{option('labels')}.",
        )
        return replace(corpus, train=Bags.unknown(filled_rows(corpus.texts), len(corpus.classes)), pseudo_labelled=True)

    def _evidence(self, texts: TextTable, encoding: str | None) -> list[Evidence]:
        """In the order in which each needs those before it."""
        given, other = self.given, None if self.other is None else str(self.other).strip()
        task = Task(bool(self.multi_label), (float(self.scale[0]), float(self.scale[1])) if self.scale else None)
        sheets = (
            [read_labels(one, texts.columns, encoding) for one in _tables_in(self.labels)] if "labels" in given else []
        )
        is_named = "descriptions" in given or ("classes" in given and "proportions" not in given)
        kinds: list[Evidence] = []
        if "proportions" in given:
            kinds.append(Proportions(self.proportions, texts, self.group_column, self.classes, encoding, task, other))
        kinds += map(LabelledTextsToo, sheets)
        kinds += [Descriptions(names_in(self.classes), self.descriptions, encoding)] if is_named else []
        if "keywords" in given:
            kinds.append(Keywords(self.keywords, encoding, given == {"keywords"}, 1 if other else 2))
        if sheets:
            is_open = not given & {"multi_label", "proportions", "keywords", "other"}
            kinds.append(LabelClasses(sheets, None if is_open else task.multi_label))
        kinds += [Other(other)] if other else []
        return kinds + ([Labels(sheets)] if sheets else [])


def _tables_in(labels: Any) -> list[TableSource]:
    """One table, or a list of them. A list of dicts is one table, unless each dict is one of columns."""

    def is_record(item: Any) -> bool:
        return isinstance(item, Mapping) and any(isinstance(value, str) for value in item.values())

    is_several = isinstance(labels, list | tuple) and not any(map(is_record, labels))
    return list(labels) if is_several else [labels]


KINDS = tuple(field.name for field in fields(Knowledge))


def check_combination(given: set[str]) -> None:
    for name, tables in _SAYS_HOW_TO_READ.items():
        require(
            name not in given or given.intersection(tables),
            f"{option(name)} says how to read {' or '.join(map(option, tables))}. Pass those too, or remove it.",
        )
    for pair, reason in _CLASHES.items():
        require(
            not given.issuperset(pair), f"{' and '.join(map(option, pair))} do not go together: {reason}. Remove one."
        )
    require(
        given != {"other"}, f"{option('other')} needs classes to be other than. Name them with {option('classes')}."
    )
