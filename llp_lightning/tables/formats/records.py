"""Tables whose columns come with names: JSON Lines and Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from llp_lightning.common.errors import InputError, require
from llp_lightning.common.texts import cell_text
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.limits import most_unpacked
from llp_lightning.tables.table import TableStream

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

    return replace(from_records(str(file.path), records, ["JSON Lines"]), warnings=file.warnings)


def from_records(name: str, records: Callable[[], _Records], notes: list[str]) -> TableStream:
    keys = list(dict.fromkeys(key for _, record in records() for key in record))
    rows = ((number, [record.get(key) for key in keys]) for number, record in records())
    require(keys, f"{name} has no rows of data. Add some.")
    return TableStream(name, [cell_text(key).strip() for key in keys], rows, notes)


def parquet_table(path: Path) -> TableStream:
    import pyarrow
    import pyarrow.parquet

    damaged = InputError(f"{path} is damaged, or is no Parquet file. Write it again.")
    try:
        file = pyarrow.parquet.ParquetFile(path)
    except pyarrow.ArrowException as error:
        raise damaged from error
    unpacked = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    require(unpacked <= most_unpacked(path.stat().st_size), f"{path} unpacks to {unpacked:,} bytes. Save it as CSV.")

    def rows() -> Iterator[tuple[Any, ...]]:
        try:
            with file:
                for batch in file.iter_batches(4096):
                    yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged from error

    header = [name.strip() for name in file.schema_arrow.names]
    return TableStream(str(path), header, enumerate(rows(), 1), ["Parquet"], schema=file.schema_arrow)
