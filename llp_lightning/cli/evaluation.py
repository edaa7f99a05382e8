"""``validate``, ``test`` and ``predict`` on a checkpoint or a model folder."""

import csv
import json
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from llp_lightning.classifier import TextClassifier
from llp_lightning.cli.shortcuts import Invocation
from llp_lightning.data import BagDataModule
from llp_lightning.errors import InputError, require
from llp_lightning.messages import say
from llp_lightning.modules import LLPModule
from llp_lightning.tables.predictions import prediction_cells, prediction_header
from llp_lightning.tables.writing import check_table_path, guarded, write_table
from llp_lightning.training import Trainers
from llp_lightning.training.prediction import gathered

_FIXED_BY_FOLDER = (
    "--encoder",
    "--model.encoder",
    "--model.pooling",
    "--model.max_length",
    "--model.prefix",
    "--model.classes",
)


def evaluate(
    invocation: Invocation,
    module: LLPModule,
    data: BagDataModule,
    trainers: Trainers,
    stored: str | None,
    results: TextIO,
) -> None:
    if stored is None:
        raise InputError(f"Name the model to {invocation.command} with --ckpt_path: a model folder or a checkpoint.")
    path = Path(stored).expanduser()
    require(path.exists(), f"{stored} does not exist. Pass a model folder or a checkpoint as --ckpt_path.")
    if invocation.table:
        check_table_path(invocation.table, invocation.overwrite)
    if path.is_dir():
        for flag in invocation.arguments:
            require(
                not flag.replace(".init_args", "").startswith(_FIXED_BY_FOLDER), f"{flag} is set by {path}. Remove it."
            )
        module.load_classifier(TextClassifier.load(path, "cpu"))
        if invocation.command == "validate":
            say(f"val_loss is by {type(module.loss).__name__}, which --model.loss sets. A model folder holds no loss.")
    trainers.start_processes()
    trainer = trainers.make()
    arguments: dict[str, Any] = {"datamodule": data, "ckpt_path": None if path.is_dir() else path}
    if invocation.command == "predict":
        batches = trainer.predict(module, **arguments)
        probabilities = gathered(trainer, batches, len(data.predict_texts()), len(module.classes))
        if trainers.is_first_process:
            _write_predictions(invocation.table, data, module.classes, probabilities, results)
        return
    scores = getattr(trainer, invocation.command)(module, verbose=False, **arguments)
    if trainers.is_first_process:
        print(json.dumps(scores[0] if scores else {}, indent=2), file=results)


def _write_predictions(
    table: Path | None, data: BagDataModule, classes: list[str], probabilities: np.ndarray, results: TextIO
) -> None:
    texts = [(text,) if isinstance(text, str) else text for text in data.predict_texts()]
    header = [*["text", "text_pair"][: len(texts[0])], *prediction_header(classes)]
    rows = ([*text, *cells] for text, cells in zip(texts, prediction_cells(probabilities, classes), strict=True))
    if table:
        write_table(table, header, rows, [None] * (len(texts[0]) + 1) + ["float64"] * (len(classes) + 1))
        print(f"Wrote {table}.", file=results)
    else:
        csv.writer(results, lineterminator="\n").writerows(map(guarded, row) for row in (header, *rows))
