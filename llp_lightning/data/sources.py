"""The splits of a labelled data set, from the hub, a folder or a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import InputError, option, reason_of, require
from llp_lightning.io.formats.paths import file_format

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


def load_splits(source: Any, subset: str | None = None) -> Mapping[str, Any]:
    """Return each split's name with its table, which is a path, a ``Dataset`` or a DataFrame."""
    if not isinstance(source, str | os.PathLike):
        require(subset is None, f"{option('data.subset')} is only for a data set on the hub.")
        is_splits = isinstance(source, Mapping) and {"train", "test", "validation"} & set(source)
        return source if is_splits else {"train": source}
    path = Path(source).expanduser()
    if not path.exists():
        require(
            not str(source).startswith((".", "/", "~")) and file_format(path) not in _TABLES,
            f"{source} does not exist. Set {option('data.source')} to a file, a folder or a name on the hub.",
        )
        return _from_hub(str(source), subset)
    require(subset is None, f"{option('data.subset')} is only for a data set on the hub.")
    if path.is_file():
        return {"train": path}
    if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
        import datasets

        return load_splits(datasets.load_from_disk(str(path)))
    files = {file.name.split(".")[0]: file for file in sorted(path.iterdir()) if file_format(file) in _TABLES}
    require(files, f"{path} holds no splits. It needs files such as train.jsonl.gz and test.jsonl.gz.")
    return files


def _from_hub(name: str, subset: str | None) -> Mapping[str, Any]:
    import datasets

    try:
        return datasets.load_dataset(name, subset)
    except Exception as error:
        raise InputError(
            f"Cannot load the data set {name} from the hub: {reason_of(error)}. Without a network, set "
            f"{option('data.source')} to a folder "
            "with train.jsonl.gz, validation.jsonl.gz and test.jsonl.gz, each line holding a 'text' and a 'label'."
        ) from error
