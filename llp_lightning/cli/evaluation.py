"""``validate``, ``test`` and ``predict`` on a checkpoint or a model folder."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from llp_lightning.answers.classifier import TextClassifier
from llp_lightning.answers.predictions import prediction_cells, prediction_header
from llp_lightning.cli.shortcuts import Invocation, files_read
from llp_lightning.common.arrays import Floats
from llp_lightning.common.errors import require
from llp_lightning.common.messages import say
from llp_lightning.common.staging import check_inputs_stay
from llp_lightning.common.texts import parts_of
from llp_lightning.model import folder
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.config.parser import started
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import gathered
from llp_lightning.tables.formats.writing import check_table_path, write_delimited, write_table

_FIXED_BY_FOLDER = {f"model.{name}" for name in ("encoder", "pooling", "max_length", "prefix", "classes")}
_STARTS = ("on_validation_start", "on_test_start", "on_predict_start")


def evaluate(invocation: Invocation) -> None:
    request = invocation.plan.request
    if invocation.table:
        check_table_path(invocation.table, invocation.overwrite)
    with started(invocation.plan, writes_logs=False) as (_, run), redirect_stdout(sys.stderr):
        stored, module = run.ckpt_path or run.config["out"], run.module
        trainer = run.trainers.make([LambdaCallback(**dict.fromkeys(_STARTS, _encode_as_label_does))])
        require(stored, f"Name the model to {request.command} with --ckpt_path: a model folder or a checkpoint.")
        path = Path(stored).expanduser()
        require(path.exists(), f"{stored} does not exist. Pass a model folder or a checkpoint as --ckpt_path.")
        if invocation.table:
            check_inputs_stay([invocation.table], [*files_read(invocation.plan, run.config), *folder.own_files(path)])
        if path.is_dir():
            for name in [
                *["encoder"] * bool(request.options["encoder"]),
                *_FIXED_BY_FOLDER.intersection(request.typed),
            ]:
                require(False, f"--{name} is set by {path}. Remove it.")
            module.load_classifier(classifier := TextClassifier.load(path, "cpu"))
            run.data.trained_on = set(classifier.record.get("labelled_texts", ()))
            if request.command == "validate":
                say(f"val_loss is by {type(module.loss).__name__}, which --model.loss sets.")
        arguments: dict[str, Any] = {"datamodule": run.data, "ckpt_path": None if path.is_dir() else path}
        if request.command == "predict":
            batches = trainer.predict(module, **arguments)
            probabilities = gathered(trainer, batches, len(run.data.predict_texts()), len(module.classes))
        else:
            scores = getattr(trainer, request.command)(module, verbose=False, **arguments)
    if run.trainers.is_first_process and request.command == "predict":
        _write_predictions(invocation, run, probabilities)
    elif run.trainers.is_first_process:
        print(json.dumps(scores[0] if scores else {}, indent=2))


def _encode_as_label_does(trainer: Trainer, module: LLPModule) -> None:
    """A frozen module does so by itself."""
    if module.finetune and module.vector_precision:
        module.embed_with(module.new_store(str(trainer.precision), keeps=False))


def _write_predictions(invocation: Invocation, run: Run, probabilities: Floats) -> None:
    texts, known = list(map(parts_of, run.data.predict_texts())), (run.module.classes, run.module.label_task)
    header = [*["text", "text_pair"][: len(texts[0])], *prediction_header(*known)]
    rows = ([*text, *cells] for text, cells in zip(texts, prediction_cells(probabilities, *known), strict=True))
    if table := invocation.table:
        types = [None] * (len(texts[0]) + 1) + ["float64"] * (len(header) - len(texts[0]) - 1)
        write_table(table, header, rows, types, overwrite=invocation.overwrite)
        print(f"Wrote {table}.")
    else:
        write_delimited(sys.stdout, (header, *rows), lineterminator="\n")
