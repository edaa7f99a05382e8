"""``lightning fit``. It refuses what it can before it imports Lightning, which takes seconds."""

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llp_lightning._utils.errors import require
from llp_lightning._utils.messages import logging_to_file, say
from llp_lightning._utils.staging import check_inputs_stay
from llp_lightning.cli.options import command_line
from llp_lightning.cli.shortcuts import Invocation, files_read, parse_invocation
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.evidence.reading import check_has_evidence, read_corpus
from llp_lightning.io.formats.shards import Shards
from llp_lightning.models import folder
from llp_lightning.reporting.card import model_card
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.wording import wording_of
from llp_lightning.training.config.request import Request

if TYPE_CHECKING:
    from llp_lightning.inference.classifier import TextClassifier
    from llp_lightning.training.inputs import FitInputs

# A fit may add these to a model folder that lacked them, so they must not be among its inputs either.
_WRITTEN_BY_FIT = (folder.CONFIG, "pseudo_labels.csv")
_LOG = "fit.log"


def run(command: str, arguments: list[str]) -> None:
    invocation = parse_invocation(command, arguments)
    if command == "fit":
        fit(invocation)
    else:
        from llp_lightning.cli.evaluation import evaluate

        evaluate(invocation)


def fit(invocation: Invocation, resumes_in: Path | None = None) -> tuple["TextClassifier", "FitInputs"]:
    """Train, save and report. ``resumes_in`` is as for ``FitInputs``."""
    request, overwrite = invocation.request, invocation.overwrite
    if "out" in request.values and not request.asks_for_help_or_config:
        folder.check_model_path(Path(request.values["out"]).expanduser(), overwrite)
    corpus = _read_early(request)

    with _importing():
        from llp_lightning.models.storage import save_model
        from llp_lightning.training.config.start import started, train

    # Only results go to standard output, whatever a callback or a logger prints.
    with started(request, writes_logs=True) as (config, inputs), redirect_stdout(sys.stderr):
        inputs = replace(inputs, resumes_in=resumes_in)
        inputs.data.early_corpus = corpus
        check_has_evidence(inputs.corpus)
        out = _prepare_outputs(inputs, files_read(request, config.as_dict()), overwrite)
        with logging_to_file(inputs.trainers.log_folder / _LOG) if _writes_logs(inputs) else nullcontext():
            model = train(config, inputs, will_be_saved=inputs.settings.save_model)
    if inputs.trainers.is_first_process:
        if out:
            # If the place has been taken meanwhile, `save` would refuse. Here `staged` keeps the model elsewhere.
            save_model(model.model, out, model.record, model.attachments, model_card, overwrite)
            print(f"Saved the model in {out}. Open {out / REPORT} to see whether to trust it.")
        task = inputs.corpus.task
        print(*task.notes_on_columns(model.classes, were_named=True), *model.record["summary"], sep="\n", flush=True)
        texts = request.values.get("data.texts")
        is_one_file = texts is not None and not Shards.of(texts)
        if out and is_one_file and "data.proportions" in request.values:
            command = _label_command(request.values, out)
            say(f"To label these texts so that the groups' {wording_of(task).group_numbers} are met:\n  {command}")
        elif out and texts is not None:
            command = command_line("lightning", "audit", str(out), texts, "--out", "audit.xlsx")
            say(f"To measure how often it is right, label the 100 texts that this draws:\n  {command}")
    return model, inputs


@contextmanager
def _importing() -> Iterator[None]:
    """Keep the garbage collector off what Lightning's first import makes. It would walk all that again and again."""
    if "lightning" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _read_early(request: Request) -> Corpus | None:
    """Read the files now, so that a bad one is refused as fast as by ``check``, if the shortcuts alone name them."""
    inputs = {name: request.values.get(f"data.{name}") for name in INPUTS}
    is_overridden = any(request.given.get(f"data.{name}") != value for name, value in inputs.items())
    if (
        request.asks_for_help_or_config
        or is_overridden
        or not inputs["texts"]
        or {"data", "data.source"} & set(request.given)
    ):
        return None
    corpus = read_corpus(inputs)
    check_has_evidence(corpus)
    return corpus


def _prepare_outputs(inputs: "FitInputs", sources: list[Path], overwrite: bool) -> Path | None:
    """Write the config beside the logs, and return where this process is to save the model, if anywhere."""
    settings, logs = inputs.settings, inputs.trainers.log_folder
    require(settings.save_model or not settings.out, "--out has no effect with --save_model false. Remove one of them.")
    if not inputs.trainers.is_first_process:
        return None
    out = Path(settings.out).expanduser() if settings.out else logs / "model"
    if settings.save_model:
        folder.check_model_path(out, overwrite)
        check_inputs_stay([*folder.own_files(out), *(out / name for name in _WRITTEN_BY_FIT)], sources)
    if _writes_logs(inputs):
        check_inputs_stay([logs / folder.CONFIG], sources)
        logs.mkdir(parents=True, exist_ok=True)
        (logs / folder.CONFIG).write_text(inputs.config_text, encoding="utf-8")
    return out if settings.save_model else None


def _writes_logs(inputs: "FitInputs") -> bool:
    return inputs.trainers.is_first_process and inputs.trainers.log_folder != inputs.trainers.root


def _label_command(values: Mapping[str, Any], out: Path) -> str:
    words = ["lightning", "label", str(out), values["data.texts"], "--proportions", values["data.proportions"]]
    if "data.encoding" in values:
        words += ["--encoding", values["data.encoding"]]
    if "data.group_column" in values:
        words += ["--group-column", *values["data.group_column"]]
    return command_line(*words, "--out", "labelled.csv")
