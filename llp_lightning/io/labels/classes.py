"""Find the classes among the names that people have written."""

import difflib
from collections import Counter
from collections.abc import Sequence

from llp_lightning.io.table import folded

# A class with no more labels than this may be a slip of the pen.
_MOST_SLIPS = 2


def classes_among(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the classes, each in its commonest spelling, and a warning for each that may be a slip for another."""
    counts = Counter(map(folded, written))
    spellings = {folded(name): name for name, _ in Counter(written).most_common()[::-1]}
    common = [name for name, count in counts.items() if count > _MOST_SLIPS]
    rare = [name for name, count in counts.items() if count <= _MOST_SLIPS]
    warnings = [
        f"The label {spellings[name]!r} is taken for a class of its own. If it is a slip for {spellings[near]!r}, "
        "correct it."
        for name in rare[:100]
        for near in difflib.get_close_matches(name, common, n=1, cutoff=0.75)
    ]
    return sorted(spellings.values()), warnings
