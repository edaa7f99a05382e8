"""Python's own objects as tables: frames, data sets, dicts and lists. Rows are numbered from 0, as Python does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw

from llp_lightning._utils.errors import InputError, listed, require
from llp_lightning._utils.texts import as_texts, cell_text
from llp_lightning.io.formats.grid import merged_header
from llp_lightning.io.formats.records import arrow_rows, from_records
from llp_lightning.io.table import DICT_KEY, TableStream


def is_table(source: Any) -> bool:
    return isinstance(source, Mapping) or any(hasattr(type(source), name) for name in ("columns", "column_names"))


def is_nested(source: Any) -> bool:
    """Tell whether ``source`` maps each group to a mapping from class to number."""
    return isinstance(source, dict) and bool(source) and all(isinstance(row, Mapping) for row in source.values())


def object_table(source: Any, role: str) -> TableStream:
    name = f"the {role} table"
    if role == "proportions":
        if nw.dependencies.is_pandas_series(source):
            source = source.to_frame("value" if source.name is None else source.name)
        elif is_nested(source):
            return _nested_table(name, source)
        elif isinstance(source, dict) and not any(map(_is_sequence, source.values())):
            return _from_rows(name, source, [list(source.values())])
    if nw.dependencies.is_pandas_dataframe(source):
        return _pandas_table(name, source, role)
    if _is_arrow(source):
        batches = source.to_batches() if hasattr(source, "to_batches") else [source]
        return _from_rows(name, source.schema.names, arrow_rows(batches))
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        frame = frame.lazy().collect()
        return _from_rows(name, frame.columns, frame.iter_rows())
    if isinstance(source, Mapping) and hasattr(source, "with_format"):
        require(len(source) == 1, f"{name} has the splits {listed(source)}. Pass one of them, as in data['train'].")
        (source,) = source.values()
    if hasattr(source, "with_format"):
        return _dataset_table(name, source)
    if isinstance(source, Mapping):
        columns = [list(column) for column in source.values() if _is_sequence(column)]
        require(
            len(columns) == len(source) and len(set(map(len, columns))) == 1,
            f"{name}: a dict needs a list for each column, of one length.",
        )
        return _from_rows(name, source, zip(*columns, strict=True))
    kind = type(source).__name__
    require(not hasattr(source, "nnz"), f"{name} is a {kind}. To learn from vectors, use llp.BagClassifier.")
    require(_is_sequence(source), f"{name} is a {kind}. Pass a path, a DataFrame, a Dataset or a list.")
    items = list(source)
    if items and all(isinstance(item, Mapping) for item in items):
        return from_records(name, lambda: enumerate(items), [])
    require(role in ("texts", "given"), f"{name} is a {kind} without headers. Pass a DataFrame, or a dict of columns.")
    texts = as_texts(items)
    if any(isinstance(text, tuple) for text in texts):
        return _from_rows(name, ["text", "text_pair"], (t if isinstance(t, tuple) else (t, "") for t in texts))
    return _from_rows(name, ["text"], ([text] for text in texts))


def _is_arrow(source: Any) -> bool:
    """Tell whether this is one of Arrow's tables, record batches or data sets."""
    return type(source).__module__.startswith("pyarrow") and hasattr(source, "schema") and hasattr(source, "filter")


def _as_arrow_table(source: Any) -> Any:
    """Return an Arrow batch or data set as a table, and anything else as it is."""
    if not _is_arrow(source):
        return source
    import pyarrow

    return source.to_table() if hasattr(source, "to_table") else pyarrow.table(source)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and not is_table(value)


def _nested_table(name: str, source: Mapping[Any, Mapping[Any, Any]]) -> TableStream:
    classes = list(dict.fromkeys(key for numbers in source.values() for key in numbers))
    keys = [group if isinstance(group, tuple) else (group,) for group in source]
    require(len(set(map(len, keys))) == 1, f"{name} has keys of different lengths. Give each the same parts.")
    rows = ([*key, *(row.get(c, 0) for c in classes)] for key, row in zip(keys, source.values(), strict=True))
    return _from_rows(name, [*(f"{DICT_KEY} {number + 1}" for number in range(len(keys[0]))), *classes], rows)


def _pandas_table(name: str, frame: Any, role: str) -> TableStream:
    # An index, as groupby, value_counts and crosstab leave it, holds the groups' keys.
    levels = [
        n
        for n, level in enumerate(frame.index.names)
        if (level not in frame.columns if level is not None else role == "proportions")
    ]
    is_stacked = frame.columns.nlevels > 1
    names, parts = merged_header(list(zip(*frame.columns, strict=True))) if is_stacked else (frame.columns, {})
    keys = map(frame.index.get_level_values, levels)
    rows = ([*key, *row] for *key, row in zip(*keys, frame.itertuples(index=False, name=None), strict=True))
    return replace(
        _from_rows(name, [*(frame.index.names[level] for level in levels), *names], rows), header_parts=parts
    )


def _dataset_table(name: str, dataset: Any) -> TableStream:
    """Read a Hugging Face data set. A ``ClassLabel`` column gives its names, not its numbers."""
    if dataset.column_names is None:
        raise InputError(f"{name} is a stream of unknown columns. Pass list(dataset).")
    names = {column: getattr(dataset.features[column], "names", None) for column in dataset.column_names}

    def rows() -> Iterator[list[Any]]:
        for record in dataset.with_format(None):
            yield [_class_name(record[column], known) if known else record[column] for column, known in names.items()]

    return _from_rows(name, names, rows())


def _class_name(number: int | None, names: list[str]) -> str | None:
    return None if number is None or number < 0 else names[number]


def _from_rows(name: str, header: Iterable[Any], rows: Iterable[Any]) -> TableStream:
    names = [cell_text(cell).strip() for cell in header]
    require(names, f"{name} has no columns. Pass one that has.")
    return TableStream(name, names, enumerate(rows))


def as_frame(header: list[str], rows: Iterable[Any], like: Any, types: Sequence[str | None] = ()) -> Any:
    """Build a frame in the library that ``like`` comes from, or in pandas if that is no frame.

    A column whose Arrow type in ``types`` is ``float64`` holds numbers even if it is empty throughout.
    """
    frame = nw.from_native(like.schema.empty_table() if _is_arrow(like) else like, pass_through=True)
    backend: Any = (
        frame.lazy().head(0).collect().implementation if isinstance(frame, nw.DataFrame | nw.LazyFrame) else "pandas"
    )
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    made = nw.from_dict(dict(zip(header, map(list, columns), strict=True)), backend=backend)
    numbers = [name for name, kind in zip(header, types, strict=False) if kind == "float64"]
    return made.with_columns(nw.col(name).cast(nw.Float64) for name in numbers).to_native()


def with_new_columns(source: Any, header: list[str], rows: list[Any], added: int) -> Any:
    """Return ``rows`` as a frame, of which the last ``added`` columns are new.

    If ``source`` is a frame, the other columns keep their types and its index.
    """
    frame = nw.from_native(_as_arrow_table(source), pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        made = as_frame(header, rows, source)
        return made.set_axis(source.index) if nw.dependencies.is_pandas_series(source) else made
    frame = frame.lazy().collect()
    names = zip(frame.columns, header[:-added][-len(frame.columns) :], strict=True)
    frame = frame.rename({old: new for old, new in names if cell_text(old).strip() != new})
    new = nw.from_native(as_frame(header[-added:], (row[-added:] for row in rows), source), eager_only=True)
    return frame.with_columns(*new.iter_columns()).to_native()
