"""``lightning export``: a model as a folder that needs only onnxruntime and tokenizers."""

from functools import partial
from pathlib import Path

from llp_lightning._utils.errors import listed
from llp_lightning._utils.messages import warn
from llp_lightning._utils.precisions import EXACT, INT8
from llp_lightning._utils.staging import check_inputs_stay
from llp_lightning.cli.options import Parser, add_model
from llp_lightning.models import folder
from llp_lightning.models.folder import ModelFolder
from llp_lightning.reporting.verdict import Verdict


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, f"Write {', '.join(folder.EXPORTED)}, to serve a model without torch.")
    add_model(parser)
    parser.add_argument("--out", type=Path, metavar="FOLDER", required=True, help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace the export in FOLDER")
    parser.add_argument("--precision", choices=[INT8, EXACT], help="by default, int8 if the model was fitted in it")
    flags = parser.parse_args(arguments)
    out = flags.out.expanduser()
    folder.check_export_path(out, flags.overwrite)
    source = None if folder.is_checkpoint(flags.model) else ModelFolder.open(flags.model)
    path = source.path if source else Path(flags.model).expanduser()
    check_inputs_stay([out], [path])
    if source and source.has_graphs_for(flags.precision):
        from llp_lightning.models.export import Graphs, export_model

        warn(*Verdict.of(source).cautions)
        export_model(partial(Graphs.stored_in, source), out, flags.overwrite)
    else:
        from llp_lightning.inference.classifier import TextClassifier

        TextClassifier.load(path, "cpu", flags.precision).export(out, flags.overwrite)
    written = [name for name in folder.EXPORTED + folder.TASK_FILES if (out / name).exists()]
    print(f"Wrote {listed(written)} to {flags.out}.")
