"""``lightning label``: a table in, the same table with predictions out."""

import argparse
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from llp_lightning.answers.columns import TextColumns
from llp_lightning.answers.labelling import Labelling
from llp_lightning.answers.predictor import GraphPredictor, Predictor
from llp_lightning.answers.shares import GroupShares
from llp_lightning.cli.options import Parser, add_model, add_options, files_named, split_names
from llp_lightning.common.errors import counted, listed
from llp_lightning.common.messages import say
from llp_lightning.common.precisions import INT8, PRECISIONS, Precision, check_placement, is_cpu
from llp_lightning.common.staging import KeptElsewhereError, check_inputs_stay
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.model import folder
from llp_lightning.model.folder import ModelFolder
from llp_lightning.tables.formats.reading import file_format
from llp_lightning.tables.formats.writing import check_table_path, write_table

if TYPE_CHECKING:
    from llp_lightning.answers.classifier import TextClassifier


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a table's rows and columns, plus predicted_label, confidence and p_<class>.")
    add_model(parser)
    parser.add_argument("texts", help="a table of texts, or a .txt with a text a line")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="a .csv, .tsv, .jsonl, .xlsx or .parquet"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--proportions", metavar="FILE", help="known shares of these texts' groups, which the labels then meet"
    )
    parser.add_argument(
        "--min-confidence", type=float, metavar="X", help="from 0 to 1; below it, predicted_label is left empty"
    )
    parser.add_argument("--explain", action="store_true", help="add a column `because`: the words that weighed most")
    add_options(parser, TEXT_OPTIONS)
    parser.add_argument(
        "--group-column",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="also write each group's estimated shares, with 90%% intervals, to a second file: NAME_groups beside FILE",
    )
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps; for an int8 model, cpu by default")
    parser.add_argument("--precision", choices=PRECISIONS, help="by default the model's own; 32-true is the exact one")
    _label(parser.parse_args(arguments))


def _label(flags: argparse.Namespace) -> None:
    out = flags.out.expanduser()
    # Whether it may be replaced is asked below: for an input, --overwrite would be bad advice.
    check_table_path(out, overwrite=True)
    source = _open_model(flags)
    model_files = folder.own_files(source.path) if isinstance(source, ModelFolder) else []
    names = split_names(flags.group_column)
    outputs = [out, _groups_file(out)] if names else [out]
    check_inputs_stay(outputs, [*files_named([flags.texts, flags.proportions]), *model_files])
    for path in outputs:
        check_table_path(path, flags.overwrite)
    labelling = Labelling(
        flags.texts,
        source,
        TextColumns(flags.text_column, flags.pair_column, flags.encoding),
        flags.min_confidence,
        flags.explain,
    )
    groups = labelling.count_by(names) if names else None
    if flags.proportions is not None:
        labelling.inform_by(flags.proportions)

    model = open_predictor(source, flags.device, flags.precision) if isinstance(source, ModelFolder) else source
    try:
        _write_labels(out, labelling, model, flags.overwrite)
    except KeptElsewhereError:
        # The groups' shares are finished too.
        _write_groups(outputs[-1], groups, flags.overwrite)
        raise
    total = labelling.counts.total() + labelling.unsure
    print(f"Wrote {counted(total, 'row')} to {out}.")
    unsure = [(f"(less than {flags.min_confidence} sure)", labelling.unsure)] if labelling.unsure else []
    for name, count in [*labelling.counts.most_common(10), *unsure]:
        print(f"  {count:>9,}  {count / total:6.1%}  {'(empty text)' if name is None else name or '(no class)'}")
    _write_groups(outputs[-1], groups, flags.overwrite)


def _open_model(flags: argparse.Namespace) -> "ModelFolder | TextClassifier":
    """Open a folder without its weights, so that a bad table is refused at once. A checkpoint is loaded whole."""
    if not folder.is_checkpoint(flags.model):
        return ModelFolder.open(flags.model)
    from llp_lightning.answers.classifier import TextClassifier

    return TextClassifier.load(flags.model, flags.device, flags.precision)


def open_predictor(source: ModelFolder, device: str | None = None, precision: Precision | None = None) -> Predictor:
    """Open a model to run it. Importing torch takes seconds, so that is done only where the graphs cannot serve."""
    check_placement(precision, device)
    if folder.HEAD_GRAPH in source.checksums and is_cpu(device) and precision in (None, INT8):
        return GraphPredictor(source)
    from llp_lightning.answers.classifier import TextClassifier

    return TextClassifier.of_folder(source, device, precision)


def _write_labels(out: Path, labelling: Labelling, model: Predictor, overwrite: bool) -> None:
    """Write the labelled table. What a workbook hides stays hidden in xlsx, and is left out of other formats."""
    hidden, header = labelling.hidden, labelling.header
    can_hide = file_format(out) == ".xlsx"
    is_written = [can_hide or place not in hidden.columns for place in range(len(header))]
    if hidden.columns:
        names = listed(header[place] for place in sorted(hidden.columns))
        say(f"Hidden in the workbook, and so {'hidden in' if can_hide else 'left out of'} {out}: {names}.")
    rows = (list(compress(row, is_written)) for row in labelling.rows(model))
    types = list(compress(labelling.types, is_written))
    write_table(out, list(compress(header, is_written)), rows, types, overwrite=overwrite, hidden=hidden)
    if hidden.rows:
        shown = "stay hidden" if can_hide else "show, as only .xlsx can hide them"
        say(f"The workbook's hidden rows ({len(hidden.rows):,}) are labelled too, and {shown}.")


def _write_groups(out: Path, groups: GroupShares | None, overwrite: bool) -> None:
    if groups is not None:
        write_table(out, groups.header, rows := groups.rows(), groups.types, overwrite=overwrite)
        how = "with 90% intervals" if groups.has_intervals else "without intervals, as too few groups checked the model"
        print(f"Wrote the shares of {counted(len(rows), 'group')} to {out}, {how}.")


def _groups_file(out: Path) -> Path:
    stem = out.name[: out.name.lower().rindex(file_format(out))]
    return out.with_name(f"{stem}_groups{out.name.removeprefix(stem)}")
