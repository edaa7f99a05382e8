"""Lines out of a text file, gzipped or not."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bs4.dammit import UnicodeDammit

from llp_lightning.common.errors import InputError, option, require
from llp_lightning.tables.limits import MAX_LINE_CHARACTERS, most_unpacked

_NAMES = {"utf-8": "UTF-8", "utf-16le": "UTF-16", "utf-16be": "UTF-16", "cp1252": "Windows-1252"}


class TextFile:
    """A file that can be read line by line, any number of times.

    A byte order mark decides, then UTF-8, then ``encoding`` or else Windows-1252. So one ``encoding`` serves a
    command's files, though some of them are UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, data = path, self._bytes(path)
        last = _codec(encoding or "cp1252")
        # Some encodings use only the bytes of ASCII, which would always pass for UTF-8.
        candidates = [last] if encoding and data.isascii() else ["utf-8", last]
        self._encoding = UnicodeDammit(data, user_encodings=candidates).original_encoding or "utf-8"
        self.encoding_name = _NAMES.get(self._encoding, self._encoding)
        advice = f"Name its encoding with {option('encoding')}, or save it again as UTF-8 (in Excel, 'CSV UTF-8')."
        require(not data.startswith(b"PK\x03\x04"), f"{path} is a workbook or a zip file. Name it .xlsx, or unzip it.")
        require(self._encoding in (*_NAMES, last), f"{path} is not UTF-8, UTF-16 or {_NAMES.get(last, last)}. {advice}")
        start = next(self.lines(), "")
        require(start.count("\0") <= len(start) // 20, f"{path} is not plain text. {advice}")
        self.warnings = []
        if self._encoding == "cp1252" and not encoding:
            number, line = next((n, line) for n, line in enumerate(self.lines(), 1) if not line.isascii())
            first = next(place for place, character in enumerate(line) if not character.isascii())
            self.warnings.append(
                f"{path} is not UTF-8, so it was read as Windows-1252. Line {number} then has "
                f"{line[max(0, first - 20) : first + 50].strip()!r}. If that is garbled, name the file's encoding, as "
                f"in {option('encoding', 'cp1251')}; if not, {option('encoding', 'cp1252')} confirms it."
            )

    def lines(self) -> Iterator[str]:
        """Each line with its line break."""
        try:
            with io.TextIOWrapper(_opened(self.path), self._encoding, newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(f"{self.path}, line {number} has over {len(line):,} characters. Shorten it.")
                    yield line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError as error:
            raise InputError(f"{self.path} is not all {self.encoding_name}. Save it again as UTF-8.") from error

    @staticmethod
    def _bytes(path: Path) -> bytes:
        allowed = most_unpacked(path.stat().st_size)
        try:
            with _opened(path) as file:
                # Seeking unpacks without keeping anything.
                file.seek(allowed)
                require(not file.read(1), f"{path} unpacks to over {allowed:,} bytes. Unzip it first.")
                file.seek(0)
                return file.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is not a whole gzip file ({error}). Copy or zip it again.") from error


def _opened(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _codec(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{option('encoding')}: there is no encoding {name!r}. Try cp1251, gbk or shift_jis."
        ) from error
