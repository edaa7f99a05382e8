"""The largest inputs that are read. Each sits above real use; docs/files.md lists them."""

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 5 * MAX_TEXT_CHARACTERS
MAX_CLASSES = 10_000
MAX_KEYWORDS = 200_000
MAX_KEYWORD_FILE_CHARACTERS = 5_000_000
MAX_COLUMNS = 16_384
# A zipped file may unpack to this many times its size, or to MAX_UNPACKED_FLOOR bytes if that is more.
MAX_UNPACKED_RATIO = 200
MAX_UNPACKED_FLOOR = 200_000_000


def most_unpacked(packed_bytes: int) -> int:
    return max(MAX_UNPACKED_FLOOR, MAX_UNPACKED_RATIO * packed_bytes)
