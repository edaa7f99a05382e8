"""The largest inputs that are read. Each sits above real use; docs/files.md lists them."""

from pathlib import Path

from llp_lightning._utils.errors import require
from llp_lightning._utils.urls import on_disk

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 5 * MAX_TEXT_CHARACTERS
MAX_CLASSES = 10_000
MAX_KEYWORDS = 200_000
MAX_KEYWORD_FILE_CHARACTERS = 5_000_000
MAX_COLUMNS = 16_384
MAX_SHEET_ROWS = 1_048_576
# Records that lack each other's keys may span this many cells, or MAX_CELLS_A_VALUE for each value if that is more.
MAX_SPARSE_CELLS = 10_000_000
MAX_CELLS_A_VALUE = 100
# A packed file may unpack to this many times its size, or to MAX_UNPACKED_FLOOR bytes if that is more.
MAX_UNPACKED_RATIO = 200
MAX_UNPACKED_FLOOR = 200_000_000
# What a cell takes in memory, even an empty one.
BYTES_A_CELL = 32


def most_unpacked(path: Path) -> int:
    return max(MAX_UNPACKED_FLOOR, MAX_UNPACKED_RATIO * on_disk(path).stat().st_size)


def check_unpacked(path: Path, size: int, advice: str = "Save it as a plain CSV file.") -> None:
    """Refuse a file that would take ``size`` bytes in memory, if that is out of all proportion to it."""
    most = most_unpacked(path)
    require(size <= most, f"{path} unpacks to over {most:,} bytes, the limit for a file of its size. {advice}")
