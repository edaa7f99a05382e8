"""Tables whose columns come with names: JSON Lines, Parquet, and Python's own objects."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from llp_lightning.errors import InputError, require
from llp_lightning.tables.limits import most_unpacked
from llp_lightning.tables.table import NumberedRow, TableStream, cell_text
from llp_lightning.tables.text_files import TextFile
from llp_lightning.texts import as_texts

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

    return _from_records(str(file.path), records, ["JSON Lines"])


def _from_records(name: str, records: Callable[[], _Records], notes: list[str]) -> TableStream:
    keys = list(dict.fromkeys(key for _, record in records() for key in record))
    rows = ((number, [record.get(key) for key in keys]) for number, record in records())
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
    return TableStream(str(path), header, enumerate(rows(), 1), ["Parquet"], file.schema_arrow)


def object_table(source: Any, name: str) -> TableStream:
    """Rows are numbered from 0, as Python counts them."""
    if hasattr(source, "itertuples"):
        # A named index, as groupby and crosstab leave it, holds the groups' keys.
        named = [level for level in source.index.names if level is not None and level not in source.columns]
        frame = source.reset_index(named) if named else source
        return _from_rows(name, frame.columns, frame.itertuples(index=False, name=None))
    if isinstance(getattr(source, "column_names", None), list):
        return _from_rows(name, source.column_names, _dataset_rows(source))
    if isinstance(source, Mapping):
        columns = [list(column) if _is_sequence(column) else None for column in source.values()]
        lengths = {None if column is None else len(column) for column in columns}
        require(
            len(lengths) == 1 and None not in lengths, f"{name}: a dict needs a list for each column, of one length."
        )
        return _from_rows(name, source, zip(*filter(None, columns), strict=True))
    require(
        _is_sequence(source), f"{name} is a {type(source).__name__}. Pass a path, a DataFrame, a Dataset or a list."
    )
    items = list(source)
    if items and all(isinstance(item, Mapping) for item in items):
        return _from_records(name, lambda: enumerate(items), [])
    texts = as_texts(items)
    if any(isinstance(text, tuple) for text in texts):
        return _from_rows(
            name, ["text", "text_pair"], (text if isinstance(text, tuple) else (text, "") for text in texts)
        )
    return _from_rows(name, ["text"], ([text] for text in texts))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and not hasattr(value, "column_names")


def _dataset_rows(dataset: Any) -> Iterator[list[Any]]:
    """A ``ClassLabel`` column gives its names, not its numbers."""
    features = getattr(dataset, "features", None) or {}
    names = {column: getattr(features.get(column), "names", None) for column in dataset.column_names}
    for record in dataset.with_format(None):
        yield [_class_name(record[column], known) if known else record[column] for column, known in names.items()]


def _class_name(number: int | None, names: list[str]) -> str | None:
    return None if number is None or number < 0 else names[number]


def _from_rows(name: str, header: Iterable[Any], rows: Iterable[Any]) -> TableStream:
    numbered: Iterator[NumberedRow] = enumerate(rows)
    return TableStream(name, [cell_text(cell).strip() for cell in header], numbered)
