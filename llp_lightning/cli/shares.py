"""``lightning shares``: a table in, and out come the classes' shares, by group or by period."""

from pathlib import Path

from llp_lightning._utils.errors import counted, require
from llp_lightning._utils.staging import staged
from llp_lightning.cli.models import add_placement, check_outputs, open_model, open_predictor
from llp_lightning.cli.options import Parser, add_model, add_options, split_names
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labelling import Labelling
from llp_lightning.io.dates.periods import PERIODS
from llp_lightning.io.formats.writing import check_table_path, write_table
from llp_lightning.reporting.shares import panels
from llp_lightning.reporting.shares.page import shares_page
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.shares.workbook import layout_of
from llp_lightning.reporting.wording import wording_of

_LINES_SHOWN = 5
_EPILOG = """example:
  lightning shares model reviews.csv --period month --out shares.html"""


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write each class's share of a table's texts, with 90% intervals.", _EPILOG)
    add_model(parser)
    parser.add_argument("texts", help="a table of texts")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="any table; .xlsx and .html also get charts"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--group-column", metavar="NAME", nargs="+", action="extend", help="a row for each group")
    parser.add_argument("--period", choices=PERIODS, help="a row for each period, with the change from the one before")
    parser.add_argument("--date-column", metavar="NAME", help="the dates, if the table has several such columns")
    parser.add_argument("--audit", metavar="SHEET", help="a filled audit sheet of this table, to correct the shares")
    add_options(parser, TEXT_OPTIONS)
    add_placement(parser)
    flags = parser.parse_args(arguments)

    out = flags.out.expanduser()
    source = open_model(flags)
    check_outputs([out], source, [flags.texts, flags.audit])
    lake = Path(flags.texts).expanduser()
    require(
        not (lake.is_dir() and out.resolve().is_relative_to(lake.resolve()) and out.suffix != ".html"),
        f"{out} would be read as one of the tables in {lake} next time. Choose another --out.",
    )
    check_table_path(out, flags.overwrite, as_page=True)
    labelling = Labelling(flags.texts, source, TextColumns(flags.text_column, flags.pair_column, flags.encoding))
    counter = labelling.count_by(split_names(flags.group_column), flags.period, flags.date_column, flags.audit)
    labelling.run(open_predictor(source, flags.device, flags.precision))
    table = counter.table()
    write_shares(out, table, flags.overwrite)
    for line in panels.real_changes(table, _LINES_SHOWN) if table.key_columns else _one_row(table):
        print(f"  {line}")
    if not table.has_intervals:
        print("For intervals, label a sample that `lightning audit` draws from these texts, and pass it as --audit.")


def write_shares(out: Path, table: SharesTable, overwrite: bool) -> None:
    if out.suffix.lower() == ".html":
        with staged(out, may_replace=lambda found: overwrite and not found.is_dir()) as draft:
            draft.write_text(shares_page(table), encoding="utf-8", errors="backslashreplace")
    else:
        write_table(out, table.header, table.rows(), table.types, overwrite, layout_of(table))
    what = counted(len(set(table.groups)), "group") if any(table.groups) else counted(int(table.sizes.sum()), "text")
    when = f" in {counted(len(set(table.starts)), table.period)}" if table.period else ""
    how = "with 90% intervals" if table.has_intervals else "without intervals, as too few groups checked the model"
    print(f"Wrote the {wording_of(table.model.task).group_numbers} of {what}{when} to {out}, {how}.")


def _one_row(table: SharesTable) -> list[str]:
    wording = wording_of(table.model.task)
    lines = []
    for number, name in panels.shown_classes(table).items():
        value, low, high = (wording.shown_share(shares[0, number]) for shares in table.shares)
        lines.append(f"{name}: {value}" + (f" ({low} to {high})" if table.has_intervals else ""))
    return lines
