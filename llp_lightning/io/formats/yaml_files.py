"""A YAML or JSON file, or a dict, with an entry a class, as its owner typed it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.formats.paths import existing_file, file_format
from llp_lightning.io.formats.text_files import TextFile
from llp_lightning.io.limits import MAX_KEYWORD_FILE_CHARACTERS

Entries = Iterator[tuple[str, Any, str]]

# A comment that looks like part of the words before it: "#1", "#sale", "# 12".
_HASH_IN_WORDS = re.compile(r" +(#\S+|# \d+)")
_AFTER_A_SENTENCE = re.compile(r"(?: (?=#)| +(?=#\S|# \d)|\s* (?=#\d))(#.*)")
_SEPARATORS = (yaml.ValueToken, yaml.BlockEntryToken, yaml.FlowEntryToken, yaml.FlowSequenceStartToken)


def class_entries(source: Any, name: str, column: str, encoding: str | None, example: str) -> Entries | None:
    """Return each class, what is written for it, and its place for a message. Return None if the source is a table.

    Args:
        source: A path or an object.
        name: What to call it in messages.
        column: What a class has: ``keyword`` or ``description``. A dict of that and ``class`` is a table.
        encoding: That of a file.
        example: Ends a message on a fault.
    """
    if type(source).__name__ == "Series" or (isinstance(source, Mapping) and set(source) != {"class", column}):
        return ((cell_text(key), value, f"{name}, class {key!r}") for key, value in source.items())
    if isinstance(source, str | os.PathLike) and file_format(Path(source)) in (".yaml", ".yml", ".json"):
        return _document_entries(TextFile(existing_file(source)[0], encoding), example, column == "description")
    return None


def _document_entries(file: TextFile, example: str, has_sentences: bool) -> Entries:
    path = file.path
    lines = []
    size = 0
    for line in file.lines():
        size += len(line)
        require(size <= MAX_KEYWORD_FILE_CHARACTERS, f"{path} is too large for a list of classes. Shorten it.")
        # YAML may not be indented by tabs.
        lines.append(line.replace("\t", "  "))
    try:
        _check_comments(path, "".join(lines), has_sentences)
        # Composed and not loaded, so that no, null and 007 stay as they were typed, and aliases are not unpacked.
        root = yaml.compose("".join(lines), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(f"{path}{where}: {problem}. Put words with symbols in quotes. {example}") from error
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} lists no classes. {example}")

    def written_in(node: Any) -> str:
        require(isinstance(node, yaml.ScalarNode), f"{_place_of(node, path)} is nested too deeply. {example}")
        is_json_null = file_format(path) == ".json" and node.value == "null" and not node.style
        # JSON writes an emoji as two halves.
        return "" if is_json_null else str(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    for key, value in root.value:
        is_list = isinstance(value, yaml.SequenceNode)
        yield (
            written_in(key),
            list(map(written_in, value.value)) if is_list else written_in(value),
            _place_of(key, path),
        )


def _check_comments(path: Path, document: str, has_sentences: bool) -> None:
    """Refuse a # that cuts off unquoted words. After a sentence, only two spaces before it show that it is meant."""
    token: Any  # The stubs allow a token without its place, and the scanner makes none.
    for token in yaml.scan(document, yaml.BaseLoader):
        is_unquoted = getattr(token, "plain", False)
        pattern = _AFTER_A_SENTENCE if is_unquoted and has_sentences else _HASH_IN_WORDS
        comment = pattern.match(document, token.end_mark.index)
        if comment and (is_unquoted or isinstance(token, _SEPARATORS)):
            raise InputError(
                f"{_place_of(token, path)}: YAML takes {comment[1][:40].strip()} for a comment. Put it all in quotes."
            )


def _place_of(part: Any, path: Path) -> str:
    return f"{path}, line {part.start_mark.line + 1}"
