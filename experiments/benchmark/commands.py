"""Every command and its Python twin, on a small table and on one ten times as large.

Unless a row says otherwise, the texts' vectors are in the cache, so that the encoder does not hide the rest.
"""

import re
import shutil
from collections.abc import Callable
from contextlib import chdir, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import llp_lightning as llp
from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.sets import counts_of, whole_table
from experiments.benchmark.settings import Settings, kept_result
from experiments.benchmark.timing import command, seconds

_SIZES = (800, 8000)
_GROUP_SIZE = 20
# Model-written. Only times are measured, so they need not be good.
_KEYWORDS = {
    "gratitude": ["thank", "thanks", "excellent", "great"],
    "manner": ["friendly", "kind", "polite", "rude"],
    "waiting": ["wait", "waiting", "quick", "time"],
    "something else": ["phone", "transport", "appointment", "parking"],
}
_THEMES = {
    "Positive experience & gratitude": "gratitude",
    "Staff manner & personal attributes": "manner",
    "Timeliness of care": "waiting",
}
_TEXTS, _COUNTS, _SHEET = "texts.csv", "counts.csv", "sheet.csv"

#: The arguments of ``llp.fit``, which are also its flags.
_FITS: dict[str, dict[str, Any]] = {
    "fit, groups, empty cache": {"proportions": _COUNTS},
    "fit, groups": {"proportions": _COUNTS},
    "fit, overall shares": {"proportions": "overall.csv", "teacher": "none"},
    "fit, keywords": {"keywords": "keywords.csv"},
    "fit, patterns": {"patterns": "patterns.csv"},
    "fit, votes": {"votes": ["first", "second"]},
    "fit, names": {"classes": list(_KEYWORDS), "teacher": "none"},
    "fit, labels": {"labels": "labels.csv", "teacher": "none"},
    "fit, tags": {"proportions": "tags.csv", "multi_label": True},
    "fit, ratings": {"proportions": "means.csv", "scale": [1, 5]},
    "fit, names and 40 answers of the teacher, empty cache": {"classes": list(_KEYWORDS), "teacher_texts": 40},
}
#: Each other command's flags after the model, and the method's call.
_USES: dict[str, tuple[str, Callable[[llp.TextClassifier], object]]] = {
    "label, empty cache": (f"{_TEXTS} --out=out.csv", lambda model: model.label(_TEXTS)),
    "label": (f"{_TEXTS} --out=out.csv", lambda model: model.label(_TEXTS)),
    "label --proportions": (
        f"{_TEXTS} --out=out.csv --proportions={_COUNTS}",
        lambda model: model.label(_TEXTS, _COUNTS),
    ),
    "label --min-confidence, to xlsx": (
        f"{_TEXTS} --out=out.xlsx --min-confidence=0.7",
        lambda model: model.label(_TEXTS, min_confidence=0.7),
    ),
    "label --explain": (f"{_TEXTS} --out=out.csv --explain", lambda model: model.label(_TEXTS, explain=True)),
    "label --unlike": (f"{_TEXTS} --out=out.csv --unlike", lambda model: model.label(_TEXTS, unlike=True)),
    "label --group-column": (
        f"{_TEXTS} --out=out.csv --group-column=group",
        lambda model: model.shares(_TEXTS, "group"),
    ),
    "shares --period, to a page": (
        f"{_TEXTS} --out=out.html --group-column=service --period=month",
        lambda model: model.shares(_TEXTS, "service", "month"),
    ),
    "shares --audit, to xlsx": (
        f"{_TEXTS} --out=out.xlsx --group-column=group --audit={_SHEET}",
        lambda model: model.shares(_TEXTS, "group", audit=_SHEET),
    ),
    "audit, drawing": (f"{_TEXTS} --out=out.xlsx", lambda model: model.audit_sample(_TEXTS)),
    "audit --least-sure": (
        f"{_TEXTS} --out=out.xlsx --least-sure",
        lambda model: model.audit_sample(_TEXTS, least_sure=True),
    ),
    "audit, scoring": (_SHEET, lambda model: model.audit(_SHEET)),
    "export": ("--out=served", lambda model: model.export("served", overwrite=True)),
    "distil": (f"{_TEXTS} --out=student", lambda model: model.distil(_TEXTS)),
}


def run(settings: Settings) -> Findings:
    names = [name for name in (*_FITS, *_USES) if not settings.sets or re.search("|".join(settings.sets), name)]
    sizes = [settings.scaled(size) for size in _SIZES]
    found = []
    for size in sizes:
        (folder := settings.scratch / str(size)).mkdir()
        with chdir(folder), settings.empty_cache():
            _write_inputs(settings, size)
            cells = {name: settings.cell("commands", f"{name}-{size}") for name in names}
            found.append({name: kept_result(cell, partial(_times, settings, name)) for name, cell in cells.items()})
    columns = {"command, s": ".1f", "Python, s": ".2f", "MB": ",.0f"}
    header = [f"{column}: {size:,}" for column in columns for size in sizes]
    rows = [
        [name, *(f"{times[name][column]:{form}}" for column, form in columns.items() for times in found)]
        for name in names
    ]
    return {"commands": Table(["", *header], rows)}


def _write_inputs(settings: Settings, size: int) -> None:
    """Write patients' comments with every kind of evidence on them, and a model."""
    table = whole_table("patient_comments").sample(size, replace=True, random_state=0, ignore_index=True)
    tags = table["labels"].map(lambda themes: [_THEMES[theme] for theme in themes if theme in _THEMES])
    table = table.assign(
        text=table["text"] + table.index.map(" ({})".format),
        label=tags.str[0].fillna("something else"),
        service=table["group"],
        group=table.index // _GROUP_SIZE,
    )
    generator = np.random.default_rng(0)
    for column in ("first", "second"):
        guesses = table["label"].where(generator.random(size) < 0.8, generator.permutation(table["label"]))
        table[column] = guesses.where(generator.random(size) < 0.3)
    words = pd.Series(_KEYWORDS).explode().rename_axis("class")
    files = {
        _TEXTS: table[["group", "service", "date", "text", "first", "second"]],
        _COUNTS: counts_of(table),
        "overall.csv": table["label"].value_counts().to_frame().T,
        "keywords.csv": words.reset_index(name="keyword"),
        "patterns.csv": (r"\b" + words + r"\w*").reset_index(name="pattern"),
        "labels.csv": table[["text", "label"]][:100],
        "tags.csv": tags.str.join("|").str.get_dummies().groupby(table["group"]).sum().reset_index(),
        "means.csv": (2 + 3 * (table["label"] == "gratitude")).groupby(table["group"]).mean().reset_index(name="stars"),
    }
    for name, content in files.items():
        content.to_csv(name, index=False)
    model = llp.fit(_TEXTS, _COUNTS, encoder=settings.encoder)
    model.save("model")
    sheet = pd.DataFrame(model.audit_sample(_TEXTS))
    sheet.assign(your_label=sheet["text"].map(table.set_index("text")["label"])).to_csv(_SHEET, index=False)


def _times(settings: Settings, name: str) -> dict[str, float]:
    """The command's time includes its start. In Python the libraries are imported, but a model is not yet loaded."""
    if name in _FITS:
        arguments: dict[str, Any] = _FITS[name] | ({"encoder": settings.encoder} if settings.encoder else {})
        line = [
            "fit",
            "--texts",
            _TEXTS,
            "--out=fitted",
            *(word for item in arguments.items() for word in _flag(*item)),
        ]
        twin: Callable[[], object] = partial(llp.fit, _TEXTS, **arguments)
    else:
        flags, use = _USES[name]
        line = [re.split("[ ,]", name)[0], "used", *flags.split()]
        twin = partial(_on_a_new_load, use)
    # An audit writes its outcome into the model's folder.
    shutil.copytree("model", "used", dirs_exist_ok=True)
    cache = settings.empty_cache if name.endswith("empty cache") else nullcontext
    with cache():
        done = command(Path(), *line, *["--overwrite"] * any(word.startswith("--out") for word in line))
    with cache():
        return {"command, s": done.seconds, "Python, s": seconds(twin), "MB": done.megabytes}


def _flag(name: str, value: Any) -> list[str]:
    values = [] if value is True else value if isinstance(value, list) else [value]
    return [f"--{name.replace('_', '-')}", *map(str, values)]


def _on_a_new_load(use: Callable[[llp.TextClassifier], object]) -> object:
    return use(llp.TextClassifier.load("model"))
