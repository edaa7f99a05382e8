"""A model folder as a set of files: finding it, checking that it is whole, and replacing it. No torch here."""

import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning import __version__
from llp_lightning._utils.class_paths import is_description
from llp_lightning._utils.errors import InputError, option, reason_of, require
from llp_lightning._utils.model_folders import DESCRIPTION, ENCODER, FORMAT, is_model_folder
from llp_lightning._utils.precisions import INT8
from llp_lightning._utils.staging import check_writable
from llp_lightning._utils.urls import refuse_url
from llp_lightning.models.description import ModelDescription

FORMAT_VERSION = 3
HEAD = "head.safetensors"
CARD = "README.md"
ENCODER_GRAPH = "encoder.onnx"
HEAD_GRAPH = "head.onnx"
CONFIG = "config.yaml"
EXPORTED = ("model.onnx", "tokenizer.json", "classes.json")
#: An export may also have one of these, which its task writes.
TASK_FILES = ("thresholds.json", "scale.json")

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

_REQUIRED_FIELDS = {
    "classes": list,
    "encoder": dict,
    "standardize": bool,
    "record": dict,
    "checksums": dict,
    "attachments": list,
}


@dataclass(frozen=True)
class ModelFolder:
    """A model folder whose files are all there. Whoever reads one of them checks that it is whole.

    Attributes:
        path: Where it is.
        description: The model that it holds.
        module: The ``class_path`` and ``init_args`` of a user's class, if the model needs one.
        record: How the model was trained.
        attachment_names: The files that were saved with the model, such as its report.
        checksums: Those of the weights, the tokenizer and the graphs, by their paths in the folder.
    """

    path: Path
    description: ModelDescription
    module: dict[str, Any] | None
    record: dict[str, Any]
    attachment_names: list[str]
    checksums: dict[str, str]
    _attachments: dict[str, str | None] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def open(cls, name: str | os.PathLike[str], revision: str | None = None) -> "ModelFolder":
        """Open a folder of any format so far, or a model on the hub. It runs no code from either."""
        path = _locate(name, revision)
        stored = _read_fields(path)
        for file in [*stored["checksums"], *stored["attachments"]]:
            if not isinstance(file, str) or Path(file).is_absolute() or ".." in Path(file).parts:
                raise _damaged(path / DESCRIPTION)
        for file in stored["checksums"]:
            if not (path / file).is_file():
                raise _damaged(path / file)
        for named_class in _class_paths(stored.get("module")):
            _check_lies_outside(named_class, path)
        if columns := stored["record"].get("columns"):
            # Format 1 tells pairs only by the columns that they were read from.
            stored.setdefault("pairs", len(columns) == 2)
        try:
            description = ModelDescription.read(stored)
        except (TypeError, ValueError, IndexError) as error:
            raise _damaged(path / DESCRIPTION) from error
        return cls(
            path, description, stored.get("module"), stored["record"], stored["attachments"], stored["checksums"]
        )

    @property
    def digest(self) -> str:
        """Equal digests give equal answers."""
        parts = [self.description.stored(), self.module, self.checksums]
        return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())

    def attachment(self, name: str) -> str | None:
        """Return a file's text, or None if the model has none of that name or it was deleted. It is read only once."""
        if name not in self._attachments:
            file = self.path / name
            self._attachments[name] = file.read_bytes().decode(errors="replace") if file.is_file() else None
        return self._attachments[name]

    def check_whole(self, name: str) -> None:
        if not (self.path / name).is_file() or _checksum(self.path / name) != self.checksums.get(name):
            raise _damaged(self.path / name)

    def has_graphs_for(self, precision: str | None) -> bool:
        """Tell whether the folder's two graphs are the whole model in this precision. None is the model's own."""
        return HEAD_GRAPH in self.checksums and precision in (None, INT8)

    def read_checked(self, name: str) -> bytes:
        self.check_whole(name)
        return (self.path / name).read_bytes()


def _read_fields(path: Path) -> dict[str, Any]:
    """Read ``model.json``, if it is of a format that this release knows."""
    require(path.is_dir(), f"{path} is not a folder. Name the one that `lightning fit` or `save` wrote.")
    require((path / DESCRIPTION).exists(), f"{path} is not a model folder: it has no {DESCRIPTION}.")
    if not is_model_folder(path):
        raise _damaged(path / DESCRIPTION)
    stored = json.loads((path / DESCRIPTION).read_bytes())
    version = stored.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning."
        )
    has_fields = all(isinstance(stored.get(name), kind) for name, kind in _REQUIRED_FIELDS.items())
    if version not in range(1, FORMAT_VERSION + 1) or not has_fields:
        raise _damaged(path / DESCRIPTION)
    return stored


def is_checkpoint(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix == ".ckpt" and not Path(path).expanduser().is_dir()


def is_export(path: Path) -> bool:
    return all((path / name).is_file() for name in EXPORTED) and not is_model_folder(path)


def check_model_path(path: Path, overwrite: bool) -> None:
    """Fail now, rather than after training, if a model cannot be saved here."""
    _check_path(path, overwrite, is_model_folder(path), "a model")


def check_export_path(path: Path, overwrite: bool) -> None:
    _check_path(path, overwrite, is_export(path), "an export")


def _check_path(path: Path, overwrite: bool, holds_one: bool, kind: str) -> None:
    another = f"Choose another {option('out')}"
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        require(holds_one, f"{path} exists and is not {kind} folder, so it is left alone. {another}.")
        require(overwrite, f"{path} already holds {kind}. {another}, or pass {option('overwrite', True)}.")
    require(not Path.cwd().is_relative_to(path.resolve()), f"{path} is the working folder. {another}.")
    check_writable(path)


def own_files(folder: Path) -> list[Path]:
    """List what was saved with a folder's model, and so goes when that is replaced. Its owner may have added more."""
    if not is_model_folder(folder):
        return []
    description = json.loads((folder / DESCRIPTION).read_bytes())
    names = [DESCRIPTION, CARD, ENCODER, *description.get("attachments", []), *description.get("checksums", [])]
    return [folder / name for name in names]


def copy_other_files(old: Path, new: Path) -> None:
    """Carry over what was put into a model folder later, rather than saved with its model."""
    if is_model_folder(old):
        carry_over(old, new, replaced=[path.name for path in own_files(old) if path.parent == old])


def carry_over(old: Path, new: Path, replaced: Collection[str]) -> None:
    if not old.is_dir():
        return
    for entry in old.iterdir():
        if entry.name not in replaced and not (new / entry.name).exists():
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, new / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _locate(name: str | os.PathLike[str], revision: str | None) -> Path:
    """Return the folder of that name. Failing that, ``owner/name`` is a model on the hub, which is downloaded once."""
    refuse_url(name)
    path = Path(name).expanduser()
    if not isinstance(name, str) or not _HUB_ID.fullmatch(name) or path.exists():
        require(revision is None, f"{option('revision')} is for a model on the hub, and {name} is a path. Remove it.")
        return path
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        # The description first, so that a repository of another kind is not fetched whole.
        commit = Path(hf_hub_download(name, DESCRIPTION, revision=revision)).parent.name
        return Path(snapshot_download(name, revision=commit))
    except Exception as error:
        raise InputError(
            f"{name} is not a folder, and the hub gave no llp-lightning model of that name: {reason_of(error)}. "
            "Check the name and the network."
        ) from error


def write_description(folder: Path, fields: dict[str, Any]) -> None:
    """Write ``model.json``. Call it last, as it records the checksums of the weights and the tokenizer."""
    files = [folder / HEAD, folder / ENCODER_GRAPH, folder / HEAD_GRAPH, *sorted((folder / ENCODER).rglob("*"))]
    checksums = {file.relative_to(folder).as_posix(): _checksum(file) for file in files if file.is_file()}
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        **fields,
        "checksums": checksums,
    }
    (folder / DESCRIPTION).write_text(_as_json(description), encoding="utf-8", errors="backslashreplace")


def description_with(record: dict[str, Any], folder: Path) -> str:
    """Return the text of a folder's ``model.json``, with another record in it."""
    return _as_json(_read_fields(folder) | {"record": record})


def _as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _class_paths(description: Any) -> Iterator[str]:
    if is_description(description):
        yield str(description["class_path"])
    if isinstance(description, dict):
        for value in description.values():
            yield from _class_paths(value)


def _check_lies_outside(class_path: str, folder: Path) -> None:
    """Refuse a class whose code lies in the model folder. A folder may name a class, but not bring it along."""
    parts = re.split("[.:]", class_path)
    # A package is checked before its modules, as looking for those imports it.
    for name in (".".join(parts[:end]) for end in range(1, len(parts))):
        if name in sys.modules:
            continue
        try:
            spec = find_spec(name)
        except (ImportError, ValueError):
            return
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        require(
            not any(Path(place).resolve().is_relative_to(folder.resolve()) for place in places if place),
            f"{folder} names the class {class_path}, whose code lies in the folder itself and so is not run. "
            "If you trust it, move that file out.",
        )


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Copy the model folder again, or train it again.")


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            # Git on Windows may change a text file's line ends.
            digest.update(block if path.suffix in (".safetensors", ".onnx") else block.replace(b"\r", b""))
    return digest.hexdigest()
