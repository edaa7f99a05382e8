"""Open the model that a command names, and no more of it than is needed."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from llp_lightning.answers.predictor import GraphPredictor, Predictor
from llp_lightning.cli.options import Parser, files_named
from llp_lightning.common.precisions import INT8, PRECISIONS, Precision, check_placement, is_cpu
from llp_lightning.common.staging import check_inputs_stay
from llp_lightning.model import folder
from llp_lightning.model.folder import ModelFolder

if TYPE_CHECKING:
    from llp_lightning.answers.classifier import TextClassifier


def add_placement(parser: Parser) -> None:
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps; for an int8 model, cpu by default")
    parser.add_argument("--precision", choices=PRECISIONS, help="by default the model's own; 32-true is the exact one")


def open_model(flags: argparse.Namespace) -> "ModelFolder | TextClassifier":
    """Open a folder without its weights, so that a bad table is refused at once. A checkpoint is loaded whole."""
    if not folder.is_checkpoint(flags.model):
        return ModelFolder.open(flags.model)
    from llp_lightning.answers.classifier import TextClassifier

    return TextClassifier.load(flags.model, flags.device, flags.precision)


def open_predictor(
    source: "ModelFolder | TextClassifier", device: str | None = None, precision: Precision | None = None
) -> Predictor:
    """Open a model to run it. Importing torch takes seconds, so that is done only where the graphs cannot serve."""
    if not isinstance(source, ModelFolder):
        return source
    check_placement(precision, device)
    if folder.HEAD_GRAPH in source.checksums and is_cpu(device) and precision in (None, INT8):
        return GraphPredictor(source)
    from llp_lightning.answers.classifier import TextClassifier

    return TextClassifier.of_folder(source, device, precision)


def check_outputs(outputs: list[Path], source: "ModelFolder | TextClassifier", inputs: list[object]) -> None:
    """Refuse to replace one of the model's files, or one of the ``inputs``."""
    model_files = folder.own_files(source.path) if isinstance(source, ModelFolder) else []
    check_inputs_stay(outputs, [*files_named(inputs), *model_files])
