"""Open any supported table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.urls import is_path
from llp_lightning.io.formats.delimited import delimited_rows
from llp_lightning.io.formats.grid import below_header, check_header
from llp_lightning.io.formats.paths import (
    FORMATS,
    READABLE,
    existing_file,
    file_and_sheet,
    file_format,
    stored_format,
)
from llp_lightning.io.formats.records import json_lines_table, parquet_table
from llp_lightning.io.formats.shards import Shards
from llp_lightning.io.formats.text_files import TextFile
from llp_lightning.io.formats.workbooks import WORKBOOKS, workbook_grid
from llp_lightning.io.table import EmptyTableError, NumberedRow, Table, TableSource, TableStream, folded


def open_table(
    source: TableSource, role: str, expected_headers: Iterable[str] = (), encoding: str | None = None
) -> TableStream:
    """Read a table's header now, and its rows on demand.

    Args:
        source: A path, an object, or many files with the same columns.
        role: What to call an object in messages. Only a table of ``"keywords"`` may have short rows.
        expected_headers: Names that help to tell the header from title rows.
        encoding: That of a text file, if it is not Unicode and the one that is found is wrong.
    """
    expected = {folded(name) for name in expected_headers if name}
    if shards := Shards.of(source):
        return _as_one_table(shards, partial(open_table, role=role, expected_headers=expected, encoding=encoding))
    stream = open_grid(source, role, expected, encoding)
    if not stream.header:
        is_workbook = file_format(file_and_sheet(source)[0]) in WORKBOOKS
        stream = below_header(stream, expected, pad=is_workbook or role == "keywords")
    check_header(stream.name, stream.header)
    return stream


def read_table(
    source: TableSource, role: str = "given", expected_headers: Iterable[str] = (), encoding: str | None = None
) -> Table:
    """Read a whole table; the arguments are those of :func:`open_table`."""
    table = open_table(source, role, expected_headers, encoding).take()
    table.check_has_rows()
    return table


def _as_one_table(shards: Shards, open_shard: Callable[[Path], TableStream]) -> TableStream:
    """Read the shards one after another. Their rows are numbered through, and an empty shard is passed over."""

    def filled_shards() -> Iterator[tuple[Path, TableStream]]:
        for path in shards.paths:
            with suppress(EmptyTableError):
                stream = open_shard(path)
                if first := list(islice(stream.rows, 1)):
                    yield path, replace(stream, rows=chain(first, stream.rows))

    streams = filled_shards()
    if (found := next(streams, None)) is None:
        raise EmptyTableError(f"{shards.name} has no rows of data. Add some.")
    first_path, first = found
    partitions = [name for name in shards.partitions(first_path) if not first.find(name)]

    def rows() -> Iterator[NumberedRow]:
        last = 0
        for path, stream in chain([found], streams):
            require(
                sorted(map(folded, stream.header)) == sorted(map(folded, first.header)),
                f"{path} has the columns {listed(stream.header)}, and {first_path} has {listed(first.header)}. Give "
                "all the files the same columns, or name only some of them with a pattern such as part-*.parquet.",
            )
            places = [stream.header.index(stream.find(name) or name) for name in first.header]
            stated = [shards.partitions(path).get(name) for name in partitions]
            before = last
            whole.shard_starts.append((before, str(path)))
            whole.hidden.columns.update(n for n, place in enumerate(places) if place in stream.hidden.columns)
            for number, row in stream.rows:
                last = before + number
                if number in stream.hidden.rows:
                    whole.hidden.rows.add(last)
                yield last, [*(row[place] for place in places), *stated]
            whole.warnings.extend(stream.warnings)

    notes = [shards.count, *first.notes]
    whole = TableStream(
        shards.name,
        first.header + partitions,
        rows(),
        notes=notes,
        warnings=shards.warnings,
        header_is_guessed=first.header_is_guessed,
    )
    return whole


def open_grid(source: TableSource, role: str, expected: set[str], encoding: str | None) -> TableStream:
    """Open a source as rows of cells. They have a header only if the format itself has one, as Parquet does."""
    if not is_path(source):
        from llp_lightning.io.formats.objects import object_table

        return object_table(source, role)
    path, sheet = existing_file(source)
    suffix = stored_format(path)
    if suffix in (*WORKBOOKS, ".parquet"):
        stream = parquet_table(path) if suffix == ".parquet" else workbook_grid(str(source), path, sheet)
        if encoding:
            stream.notes.append(f"which needs no {option('encoding')}")
        return stream
    require(
        suffix in READABLE,
        f"{path} is not in a format that can be read. Save it as {FORMATS}, or as .txt with a text a line.",
    )
    file = TextFile(path, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_table(file)
    if suffix == ".txt" and not _is_tab_delimited(file):
        lines = enumerate(([line.rstrip("\r\n")] for line in file.lines()), 1)
        return TableStream(str(path), ["text"], lines, notes=[file.encoding, "a text a line"])
    rows, delimiter = delimited_rows(file, expected, has_prose=role not in ("keywords", "proportions"))
    return TableStream(str(path), [], rows, notes=[file.encoding, delimiter])


def _is_tab_delimited(file: TextFile) -> bool:
    """Tell whether a .txt file is a table as Excel saves it: a header of short names, and tabs in every line."""
    header, *rows = [line.strip("\r\n").split("\t") for line in islice(file.lines(), 50)] or [[]]
    is_header = len(header) > 1 and all(len(name.split()) <= 3 for name in header)
    return is_header and sum(len(row) == len(header) for row in rows) > len(rows) / 2
