"""Open the model that a command names, and no more of it than is needed."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from llp_lightning._utils.precisions import PRECISIONS, Precision
from llp_lightning._utils.staging import check_inputs_stay
from llp_lightning.cli.options import Parser, tables_named
from llp_lightning.inference import labeller
from llp_lightning.inference.predictor import Predictor
from llp_lightning.models import folder
from llp_lightning.models.folder import ModelFolder

if TYPE_CHECKING:
    from llp_lightning.inference.classifier import TextClassifier


def add_placement(parser: Parser) -> None:
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps; for an int8 model, cpu by default")
    parser.add_argument("--precision", choices=PRECISIONS, help="by default the model's own; 32-true is the exact one")


def open_model(flags: argparse.Namespace) -> "ModelFolder | TextClassifier":
    """Open a folder without its weights, so that a bad table is refused at once. A checkpoint is loaded whole."""
    if not folder.is_checkpoint(flags.model):
        return ModelFolder.open(flags.model)
    from llp_lightning.inference.classifier import TextClassifier

    return TextClassifier.load(flags.model, flags.device, flags.precision)


def open_predictor(
    source: "ModelFolder | TextClassifier", device: str | None = None, precision: Precision | None = None
) -> Predictor:
    return labeller.open_predictor(source, device, precision) if isinstance(source, ModelFolder) else source


def check_outputs(outputs: list[Path], source: "ModelFolder | TextClassifier", inputs: list[object]) -> None:
    """Refuse to replace one of the model's files, or one of the ``inputs``."""
    model_files = folder.own_files(source.path) if isinstance(source, ModelFolder) else []
    check_inputs_stay(outputs, [*tables_named(inputs), *model_files])
