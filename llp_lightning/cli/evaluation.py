"""``validate``, ``test`` and ``predict``, which run a checkpoint or a model folder in a Trainer."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from lightning.pytorch.callbacks import LambdaCallback

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.staging import check_inputs_stay
from llp_lightning._utils.texts import Text, parts_of
from llp_lightning.callbacks.frozen_vectors import encode_as_saved
from llp_lightning.cli.shortcuts import Invocation, files_read
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.inference.columns import prediction_cells, prediction_header, prediction_types, text_header
from llp_lightning.io.formats.writing import check_table_path, write_delimited, write_table
from llp_lightning.models import folder
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.subclassing import custom_parts
from llp_lightning.training.config.request import Request
from llp_lightning.training.config.start import started
from llp_lightning.training.inputs import FitInputs
from llp_lightning.training.runtime.prediction import gather_probabilities

_SET_BY_A_FOLDER = {f"model.{name}" for name in ("encoder", "pooling", "layers", "max_length", "prefix", "classes")}
_STARTS = ("on_validation_start", "on_test_start", "on_predict_start")


def evaluate(invocation: Invocation) -> None:
    request, command = invocation.request, invocation.request.command
    if invocation.table:
        check_table_path(invocation.table, invocation.overwrite)
    with started(request, writes_logs=False) as (config, inputs), redirect_stdout(sys.stderr):
        stored = inputs.settings.ckpt_path or inputs.settings.out or ""
        module = inputs.template
        require(stored, f"Name the model to {command} with --ckpt_path: a model folder or a checkpoint.")
        path = Path(stored).expanduser()
        require(path.exists(), f"{stored} does not exist. Pass a model folder or a checkpoint as --ckpt_path.")
        if invocation.table:
            check_inputs_stay([invocation.table], [*files_read(request, config.as_dict()), *folder.own_files(path)])
        if path.is_dir():
            _load_folder(path, request, inputs)
        # A checkpoint is loaded only once the Trainer has started.
        trainer = inputs.trainers.make([LambdaCallback(**dict.fromkeys(_STARTS, lambda *_: encode_as_saved(module)))])
        arguments: dict[str, Any] = {"datamodule": inputs.data, "ckpt_path": None if path.is_dir() else path}
        if command == "predict":
            batches = trainer.predict(module, **arguments)
            probabilities = gather_probabilities(
                trainer, batches, len(inputs.data.predict_texts()), len(module.classes)
            )
        else:
            scores = getattr(trainer, command)(module, verbose=False, **arguments)
    if not inputs.trainers.is_first_process:
        return
    if command == "predict":
        _write_predictions(invocation, inputs.data.predict_texts(), probabilities, module.model_description)
    else:
        print(json.dumps(scores[0] if scores else {}, indent=2))


def _load_folder(path: Path, request: Request, inputs: FitInputs) -> None:
    """Give the config's module the encoder, the head and the classes of a saved model."""
    if fixed := sorted(_SET_BY_A_FOLDER & request.direct_keys):
        name = "encoder" if "model.encoder" in request.values else fixed[0]
        raise InputError(f"--{name} is set by {path}. Remove it.")
    classifier = TextClassifier.load(path, "cpu")
    module, stored = inputs.template, classifier.model
    module.encoder_name, stored.encoder.token_budget = stored.encoder.name, module.encoder_options["token_budget"]
    module.adopt_description(stored.model_description, stored.encoder)
    if custom_parts(stored):
        require(type(module) is type(stored), f"The folder holds a {type(stored).__name__}. Remove --model.")
        module.load_state_dict(stored.state_dict())
    module.head = stored.head
    inputs.data.trained_on = set(classifier.record.get("labelled_texts", ()))
    if request.command == "validate":
        say(f"val_loss is by {type(module.loss).__name__}, which --model.loss sets.")


def _write_predictions(
    invocation: Invocation, texts: Sequence[Text], probabilities: Floats, model: ModelDescription
) -> None:
    text_columns = text_header(texts[0])
    added = prediction_header(model)
    rows = (
        [*parts_of(text), *cells] for text, cells in zip(texts, prediction_cells(probabilities, model), strict=True)
    )
    if invocation.table:
        types = [*[None] * len(text_columns), *prediction_types(model)]
        write_table(invocation.table, text_columns + added, rows, types, overwrite=invocation.overwrite)
        print(f"Wrote {invocation.table}.")
    else:
        write_delimited(sys.stdout, (text_columns + added, *rows), lineterminator="\n")
