"""Measure llp-lightning's speed against its peers, and its accuracy against baselines. Prints Markdown.

The peers come with `pip install ".[benchmark]"`. Time nothing while the machine does other work.
"""

import argparse
import logging
import re
import shlex
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from experiments.benchmark.settings import Settings
from llp_lightning._utils.precisions import PRECISIONS

PARTS = (
    "finetuning",
    "labelling",
    "encoders",
    "smaller",
    "cache",
    "commands",
    "scaling",
    "tables",
    "accuracy",
    "answers",
    "evidence",
    "loop",
    "promises",
    "lake",
)
# A result file names no folder of the machine that it was made on.
_LOCAL_PATH, _PLACEHOLDER = re.compile(r"(--out|--peer-python)[= ]('[^']*'|\S+)"), r"\1 PATH"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments.benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--out", type=Path, default=Settings.out, help="where tables, finished cells and the plot go")
    parser.add_argument("--encoder", help="in place of each part's own")
    parser.add_argument("--repeats", type=int, default=Settings.repeats, help="timed rounds, and seeds for accuracy")
    parser.add_argument("--scale", type=float, default=Settings.scale, help="multiplies the number of timed texts")
    parser.add_argument("--pooling", choices=["mean", "cls"], default=Settings.pooling, help="for accuracy")
    parser.add_argument("--precision", choices=PRECISIONS, help="for accuracy; by default, that of a new fit")
    parser.add_argument("--no-rivals", dest="rivals", action="store_false", help="for accuracy: only ours")
    parser.add_argument(
        "--peer-python", type=Path, help="for labelling: a Python with sentence-transformers[onnx,openvino]"
    )
    parser.add_argument(
        "--sets",
        nargs="+",
        metavar="NAME",
        help="for accuracy, answers and finetuning: only these data sets; for the others, these kinds or cases",
    )
    parser.add_argument("--bags", nargs="+", type=int, default=Settings.bags, metavar="N", help="for accuracy")
    arguments = sys.argv[1:] if arguments is None else arguments
    flags = vars(parser.parse_args(arguments))
    parts = flags.pop("parts") or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")

    from experiments.benchmark.findings import Table, write_table
    from experiments.benchmark.timing import DEVICE, describe_machine
    from llp_lightning._utils.provenance import commit, hardware
    from llp_lightning.training.runtime.quiet import quiet_lightning

    logging.getLogger("llp_lightning").setLevel(logging.ERROR)
    flags |= {"out": flags["out"].absolute(), "commit": commit()}
    flags["out"].mkdir(parents=True, exist_ok=True)
    origin = {
        "command": f"{parser.prog} {_LOCAL_PATH.sub(_PLACEHOLDER, shlex.join(arguments))}",
        "commit": flags["commit"],
        "hardware": hardware(DEVICE),
    }
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch, quiet_lightning():
            findings = import_module(f"experiments.benchmark.{part}").run(Settings(Path(scratch), **flags))
        for name, finding in findings.items():
            print(f"## {name}\n\n{finding}\n")
            if isinstance(finding, Table):
                write_table(flags["out"] / "tables" / f"{name}.json", finding, origin)
        print(describe_machine(), flush=True)


if __name__ == "__main__":
    main()
