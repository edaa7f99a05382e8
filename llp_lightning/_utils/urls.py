"""Tables by URL, through fsspec. A remote path is universal-pathlib's, which has the methods of a ``Path``."""

import atexit
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

import xxhash

from llp_lightning._utils.errors import InputError, reason_of, require

# One letter is a drive on Windows. A Path keeps only one of the two slashes, and fsspec chains schemes by "::".
_URL = re.compile(r"(?i)((?:[a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+:)([/\\]+)(.*)")
_SECRET = re.compile(r"(?i)://[^/@]*:[^/]*@|^https?://.*\?")
#: On these, a file appears whole or not at all, and only if asked where none is yet.
OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "memory")
_PACKAGES = {"s3": '"llp-lightning[s3]"', "s3a": '"llp-lightning[s3]"', "gs": "gcsfs", "gcs": "gcsfs"}
_BYTES_A_PEEK = 1 << 16
# A reader opens its file several times, and a command reads a few tables in turn.
_COPIES_KEPT = 3


def is_url(source: object) -> bool:
    url = _URL.fullmatch(source) if isinstance(source, str) else None
    return bool(url and len(url[2]) > 1)


def is_remote(path: object) -> bool:
    # Without that import, nothing is one.
    return "upath" in sys.modules and isinstance(path, sys.modules["upath"].UPath) and not isinstance(path, os.PathLike)


def is_path(source: object) -> bool:
    """Tell whether a source names a file or a folder, here or by URL."""
    return isinstance(source, str | os.PathLike) or is_remote(source)


def refuse_url(path: object) -> None:
    """Refuse a URL where only a disk will do. Taken for a path, ``s3://bucket`` would be a local folder ``s3:``."""
    if isinstance(path, str | os.PathLike) and (url := _URL.fullmatch(str(path))):
        raise InputError(
            f"{url[1]}//{url[3]} is a URL. Only a table or a folder of tables can be one, given as a string. Name a "
            "local path, and copy the files."
        )


def as_path(source: Any) -> Path:
    """Return the path that a user names. A URL's store is tried at once."""
    if is_remote(source):
        return source
    if not is_url(source):
        refuse_url(source)
        return Path(source).expanduser()
    require(
        not _SECRET.search(source),
        "A URL with a password or a query would be printed, and saved with a model. Leave that out, and give it to "
        "fsspec by its own settings.",
    )
    from upath import UPath

    try:
        path: Any = UPath(source)
    except ValueError as error:
        raise InputError(f"Cannot open {source}: {reason_of(error)}. Check how the URL starts.") from error
    if isinstance(path, os.PathLike):
        return Path(path)
    with reaching(path), suppress(FileNotFoundError), _telling_a_missing_bucket(path):
        path.fs.invalidate_cache()
        path.fs.info(path.path)
    return path


@contextmanager
def _telling_a_missing_bucket(path: Any) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        require("bucket does not exist" not in str(error), f"There is no bucket {path.anchor[:-1]!r}. Check {path}.")
        raise


@contextmanager
def reaching(path: Any) -> Iterator[None]:
    """Turn whatever a store's library raises into one message."""
    try:
        yield
    except (InputError, FileExistsError):
        raise
    except ImportError as error:
        package = _PACKAGES.get(path.protocol)
        advice = f"Run: pip install {package}" if package else f"{reason_of(error)}."
        raise InputError(f"Opening {path} needs another package. {advice}") from error
    except Exception as error:
        if isinstance(error, PermissionError) or "credentials" in type(error).__name__.lower():
            keys = (
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE" if "s3" in path.protocol else "its keys"
            )
            raise InputError(f"The store of {path} refuses: {reason_of(error)}. Set or check {keys}.") from error
        raise OSError(
            f"Cannot reach {path}: {reason_of(error)}. Check the network, and the store's address."
        ) from error


def lies_in(path: Path, folder: Path) -> bool:
    """Tell whether a path is a folder or lies below it. Either may be remote."""
    if is_remote(path) or is_remote(folder):
        return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")
    return path.resolve().is_relative_to(folder.resolve())


def version_of(path: Any) -> str:
    """Return what changes when a remote file does."""
    with reaching(path):
        status = path.stat()
    info = {name.lower(): value for name, value in status.as_info().items()}
    return f"{info.get('etag') or status.st_mtime}-{status.st_size}"


def open_start(path: Any) -> IO[bytes]:
    """Open a file to read a little of it. A remote one is not fetched whole."""
    return path.open("rb", block_size=_BYTES_A_PEEK) if is_remote(path) else path.open("rb")


def on_disk(path: Any) -> Path:
    """Return a local file with a path's content. Only the last few copies of remote files are kept."""
    if not is_remote(path):
        return path
    folder = _folder_of_copies(os.getpid())
    copy = folder / (xxhash.xxh3_128_hexdigest(f"{path}-{version_of(path)}".encode()) + path.suffix)
    if not copy.exists():
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[: 1 - _COPIES_KEPT]:
            # Windows keeps a file that is still open.
            with suppress(OSError):
                old.unlink()
        with reaching(path):
            path.fs.get_file(path.path, str(part := folder / f"{copy.name}.part"))
        part.replace(copy)
    copy.touch()
    return copy


def forget_copies() -> None:
    """Delete the copies of remote files, where the process may be ended without any clean-up."""
    if _folder_of_copies.cache_info().currsize:
        shutil.rmtree(_folder_of_copies(os.getpid()), ignore_errors=True)
        _folder_of_copies.cache_clear()


@cache
def _folder_of_copies(process: int) -> Path:
    atexit.register(shutil.rmtree, folder := Path(mkdtemp(prefix="llp-lightning-")), ignore_errors=True)
    return folder
