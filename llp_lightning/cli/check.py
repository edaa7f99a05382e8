"""``lightning check``: how the files are read."""

import json

from llp_lightning._utils.messages import say, warn
from llp_lightning.cli.options import Parser, add_options, inputs_in
from llp_lightning.evidence.kinds import INPUTS, TEXTS
from llp_lightning.evidence.preview import preview, preview_lines
from llp_lightning.evidence.reading import read_corpus


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Show how the files are read. No model is loaded.")
    add_options(parser, INPUTS.values(), required=[TEXTS])
    parser.add_argument(
        "--json", action="store_true", help="print the classes, the groups and the keywords' coverage as JSON"
    )
    flags = parser.parse_args(arguments)
    result = preview(read_corpus(inputs_in(flags)), with_groups=flags.json)
    if flags.json:
        say(*result["notes"])
    print(json.dumps(result) if flags.json else "\n".join(result["notes"] + preview_lines(result)))
    warn(*result["warnings"])
