"""Tables whose columns come with names: JSON Lines and Parquet."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import InputError, refusing_damage, require
from llp_lightning._utils.texts import cell_text
from llp_lightning._utils.urls import on_disk
from llp_lightning.io.formats.text_files import TextFile
from llp_lightning.io.limits import BYTES_A_CELL, MAX_CELLS_A_VALUE, MAX_SPARSE_CELLS, check_unpacked, most_unpacked
from llp_lightning.io.table import EmptyTableError, TableStream

_ROWS_A_BATCH = 4096
_Records = Iterable[tuple[int, Mapping[Any, Any]]]


def json_lines_table(file: TextFile) -> TableStream:
    def records() -> _Records:
        for number, line in enumerate(file.lines(), 1):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise InputError(f'{file.path}, line {number} is not one JSON object. Write it as {{"text": "…"}}.')
                yield number, record

    return from_records(str(file.path), records, ["JSON Lines", file.encoding])


def from_records(name: str, records: Callable[[], _Records], notes: list[str]) -> TableStream:
    """Make a table of dicts. ``records`` is called twice: first to find the columns, and then for the rows."""
    keys = Counter[Any]()
    count = 0
    for _, record in records():
        keys.update(record.keys())
        count += 1
    if not keys:
        raise EmptyTableError(f"{name} has no rows of data. Add some.")
    require(
        count * len(keys) <= max(MAX_SPARSE_CELLS, MAX_CELLS_A_VALUE * keys.total()),
        f"{name} has {len(keys):,} different keys, so its table would be over the limit of {MAX_SPARSE_CELLS:,} "
        "nearly empty cells. Give all records the same keys.",
    )
    rows = ((number, [record.get(key) for key in keys]) for number, record in records())
    return TableStream(name, [cell_text(key).strip() for key in keys], rows, notes=notes)


def parquet_table(path: Path) -> TableStream:
    import pyarrow.parquet

    local = on_disk(path)
    with refusing_damage(path, "Write it again."):
        file = pyarrow.parquet.ParquetFile(local)
        _check_size(path, file)

    def rows() -> Iterator[tuple[Any, ...]]:
        with refusing_damage(path, "Write it again."), file:
            yield from arrow_rows(file.iter_batches(_ROWS_A_BATCH))

    if not file.schema_arrow.names:
        raise EmptyTableError(f"{path} has no columns. Write it again.")
    header = [name.strip() for name in file.schema_arrow.names]
    return TableStream(str(path), header, enumerate(rows(), 1), notes=["Parquet"], schema=file.schema_arrow)


def arrow_rows(batches: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _check_size(path: Path, file: Any) -> None:
    """Refuse a Parquet file that unpacks to too much.

    Parquet stores a repeated value once, so only unpacking shows the size. That is done a few rows at a time.
    """
    size = file.metadata.num_rows * file.metadata.num_columns * BYTES_A_CELL
    largest = max((file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)), default=0)
    check_unpacked(path, max(size, largest))
    # No value is larger than the row group that it is stored in.
    for batch in file.iter_batches(min(_ROWS_A_BATCH, most_unpacked(path) // max(largest, 1))):
        size += sum(
            (column.dictionary_decode() if hasattr(column, "indices") else column).nbytes for column in batch.columns
        )
        check_unpacked(path, size)
