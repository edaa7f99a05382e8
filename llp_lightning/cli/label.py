"""``lightning label``: a table in, the same table with predictions out."""

import argparse
from pathlib import Path

from llp_lightning._utils.errors import InputError, counted, require
from llp_lightning._utils.messages import collected_messages
from llp_lightning._utils.precisions import check_placement
from llp_lightning._utils.staging import KeptElsewhereError
from llp_lightning._utils.urls import as_path, lies_in
from llp_lightning.cli.models import add_placement, check_outputs, open_model, open_predictor
from llp_lightning.cli.options import Parser, add_model, add_options, split_names
from llp_lightning.cli.shares import write_shares
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labeller import ModelAddress
from llp_lightning.inference.labelling import Additions, Labelling
from llp_lightning.inference.lakes.files import Outcome, write_labels
from llp_lightning.inference.lakes.job import in_this_process, label_shards
from llp_lightning.inference.lakes.on_ray import import_ray, on_ray
from llp_lightning.io.formats.paths import WRITABLE, file_format
from llp_lightning.io.formats.shards import Shards
from llp_lightning.io.formats.writing import check_table_path
from llp_lightning.models.folder import ModelFolder

_LINES_SHOWN = 10
_ENGINES = ("local", "ray")


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a table's rows and columns, plus predicted_label, confidence and p_<class>.")
    add_model(parser)
    parser.add_argument(
        "texts", help="a table of texts, a .txt with a text a line, a folder or a quoted glob; or its URL"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=True,
        help="a .csv, .tsv, .jsonl, .xlsx or .parquet; for many files, a folder",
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
    parser.add_argument("--engine", choices=_ENGINES, help="what labels many files: this process, or else Ray")
    flags = parser.parse_args(arguments)
    flags.out = as_path(flags.out)
    columns = TextColumns(flags.text_column, flags.pair_column, flags.encoding)
    additions = Additions(flags.min_confidence, flags.explain, flags.unlike)
    if shards := Shards.of(flags.texts):
        _label_many(flags, shards, columns, additions)
    else:
        require(flags.engine != "ray", "--engine ray shares out many files. Name a folder, or remove it.")
        _label_one(flags, columns, additions)


def _label_one(flags: argparse.Namespace, columns: TextColumns, additions: Additions) -> None:
    out = flags.out
    # Whether it may be replaced is asked below: for an input, --overwrite would be bad advice.
    check_table_path(out, overwrite=True)
    source = open_model(flags)
    names = split_names(flags.group_column)
    outputs = [out, _groups_file(out)] if names else [out]
    check_outputs(outputs, source, [flags.texts, flags.proportions])
    for path in outputs:
        check_table_path(path, flags.overwrite)
    with collected_messages(mute=False) as messages:
        labelling = Labelling(flags.texts, source, columns, additions)
        if names:
            labelling.count_by(names)
        if flags.proportions is not None:
            labelling.inform_by(flags.proportions)

        def write_groups() -> None:
            if names:
                write_shares(outputs[-1], labelling.shares(), messages, flags)

        try:
            write_labels(out, labelling, open_predictor(source, flags.device, flags.precision), flags.overwrite)
        except KeptElsewhereError:
            # The groups' shares are finished too.
            write_groups()
            raise
        _show(out, Outcome(out, labelling.counts, labelling.themes, labelling.unsure), additions)
        write_groups()


def _label_many(flags: argparse.Namespace, shards: Shards, columns: TextColumns, additions: Additions) -> None:
    require(not flags.group_column, "A group may lie in several files. For its shares, run `lightning shares`.")
    require(flags.proportions is None, "--proportions needs a group's texts in one file. Label each by itself.")
    out = flags.out
    # Spark names its folders like Parquet files.
    require(
        out.is_dir() or file_format(out) == ".parquet" or file_format(out) not in WRITABLE,
        f"Many files are labelled into a folder, and {out} is named like a file. Choose another --out.",
    )
    if flags.engine == "ray":
        import_ray()
    check_placement(flags.precision, flags.device)
    source = open_model(flags)
    known = source if isinstance(source, ModelFolder) else source.stored_folder()
    require(not lies_in(out, known.path), f"{out} is in the model. Choose another --out.")
    model = ModelAddress(str(known.path.absolute()), known.digest, flags.device, flags.precision)
    engine = on_ray if flags.engine == "ray" else in_this_process
    outcomes = label_shards(shards, out, model, columns, additions, engine, flags.overwrite)

    done = [outcome for outcome in outcomes if outcome.error is None]
    whole = Outcome(out, unsure=sum(outcome.unsure for outcome in done))
    for outcome in done:
        whole.counts.update(outcome.counts)
        whole.themes.update(outcome.themes)
    _show(f"{counted(len(done), 'file')} in {out}", whole, additions)
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise InputError(
            f"{len(errors):,} of {counted(len(shards.paths), 'file')} failed, and the others are finished. "
            "Mend or remove these, and run the same command again:\n" + "\n".join(errors)
        )


def _show(place: object, outcome: Outcome, additions: Additions) -> None:
    total = outcome.counts.total() + outcome.unsure
    print(f"Wrote {counted(total, 'row')} to {place}.")
    unsure = [(f"(less than {additions.min_confidence} sure)", outcome.unsure)] if outcome.unsure else []
    for name, count in [*outcome.counts.most_common(_LINES_SHOWN), *unsure]:
        print(f"  {count:>9,}  {count / total:6.1%}  {'(empty text)' if name is None else name or '(no class)'}")
    if additions.unlike:
        print(f"Unlike the training texts: {counted(outcome.themes.total(), 'text')}.")
        for theme, count in outcome.themes.most_common(_LINES_SHOWN):
            print(f"  {count:>9,}  {count / total:6.1%}  {theme}")


def _groups_file(out: Path) -> Path:
    stem = out.name[: out.name.lower().rindex(file_format(out))]
    return out.with_name(f"{stem}_groups{out.name.removeprefix(stem)}")
