"""Read a sentence a class: YAML, JSON, a table or a dict."""

import difflib
import os
from collections.abc import Sequence
from typing import Any

from llp_lightning._utils.errors import InputError, listed, require
from llp_lightning._utils.messages import warn
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.formats.yaml_files import Entries, class_entries
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.table import folded

_EXAMPLE = 'Write a line a class, such as  sports: "News of games, teams and players."'


def read_descriptions(source: Any, classes: Sequence[str], encoding: str | None) -> tuple[str, dict[str, str]]:
    """Read the classes' descriptions. If ``classes`` are known already, only some need have one.

    Returns:
        What to call the source in messages, and each class's description.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the descriptions"
    found: dict[str, tuple[str, str]] = {}
    entries = class_entries(source, name, "description", encoding, _EXAMPLE) or _table_entries(source, encoding)
    for written, description, place in entries:
        require(isinstance(description, str | None), f"{place} has a {type(description).__name__}. Give it a string.")
        require(written.strip(), f"{place} names no class. Fill it in.")
        known = class_named(written, classes, place) if classes else written.strip()
        require(folded(known) not in found, f"{place} describes {known!r} a second time. Keep one.")
        found[folded(known)] = known, " ".join((description or "").split())
        require(len(found) <= MAX_CLASSES, f"{name} has over {MAX_CLASSES:,} classes. Remove some.")
    require(any(text for _, text in found.values()), f"{name} describes no class. {_EXAMPLE}")
    return name, dict(found.values())


def class_named(written: str, classes: Sequence[str], place: str) -> str:
    """Return the class that a user means, ignoring letter case and spaces, or refuse the name."""
    spellings = {folded(known): known for known in classes}
    if folded(written) in spellings:
        return written if written in classes else spellings[folded(written)]
    (nearest,) = difflib.get_close_matches(folded(written)[:100], spellings, 1, cutoff=0)
    raise InputError(
        f"{place}: {written[:100]!r} is no class. The nearest is {spellings[nearest]!r}. Use one of {listed(classes)}."
    )


def _table_entries(source: Any, encoding: str | None) -> Entries:
    table = read_table(source, "descriptions", ["class", "description"], encoding)
    classes = table.find("class")
    texts = table.find("description") or table.find("descriptions")
    if classes is None or texts is None:
        raise InputError(f"{table.name} has the columns {listed(table.header)}. It needs 'class' and 'description'.")
    table.check_no_other_sheet_has([classes, texts])
    warn(*table.warnings)
    return zip(table.strings(classes), table.strings(texts), map(table.where, range(len(table))), strict=True)
