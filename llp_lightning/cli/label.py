"""``lightning label``: a table in, the same table with predictions out."""

from pathlib import Path

from llp_lightning.cli.options import Parser, add_text_columns, split_names
from llp_lightning.common.errors import counted
from llp_lightning.common.precisions import PRECISIONS
from llp_lightning.inference.labelling import Labelling
from llp_lightning.inference.predictor import open_predictor
from llp_lightning.inference.statistics import STATISTICS
from llp_lightning.model import folder
from llp_lightning.tables.formats.reading import file_format
from llp_lightning.tables.formats.writing import check_table_path, write_table


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a table's rows and columns, plus predicted_label, confidence and p_<class>.")
    parser.add_argument("model", help="the folder that `lightning fit` wrote, or its name on the hub")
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
    add_text_columns(parser)
    parser.add_argument(
        "--group-column",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="also write each group's estimated shares, with 90%% intervals, to a second file: NAME_groups beside FILE",
    )
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps; for an int8 model, cpu by default")
    parser.add_argument("--precision", choices=PRECISIONS, help="by default the model's own; 32-true is the exact one")
    flags = parser.parse_args(arguments)
    out = flags.out.expanduser()
    check_table_path(out, flags.overwrite)
    source = folder.locate(flags.model)
    description = folder.read_description(source)
    statistics = folder.read_attachment(source, STATISTICS)
    columns = (flags.text_column, flags.pair_column, flags.encoding)
    labelling = Labelling(flags.texts, description, statistics, *columns, flags.min_confidence, flags.explain)
    groups, groups_out = None, _beside(out)
    if names := split_names(flags.group_column):
        check_table_path(groups_out, flags.overwrite)
        groups = labelling.count_by(names)
    if flags.proportions is not None:
        labelling.inform_by(flags.proportions)

    write_table(
        out,
        labelling.header,
        labelling.rows(open_predictor(source, description, flags.device, flags.precision)),
        labelling.types,
        overwrite=flags.overwrite,
    )
    total = labelling.counts.total() + labelling.unsure
    print(f"Wrote {counted(total, 'row')} to {out}.")
    unsure = [(f"(less than {flags.min_confidence} sure)", labelling.unsure)] * bool(labelling.unsure)
    for name, count in [*labelling.counts.most_common(10), *unsure]:
        print(f"  {count:>9,}  {count / total:6.1%}  {'(empty text)' if name is None else name or '(no class)'}")
    if groups is not None:
        write_table(groups_out, groups.header, rows := groups.rows(), groups.types, overwrite=flags.overwrite)
        how = "with 90% intervals" if groups.has_intervals else "without intervals, as too few groups checked the model"
        print(f"Wrote the shares of {counted(len(rows), 'group')} to {groups_out}, {how}.")


def _beside(out: Path) -> Path:
    stem = out.name[: out.name.lower().rindex(file_format(out))]
    return out.with_name(f"{stem}_groups{out.name.removeprefix(stem)}")
