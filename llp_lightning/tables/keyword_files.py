"""Read keywords as their owner wrote them: YAML, JSON, a table or a dict."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from llp_lightning.common.errors import listed, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.formats.reading import existing_file, file_format, read_table
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.formats.yaml_files import place_of, top_mapping, written_in
from llp_lightning.tables.limits import MAX_KEYWORDS
from llp_lightning.tables.table import Table, folded, is_saved_index
from llp_lightning.tables.wording import KEYWORD_TABLE, says

_EXAMPLE = "Write a line a class, such as  sports: [football, world cup]"


class Entry(NamedTuple):
    """A keyword, or None for a class that has none. ``place`` starts a message."""

    class_name: str
    keyword: str | None
    place: str


def read_entries(source: Any, encoding: str | None) -> tuple[str, list[Entry], list[str]]:
    """What to call the source in messages, its keywords, and warnings on the file."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the keywords"
    warnings: list[str] = []
    if type(source).__name__ == "Series" and hasattr(source, "items"):
        source = dict(source.items())
    if isinstance(source, Mapping) and set(source) != {"class", "keyword"}:
        entries = _from_mapping(source, name)
    elif isinstance(source, str | os.PathLike) and file_format(Path(source)) in (".yaml", ".yml", ".json"):
        file = TextFile(existing_file(source)[0], encoding)
        entries, warnings = _from_document(file), file.warnings
    else:
        table = read_table(source, "keywords", ["class", "keyword", "keywords"], encoding)
        entries, warnings = _from_table(table), table.warnings
    found = []
    for entry in entries:
        found.append(entry)
        require(len(found) <= MAX_KEYWORDS, f"{name} has over {MAX_KEYWORDS:,} keywords. Remove some.")
    return name, found, warnings


def _from_mapping(source: Mapping[Any, Any], name: str) -> Iterator[Entry]:
    for key, words in source.items():
        place = f"{name}, class {key!r}"
        yield Entry(cell_text(key), None, place)
        is_many = hasattr(words, "__iter__") and not isinstance(words, str | Mapping)
        for word in (sorted(words, key=str) if isinstance(words, set) else words) if is_many else [words]:
            require(isinstance(word, str | int | None), f"{place} has {word!r}. Give a list of words.")
            yield from _entries(cell_text(key), cell_text(word), place, is_many)


def _entries(class_name: str, written: str, place: str, in_list: bool) -> Iterator[Entry]:
    words = re.split("\n" if in_list else "[,;\n]", written)
    # A word processor curls the quotes that YAML would have removed.
    return (Entry(class_name, word.strip().strip("“”"), place) for word in words)


def _from_document(file: TextFile) -> Iterator[Entry]:
    for key, words in top_mapping(file, _EXAMPLE):
        class_name = written_in(key, file.path, _EXAMPLE)
        yield Entry(class_name, None, place_of(key, file.path))
        in_list = isinstance(words, yaml.SequenceNode)
        for word in words.value if in_list else [words]:
            yield from _entries(class_name, written_in(word, file.path, _EXAMPLE), place_of(word, file.path), in_list)


def _from_columns(table: Table) -> Iterator[Entry]:
    """A column a class, unless it looks like a row a keyword under other headers."""
    headers = [header for header in table.header if not is_saved_index(header)]
    first = list(filter(None, map(folded, table.strings(headers[0])))) if headers else []
    repeats = len(set(first)) < len(first)
    require(
        len(headers) > 1
        and not any(says(KEYWORD_TABLE, header) for header in headers)
        and not (repeats and len(headers) == 2)
        and not (len(headers) == 2 and all("," in cell or ";" in cell for cell in table.strings(headers[1]))),
        f"{table.name} has the columns {listed(table.header)}. It needs 'class' and 'keyword', and a row a keyword; "
        "or a column for each class, in which no keyword repeats.",
    )
    if len(first) == len(table) and not repeats:
        table.warnings.append(
            f"{table.name} is read as a column a class: {listed(headers)}. If a class has a row, head the columns "
            "'class' and 'keywords'."
        )
    for header in headers:
        yield Entry(header, None, table.name)
        for row, cell in enumerate(table.strings(header)):
            yield from _entries(header, cell, table.where(row, header), in_list=False)


def _from_table(table: Table) -> Iterator[Entry]:
    classes, keywords = table.find("class"), table.find("keyword") or table.find("keywords")
    if classes is None or keywords is None:
        yield from _from_columns(table)
        return
    first = table.header.index(keywords) + 1
    last = next((place for place in range(first, len(table.header)) if table.header[place]), None)
    for row, (class_name, written) in enumerate(zip(table.strings(classes), table.strings(keywords), strict=True)):
        if class_name.strip() or written.strip():
            # More keywords may follow in cells without a header.
            further = [cell_text(cell) for cell in table.rows[row][first:last]]
            for cell in [written, *further]:
                yield from _entries(class_name, cell, table.where(row), in_list=keywords == table.find("keyword"))
