"""A YAML or JSON file with an entry a class, as its owner typed it."""

import re
from pathlib import Path
from typing import Any

import yaml

from llp_lightning.common.errors import InputError, require
from llp_lightning.tables.formats.reading import file_format
from llp_lightning.tables.formats.text_files import TextFile
from llp_lightning.tables.limits import MAX_KEYWORD_FILE_CHARACTERS

_HASHTAG = re.compile(r"""(?:\s*-|[^#"]*[,:\[]) +(#\w+)""")


def top_mapping(file: TextFile, example: str) -> list[tuple[Any, Any]]:
    """The nodes of its keys and values. ``example`` ends a message on a fault."""
    lines: list[str] = []
    path, size = file.path, 0
    for line in file.lines():
        size += len(line)
        require(size <= MAX_KEYWORD_FILE_CHARACTERS, f"{path} is too large for a list of classes. Shorten it.")
        if hashtag := _HASHTAG.match(line):
            raise InputError(f"{path}, line {len(lines) + 1}: YAML takes {hashtag[1]} for a comment. Put it in quotes.")
        # YAML may not be indented by tabs.
        lines.append(line.replace("\t", "  "))
    try:
        # Composed and not loaded, so that no, null and 007 stay as they were typed, and aliases are not unpacked.
        root = yaml.compose("".join(lines), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(f"{path}{where}: {problem}. Put words with symbols in quotes. {example}") from error
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} lists no classes. {example}")
    return list(root.value)


def place_of(node: yaml.Node, path: Path) -> str:
    return f"{path}, line {node.start_mark.line + 1}"


def written_in(node: Any, path: Path, example: str) -> str:
    require(isinstance(node, yaml.ScalarNode), f"{place_of(node, path)} is nested too deeply. {example}")
    is_json_null = file_format(path) == ".json" and node.value == "null" and not node.style
    # JSON writes an emoji as two halves.
    return "" if is_json_null else str(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
