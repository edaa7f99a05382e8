"""Lines out of a text file, gzipped or not, in the encodings that spreadsheets save."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from llp_lightning.common.errors import InputError, require
from llp_lightning.tables.limits import MAX_LINE_CHARACTERS, most_unpacked

_BLOCK = 1 << 20
_ENCODING_NAMES = {"utf-8-sig": "UTF-8", "utf-16": "UTF-16", "cp1252": "Windows-1252"}
_SAVE_AS_UTF8 = 'Save it again as UTF-8 (in Excel, "CSV UTF-8").'


class TextFile:
    """A file that can be read line by line, any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._encoding = self._find_encoding()
        self.encoding_name = _ENCODING_NAMES[self._encoding]

    def lines(self) -> Iterator[str]:
        """Each line with its line break."""
        number = 0
        try:
            with io.TextIOWrapper(self._open(), self._encoding, newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(f"{self.path}, line {number} has over {len(line):,} characters. Shorten it.")
                    yield line
        except UnicodeError as error:
            raise InputError(f"{self.path} is not {self.encoding_name} after line {number}. {_SAVE_AS_UTF8}") from error

    def _open(self) -> io.BufferedReader | gzip.GzipFile:
        return gzip.GzipFile(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")

    def _blocks(self) -> Iterator[bytes]:
        allowed = most_unpacked(self.path.stat().st_size)
        try:
            with self._open() as file:
                while block := file.read(_BLOCK):
                    require(file.tell() <= allowed, f"{self.path} unpacks to over {allowed:,} bytes. Unzip it first.")
                    yield block
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.path} is not a whole gzip file ({error}). Copy or zip it again.") from error

    def _find_encoding(self) -> str:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        start = b""
        size = invalid = valid = 0
        for block in self._blocks():
            start = start or block[:4096]
            size += len(block)
            if not block.isascii():
                text = decoder.decode(block)
                decodable = len(text.encode("utf-8", "ignore").decode())
                invalid += len(text) - decodable
                valid += decodable - len(text.encode("ascii", "ignore"))
        invalid += len(decoder.decode(b"", final=True))
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        require(
            not start.startswith(b"PK\x03\x04"), f"{self.path} is a workbook or a zip file. Name it .xlsx, or unzip it."
        )
        require(start.count(0) <= len(start) // 20, f"{self.path} is not plain text. {_SAVE_AS_UTF8}")
        if not invalid:
            return "utf-8-sig"
        # Western text is mostly ASCII, and almost never valid UTF-8 by chance. Anything else would be read as nonsense.
        require(valid <= invalid / 4, f"{self.path} mixes UTF-8 with other bytes. {_SAVE_AS_UTF8}")
        require(invalid < size / 4, f"{self.path} is not UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")
        return "cp1252"
