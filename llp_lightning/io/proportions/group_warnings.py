"""What makes a table of proportions a weak teacher, or a risk to the people in it."""

from collections.abc import Iterator, Sequence

import numpy as np

from llp_lightning._utils.errors import counted, listed, option
from llp_lightning._utils.texts import Text, joined
from llp_lightning.io.keys import Key, with_keys
from llp_lightning.supervision.bags import Bags

_MOST_DUPLICATES = 0.05
_SMALL_GROUP = 3
_ENOUGH_GROUPS = 10


def group_warnings(
    classes: Sequence[str], bags: Bags, keys: Sequence[Key], row_numbers: Sequence[int], texts: Sequence[Text]
) -> list[str]:
    """Return the warnings on some groups, each of which has a key and a row in the table of proportions."""
    warnings = list(_too_little(classes, bags))
    for warning, groups in (*_duplicates(bags, texts), *_exposure(bags)):
        rows = f"See {'row' if len(groups) == 1 else 'rows'} {listed((row_numbers[group] for group in groups), 3)}."
        warnings.append(with_keys(f"{warning} {rows}", (keys[group] for group in groups)))
    return warnings


def _too_little(classes: Sequence[str], bags: Bags) -> Iterator[str]:
    if np.ptp(bags.counts / bags.sizes[:, None], axis=0).max() < 1e-6:
        what = "There is only one group" if len(bags) == 1 else "All groups have the same shares"
        yield f"{what}, so the table says little about single texts.{_add_keywords()}"
    elif len(bags) < _ENOUGH_GROUPS:
        yield (
            f"{len(bags)} groups are too few to learn much from, or to check the model on. Add more, or smaller ones, "
            f"if you can.{_add_keywords()}"
        )
    absent = [name for name, most in zip(classes, bags.upper.max(0), strict=True) if most == 0]
    if absent:
        yield f"No group has any {listed(absent)}. The class is kept, but the model cannot learn it."


def _duplicates(bags: Bags, texts: Sequence[Text]) -> Iterator[tuple[str, list[int]]]:
    first_bag: dict[int, int] = {}
    pairs = []
    for row, bag in zip(bags.rows.tolist(), bags.index.tolist(), strict=True):
        first = first_bag.setdefault(hash(" ".join(joined(texts[row]).casefold().split())), bag)
        if first != bag:
            pairs.append([first, bag])
    if len(pairs) >= _MOST_DUPLICATES * len(bags.rows):
        yield (
            f"{len(pairs) / len(bags.rows):.0%} of the texts are duplicates of a text in another group. Held-out "
            "groups are then not wholly new, and the error may look too low.",
            pairs[0],
        )


def _exposure(bags: Bags) -> Iterator[tuple[str, list[int]]]:
    pure = bags.lower.max(1) >= bags.sizes - 1e-6
    small = (bags.sizes <= _SMALL_GROUP) & (bags.sampling == 0) & (bags.lower == bags.upper).all(1)
    exposed = np.flatnonzero(pure | small).tolist()
    if exposed:
        yield (
            f"The table gives away the labels of {counted(int(bags.sizes[exposed].sum()), 'text')}, in "
            f"{counted(len(exposed), 'group')} of one class or of up to {_SMALL_GROUP} texts. If labels are private, "
            "merge such groups.",
            exposed,
        )


def _add_keywords() -> str:
    return f" Keywords ({option('keywords')}) would help."


def without_keyword_advice(warnings: Sequence[str]) -> list[str]:
    """Return the warnings without their advice to add keywords, for a user who has some already."""
    return [line.removesuffix(_add_keywords()) for line in warnings]
