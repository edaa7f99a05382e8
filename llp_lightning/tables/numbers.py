"""Numbers and ranges as people type them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llp_lightning.common.texts import cell_text
from llp_lightning.supervision.bags import Floats

DECIMAL_MARKS = (".", ",")

_UNKNOWN = re.compile(
    r"|[*.?x:#–—-]+|#?n/?a|nan|null|none|unknown|suppressed|withheld|missing|\[[cxz]\]|#(div/0|value|ref|num)!"
)
_WORDS = {"<": re.compile(r"^(fewer than|less than|under|below) "), ">": re.compile(r"^(more than|over|above) ")}
# Moves the bound of "<5" just inside, so that rounding down gives 4.
_STRICT = 1e-4


def _pattern(decimal: str, thousands: str) -> str:
    return (
        rf"(?:(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}})?"
    )


_FORMS = {
    mark: re.compile(rf"(?P<sign>[<>]=?|[≤≥+-])? ?(?P<first>{number}) ?%?(?: ?(?:[–—-]|to) ?(?P<last>{number}) ?%?)?")
    for mark, number in ((".", _pattern(".", ",")), (",", _pattern(",", ".")))
}


class Amount(NamedTuple):
    """A cell's value lies from ``least`` to ``most``. ``decimals`` is how finely it is written."""

    least: float
    most: float
    decimals: int = 0
    percent: bool = False


UNKNOWN = Amount(0.0, math.inf)


def parse_amount(cell: Any, decimal_mark: str) -> Amount | None:
    """Read a cell, or return None if it is no number, range or mark for an unknown value.

    >>> parse_amount("45,5 %", ",")
    Amount(least=45.5, most=45.5, decimals=1, percent=True)
    >>> parse_amount("1,204", ".").least, parse_amount("10-20", ".")[:2], parse_amount("*", ".")[:2]
    (1204.0, (10.0, 20.0), (0.0, inf))
    """
    if isinstance(cell, float) and math.isfinite(cell):
        # Twelve digits hide the noise of binary fractions, as in 0.1 + 0.2.
        cell = f"{cell:.12g}"
        decimal_mark = "."
    elif not isinstance(cell, str):
        decimal_mark = "."
    text = unicodedata.normalize("NFKC", cell_text(cell)).strip().lower().replace("−", "-")
    if _UNKNOWN.fullmatch(text):
        return UNKNOWN
    for sign, words in _WORDS.items():
        text = words.sub(sign, text)
    form = _FORMS[decimal_mark].fullmatch(text) if len(text) < 80 else None
    if form is None or (form["sign"] and form["last"]):
        return None
    first, last = (Decimal(_plain(form[part] or form["first"], decimal_mark)) for part in ("first", "last"))
    value, sign = float(first), form["sign"]
    if first > last or not math.isfinite(float(last)):
        return None
    least, most = {
        "<": (0.0, value * (1 - _STRICT)),
        ">": (value * (1 + _STRICT) or _STRICT, math.inf),
        "<=": (0.0, value),
        ">=": (value, math.inf),
        "-": (-value, -value),
    }.get({"≤": "<=", "≥": ">="}.get(sign, sign), (value, float(last)))
    return Amount(least, most, max(0, -int(first.as_tuple().exponent)), "%" in text)


def _plain(number: str, decimal_mark: str) -> str:
    return re.sub(rf"[^\de+\-{decimal_mark}]", "", number).replace(",", ".")


@dataclass(frozen=True)
class Amounts:
    """A block of cells, ``[rows, columns]``, each as in :class:`Amount`."""

    least: Floats
    most: Floats
    decimals: NDArray[np.int64]
    percent: NDArray[np.bool_]

    @classmethod
    def of(cls, columns: Sequence[Sequence[Amount]]) -> "Amounts":
        block = np.array(columns, dtype=np.float64).transpose(2, 1, 0)
        return cls(block[0], block[1], block[2].astype(np.int64), block[3] > 0)

    def __getitem__(self, places: Any) -> "Amounts":
        return Amounts(self.least[places], self.most[places], self.decimals[places], self.percent[places])

    @property
    def exact(self) -> NDArray[np.bool_]:
        return self.least == self.most

    @property
    def whole(self) -> bool:
        """Whether these could be counts."""
        return not self.percent.any() and bool((self.least[self.exact] % 1 == 0).all())
