"""Numbers and ranges as people type them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.table import Percent, is_blank

_BOTH = re.compile(r"([^(]{1,30}?) ?\((?:n ?= ?)?([<>]?\d[^)]{0,30})\)")
_UNKNOWN = re.compile(
    r"|[*.?x:#–—-]+|#?n/?a|nan|null|none|unknown|suppressed|withheld|missing|\[[cxz]\]|#(div/0|value|ref|num)!"
)
_BELOW = ("<", "fewer than", "less than", "under", "below")
_ABOVE = (">", "more than", "over", "above")
_SIGN = "|".join([*_BELOW, *_ABOVE, "[≤≥+-]"])
# Moves the bound of "<5" just inside, so that rounding down gives 4.
_STRICT = 1e-4


def _pattern(decimal: str, thousands: str) -> str:
    return (
        rf"(?:(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}})?"
    )


_FORMS = {
    mark: re.compile(rf"(?P<sign>{_SIGN})? ?(?P<first>{number}) ?%?(?: ?(?:[–—-]|to) ?(?P<last>{number}) ?%?)?")
    for mark, number in ((".", _pattern(".", ",")), (",", _pattern(",", ".")))
}


class Amount(NamedTuple):
    """What a cell says of a number, which may be a range.

    Attributes:
        least: The lowest value that the cell allows.
        most: The highest. For a plain number it is the same.
        decimals: How many decimals are written.
        mark: What the cell itself says of its unit: ``%``, ``n`` for a count, ``/`` for a fraction, or nothing.
    """

    least: float
    most: float
    decimals: int = 0
    mark: str = ""


UNKNOWN = Amount(0.0, math.inf)


def parse_amount(cell: Any, decimal_mark: str, counts: bool = True) -> Amount | None:
    """Read a cell, or return None if it is no number, range or mark for an unknown value.

    A cell such as ``3 (75%)`` has both a count and a percentage. ``counts`` says that the count is read.

    >>> parse_amount("45,5 %", ",")
    Amount(least=45.5, most=45.5, decimals=1, mark='%')
    >>> [parse_amount(cell, ".")[:2] for cell in ("1,204", "10-20", "*", "3 (75%)")]
    [(1204.0, 1204.0), (10.0, 20.0), (0.0, inf), (3.0, 3.0)]
    """
    if isinstance(cell, str):
        return _parsed(cell, decimal_mark, counts)
    # Twelve digits hide the noise of binary fractions, as in 0.1 + 0.2.
    amount = _parsed(f"{cell:.12g}" if isinstance(cell, float) and math.isfinite(cell) else cell_text(cell), ".")
    return amount._replace(mark=cell.MARK) if amount and isinstance(cell, Percent) else amount


@lru_cache(100_000)
def _parsed(cell: str, decimal_mark: str, counts: bool = True) -> Amount | None:
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-").replace("<=", "≤").replace(">=", "≥")
    if both := _BOTH.fullmatch(text):
        is_first = ("%" in both[1]) != counts
        amount = _parsed(both[1] if is_first else both[2], decimal_mark)
        return amount and amount._replace(mark="n" if counts else "%")
    if _UNKNOWN.fullmatch(text):
        return UNKNOWN
    form = _FORMS[decimal_mark].fullmatch(text) if len(text) < 80 else None
    if form is None or (form["sign"] and form["last"]):
        return None
    first, last = (Decimal(_plain(form[part] or form["first"], decimal_mark)) for part in ("first", "last"))
    value = float(first)
    sign = form["sign"]
    if first > last or not math.isfinite(float(last)):
        return None
    least, most = (-value, -value) if sign == "-" else (value, float(last))
    if sign in (*_BELOW, "≤"):
        least = 0.0
        most = value if sign == "≤" else value * (1 - _STRICT)
    elif sign in (*_ABOVE, "≥"):
        least = value if sign == "≥" else value * (1 + _STRICT) or _STRICT
        most = math.inf
    return Amount(least, most, max(0, -int(first.as_tuple().exponent)), "%" if "%" in text else "")


def _plain(number: str, decimal_mark: str) -> str:
    return re.sub(rf"[^\de+\-{decimal_mark}]", "", number).replace(",", ".")


def without_scale(cell: Any, highest: float) -> Any:
    """Remove the words or signs that name a rating's scale.

    Those of another scale stay, so that the cell is refused as no number.

    >>> [without_scale(cell, 5) for cell in ("3.8/5", "4 out of 5 stars", "4 ★", "7/10")]
    ['3.8', '4', '4', '7/10']
    """
    scale = rf"(?i)(?<=\d)( ?(/|out of|of) ?{highest:g}([.,]0+)?)? ?(stars?|★)? *$"
    return re.sub(scale, "", cell) if isinstance(cell, str) else cell


def comparable(cell: Any) -> Any:
    """Return a cell's range, under either decimal mark. A cell that is no number is returned as it is."""
    amount = parse_amount(cell, ".") or parse_amount(cell, ",")
    return amount[:2] if amount else cell


def states_nothing(cell: Any) -> bool:
    return bool(comparable(cell) == UNKNOWN[:2])


def is_number(cell: Any) -> bool:
    return isinstance(comparable(cell), tuple) and not states_nothing(cell)


def is_numeric(cells: Sequence[Any]) -> bool:
    """Tell whether most of a column's filled cells are numbers or ranges."""
    stated = [cell for cell in cells if not states_nothing(cell)]
    return not all(map(is_blank, cells)) and 2 * sum(map(is_number, stated)) >= len(stated)


@dataclass(frozen=True)
class Amounts:
    """The :class:`Amount` of every cell in a block.

    ``least`` and ``most`` have the shape [rows, columns]. ``decimals`` and ``marks`` have one entry a column.
    """

    least: Floats
    most: Floats
    decimals: NDArray[np.int64]
    marks: NDArray[np.str_]

    def columns(self, places: list[int]) -> "Amounts":
        # A wide block can have millions of cells, which are not copied for nothing.
        if places == list(range(len(self.marks))):
            return self
        return Amounts(self.least[:, places], self.most[:, places], self.decimals[places], self.marks[places])

    @property
    def whole(self) -> bool:
        """Whether these could be counts."""
        return "%" not in self.marks and not ((self.least == self.most) & (self.least != np.floor(self.least))).any()


def possible_amounts(rows: Sequence[Sequence[Any]], where: Callable[[int, int], str]) -> Iterator[Amounts]:
    """Yield the block of cells once for each decimal mark under which all of them can be read.

    ``where`` turns the numbers of a row and a column into the place that a message names.
    """
    columns = _with_percent_signs(list(zip(*rows, strict=True)))
    written = "".join(cell for column in columns for cell in column if isinstance(cell, str))
    faults = []
    marks = ".," if "." in written or "," in written else "."
    # Where no sum confirms the counts of cells like '3 (75%)', their percentages may.
    for counts, mark in product((True, False) if "(" in written else (True,), marks):
        read: list[list[Any]] = [[parse_amount(cell, mark, counts) for cell in column] for column in columns]
        faults.append(
            [(row, place) for place, column in enumerate(read) for row, cell in enumerate(column) if not cell]
        )
        if not faults[-1]:
            least, most, decimals = (
                np.array([[cell[part] for cell in column] for column in read]).T for part in range(3)
            )
            yield Amounts(
                least, most, decimals.max(0), np.array([max(cell.mark for cell in column) for column in read])
            )
    if all(faults):
        row, place = min(sorted(faults, key=len)[0])
        raise InputError(
            f"{where(row, place)}: cannot read {cell_text(rows[row][place])[:40]!r}. Write a number with the same "
            "decimal mark as the others, a range such as 10-20 or <5, or * if it is unknown."
        )


def _with_percent_signs(columns: list[Any]) -> list[Any]:
    """Write a workbook's fractions as percentages, where they stand beside a typed one.

    A workbook stores 20% as 0.2, but keeps a typed ``<5%`` as text. Without this, the two would differ in unit.
    """

    def are_fractions(column: Sequence[Any]) -> bool:
        return not any(isinstance(cell, int | float) and cell > 1 for cell in column)

    signed = [column for column in columns if any(isinstance(cell, str) and "%" in cell for cell in column)]
    if not signed or not all(map(are_fractions, signed)):
        return columns
    return [
        [f"{100 * cell:.10g}%" if type(cell) in (int, float, Percent) and cell == cell else cell for cell in column]
        if are_fractions(column)
        else column
        for column in columns
    ]
