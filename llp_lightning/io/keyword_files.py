"""Read keywords or patterns as their owner wrote them: YAML, JSON, a table or a dict."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from llp_lightning._utils.errors import listed, require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.formats.grid import filled
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.formats.yaml_files import Entries, class_entries
from llp_lightning.io.limits import MAX_KEYWORDS
from llp_lightning.io.table import Table, folded, is_blank, is_saved_index
from llp_lightning.io.wording import names_keywords

_EXAMPLES = {
    "keyword": "Write a line a class, such as  sports: [football, world cup]",
    "pattern": "Write a line a class, with each pattern in single quotes, such as  spam: ['win+', 'call \\d{4}']",
}
_PATTERN_HEADERS = ("pattern", "patterns", "regex", "regexp", "regular expression", "rule", "rules")


class Entry(NamedTuple):
    """A class and one of its keywords or patterns, or None if it has none. ``place`` starts a message about it."""

    class_name: str
    keyword: str | None
    place: str


def read_entries(source: Any, encoding: str | None, kind: str = "keyword") -> tuple[str, list[Entry], list[str]]:
    """Read the keywords, or with that ``kind`` the patterns. Return the source's name, its entries, and warnings."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {kind}s"
    if by_class := class_entries(source, name, kind, encoding, _EXAMPLES[kind]):
        entries = _from_mapping(by_class, kind)
        warnings = []
    else:
        table = read_table(source, f"{kind}s", ["class", kind, f"{kind}s"], encoding)
        entries = _from_table(table, kind)
        warnings = table.warnings
    found = list(islice(entries, MAX_KEYWORDS + 1))
    require(len(found) <= MAX_KEYWORDS, f"{name} has over {MAX_KEYWORDS:,} {kind}s. Remove some.")
    return name, found, warnings


def _from_mapping(by_class: Entries, kind: str) -> Iterator[Entry]:
    for class_name, words, place in by_class:
        yield Entry(class_name, None, place)
        is_many = isinstance(words, Iterable) and not isinstance(words, str | Mapping)
        for word in (sorted(words, key=str) if isinstance(words, set) else words) if is_many else [words]:
            require(isinstance(word, str | int | None), f"{place} has {word!r}. Give a list of {kind}s, as strings.")
            yield from _entries(class_name, cell_text(word), place, kind, is_many)


def _entries(class_name: str, written: str, place: str, kind: str, in_list: bool) -> Iterator[Entry]:
    if kind == "pattern":
        # Its commas and its spaces are part of it.
        return (Entry(class_name, line, place) for line in written.splitlines())
    words = re.split("\n" if in_list else "[,;\n]", written)
    # A word processor curls the quotes that YAML would have removed.
    return (Entry(class_name, word.strip().strip("“”"), place) for word in words)


def _from_columns(table: Table, kind: str) -> Iterator[Entry]:
    """Read a table that has a column for each class. Refuse one that looks like a row for each keyword."""
    headers = [header for header in table.header if not is_saved_index(header)]
    first = list(map(folded, filled(table.column(headers[0])))) if headers else []
    repeats = len(set(first)) < len(first)
    require(
        len(headers) > 1
        and not any(names_keywords(header) or folded(header) in _PATTERN_HEADERS for header in headers)
        and not (repeats and len(headers) == 2)
        and not (kind == "keyword" and len(headers) == 2 and all(map(_is_list, table.strings(headers[1])))),
        f"{table.name} has the columns {listed(table.header)}. It needs 'class' and '{kind}', and a row a {kind}; "
        f"or a column for each class, in which no {kind} repeats.",
    )
    if len(first) == len(table) and not repeats:
        table.warnings.append(
            f"{table.name} is read as a column a class: {listed(headers)}. If a class has a row, head the columns "
            f"'class' and '{kind}s'."
        )
    for header in headers:
        yield Entry(header, None, table.name)
        for row, cell in enumerate(table.strings(header)):
            yield from _entries(header, cell, table.where(row, header), kind, in_list=False)


def _is_list(cell: str) -> bool:
    return "," in cell or ";" in cell


def _from_table(table: Table, kind: str) -> Iterator[Entry]:
    classes = table.find("class")
    keywords = table.find(kind) or table.find(f"{kind}s")
    table.check_no_other_sheet_has(filled(table.header))
    if classes is None or keywords is None:
        yield from _from_columns(table, kind)
        return
    # More keywords may follow in cells without a header.
    first = table.header.index(keywords)
    last = next((place for place in range(first + 1, len(table.header)) if table.header[place]), None)
    for row, class_name in enumerate(table.strings(classes)):
        if class_name.strip():
            yield Entry(class_name, None, table.where(row))
        cells = [cell_text(cell) for cell in table.rows[row][first:last] if not is_blank(cell)]
        require(
            kind == "keyword" or len(cells) < 2,
            f"{table.where(row)} has several patterns. Give each a row, and put one that has a comma in quotes.",
        )
        for cell in cells:
            yield from _entries(class_name, cell, table.where(row), kind, in_list=keywords == table.find(kind))
