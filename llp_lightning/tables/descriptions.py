"""Read a sentence a class: YAML, JSON, a table or a dict."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from llp_lightning.common.errors import InputError, listed, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.formats.reading import existing_file, file_format, read_table
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.formats.yaml_files import place_of, top_mapping, written_in
from llp_lightning.tables.limits import MAX_CLASSES
from llp_lightning.tables.table import folded

_EXAMPLE = 'Write a line a class, such as  sports: "News of games, teams and players."'


def read_descriptions(
    source: Any, classes: Sequence[str], encoding: str | None
) -> tuple[str, dict[str, str], list[str]]:
    """What to call the source, each class's description, and warnings. Known ``classes`` need not all have one."""
    name, warnings = os.fspath(source) if isinstance(source, str | os.PathLike) else "the descriptions", list[str]()
    found: dict[str, tuple[str, str]] = {}
    for written, description, place in _entries(source, name, encoding, warnings):
        require(written.strip(), f"{place} names no class. Fill it in.")
        known = class_named(written, classes, place) if classes else written.strip()
        require(folded(known) not in found, f"{place} describes {known!r} a second time. Keep one.")
        found[folded(known)] = known, " ".join(description.split())
        require(len(found) <= MAX_CLASSES, f"{name} has over {MAX_CLASSES:,} classes. Remove some.")
    require(any(text for _, text in found.values()), f"{name} describes no class. {_EXAMPLE}")
    return name, dict(found.values()), warnings


def class_named(written: str, classes: Sequence[str], place: str) -> str:
    """The class that a user means, letter case and spaces aside."""
    spellings = {folded(known): known for known in classes}
    if written in classes or folded(written) in spellings:
        return written if written in classes else spellings[folded(written)]
    (nearest,) = difflib.get_close_matches(folded(written)[:100], spellings, 1, cutoff=0)
    raise InputError(
        f"{place}: {written[:100]!r} is no class. The nearest is {spellings[nearest]!r}. Use one of {listed(classes)}."
    )


def _entries(source: Any, name: str, encoding: str | None, warnings: list[str]) -> Iterator[tuple[str, str, str]]:
    if type(source).__name__ == "Series" or (isinstance(source, Mapping) and set(source) != {"class", "description"}):
        for key, text in source.items():
            require(
                isinstance(text, str | None), f"{name}, class {key!r} has a {type(text).__name__}. Give it a string."
            )
            yield cell_text(key), text or "", name
    elif isinstance(source, str | os.PathLike) and file_format(Path(source)) in (".yaml", ".yml", ".json"):
        file = TextFile(existing_file(source)[0], encoding)
        nodes: list[tuple[yaml.Node, yaml.Node]] = top_mapping(file, _EXAMPLE)
        warnings += file.warnings
        for key, text in nodes:
            yield written_in(key, file.path, _EXAMPLE), written_in(text, file.path, _EXAMPLE), place_of(key, file.path)
    else:
        table = read_table(source, "descriptions", ["class", "description"], encoding)
        classes, texts = table.find("class"), table.find("description") or table.find("descriptions")
        if classes is None or texts is None:
            raise InputError(
                f"{table.name} has the columns {listed(table.header)}. It needs 'class' and 'description'."
            )
        warnings += table.warnings
        yield from zip(table.strings(classes), table.strings(texts), map(table.where, range(len(table))), strict=True)
