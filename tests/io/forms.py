"""True counts, written as a table in a random mix of the supported forms."""

import csv
import datetime
import random
from pathlib import Path

import openpyxl

CLASSES = ["good", "bad", "mixed", "Wrong size", "no reply", "late", "Total loss", "naïve"]
DAY = datetime.datetime(2024, 3, 12)
#: For the nth group: how its texts spell their key, and the ways in which the table may.
KEYS = {
    "shop": (lambda n, text: f"Shop {n}", [lambda n: f"Shop {n}", lambda n: f" SHOP {n}"]),
    "branch": (lambda n, text: str(101 + n), [lambda n: str(101 + n), lambda n: f"{101 + n}.0"]),
    "day": (
        lambda n, text: f"{DAY + datetime.timedelta(n, hours=text % 24):%Y-%m-%d %H:%M}",
        [
            *(
                lambda n, f=f: f"{DAY + datetime.timedelta(n):{f}}"
                for f in ("%Y-%m-%d", "%d/%m/%Y", "%d-%b-%y", "%Y%m%d")
            ),
            lambda n: str(45363 + n),
        ],
    ),
    "month": (
        lambda n, text: f"2023-{n + 1:02}-{text % 28 + 1:02}",
        [lambda n, f=f: f"{datetime.date(2023, n + 1, 1):{f}}" for f in ("%Y-%m", "%b-%y", "%B %Y", "%Y-%m-%d")],
    ),
}
UNITS = {
    "counts": lambda count, size: str(count),
    "fractions": lambda count, size: f"{count / size:.3f}",
    "percent": lambda count, size: f"{100 * count / size:.1f}",
    "signed": lambda count, size: f"{count / size:.0%}",
    "both": lambda count, size: f"{count} ({count / size:.0%})",
}


def draw(seed):
    """Writes a table. Returns the texts, the table's path, and each class's true share in each group."""
    random_ = random.Random(seed)

    def maybe(chance=0.25):
        return random_.random() < chance

    classes, groups = random_.sample(CLASSES, random_.randint(2, 4)), range(random_.randint(3, 9))
    counts = [[random_.randint(not place, 12) for place in range(len(classes))] for _ in groups]
    key, unit, is_long = random_.choice(list(KEYS)), random_.choice(list(UNITS)), maybe()
    spell, times = random_.choice(KEYS[key][1]), random_.choice([1, 1, 1, 7, 300])
    labels = [[name for name, count in zip(classes, row, strict=True) for _ in range(count)] for row in counts]
    texts = [
        {key: KEYS[key][0](n, place), "text": "a few words", "sentiment": label, "id": 40 * n + place}
        for n in groups
        for place, label in enumerate(labels[n])
    ]
    cells = [[UNITS[unit](times * count, times * sum(row)) for count in row] for row in counts]
    name = random_.choice([key, key, key.upper(), "Row Labels"])
    if is_long:
        value = random_.choice(["count", "n", "people"] if unit in ("counts", "both") else ["share", "value", "part"])
        header = [name, random_.choice(["class", "sentiment", "mood"]), value]
        rows = [
            [spell(n), c, cells[n][p]]
            for n in groups
            for p, c in enumerate(classes)
            if counts[n][p] or not n or maybe()
        ]
    else:
        header, rows = [name, *classes], [[spell(n), *cells[n]] for n in groups]
        extras = {
            random_.choice(["n", "Total", "asked"]): lambda n: str(times * sum(counts[n])),
            "year": lambda n: str(2015 + n),
            "notes": lambda n: "check" * (n % 2),
        }
        for extra in [extra for extra in extras if maybe()]:
            place = random_.choice([1, len(header)])
            header.insert(place, extra)
            for n in groups:
                rows[n].insert(place, extras[extra](n))
        if maybe() and len(header) == len(classes) + 1:
            rows.append(["Total", *(UNITS[unit](sum(c), sum(map(sum, counts))) for c in zip(*counts, strict=True))])
    top = [header]
    if not is_long and maybe():
        top = [[name, "Mood", *[""] * (len(header) - 2)], ["", *header[1:]]]
    elif maybe():
        top, rows = [["", *header]], [[str(number), *row] for number, row in enumerate(rows)]
    grid = (
        [["Our survey"], []] * maybe()
        + top
        + rows
        + [[], ["Source: wave 2", " March", " draft", "", " v1", " x"]] * maybe()
    )
    shares = [{name: count / sum(row) for name, count in zip(classes, row, strict=True)} for row in counts]
    return texts, _saved(grid, random_), shares


def _saved(grid, random_):
    if random_.random() < 0.1:
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append([float(cell) if cell.replace(".", "", 1).isdigit() else cell or None for cell in row])
        book.save("p.xlsx")
        return "p.xlsx"
    delimiter = random_.choice(",;\t")
    with Path("p.csv").open("w", newline="", encoding=random_.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [cell.replace(".", ",") if delimiter == ";" else cell for cell in row] for row in grid
        )
    return "p.csv"


def is_right(groups, shares):
    found = [dict(zip(groups.classes, row, strict=True)) for row in groups.shares.tolist()]
    return len(found) == len(shares) and all(
        one.keys() == true.keys() and all(abs(one[name] - true[name]) < 0.012 for name in true)
        for one, true in zip(found, shares, strict=True)
    )
