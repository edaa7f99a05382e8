"""Rows out of CSV and TSV files."""

from collections import Counter
from collections.abc import Collection, Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import cast

from llp_lightning._utils.errors import InputError
from llp_lightning.io.formats.cells import remove_formula_guard
from llp_lightning.io.formats.text_files import TextFile
from llp_lightning.io.limits import MAX_TEXT_CHARACTERS
from llp_lightning.io.table import NumberedRow, folded
from llp_lightning.io.wording import names_texts

_ONE_COLUMN = "\x1f"
_DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", _ONE_COLUMN: "one column"}
_SAMPLE_LINES = 500

# The csv module has one limit on a cell's size for the whole process. This instance of its parser has its own.
_SPEC = cast(ModuleSpec, find_spec("_csv"))
csv = module_from_spec(_SPEC)
cast(Loader, _SPEC.loader).exec_module(csv)
csv.field_size_limit(MAX_TEXT_CHARACTERS)


def delimited_rows(
    file: TextFile, expected_headers: Collection[str], has_prose: bool
) -> tuple[Iterator[NumberedRow], str]:
    """Return the file's rows, numbered as a spreadsheet shows them, and the name of its delimiter."""
    delimiter = _find_delimiter(list(islice(file.lines(), _SAMPLE_LINES)), expected_headers, has_prose)
    quoted = delimiter != "\t" or _tabs_use_quotes(file)
    return _rows(file, delimiter, quoted), _DELIMITER_NAMES[delimiter]


def _rows(file: TextFile, delimiter: str, quoted: bool) -> Iterator[NumberedRow]:
    reader = csv.reader(
        file.lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=_pads_quotes(file, delimiter),
        strict=True,
    )
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            yield number, list(map(remove_formula_guard, row))
    except csv.Error as error:
        if "field limit" in str(error):
            fault = f"a cell has over {MAX_TEXT_CHARACTERS:,} characters. Shorten it, or close its quote"
        else:
            fault = 'a quote is left open or stands inside a cell. Put the cell in quotes and double each " in it'
        raise InputError(f"{file.path}, row {number + 1}: {fault}.") from error


def _pads_quotes(file: TextFile, delimiter: str) -> bool:
    """Tell from its first lines whether the file is typed as ``a, "b"``. If not, a leading space is text."""
    first = next((line for line in islice(file.lines(), 5) if delimiter in line), "")
    return first.count(f"{delimiter} ") == first.count(delimiter) > 0


def _find_delimiter(lines: list[str], expected_headers: Collection[str], has_prose: bool) -> str:
    """Return the delimiter that cuts the most rows into the same number of cells."""
    scores = {}
    for delimiter in "\t;,":
        rows = _sample(lines, delimiter)
        widths = Counter(len(row) for row in rows)
        width, agreeing = widths.most_common(1)[0] if rows else (1, 0)
        headers = [row for row in rows[:30] if any(folded(cell) in expected_headers for cell in row)]
        named = max(headers, key=len, default=None)
        if has_prose and (len(named) == 1 if named else _is_punctuation(lines, delimiter)):
            # A header of one cell: this mark is punctuation within the texts.
            continue
        if width > 1 and agreeing > len(rows) / 2:
            scores[delimiter] = (named is not None, agreeing / len(rows))
        elif rows and len(named or rows[0]) > 1:
            scores[delimiter] = (named is not None, 0.0)
    return max(scores, key=lambda delimiter: scores[delimiter], default=_ONE_COLUMN)


def _is_punctuation(lines: list[str], mark: str) -> bool:
    """Tell whether the lines are a header such as 'Review' and then sentences, with a space after this mark."""
    return len(lines) > 1 and names_texts(lines[0]) and f"{mark} " in lines[1]


def _sample(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if "".join(row).strip()]
    except csv.Error:
        # The real read says where the fault is.
        return [lines[0].split(delimiter)]


def _tabs_use_quotes(file: TextFile) -> bool:
    """Tell whether a TSV file quotes its cells. Many never do, and a text in them may start with a quote mark."""
    tabs = Counter(line.count("\t") for line in file.lines() if line.strip("\r\n"))
    if len(tabs) > 1:
        return True
    try:
        return sum(1 for _, row in _rows(file, "\t", quoted=True) if row) == tabs.total()
    except InputError:
        return False
