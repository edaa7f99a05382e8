"""``lightning fit``, ``validate``, ``test`` and ``predict``: the shortcuts first, and only then Lightning."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llp_lightning.cli.options import command_line
from llp_lightning.cli.shortcuts import Invocation, files_read, parse_invocation
from llp_lightning.common.errors import listed, require
from llp_lightning.common.messages import say
from llp_lightning.common.staging import check_inputs_stay
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.model.folder import check_model_path, own_files
from llp_lightning.recipes.config.resolve import INPUTS, Plan

if TYPE_CHECKING:
    from llp_lightning.answers.classifier import TextClassifier
    from llp_lightning.recipes.run import Run

# An older model in the same folder may lack these, and a file of the user's have the name.
_WRITTEN_BY_FIT = ("config.yaml", "pseudo_labels.csv")


def run(command: str, arguments: list[str]) -> None:
    invocation = parse_invocation(command, arguments)
    if command == "fit":
        fit(invocation)
    else:
        from llp_lightning.cli.evaluation import evaluate

        evaluate(invocation)


def fit(invocation: Invocation, resumes_in: Path | None = None) -> tuple["TextClassifier", "Run"]:
    """``resumes_in`` is as for a ``Run``."""
    request = invocation.plan.request
    if request.options["out"] and not request.only_looks:
        # Now, and not after the seconds that Lightning takes to import.
        check_model_path(Path(request.options["out"]).expanduser(), invocation.overwrite)
    corpus = _read_early(invocation.plan)

    from llp_lightning.answers.report.templating import REPORT
    from llp_lightning.model.storage import save_model
    from llp_lightning.recipes.config.parser import started
    from llp_lightning.recipes.train import train

    # Only results go to standard output, whatever a callback or a logger prints.
    with started(invocation.plan, writes_logs=True) as (plan, run), redirect_stdout(sys.stderr):
        given, saves, trainers = run.config["out"], run.config["save_model"], run.trainers
        require(saves or not given, "--out has no effect with --save_model false. Remove one of them.")
        run.data.early_corpus = corpus
        run.data.training_bags(0)
        out = Path(given).expanduser() if given else trainers.log_folder / "model"
        if saves and trainers.is_first_process:
            check_model_path(out, invocation.overwrite)
            check_inputs_stay(
                [*own_files(out), *(out / name for name in _WRITTEN_BY_FIT)], files_read(plan, run.config)
            )
        if trainers.is_first_process and trainers.log_folder != trainers.root:
            check_inputs_stay([trainers.log_folder / "config.yaml"], files_read(plan, run.config))
            trainers.log_folder.mkdir(parents=True, exist_ok=True)
            (trainers.log_folder / "config.yaml").write_text(run.config_text, encoding="utf-8")
        classifier = train(plan, replace(run, resumes_in=resumes_in), will_be_saved=saves)
    if trainers.is_first_process:
        if saves:
            # Unlike `save`, this keeps the model under another name if the place has been taken meanwhile.
            save_model(classifier.model, out, classifier.record, classifier.attachments, invocation.overwrite)
            print(f"Saved the model in {out}. Open {out / REPORT} to see whether to trust it.")
        if classifier.task.multi_label:
            # No sum shows that a column of numbers is a class, so the user has to see them.
            print(f"Its classes are {listed(classifier.classes, len(classifier.classes))}.")
        print(*classifier.record["summary"], sep="\n", flush=True)
        if saves and request.options["texts"] and request.options["proportions"]:
            met = "mean is" if run.data.corpus.task.scale else "counts are"
            say(f"To label these texts so that each group's {met} met:\n  {_label_command(request.options, out)}")
    return classifier, run


def _label_command(options: Mapping[str, Any], out: Path) -> str:
    words = ["lightning", "label", str(out), options["texts"], "--proportions", options["proportions"]]
    words += ["--encoding", options["encoding"]] if options["encoding"] else []
    words += ["--group-column", *options["group_column"]] if options["group_column"] else []
    return command_line(*words, "--out", "labelled.csv")


def _read_early(plan: Plan) -> Corpus | None:
    """A bad file is refused as fast as by ``check``, unless only the parser can tell which files are meant."""
    request = plan.request
    inputs = {name: request.options[name] for name in INPUTS}
    is_overridden = any(
        key in request.typed or plan.settings.get(key) != inputs[key[5:]] for key in map("data.{}".format, INPUTS)
    )
    if request.only_looks or is_overridden or {"data", "data.source"} & set(plan.settings):
        return None
    return read_corpus(**inputs)
