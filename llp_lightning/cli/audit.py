"""``lightning audit``: draw a sample for a person to label, and then score the model on it."""

import heapq
import json
import random
import shlex
from dataclasses import asdict
from pathlib import Path

from llp_lightning import folder
from llp_lightning.cli.options import Parser, add_text_columns
from llp_lightning.errors import InputError, counted, listed, require
from llp_lightning.messages import warn
from llp_lightning.tables import read_texts
from llp_lightning.tables.markdown import markdown_table
from llp_lightning.tables.table import folded
from llp_lightning.tables.texts import stream_texts
from llp_lightning.tables.writing import XLSX_CHARACTERS, check_table_path, unguarded, write_table
from llp_lightning.texts import Text

_LABEL = "your_label"
_USUAL_SIZE = 100
_EPILOG = f"""example:
  lightning audit model reviews.csv --out audit.xlsx    then fill in the column {_LABEL}
  lightning audit model audit.xlsx"""


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, "With --out, draw a sample to label. Without, score the model on that sheet.", _EPILOG)
    parser.add_argument("model", type=Path, help="the folder that `lightning fit` wrote")
    parser.add_argument("texts", help="a table of texts to draw from, or the filled sheet")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the sheet to write: .xlsx, .csv or another table")
    parser.add_argument("--size", type=int, metavar="N", help=f"the texts to draw; {_USUAL_SIZE} by default")
    parser.add_argument("--seed", type=int, help="another seed draws another sample")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_text_columns(parser)
    flags = parser.parse_args(arguments)
    description = folder.read_description(flags.model.expanduser())
    if flags.out is None:
        for name in ("size", "seed", "overwrite", "text_column", "pair_column"):
            value = getattr(flags, name)
            require(value is None or value is False, f"--{name.replace('_', '-')} is for drawing a sample. Add --out.")
        _score(flags.model, flags.texts, description["classes"], flags.json)
        return
    require(not flags.json, "--json is for scoring a filled sheet. Remove it, or --out.")
    size = _USUAL_SIZE if flags.size is None else flags.size
    require(size > 0, f"--size must be at least 1, not {size}.")
    check_table_path(flags.out.expanduser(), flags.overwrite)
    trained_on = tuple(description["record"].get("columns", ()))
    _, blocks = stream_texts(flags.texts, flags.text_column, flags.pair_column, trained_on, 4096)
    generator = random.Random(flags.seed or 0)
    numbered = (entry for b in blocks for entry in zip(b.table.row_numbers, b.texts, b.empty, strict=True))
    drawn = heapq.nsmallest(size, ((generator.random(), row, text) for row, text, empty in numbered if not empty))
    require(drawn, f"{flags.texts} holds no texts. Name their column with --text-column.")
    _write_sheet(flags.out.expanduser(), [(row, text) for _, row, text in drawn], description["classes"])
    print(
        f"Wrote {counted(len(drawn), 'random text')} to {flags.out}. Fill in its column {_LABEL} with "
        f"{listed(description['classes'])}, from the top down. Then run:\n"
        f"  lightning audit {shlex.join([str(flags.model), str(flags.out)])}"
    )


def _write_sheet(path: Path, sample: list[tuple[int, Text]], classes: list[str]) -> None:
    parts = [[text] if isinstance(text, str) else list(text) for _, text in sample]
    header = ["row", *["text", "text_pair"][: len(parts[0])], _LABEL]
    # No model or person reads further than a workbook's cell goes.
    rows = [
        [row, *(part[: XLSX_CHARACTERS // 2] for part in own), None]
        for (row, _), own in zip(sample, parts, strict=True)
    ]
    write_table(path, header, rows, choices=classes)


def _score(model_folder: Path, sheet: str, classes: list[str], as_json: bool) -> None:
    read = read_texts(sheet)
    table, column = read.table, read.table.find(_LABEL)
    if column is None:
        raise InputError(f"{table.name} has no column {_LABEL!r}. To draw a sample from it, add --out audit.xlsx.")
    spelling = {folded(name): name for name in classes} | {name: name for name in classes}
    written = [unguarded(cell) for cell in table.strings(column)]
    rows = [row for row, cell in enumerate(written) if cell.strip() and not read.empty[row]]
    require(rows, f"{table.name}: column {column!r} is empty. Fill it in with {listed(classes)}, and save the file.")
    labels = []
    for row in rows:
        label = spelling.get(written[row]) or spelling.get(folded(written[row]))
        if label is None:
            raise InputError(f"{table.where(row, column)}: {written[row]!r} is no class. Use one of {listed(classes)}.")
        labels.append(label)
    if skipped := rows[-1] + 1 - len(rows):
        warn(f"Left out: {counted(skipped, 'skipped row')}. If the hard ones were skipped, the scores are too high.")

    from llp_lightning.classifier import TextClassifier
    from llp_lightning.report.audit import Audit

    texts = [
        unguarded(t) if isinstance(t := read.texts[row], str) else (unguarded(t[0]), unguarded(t[1])) for row in rows
    ]
    audit = Audit.of(labels, TextClassifier.load(model_folder).predict(texts), classes)
    if as_json:
        print(json.dumps(asdict(audit)))
        return
    print(f"Accuracy: {audit.accuracy}\n")
    print(
        markdown_table(
            ["class", "precision", "recall"], [[c, str(audit.precision[c]), str(audit.recall[c])] for c in classes]
        )
    )
    print(
        "\nPrecision: of the texts that the model put in a class, those that you did too. Recall: the other way round."
    )
    print("The brackets hold 95% intervals. More labels narrow them.")
