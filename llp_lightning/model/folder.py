"""The model folder's description, and the checks before one is read or replaced. No torch here."""

import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning.common.class_paths import is_description
from llp_lightning.common.errors import InputError, option, reason_of, require
from llp_lightning.common.model_folders import DESCRIPTION, ENCODER, FORMAT, is_model_folder
from llp_lightning.common.staging import check_writable

FORMAT_VERSION = 2
HEAD = "head.safetensors"
CARD = "README.md"
ENCODER_GRAPH, HEAD_GRAPH = "encoder.onnx", "head.onnx"
EXPORTED = ("model.onnx", "tokenizer.json", "classes.json")
#: An export also has one of these, if its model gives several classes or a rating.
OF_A_TASK = ("thresholds.json", "scale.json")

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

_FIELDS = {
    "classes": list,
    "encoder": dict,
    "standardize": bool,
    "record": dict,
    "checksums": dict,
    "attachments": list,
}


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
    """What was saved with a folder's model, and so goes when that is replaced. Its owner may have added other files."""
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
    for entry in old.iterdir() if old.is_dir() else ():
        if entry.name not in replaced and not (new / entry.name).exists():
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, new / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def locate(name: str | os.PathLike[str], revision: str | None = None) -> Path:
    """The folder of that name. Failing that, ``owner/name`` is a model on the hub, which is downloaded once."""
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
    """Call it last: it records the checksums of the weights and the tokenizer."""
    files = [folder / HEAD, folder / ENCODER_GRAPH, folder / HEAD_GRAPH, *sorted((folder / ENCODER).rglob("*"))]
    checksums = {file.relative_to(folder).as_posix(): _checksum(file) for file in files if file.is_file()}
    description = {"format": FORMAT, **fields, "checksums": checksums}
    (folder / DESCRIPTION).write_text(
        json.dumps(description, indent=2, ensure_ascii=False) + "\n", encoding="utf-8", errors="backslashreplace"
    )


def read_description(folder: Path) -> dict[str, Any]:
    """The folder's description, once its files are known to be there. Whoever reads one checks that it is whole."""
    require(folder.is_dir(), f"{folder} is not a folder. Name the one that `lightning fit` or `save` wrote.")
    require((folder / DESCRIPTION).exists(), f"{folder} is not a model folder: it has no {DESCRIPTION}.")
    if not is_model_folder(folder):
        raise _damaged(folder / DESCRIPTION)
    description = json.loads((folder / DESCRIPTION).read_bytes())
    version = description.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning."
        )
    if version not in (1, 2) or not all(isinstance(description.get(name), kind) for name, kind in _FIELDS.items()):
        raise _damaged(folder / DESCRIPTION)
    for name in [*description["checksums"], *description["attachments"]]:
        if not isinstance(name, str) or Path(name).is_absolute() or ".." in Path(name).parts:
            raise _damaged(folder / DESCRIPTION)
    for name in description["checksums"]:
        if not (folder / name).is_file():
            raise _damaged(folder / name)
    for path in _class_paths(description.get("module")):
        _check_lies_outside(path, folder)
    columns = description["record"].get("columns")
    return {"pairs": len(columns) == 2 if columns else None} | description


def check_whole(folder: Path, description: Mapping[str, Any], names: Collection[str] | None = None) -> None:
    """Those of the folder's files, or all."""
    for name in description["checksums"] if names is None else names:
        if not (folder / name).is_file() or _checksum(folder / name) != description["checksums"].get(name):
            raise _damaged(folder / name)


def read_checked(folder: Path, description: Mapping[str, Any], name: str) -> bytes:
    check_whole(folder, description, [name])
    return (folder / name).read_bytes()


def read_attachment(folder: Path, name: str) -> str | None:
    """None if the model has none of that name, or its owner has deleted it."""
    return (folder / name).read_bytes().decode(errors="replace") if (folder / name).is_file() else None


def _class_paths(description: Any) -> Iterator[str]:
    if is_description(description):
        yield str(description["class_path"])
    for value in description.values() if isinstance(description, dict) else ():
        yield from _class_paths(value)


def _check_lies_outside(class_path: str, folder: Path) -> None:
    """A folder may name a class of the user's, but must not bring it along."""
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
