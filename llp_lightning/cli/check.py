"""``lightning check``: how the files are read."""

import json

from llp_lightning.cli.options import Parser, add_inputs, split_names
from llp_lightning.common.messages import say, warn
from llp_lightning.evidence.reading import described, preview_lines, read_corpus


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Show how the files are read. No model is loaded.")
    add_inputs(parser, required=True)
    parser.add_argument(
        "--json", action="store_true", help="print the classes, the groups and the keywords' coverage as JSON"
    )
    flags = vars(parser.parse_args(arguments))
    as_json = flags.pop("json")
    flags.update({name: split_names(flags[name]) for name in ("group_column", "classes")})
    result = described(read_corpus(**flags), with_groups=as_json)
    if as_json:
        say(*result["notes"])
    print(json.dumps(result) if as_json else "\n".join(result["notes"] + preview_lines(result)))
    warn(*result["warnings"])
