"""How many texts each group has. Where the texts at hand are a sample, that is counted in their whole table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from llp_lightning._utils.messages import muted, progress_bar
from llp_lightning.io.keys import Key, KeyMatch, keys_of
from llp_lightning.io.texts import TextTable

_ROWS_A_BLOCK = 16_384
_STRAYS_KEPT = 1000


@dataclass
class Census:
    """A count of texts, by the form in which their keys are compared.

    Attributes:
        sizes: The rows of each group that the table of proportions has.
        filled: Those of them whose text is not empty.
        strays: The first keys, as they are written, that the table of proportions lacks.
        total: All rows, with a group or without.
    """

    sizes: Counter[Key] = field(default_factory=Counter)
    filled: Counter[Key] = field(default_factory=Counter)
    strays: dict[Key, None] = field(default_factory=dict)
    total: int = 0


def take_census(texts: TextTable, columns: Sequence[str], match: KeyMatch) -> Census:
    """Count the texts by these key ``columns``. A large table is read again for it, once for each key that is tried."""
    groups = frozenset(match.in_table.values())
    if census := texts.censuses.get((tuple(columns), groups)):
        return census
    census = texts.censuses[tuple(columns), groups] = Census()
    for block in _blocks(texts):
        census.total += len(block.table)
        for (key, is_empty), count in Counter(zip(keys_of(block.table, columns), block.empty, strict=True)).items():
            form = match.in_texts.get(key) or match.form_of(key)
            if form in groups:
                census.sizes[form] += count
                census.filled[form] += 0 if is_empty else count
            elif len(census.strays) < _STRAYS_KEPT:
                census.strays[key] = None
    return census


def _blocks(texts: TextTable) -> Iterator[TextTable]:
    if not texts.table.open_whole:
        yield texts
        return
    with progress_bar("Counting the groups", "rows") as bar, muted():
        stream = texts.table.open_whole()
        while table := stream.take(_ROWS_A_BLOCK):
            yield TextTable(table, texts.columns)
            bar.update(len(table))
