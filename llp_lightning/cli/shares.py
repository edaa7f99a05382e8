"""``lightning shares``: a table in, and out come the classes' shares, by group or by period."""

import argparse
import logging
from pathlib import Path

from llp_lightning._utils.errors import counted, require
from llp_lightning._utils.messages import collected_messages
from llp_lightning._utils.staging import staged
from llp_lightning._utils.urls import as_path, lies_in
from llp_lightning.cli.models import add_placement, check_outputs, open_model, open_predictor
from llp_lightning.cli.options import Parser, add_model, add_options, command_line, split_names
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labelling import Labelling
from llp_lightning.io.dates.periods import PERIODS
from llp_lightning.io.formats.paths import file_and_sheet
from llp_lightning.io.formats.writing import check_table_path, write_table
from llp_lightning.reporting.shares import panels
from llp_lightning.reporting.shares.findings import leading_sentences
from llp_lightning.reporting.shares.page import shares_page
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.shares.workbook import layout_of

_EPILOG = """example:
  lightning shares model reviews.csv --period month --out shares.html"""


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(
        command, "Write each class's share of a table's texts, with 90% intervals where those are checked.", _EPILOG
    )
    add_model(parser)
    parser.add_argument("texts", help="a table of texts")
    parser.add_argument("--out", metavar="FILE", required=True, help="any table; .xlsx and .html also get charts")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--group-column", metavar="NAME", nargs="+", action="extend", help="a row for each group")
    parser.add_argument("--period", choices=PERIODS, help="a row for each period, with the change from the one before")
    parser.add_argument("--date-column", metavar="NAME", help="the dates, if the table has several such columns")
    parser.add_argument("--audit", metavar="SHEET", help="a filled audit sheet of this table, to correct the shares")
    add_options(parser, TEXT_OPTIONS)
    add_placement(parser)
    flags = parser.parse_args(arguments)

    out = as_path(flags.out)
    source = open_model(flags)
    check_outputs([out], source, [flags.texts, flags.audit])
    lake = file_and_sheet(flags.texts)[0]
    require(
        not (lake.is_dir() and lies_in(out, lake) and out.suffix != ".html"),
        f"{out} would be read as one of the tables in {lake} next time. Choose another --out.",
    )
    check_table_path(out, flags.overwrite, as_page=True)
    with collected_messages(mute=False) as messages:
        labelling = Labelling(flags.texts, source, TextColumns(flags.text_column, flags.pair_column, flags.encoding))
        labelling.count_by(split_names(flags.group_column), flags.period, flags.date_column, flags.audit)
        labelling.run(open_predictor(source, flags.device, flags.precision))
        write_shares(out, labelling.shares(), messages, flags)


def write_shares(out: Path, table: SharesTable, messages: list[tuple[int, str]], flags: argparse.Namespace) -> None:
    """Write the table, and print what it shows. A page or a workbook repeats the warnings among the ``messages``."""
    warnings = [message for level, message in messages if level >= logging.WARNING]
    if out.suffix.lower() == ".html":
        with staged(out, may_replace=lambda found: flags.overwrite and not found.is_dir()) as draft:
            draft.write_text(shares_page(table, warnings), encoding="utf-8", errors="backslashreplace")
    else:
        write_table(out, table.header, table.rows(), table.types, flags.overwrite, layout_of(table, warnings))
    what = counted(len(set(table.groups)), "group") if any(table.groups) else counted(int(table.sizes.sum()), "text")
    when = f" in {counted(len(set(table.starts)), table.period)}" if table.period else ""
    count = int(table.have_basis.sum())
    how = (
        f"with 90% intervals{f' in {count:,} of the rows' if table.withheld else ''}" if count else "without intervals"
    )
    print(f"Wrote the {table.verdict.wording.group_numbers} of {what}{when} to {out}, {how}.")
    for line in leading_sentences(table) if table.key_columns else _one_row(table):
        print(f"  {line}")
    if table.withheld:
        words = ("lightning", "audit", flags.model, flags.texts, "--out", "audit.xlsx", "--size", str(table.audit_size))
        print("For intervals, fill in this sample, and pass it to `lightning shares` as --audit:")
        print(f"  {command_line(*words)}")


def _one_row(table: SharesTable) -> list[str]:
    lines = []
    for number, name in panels.shown_classes(table).items():
        value, low, high = (table.verdict.wording.shown_share(shares[0, number]) for shares in table.shares)
        lines.append(f"{name}: {value}" + (f" ({low} to {high})" if table.have_basis[0] else ""))
    return lines
