"""The model folder's description, and the checks before one is read or replaced. No torch here."""

import json
from pathlib import Path
from typing import Any

import xxhash

from llp_lightning.errors import InputError, require
from llp_lightning.staging import check_writable

FORMAT = "llp-lightning model"
FORMAT_VERSION = 1
DESCRIPTION = "model.json"
HEAD = "head.safetensors"
ENCODER = "encoder"
CARD = "README.md"

_FIELDS = {
    "classes": list,
    "encoder": dict,
    "standardize": bool,
    "record": dict,
    "checksums": dict,
    "attachments": list,
}


def is_model_folder(path: Path) -> bool:
    try:
        return json.loads((path / DESCRIPTION).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False


def check_model_path(path: Path, overwrite: bool) -> None:
    """Fail now, rather than after training, if a model cannot be saved here."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        require(
            is_model_folder(path),
            f"{path} exists and is not a model folder, so it is left alone. Choose another --out.",
        )
        require(overwrite, f"{path} already holds a model. Choose another --out, or pass --overwrite.")
    require(not Path.cwd().is_relative_to(path.resolve()), f"{path} is the working folder. Choose a new one for --out.")
    check_writable(path)


def own_files(folder: Path) -> set[str]:
    """The names in a model folder that were saved with the model, rather than put there later."""
    attachments = json.loads((folder / DESCRIPTION).read_bytes()).get("attachments", [])
    return {DESCRIPTION, HEAD, ENCODER, CARD, *attachments}


def write_description(folder: Path, fields: dict[str, Any]) -> None:
    """Call it last: it records the checksums of the weights and the tokenizer."""
    files = [folder / HEAD, *sorted((folder / ENCODER).iterdir())]
    checksums = {file.relative_to(folder).as_posix(): _checksum(file) for file in files if file.is_file()}
    description = {"format": FORMAT, "format_version": FORMAT_VERSION, **fields, "checksums": checksums}
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_description(folder: Path) -> dict[str, Any]:
    """The folder's description, once its files are known to be whole."""
    require(folder.is_dir(), f"{folder} is not a folder. Name the one that `lightning fit --out` wrote.")
    require((folder / DESCRIPTION).exists(), f"{folder} is not a model folder: it has no {DESCRIPTION}.")
    if not is_model_folder(folder):
        raise _damaged(folder / DESCRIPTION)
    description = json.loads((folder / DESCRIPTION).read_bytes())
    version = description.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning."
        )
    if version != FORMAT_VERSION or not all(isinstance(description.get(name), kind) for name, kind in _FIELDS.items()):
        raise _damaged(folder / DESCRIPTION)
    for name in [*description["checksums"], *description["attachments"]]:
        if not isinstance(name, str) or Path(name).is_absolute() or ".." in Path(name).parts:
            raise _damaged(folder / DESCRIPTION)
    for name, checksum in description["checksums"].items():
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            raise _damaged(folder / name)
    return description


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Copy the model folder again, or train it again.")


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            # Git on Windows may change a text file's line ends.
            digest.update(block if path.suffix == ".safetensors" else block.replace(b"\r", b""))
    return digest.hexdigest()
