"""The table of what became of each text in self-training. It names rows, and holds no text."""

import io
import math
from collections.abc import Sequence

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.texts import is_empty
from llp_lightning.data import Corpus
from llp_lightning.io.formats.writing import write_delimited
from llp_lightning.supervision.learning_order import Round

FATES = "pseudo_labels.csv"


def fates_table(corpus: Corpus, rounds: Sequence[Round]) -> str:
    """Write the table as CSV. The first round judges the first pseudo-labels, and the last one trains the model."""
    first = corpus.fate_of_votes(rounds[0])
    last = rounds[-1]
    names = [*corpus.classes, ""]
    rows: list[Sequence[object]] = [
        ["row", "keywords", "pseudo_label", "learning_order", "fate", "last_pseudo_label", "last_fate"]
    ]
    for row, text in enumerate(corpus.texts):
        keywords = corpus.votes.names_on(row)
        order = first.learning_order[row]
        if is_empty(text):
            unlabelled = "empty"
        elif corpus.are_held_out[row]:
            unlabelled = "held out" if keywords else "no match"
        else:
            unlabelled = "tie" if keywords else "no match"
        cells = ["; ".join(keywords), names[first.labels[row]], "" if math.isnan(order) else f"{order:.4g}"]
        cells += [_fate(first, row, unlabelled), names[last.labels[row]], _fate(last, row, "not labelled")]
        rows.append([corpus.row_number(row), *cells])
    output = io.StringIO()
    write_delimited(output, rows, lineterminator="\n")
    # With a byte order mark, as every CSV file that we write.
    return "\ufeff" + output.getvalue()


def _fate(done: Round, row: int, unlabelled: str) -> str:
    if done.labels[row] == NO_LABEL:
        return unlabelled
    return "rejected" if done.kept_labels[row] == NO_LABEL else "kept"
