"""``lightning check``: how the files are read."""

import json
import math
from typing import Any

from llp_lightning.cli.keyword_preview import describe_keywords, preview_lines
from llp_lightning.cli.options import Parser, add_inputs, split_names
from llp_lightning.errors import require
from llp_lightning.messages import say, warn
from llp_lightning.tables import Groups, read_keywords, read_proportions, read_texts
from llp_lightning.tables.group_warnings import given_keywords


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Show how the files are read. No model is loaded.")
    add_inputs(parser, required=True)
    parser.add_argument(
        "--json", action="store_true", help="print the classes, the groups and the keywords' coverage as JSON"
    )
    flags = parser.parse_args(arguments)
    require(
        flags.proportions or not (flags.group_column or flags.classes),
        "--group-column and --classes need --proportions.",
    )
    texts = read_texts(flags.texts, flags.text_column, flags.pair_column)
    result: dict[str, Any] = {
        "texts": len(texts.table),
        "empty_texts": sum(texts.empty),
        "text_columns": texts.columns,
        "classes": [],
        "groups": [],
        "notes": texts.describe(),
        "warnings": [],
    }
    if flags.proportions:
        groups = read_proportions(
            flags.proportions, texts, split_names(flags.group_column), split_names(flags.classes) or ()
        )
        result |= {"classes": groups.classes, "group_columns": groups.key_columns, "groups": _described(groups)}
        result["notes"] += groups.notes
        result["warnings"] += groups.warnings
    preview = []
    if flags.keywords:
        keywords = read_keywords(flags.keywords, texts.texts, result["classes"] or None)
        result |= {"classes": keywords.classes, "keywords": describe_keywords(keywords, texts)}
        result["notes"] += keywords.notes
        result["warnings"] = given_keywords(result["warnings"]) + keywords.warnings
        preview = preview_lines(result["keywords"], len(texts.table))
    if flags.json:
        say(*result["notes"])
    print(json.dumps(result) if flags.json else "\n".join(result["notes"] + preview))
    warn(*result["warnings"])


def _described(groups: Groups) -> list[dict[str, Any]]:
    bags = groups.bags
    return [
        {
            "key": [part.strip() for part in key],
            "texts": int(bags.sizes[bag]),
            "shares": {
                c: None if math.isnan(s) else s
                for c, s in zip(groups.classes, groups.shares[bag].tolist(), strict=True)
            },
            "counts": {name: [bags.lower[bag, c], bags.upper[bag, c]] for c, name in enumerate(groups.classes)},
        }
        for bag, key in enumerate(groups.keys)
    ]
