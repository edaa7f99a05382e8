"""``lightning label``: a table in, the same table with predictions out, a block at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from llp_lightning import folder
from llp_lightning.cli.options import Parser, add_text_columns, split_names
from llp_lightning.errors import counted, listed, require
from llp_lightning.messages import say, seconds_between_updates
from llp_lightning.supervision.share_intervals import ShareIntervals
from llp_lightning.tables import TextTable
from llp_lightning.tables.group_shares import GroupShares
from llp_lightning.tables.predictions import prediction_cells, prediction_header, without_clashes
from llp_lightning.tables.reading import file_format
from llp_lightning.tables.texts import stream_texts
from llp_lightning.tables.writing import check_table_path, write_table

if TYPE_CHECKING:
    from llp_lightning.classifier import TextClassifier

_ROWS_A_BLOCK = 4096


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "Write a table's rows and columns, plus predicted_label, confidence and p_<class>.")
    parser.add_argument("model", type=Path, help="the folder that `lightning fit` wrote")
    parser.add_argument("texts", help="a table of texts, or a .txt with a text a line")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="a .csv, .tsv, .jsonl, .xlsx or .parquet"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_text_columns(parser)
    parser.add_argument(
        "--group-column",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="also write each group's estimated shares, with 90%% intervals, to a second file: NAME_groups beside FILE",
    )
    flags = parser.parse_args(arguments)
    out = flags.out.expanduser()
    check_table_path(out, flags.overwrite)
    description = folder.read_description(flags.model.expanduser())
    trained_on = tuple(description["record"].get("columns", ()))
    stream, blocks = stream_texts(flags.texts, flags.text_column, flags.pair_column, trained_on, _ROWS_A_BLOCK)
    groups, groups_out = None, _beside(out)
    if names := split_names(flags.group_column):
        check_table_path(groups_out, flags.overwrite)
        columns = [stream.take(0).need(name, "--group-column") for name in names]
        intervals = description["record"].get("share_intervals")
        groups = GroupShares(columns, description["classes"], intervals and ShareIntervals(**intervals))

    from llp_lightning.classifier import TextClassifier

    model = TextClassifier.load(flags.model)
    added = prediction_header(model.classes)
    header = without_clashes(stream.header, added)
    if header != stream.header:
        say(
            f"Renamed to make room for the predictions: {listed(name for name in header if name not in stream.header)}."
        )
    types = [*(stream.schema.types if stream.schema else [None] * len(header)), None, *["float64"] * (len(added) - 1)]
    labels: Counter[str | None] = Counter()
    write_table(out, header + added, _labelled_rows(model, blocks, len(trained_on) == 2, labels, groups), types)
    print(f"Wrote {counted(labels.total(), 'row')} to {out}.")
    for name, count in labels.most_common(10):
        print(f"  {count:>9,}  {count / labels.total():6.1%}  {name or '(empty text)'}")

    if groups is not None:
        write_table(groups_out, groups.header, groups.rows(), groups.types)
        how = "with 90% intervals" if groups.intervals else "without intervals, as too few groups checked the model"
        print(f"Wrote the shares of {counted(len(groups), 'group')} to {groups_out}, {how}.")


def _beside(out: Path) -> Path:
    stem = out.name[: out.name.lower().rindex(file_format(out))]
    return out.with_name(f"{stem}_groups{out.name.removeprefix(stem)}")


def _labelled_rows(
    model: "TextClassifier",
    blocks: Iterable[TextTable],
    needs_pairs: bool,
    labels: Counter[str | None],
    groups: GroupShares | None,
) -> Iterator[list[Any]]:
    from llp_lightning.classifier import label_texts
    from llp_lightning.encoders import VectorStore

    store, truncated = VectorStore(model.encoder, model.precision), 0
    with tqdm(desc="Labelling", unit=" texts", delay=2, mininterval=seconds_between_updates()) as bar:
        for block in blocks:
            if not labels:
                require(
                    len(block.columns) == 2 or not needs_pairs,
                    f"The model was trained on pairs. Name the second texts in {block.table.name} with --pair-column.",
                )
                say(f"{block.table.name}: labelling column {' and '.join(map(repr, block.columns))}.")
            probabilities, cut = label_texts(model, block.texts, bar, store)
            truncated += cut
            if groups is not None:
                groups.add(block.table, probabilities)
            for row, cells in zip(block.table.rows, prediction_cells(probabilities, model.classes), strict=True):
                labels[cells[0]] += 1
                yield [*row, *cells]
    if truncated:
        say(f"{truncated / labels.total():.1%} of the texts were truncated to {model.encoder.max_length} tokens.")
