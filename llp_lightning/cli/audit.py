"""``lightning audit``: draw a sample for a person to label, and then score the model on it."""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.markdown import markdown_table
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.model_folders import DESCRIPTION
from llp_lightning._utils.staging import KeptElsewhereError, staged
from llp_lightning._utils.urls import as_path
from llp_lightning.cli.models import check_outputs, open_predictor
from llp_lightning.cli.options import Parser, add_model, add_options, command_line
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.inference.audits.auditing import Audited, Scored, score_sheet, stored_config
from llp_lightning.inference.audits.drawing import draw_sample
from llp_lightning.inference.audits.scores import Audit, Comparison
from llp_lightning.inference.columns import TextColumns
from llp_lightning.io.formats.writing import check_table_path, write_table
from llp_lightning.io.formats.xlsx_writing import Layout
from llp_lightning.io.labels.sheets import LABEL
from llp_lightning.io.table import names_in
from llp_lightning.models.folder import ModelFolder, description_with
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.reporting.wording import wording_of
from llp_lightning.supervision.tasks.task import Task
from llp_lightning.training.config.files import flattened

_USUAL_SIZE = 100
_EPILOG = f"""example:
  lightning audit model reviews.csv --out audit.xlsx    then fill in the column {LABEL}
  lightning audit model audit.xlsx
  lightning audit new_model audit.xlsx --against model"""


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "With --out, draw a sample to label. Without, score the model on that sheet.", _EPILOG)
    add_model(parser, takes_checkpoint=False)
    parser.add_argument("texts", help="a table of texts to draw from, or the filled sheet")
    parser.add_argument("--out", metavar="FILE", help="the sheet to write: .xlsx, .csv or another table")
    parser.add_argument("--size", type=int, metavar="N", help=f"the texts to draw; {_USUAL_SIZE} by default")
    parser.add_argument("--seed", type=int, help="another seed draws another sample")
    parser.add_argument(
        "--least-sure", action="store_true", help="draw the texts whose labels would teach most, for `fit --labels`"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--against", metavar="OLD", help="also score this older model, and say which to keep")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_options(parser, TEXT_OPTIONS)
    flags = parser.parse_args(arguments)
    source = ModelFolder.open(flags.model)
    if flags.out is None:
        _score(flags, source)
    else:
        _draw(flags, source)


def _score(flags: argparse.Namespace, source: ModelFolder) -> None:
    for name in ("size", "seed", "least_sure", "overwrite", "text_column", "pair_column"):
        value = getattr(flags, name)
        require(value is None or value is False, f"{option(name)} is for drawing a sample. Add --out.")
    old = None if flags.against is None else ModelFolder.open(flags.against)
    against = Audited(old, open_predictor(old)) if old else None
    scored = score_sheet(flags.texts, Audited(source, open_predictor(source)), against, flags.encoding)
    audit = scored.audit
    if flags.json:
        print(json.dumps(asdict(audit)))
    else:
        _show(audit, source.description.task)
        answer = Verdict.of(replace(source, record=scored.record)).answer
        print(f"\nCan I use this? {answer.headline} {answer.reason}")
        if isinstance(audit, Comparison):
            print(f"\n{audit.advice(flags.model, flags.against)}")
    _keep(scored, flags.model)


def _draw(flags: argparse.Namespace, source: ModelFolder) -> None:
    for name in ("json", "against"):
        require(not getattr(flags, name), f"{option(name)} is for scoring a filled sheet. Remove it, or --out.")
    out = as_path(flags.out)
    wording = wording_of(source.description.task)
    classes = source.description.classes
    check_outputs([out], source, [flags.texts])
    check_table_path(out, flags.overwrite)
    size = _USUAL_SIZE if flags.size is None else flags.size
    least_sure_of = open_predictor(source) if flags.least_sure else None
    header, rows = draw_sample(
        flags.texts,
        source,
        TextColumns(flags.text_column, flags.pair_column, flags.encoding),
        size,
        flags.seed or 0,
        least_sure_of,
    )
    layout = Layout(choices=wording.label_choices(classes), wraps=True)
    write_table(out, header, rows, overwrite=flags.overwrite, layout=layout)
    if flags.least_sure:
        drawn = "least sure text"
        then = f"fit the model again as before, with:\n  {_labels_flags(source, flags.out)}"
    else:
        drawn = "random text"
        then = f"run:\n  {command_line('lightning', 'audit', flags.model, flags.out)}"
    print(
        f"Wrote {counted(len(rows), drawn)} to {flags.out}. Fill in its column {LABEL} with "
        f"{wording.label_hint(classes)}, from the top down. Then {then}"
    )


def _labels_flags(source: ModelFolder, sheet: str) -> str:
    """Name the files of labels that the model has learnt from, which the next one needs too, and then the new sheet."""
    files = [*names_in(flattened(stored_config(source)).get("data.labels")), sheet]
    return command_line(*(word for file in files for word in ("--labels", file)))


def _keep(scored: Scored, model: str) -> None:
    if not (place := Path(model).expanduser()).is_dir():
        say(f"The result is not added to the report, as {model} is on the hub.")
        return
    try:
        for name, text in {DESCRIPTION: description_with(scored.record, place), REPORT: scored.report}.items():
            with staged(path := place / name, keeps=name == REPORT) as draft:
                draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        say(f"The result and its mistakes are in {path}.")
    except KeptElsewhereError as error:
        warn(str(error))
    except OSError as error:
        warn(f"The result could not be added to {place}: {error.strerror}.")


def _show(audit: Audit, task: Task) -> None:
    print(f"Accuracy: {audit.accuracy.shown(audit.skipped)}")
    print(f"One answer for every text would get {audit.guessing:.0%}. {wording_of(task).meaning_of_right}".strip())
    if audit.rating_error is not None:
        print(f"On average, a rating is off by {audit.rating_error:.2f}.")
    if audit.precision:
        rows = [
            [name, precision.shown(audit.skipped), audit.recall[name].shown(audit.skipped)]
            for name, precision in audit.precision.items()
        ]
        print(f"\n{markdown_table(['class', 'precision', 'recall'], rows)}\n")
        print("Precision: of the model's texts in a class, those that you put there too. Recall: the other way round.")
    print("The brackets hold 95% intervals. More labels narrow them.")
