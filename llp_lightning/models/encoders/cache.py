"""Vectors on disk, by the digest of their text. It holds no texts, and a fault in it never stops a run."""

import json
import math
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs
import xxhash
from numpy.typing import NDArray

from llp_lightning._utils.errors import require
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.texts import Text
from llp_lightning._utils.urls import refuse_url

_KEYS_A_QUERY = 500
# SQLite's pages are not quite full.
_OVERHEAD = 1.4
_LIMIT = "LLP_LIGHTNING_CACHE_GB"
_USUAL_GIGABYTES = "5"
# The folder may be one that the user keeps other databases in.
_OUR_FILES = "[0-9a-f]" * 32 + "-*.sqlite"


def cache_folder() -> Path:
    folder = os.environ.get("LLP_LIGHTNING_CACHE") or platformdirs.user_cache_dir("llp-lightning")
    refuse_url(folder)
    return Path(folder)


def key_of(text: Text) -> bytes:
    """Return what stands for a text in the cache, which holds no texts."""
    return xxhash.xxh3_128_digest(json.dumps(text).encode())


def _limit() -> float:
    """Return the most that the cache may hold, in bytes."""
    given = os.environ.get(_LIMIT) or _USUAL_GIGABYTES
    require(re.fullmatch(r"\d+\.?\d*|\.\d+", given), f"{_LIMIT} is {given!r}. Set it to gigabytes, such as 5.")
    return 1e9 * float(given)


class DiskCache:
    """Maps keys to bytes in one SQLite file, which several processes may share.

    One that ``is_limited`` counts toward the cache's size, and its name must fit the pattern of the files to remove.
    """

    def __init__(self, name: str, is_limited: bool = True) -> None:
        self._is_limited = is_limited
        self.path = cache_folder() / f"{name}.sqlite"
        self._usable = True
        self._is_full = False
        self._most_bytes = _limit()

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Yield those of the keys that are stored and undamaged, each with its value."""
        for start in range(0, len(keys), 20 * _KEYS_A_QUERY):
            rows: list[tuple[bytes, bytes, bytes]] = []
            with self._connection() as connection:
                for place in range(start, min(start + 20 * _KEYS_A_QUERY, len(keys)), _KEYS_A_QUERY):
                    asked = keys[place : place + _KEYS_A_QUERY]
                    query = f"SELECT key, value, checksum FROM entries WHERE key IN ({','.join('?' * len(asked))})"
                    rows += connection.execute(query, asked).fetchall()
            with suppress(OSError):
                # The file system's own clock is too coarse to tell which of two files was used last.
                os.utime(self.path, (time.time(),) * 2)
            for key, value, checksum in rows:
                if isinstance(key, bytes) and isinstance(value, bytes) and checksum == _checksum(key, value):
                    yield key, value

    def read_numbers(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, NDArray[np.float32]]]:
        """Yield the stored vectors. One with a NaN, which an earlier release may have cached, counts as missing."""
        vectors = ((key, np.frombuffer(value, np.float32)) for key, value in self.read(keys))
        return ((key, vector) for key, vector in vectors if math.isfinite(vector.dot(vector)))

    def write(self, entries: Sequence[tuple[bytes, bytes]]) -> None:
        if self._is_limited and not self._make_room(sum(len(value) for _, value in entries)):
            return
        with self._connection() as connection:
            rows = [(key, value, _checksum(key, value)) for key, value in entries]
            connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            connection.commit()

    def _make_room(self, size: int) -> bool:
        """Remove the files that were used longest ago, until ``size`` more bytes fit. Tell whether they do."""
        with suppress(OSError):
            files = {path: path.stat() for path in self.path.parent.glob(_OUR_FILES)}
            needed = _OVERHEAD * size + (files.pop(self.path).st_size if self.path in files else 0)
            if needed > self._most_bytes and not self._is_full:
                say(f"The vector cache is full, so new vectors are not kept. {_LIMIT} sets its size.")
                self._is_full = True
            excess = needed + sum(file.st_size for file in files.values()) - self._most_bytes
            for path in sorted(files, key=lambda path: files[path].st_mtime):
                if excess > 0 and not self._is_full:
                    path.unlink()
                    excess -= files[path].st_size
        return not self._is_full

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        connection = None
        if self._usable:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                connection = _connect(self.path)
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)
        try:
            with closing(connection or _connect(":memory:")) as opened:
                yield opened
        except (sqlite3.Error, UnicodeError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        if damaged and os.access(self.path.parent, os.W_OK):
            warn(f"The vector cache {self.path} was damaged, and is being built again.")
            self.path.unlink(missing_ok=True)
        else:
            warn(f"Going on without the vector cache {self.path}: {error}. LLP_LIGHTNING_CACHE names another folder.")
            self._usable = False


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=120)
    try:
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, checksum BLOB)")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _checksum(key: bytes, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + value)
