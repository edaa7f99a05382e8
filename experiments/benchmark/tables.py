"""Time and peak memory of reading large tables, and of refusing bad input, beside a check of a tiny table."""

from pathlib import Path

from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import command, spread
from llp_lightning.io.limits import MAX_CLASSES


def run(settings: Settings) -> Findings:
    folder, rows, classes = settings.scratch, settings.scaled(10_000), settings.scaled(1_000)
    _write(folder / "texts.csv", "shop,till,text", [f"shop {n // 10},t{n},text number {n}" for n in range(rows)])
    _write(folder / "long.csv", "shop,class,count", [f"shop {n // 10},c{n % classes},1" for n in range(rows)])
    _write(folder / "sparse.csv", "till,class,count", [f"t{n},c{n % classes},1" for n in range(rows)])
    _write(folder / "many.csv", "shop,class,count", [f"shop {n // 10},c{n},1" for n in range(MAX_CLASSES + 1)])
    _write(folder / "tiny.csv", "shop,good,bad", ["shop 0,2,8", "shop 1,7,3"])
    _write(folder / "bad.csv", "shop,good,bad", ["shop 0,20%,80%", "shop 1,70%,60%"])
    cases = {
        "`check`, two rows": (0, "check", "tiny"),
        f"`check`, a long table of {rows:,} rows and {classes:,} classes, ten rows a group": (0, "check", "long"),
        "the same, a row a group": (0, "check", "sparse"),
        f"`check` refuses {MAX_CLASSES + 1:,} classes": (2, "check", "many"),
        "`check` refuses a wrong sum": (2, "check", "bad"),
        "`fit` refuses it": (2, "fit", "bad"),
        "`fit` refuses an unknown flag": (2, "fit --nonsense=1", "tiny"),
    }
    rounds = [
        [
            command(folder, *verb.split(), "--texts=texts.csv", f"--proportions={name}.csv", code=code)
            for code, verb, name in cases.values()
        ]
        for _ in range(settings.repeats)
    ]
    lines = [
        [
            name,
            spread([done[place].seconds for done in rounds]),
            spread([done[place].seconds / done[0].seconds for done in rounds], ".1f"),
            f"{max(done[place].megabytes for done in rounds):,.0f}",
        ]
        for place, name in enumerate(cases)
    ]
    return {"tables": Table(["command", "s", "times the first", "MB"], lines)}


def _write(path: Path, header: str, rows: list[str]) -> None:
    path.write_text("\n".join([header, *rows, ""]), encoding="utf-8")
