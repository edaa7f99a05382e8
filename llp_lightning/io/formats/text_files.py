"""Lines out of a text file, gzipped or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import chardet

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.urls import on_disk
from llp_lightning.io.limits import MAX_LINE_CHARACTERS, check_unpacked, most_unpacked

# How Python's "surrogateescape" spells a byte that the encoding lacks.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_BYTES_A_BLOCK = 1_000_000
_MOST_TELLING_BYTES = 200_000
_USUAL_ENCODINGS = (
    *("utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("cp874", *(f"cp{page}" for page in range(1250, 1259)), "koi8-r", "koi8-u"),
    *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030", "iso2022_jp_2"),
)
# Older Macs and DOS wrote these. They count only where they fit as well as any.
_RARE_ENCODINGS = ("MacRoman", "cp850", "IBM866")
# These count likewise, unless the file has bytes that are curly quotes to Windows, and control codes to them.
_UNIX_ENCODINGS = ("ISO-8859-2", "ISO-8859-5", "ISO-8859-7", "ISO-8859-13", "iso8859-15")
_NO_UNIX_TEXT = re.compile(b"[\x80-\x9f]")
_RARE_AS_WELL = 0.995
# A second encoding is a rival from this share of the best one's confidence. One or two accents show next to nothing.
_ABOUT_AS_WELL = 0.8
_ABOUT_AS_WELL_IF_FEW = 0.25
_FEW_ACCENTS = 2


class TextFile:
    """A file that can be read line by line, any number of times.

    chardet finds its encoding, and the user is asked where two fit about as well. A given ``encoding`` overrules it,
    unless the file is Unicode. So one ``encoding`` serves all of a command's files, though some of them are UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        lines = _telling_lines(path)
        # chardet rules UTF-8 out for one stray byte. It stays the default, and `lines` names that byte's line.
        if not lines or 2 * sum(map(_is_utf8, lines)) >= len(lines):
            self.encoding = "UTF-8"
            return
        sample = b"".join(lines)
        fits = _fitting_encodings(sample)
        if fits and fits[0].startswith("UTF"):
            self.encoding = fits[0]
        else:
            self.encoding = encoding or self._only_reading(sample, fits)

    def _only_reading(self, sample: bytes, encodings: list[str]) -> str:
        """Return the first of the encodings that fit, unless another reads the file differently."""
        require(
            encodings,
            f"{self.path} is not plain text. If it is a workbook, end its name in .xlsx. If it is text after all, name "
            f"its encoding with {option('encoding')}.",
        )
        best, *rivals = encodings
        for rival in rivals:
            as_best, as_rival = (sample.decode(name, "replace") for name in (best, rival))
            if as_best != as_rival:
                words = zip(re.split(r"[ -@]|\r?\n", as_best), re.split(r"[ -@]|\r?\n", as_rival), strict=False)
                word, other = next((pair for pair in words if pair[0] != pair[1]), (as_best, as_rival))
                raise InputError(
                    f"{self.path} is not Unicode, and has {word[:40]!r} if it is {best}, or {other[:40]!r} if it is "
                    f"{rival}. Name the right one with {option('encoding')}, or save the file as UTF-8."
                )
        say(f"{self.path} is not Unicode, and is read as {best}. {option('encoding')} names another encoding.")
        return best

    def lines(self) -> Iterator[str]:
        """Yield each line with its line break."""
        try:
            with io.TextIOWrapper(open_unzipped(self.path), self.encoding, "surrogateescape", newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(f"{self.path}, line {number} has over {len(line):,} characters. Shorten it.")
                    if not line.isascii() and _STRAY_BYTE.search(line):
                        advice = "" if self.encoding == "UTF-8" else f", or name another {option('encoding')}"
                        raise InputError(
                            f"{self.path}, line {number} has a character that is not {self.encoding}. Type it again"
                            f"{advice}."
                        )
                    yield line.removeprefix("\ufeff") if number == 1 else line
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"Cannot read {self.path} as {self.encoding}: {error}. Check {option('encoding')}."
            ) from error


def _fitting_encodings(sample: bytes) -> list[str]:
    """Return the encoding that fits best and those that fit about as well, the usual ones first."""
    rare = _RARE_ENCODINGS if _NO_UNIX_TEXT.search(sample) else (*_RARE_ENCODINGS, *_UNIX_ENCODINGS)
    candidates = [*_USUAL_ENCODINGS, *rare]
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=candidates, prefer_superset=True)
    fits = [(name.replace("utf", "UTF"), guess["confidence"]) for guess in found if (name := guess["encoding"])]
    if not fits:
        return []
    best = fits[0][1]
    is_scant = len(sample) - len(sample.decode("ascii", "ignore")) <= _FEW_ACCENTS
    least = best * (_ABOUT_AS_WELL_IF_FEW if is_scant else _ABOUT_AS_WELL)
    fitting = [name for name, fit in fits if fit >= (best * _RARE_AS_WELL if name in rare else least)]
    return sorted(fitting, key=rare.__contains__)


def _is_utf8(line: bytes) -> bool:
    return not _has_control_bytes(line) and not _STRAY_BYTE.search(line.decode(errors="surrogateescape"))


def _has_control_bytes(data: bytes) -> bool:
    """Tell whether there are zero bytes, as in UTF-16 and in binary files, or the escapes of Japanese mail."""
    return b"\0" in data or b"\x1b$" in data


def _telling_lines(path: Path) -> list[bytes]:
    """Return a file's first lines that are not plain ASCII. The others would drown a few accents."""

    def tells(data: bytes) -> bool:
        return not data.isascii() or _has_control_bytes(data)

    lines: list[bytes] = []
    # A store that fails is no fault of the file.
    on_disk(path)
    try:
        with open_unzipped(path) as file:
            # Seeking unpacks without keeping anything.
            file.seek(most_unpacked(path))
            check_unpacked(path, most_unpacked(path) + len(file.read(1)), "Unzip it first.")
            file.seek(0)
            for block in filter(
                tells, iter(lambda: file.read(_BYTES_A_BLOCK) + file.readline(MAX_LINE_CHARACTERS), b"")
            ):
                lines += filter(tells, block.splitlines(keepends=True))
                if sum(map(len, lines)) >= _MOST_TELLING_BYTES:
                    break
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or zip it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file and its disk.") from error
    return lines


def open_unzipped(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(on_disk(path)) if path.suffix.lower() == ".gz" else on_disk(path).open("rb")
