"""Lines out of a text file, gzipped or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import chardet

from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.messages import say
from llp_lightning.tables.limits import MAX_LINE_CHARACTERS, check_unpacked, most_unpacked

# How Python's "surrogateescape" spells a byte that the encoding lacks.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_BYTES_A_BLOCK = 16_000_000


class TextFile:
    """A file that can be read line by line, any number of times.

    chardet finds its encoding. A given ``encoding`` overrules that, unless the file is Unicode. So one ``encoding``
    serves all of a command's files, though some of them are UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        data = _telling_bytes(path)
        # By default chardet reads only the start, and the first accent may stand in the last line.
        found = chardet.detect(
            data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=len(data) + 1
        )["encoding"]
        found = (found or "").replace("utf", "UTF").removesuffix("-SIG")
        self.encoding = found if found.startswith("UTF") else encoding or found
        require(
            self.encoding,
            f"{path} is not plain text. If it is a workbook, end its name in .xlsx. If it is text after all, name its "
            f"encoding with {option('encoding')}.",
        )
        if not (encoding or found.startswith(("UTF", "ISO-2022"))):
            if data.isascii() or _is_mostly_utf8(data):
                self.encoding = "UTF-8"
            else:
                say(f"{path} is not Unicode, and is read as {found}. {option('encoding')} names another encoding.")

    def lines(self) -> Iterator[str]:
        """Yield each line with its line break."""
        try:
            with io.TextIOWrapper(_opened(self.path), self.encoding, "surrogateescape", newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(f"{self.path}, line {number} has over {len(line):,} characters. Shorten it.")
                    if not line.isascii() and _STRAY_BYTE.search(line):
                        raise InputError(
                            f"{self.path}, line {number} has a character that is not {self.encoding}. Type it again, "
                            f"or name the file's encoding with {option('encoding')}."
                        )
                    yield line.removeprefix("\ufeff") if number == 1 else line
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"Cannot read {self.path} as {self.encoding}: {error}. Check {option('encoding')}."
            ) from error


def _is_mostly_utf8(data: bytes) -> bool:
    """Tell whether UTF-8 reads at least as many characters beyond ASCII as it fails on.

    chardet rules UTF-8 out for one stray byte, and its next best answer would garble every other accent.
    """
    readable = data.decode(errors="ignore")
    accents = len(readable) - len(readable.encode("ascii", "ignore"))
    return accents >= len(data) - len(readable.encode())


def _telling_bytes(path: Path) -> bytes:
    """Return a file's first block of lines, and the next one that is not plain ASCII. Most files are one block."""
    try:
        with _opened(path) as file:
            # Seeking unpacks without keeping anything.
            file.seek(most_unpacked(path))
            check_unpacked(path, most_unpacked(path) + len(file.read(1)), "Unzip it first.")
            file.seek(0)
            blocks = iter(lambda: file.read(_BYTES_A_BLOCK) + file.readline(_BYTES_A_BLOCK), b"")
            return next(blocks, b"") + next((block for block in blocks if not block.isascii()), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or zip it again.") from error


def _opened(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")
