"""``lightning label``: a table in, the same table with predictions out."""

import argparse
from itertools import compress
from pathlib import Path

from llp_lightning.answers.columns import TextColumns
from llp_lightning.answers.labelling import Labelling
from llp_lightning.answers.predictor import Predictor
from llp_lightning.answers.shares.counting import ShareCounter
from llp_lightning.cli.models import add_placement, check_outputs, open_model, open_predictor
from llp_lightning.cli.options import Parser, add_model, add_options, split_names
from llp_lightning.cli.shares import write_shares
from llp_lightning.common.errors import counted, listed
from llp_lightning.common.messages import say
from llp_lightning.common.staging import KeptElsewhereError
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.tables.formats.reading import file_format
from llp_lightning.tables.formats.writing import check_table_path, write_table
from llp_lightning.tables.formats.xlsx_writing import Layout

_WORKBOOK_DECIMALS = 4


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
    parser.add_argument(
        "--unlike", action="store_true", help="mark the texts that are unlike those of training, with their themes"
    )
    add_options(parser, TEXT_OPTIONS)
    parser.add_argument(
        "--group-column",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="also write each group's estimated shares, with 90%% intervals, to a second file: NAME_groups beside FILE",
    )
    add_placement(parser)
    _label(parser.parse_args(arguments))


def _label(flags: argparse.Namespace) -> None:
    out = flags.out.expanduser()
    # Whether it may be replaced is asked below: for an input, --overwrite would be bad advice.
    check_table_path(out, overwrite=True)
    source = open_model(flags)
    names = split_names(flags.group_column)
    outputs = [out, _groups_file(out)] if names else [out]
    check_outputs(outputs, source, [flags.texts, flags.proportions])
    for path in outputs:
        check_table_path(path, flags.overwrite)
    labelling = Labelling(
        flags.texts,
        source,
        TextColumns(flags.text_column, flags.pair_column, flags.encoding),
        flags.min_confidence,
        flags.explain,
        flags.unlike,
    )
    groups = labelling.count_by(names) if names else None
    if flags.proportions is not None:
        labelling.inform_by(flags.proportions)

    model = open_predictor(source, flags.device, flags.precision)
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
    if flags.unlike:
        print(f"Unlike the training texts: {counted(labelling.themes.total(), 'text')}.")
        for theme, count in labelling.themes.most_common():
            print(f"  {count:>9,}  {count / total:6.1%}  {theme}")
    _write_groups(outputs[-1], groups, flags.overwrite)


def _write_labels(out: Path, labelling: Labelling, model: Predictor, overwrite: bool) -> None:
    """Write the labelled table. What a workbook hides stays hidden in xlsx, and is left out of other formats."""
    hidden, header = labelling.hidden, labelling.header
    can_hide = file_format(out) == ".xlsx"
    is_written = [can_hide or place not in hidden.columns for place in range(len(header))]
    if hidden.columns:
        names = listed(header[place] for place in sorted(hidden.columns))
        say(f"Hidden in the workbook, and so {'hidden in' if can_hide else 'left out of'} {out}: {names}.")
    rows = (list(compress(row, is_written)) for row in labelling.rows(model, _WORKBOOK_DECIMALS if can_hide else 8))
    types = list(compress(labelling.types, is_written))
    write_table(out, list(compress(header, is_written)), rows, types, overwrite, Layout(hidden=hidden))
    if hidden.rows:
        shown = "stay hidden" if can_hide else "show, as only .xlsx can hide them"
        say(f"The workbook's hidden rows ({len(hidden.rows):,}) are labelled too, and {shown}.")


def _write_groups(out: Path, groups: ShareCounter | None, overwrite: bool) -> None:
    if groups is not None:
        write_shares(out, groups.table(), overwrite)


def _groups_file(out: Path) -> Path:
    stem = out.name[: out.name.lower().rindex(file_format(out))]
    return out.with_name(f"{stem}_groups{out.name.removeprefix(stem)}")
