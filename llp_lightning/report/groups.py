"""The report's part on held-out groups."""

import math
from typing import Any

import numpy as np

from llp_lightning.evidence import Corpus
from llp_lightning.heads.held_out import HeldOut
from llp_lightning.tables.keys import shown

_CHARTS, _DOTS, _WORST = 6, 600, 8


def group_section(held_out: HeldOut, corpus: Corpus, classes: list[int]) -> dict[str, Any]:
    bags, groups = held_out.bags, corpus.groups
    keys = dict(zip(groups.bags.first_rows.tolist(), map(shown, groups.keys), strict=True)) if groups else {}
    names = [keys.get(row) or f"from row {corpus.row_number(row)}" for row in bags.first_rows.tolist()]
    gaps = np.abs(held_out.shares - held_out.stated_shares)
    # Chance alone puts small groups far off, so a gap counts by the root of its group's size.
    worst = np.argsort(-held_out.errors * np.sqrt(bags.sizes), kind="stable")[:_WORST]
    furthest = gaps.round(6).argmax(1)
    # With two classes, the second chart would mirror the first.
    charted = classes[: 1 if len(corpus.classes) == 2 else _CHARTS]
    return {
        "charts": [_chart(held_out, names, number) | {"name": corpus.classes[number]} for number in charted],
        "worst": [
            {
                "name": names[bag],
                "texts": int(bags.sizes[bag]),
                "class": corpus.classes[furthest[bag]],
                "stated": _stated(held_out, bag, furthest[bag]),
                "predicted": held_out.shares[bag, furthest[bag]],
            }
            for bag in worst
        ],
    }


def _stated(held_out: HeldOut, bag: int, number: int) -> str:
    ends = [
        f"{side[bag, number] / held_out.bags.sizes[bag]:.0%}" for side in (held_out.bags.lower, held_out.bags.upper)
    ]
    return " to ".join(dict.fromkeys(ends))


def _chart(held_out: HeldOut, names: list[str], number: int) -> dict[str, Any]:
    """Places are in percent of a square whose axes run from ``low`` to ``high``."""
    stated, predicted, sizes = held_out.stated_shares[:, number], held_out.shares[:, number], held_out.bags.sizes
    low = max(0.0, math.floor(10 * min(stated.min(), predicted.min())) / 10)
    high = max(low + 0.1, min(1.0, math.ceil(10 * max(stated.max(), predicted.max())) / 10))
    dots = [
        {
            "x": round(100 * float(stated[bag] - low) / (high - low), 1),
            "y": round(100 * float(high - predicted[bag]) / (high - low), 1),
            "radius": round(0.8 + 1.6 * math.sqrt(sizes[bag] / sizes.max()), 1),
            "title": f"{names[bag]}: {_stated(held_out, bag, number)} in the table, {predicted[bag]:.0%} predicted",
        }
        for bag in np.random.default_rng(0).permutation(len(sizes))[:_DOTS]
    ]
    return {"ticks": [low, (low + high) / 2, high], "dots": dots}
