"""The report's part on held-out groups."""

import math
from typing import Any

import numpy as np

from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.keys import key_text
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.reporting.wording import Wording, wording_of
from llp_lightning.supervision.bags import Bags

_MOST_CHARTS = 6
_MOST_DOTS = 600
_WORST_SHOWN = 8


def group_section(held_out: HeldOut, corpus: Corpus, classes: list[int], with_keys: bool) -> dict[str, Any]:
    bags = held_out.bags
    groups = corpus.groups
    wording = wording_of(corpus.task)
    group_of = dict(zip(groups.bags.rows.tolist(), groups.bags.index.tolist(), strict=True)) if groups else {}

    def name_of(first_row: int) -> str:
        if not groups:
            return f"from row {corpus.row_number(first_row)}"
        group = group_of[first_row]
        return key_text(groups.keys[group]) if with_keys else f"row {groups.row_numbers[group]}"

    names = list(map(name_of, bags.first_rows.tolist()))
    gaps = np.abs(held_out.shares - held_out.stated_shares)
    # Chance alone puts small groups far off, so a gap counts by the root of its group's size.
    worst = np.argsort(-held_out.errors * np.sqrt(bags.sizes), kind="stable")[:_WORST_SHOWN]

    def worst_row(bag: int) -> dict[str, Any]:
        number, name = wording.furthest_class(gaps[bag], corpus.classes)
        return {
            "name": names[bag],
            "texts": int(bags.sizes[bag]),
            "class": name,
            "stated": _stated_range(bags, bag, number, wording),
            "predicted": wording.shown_share(held_out.shares[bag, number]),
        }

    titles = wording.charts(corpus.classes, classes[:_MOST_CHARTS])
    return {
        "charts": [_chart(held_out, names, number, wording) | {"title": title} for number, title in titles.items()],
        "worst": [worst_row(bag) for bag in worst],
    }


def _stated_range(bags: Bags, bag: int, number: int, wording: Wording) -> str:
    ends = [wording.shown_share(side[bag, number] / bags.sizes[bag]) for side in (bags.lower, bags.upper)]
    return " to ".join(dict.fromkeys(ends))


def _chart(held_out: HeldOut, names: list[str], number: int, wording: Wording) -> dict[str, Any]:
    """Lay out one class's stated shares against the predicted ones. Places are in percent of a square."""
    stated = held_out.stated_shares[:, number]
    predicted = held_out.shares[:, number]
    sizes = held_out.bags.sizes
    steps = 10 if max(stated.max(), predicted.max()) > 0.1 else 50
    low = max(0.0, math.floor(steps * min(stated.min(), predicted.min())) / steps)
    high = max(low + 1 / steps, min(1.0, math.ceil(steps * max(stated.max(), predicted.max())) / steps))
    dots = [
        {
            "x": round(100 * float(stated[bag] - low) / (high - low), 1),
            "y": round(100 * float(high - predicted[bag]) / (high - low), 1),
            "radius": round(0.8 + 1.6 * math.sqrt(sizes[bag] / sizes.max()), 1),
            "title": f"{names[bag]}: {_stated_range(held_out.bags, bag, number, wording)} in the table, "
            f"{wording.shown_share(predicted[bag])} predicted",
        }
        for bag in np.random.default_rng(0).permutation(len(sizes))[:_MOST_DOTS]
    ]
    return {"ticks": list(map(wording.shown_share, (low, (low + high) / 2, high))), "dots": dots}
