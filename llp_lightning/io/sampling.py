"""Keep a bounded sample of a table's rows while it is read, of whole groups where that can be."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import xxhash

from llp_lightning._utils.errors import counted, option
from llp_lightning._utils.messages import progress_bar
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.keys import simplified
from llp_lightning.io.table import NumberedRow, Table, TableStream

# A few large groups teach less than samples of many do.
_FEWEST_WHOLE_GROUPS = 10
_LARGEST_MEAN_SIZE = 500
# One huge group can crowd out all that are drawn after it. Whole groups must fill this much of the sample.
_LEAST_FILLED = 0.9
_ROWS_A_BLOCK = 16_384
_NO_LIMIT = 2**64


def sample_rows(
    open_whole: Callable[[], TableStream], most: int, key_of: Callable[[Table], Sequence[str]]
) -> tuple[Table, list[str]]:
    """Read a table, or at ``most`` so many of its rows, with a note if that is a sample.

    ``key_of`` is shown the table's first rows, and returns the columns that name a group, if any.
    """
    stream = open_whole()
    first = list(islice(stream.rows, most + 1))
    if len(first) <= most:
        return stream.table_of(first), []
    groups = _WholeGroups(most, [stream.header.index(name) for name in key_of(stream.table_of(first))])
    generator = random.Random(0)
    singles = heapq.nlargest(most, groups.passing(chain(first, stream.rows)), key=lambda _: generator.random())
    is_full = groups.count >= _LEAST_FILLED * most or groups.limit == _NO_LIMIT
    if is_full and len(groups.kept) >= max(_FEWEST_WHOLE_GROUPS, groups.count / _LARGEST_MEAN_SIZE):
        kept, how = list(chain.from_iterable(groups.kept.values())), f"in {counted(len(groups.kept), 'whole group')}"
    else:
        kept, how = singles, "at random"
    note = f"  These are a sample of its {groups.total:,} rows, drawn {how}. {option('max_texts')} sets how many."
    return replace(stream, open_whole=open_whole).table_of(sorted(kept, key=lambda row: row[0])), [note]


@dataclass
class _WholeGroups:
    """Each group draws a lot by its key, which stands at some ``places`` in a row. The lowest that fit are kept."""

    most: int
    places: list[int]
    kept: dict[int, list[NumberedRow]] = field(default_factory=dict)
    #: How many rows are kept, and how many have been seen.
    count: int = 0
    total: int = 0
    #: A group that has been dropped must not come back with its later rows, and so none with a higher lot may.
    limit: int = _NO_LIMIT

    def passing(self, rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
        """Yield all the rows, and keep those of the groups that are drawn."""
        with progress_bar("Sampling", "rows") as bar:
            while block := list(islice(rows, _ROWS_A_BLOCK)):
                self._add(block)
                self.total += len(block)
                bar.update(len(block))
                yield from block

    def _add(self, rows: Sequence[NumberedRow]) -> None:
        if not self.places:
            return
        lots: dict[tuple[str, ...], int] = {}
        for row in rows:
            key = tuple(cell_text(row[1][place]) for place in self.places)
            if key not in lots:
                lots[key] = xxhash.xxh3_64_intdigest("\0".join(map(simplified, key)).encode(errors="replace"))
            # The rows without a key are no group, and may be very many.
            if lots[key] < self.limit and any(key):
                self.kept.setdefault(lots[key], []).append(row)
                self.count += 1
        lowest_first = sorted(self.kept) if self.count > self.most else []
        while self.count > self.most:
            self.limit = lowest_first.pop()
            self.count -= len(self.kept.pop(self.limit))
