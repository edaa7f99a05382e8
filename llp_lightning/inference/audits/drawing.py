"""Draw the texts for a person to label: random ones, or those that would teach a model most."""

import heapq
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.texts import Text, joined, parts_of
from llp_lightning.inference.audits.sheets import LEAST_SURE, learnt_texts
from llp_lightning.inference.columns import TextColumns, text_header
from llp_lightning.inference.predictor import Predictor
from llp_lightning.io.formats.xlsx_writing import XLSX_CHARACTERS
from llp_lightning.io.labels.sheets import DRAWN, LABEL, ROW, digest_of
from llp_lightning.io.table import TableSource
from llp_lightning.models.description import KnownModel

# The least sure texts are chosen among this many times as many, or more.
_CANDIDATES_A_TEXT = 10
_FEWEST_CANDIDATES = 2000
# Texts that are no copies of each other have a cosine of their letters up to about this.
_USUAL_LIKENESS = 0.3
_CHARACTERS_COMPARED = 1000


class _Candidate(NamedTuple):
    """The lower its ``rank``, the sooner a text is drawn."""

    rank: float
    row: int
    text: Text


def draw_sample(
    source: TableSource,
    model: KnownModel,
    columns: TextColumns,
    size: int,
    seed: int,
    least_sure_of: Predictor | None = None,
) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows of a sheet to fill in: random texts, or those that a model is least sure of."""
    require(size > 0, f"{option('size')} must be at least 1, not {size}.")
    require(not (least_sure_of and seed), f"The least sure texts are not random. Remove {option('seed')}.")
    task = model.description.task
    stream, blocks = columns.stream(source, model)
    generator = random.Random(seed)
    learnt = learnt_texts([model])
    kept = max(_CANDIDATES_A_TEXT * size, _FEWEST_CANDIDATES) if least_sure_of else size
    say(f"Drawing from {stream.name}{stream.how_read}.")
    # Each text stands here once, by its digest: a second label would neither teach nor measure anything.
    best: dict[str, _Candidate] = {}
    hidden = 0
    for block in blocks:
        margins = task.margins(least_sure_of.predict_proba(block.texts)) if least_sure_of else None
        for place, (row, text) in enumerate(zip(block.table.row_numbers, block.texts, strict=True)):
            if row in block.table.hidden.rows:
                hidden += 1
            elif not block.empty[place] and (digest := digest_of(text)) not in learnt:
                candidate = _Candidate(generator.random() if margins is None else margins[place], row, text)
                best[digest] = min(candidate, best.get(digest, candidate))
        best = dict(heapq.nsmallest(kept, best.items(), key=lambda item: item[1]))
    if hidden:
        say(f"Hidden in the workbook, and so not drawn from: {counted(hidden, 'row')}.")
    require(
        best, f"{stream.name} holds no texts that have no label yet. Name their column with {option('text_column')}."
    )
    drawn = _unlike_each_other(list(best.values()), size) if least_sure_of else list(best.values())
    # No model or person reads further than a workbook's cell goes.
    parts = [[part[: XLSX_CHARACTERS // 2] for part in parts_of(candidate.text)] for candidate in drawn]
    how = {DRAWN: LEAST_SURE} if least_sure_of else {}
    header = [ROW, *text_header(drawn[0].text), *how, LABEL]
    return header, [[candidate.row, *cells, *how.values(), None] for candidate, cells in zip(drawn, parts, strict=True)]


def _unlike_each_other(candidates: Sequence[_Candidate], size: int) -> list[_Candidate]:
    """Take the least sure text again and again. One that is much like a text that was taken counts as surer."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    # Emoji, digits and capitals do not make a text another one.
    words = [
        "".join(c if c.isalpha() else " " for c in joined(candidate.text)[:_CHARACTERS_COMPARED])
        for candidate in candidates
    ]
    counter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), alternate_sign=False, norm=None)
    letters = TfidfTransformer().fit_transform(counter.transform(words))
    by_letters = letters.T.tocsr()
    margins = np.array([candidate.rank for candidate in candidates])
    likeness = np.full(len(candidates), _USUAL_LIKENESS)
    taken = []
    for _ in range(min(size, len(candidates))):
        # A copy so comes after every other text, as no margin is above 1.
        place = int((margins + likeness / (1 - _USUAL_LIKENESS)).argmin())
        taken.append(candidates[place])
        likeness = np.maximum(likeness, (letters[place] @ by_letters).toarray()[0])
        likeness[place] = np.inf
    return taken
