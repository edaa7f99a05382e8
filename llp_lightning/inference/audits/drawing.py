"""Draw the texts for a person to label: random ones, or those that would teach a model most."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.texts import Text, joined, parts_of
from llp_lightning.inference.audits.sheets import COPIES, LEAST_SURE, as_numbers, learnt_texts
from llp_lightning.inference.columns import TextColumns, text_header
from llp_lightning.inference.predictor import Predictor
from llp_lightning.inference.shares.dates import DayOrder
from llp_lightning.io.formats.xlsx_writing import XLSX_CHARACTERS
from llp_lightning.io.labels.sheets import DRAWN, LABEL, ROW, digest_of
from llp_lightning.io.table import TableSource
from llp_lightning.io.texts import TextTable
from llp_lightning.models.description import KnownModel

# The least sure texts are chosen among this many times as many, or more.
_CANDIDATES_A_TEXT = 10
_FEWEST_CANDIDATES = 2000
# A random sample is spread over the dates of at least this many random rows.
_FEWEST_TO_SPREAD = 20_000
# Multiples of this number, less their whole part, lie evenly between 0 and 1 however many are taken.
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# Texts that are no copies of each other have a cosine of their letters up to about this.
_USUAL_LIKENESS = 0.3
_CHARACTERS_COMPARED = 1000


class _Candidate(NamedTuple):
    """A row that may be drawn. The lower its ``rank``, the sooner. Its ``place`` counts all rows from 0."""

    rank: float
    place: int
    row: int
    text: Text
    digest: str


def draw_sample(
    source: TableSource,
    model: KnownModel,
    columns: TextColumns,
    size: int,
    seed: int,
    least_sure_of: Predictor | None = None,
) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the rows of a sheet to fill in: random texts, or those that a model is least sure of.

    Each text stands in it once, as a second label would neither teach nor measure anything.
    """
    require(size > 0, f"{option('size')} must be at least 1, not {size}.")
    require(not (least_sure_of and seed), f"The least sure texts are not random. Remove {option('seed')}.")
    stream, blocks = columns.stream(source, model)
    say(f"Drawing from {stream.name}{stream.how_read}.")
    generator = np.random.default_rng(abs(seed))
    days = DayOrder()
    candidates = _candidates(blocks, model, days, generator, least_sure_of)
    if least_sure_of:
        drawn = _least_sure(candidates, size)
        added = {DRAWN: [LEAST_SURE] * len(drawn)}
    else:
        drawn, added = _at_random(candidates, size, days, generator)
    require(
        drawn, f"{stream.name} holds no texts that have no label yet. Name their column with {option('text_column')}."
    )
    # No model or person reads further than a workbook's cell goes.
    rows = [
        [candidate.row, *(part[: XLSX_CHARACTERS // 2] for part in parts_of(candidate.text)), *cells, None]
        for candidate, *cells in zip(drawn, *added.values(), strict=True)
    ]
    return [ROW, *text_header(drawn[0].text), *added, LABEL], rows


def _candidates(
    blocks: Iterable[TextTable],
    model: KnownModel,
    days: DayOrder,
    generator: np.random.Generator,
    least_sure_of: Predictor | None,
) -> Iterator[list[_Candidate]]:
    """Give each block's rows, but for those that are hidden or empty, or whose labels the model has learnt from."""
    learnt = learnt_texts([model])
    hidden = start = 0
    for block in blocks:
        table, texts = block.table, block.texts
        days.note(table)
        ranks = generator.random(len(texts))
        if least_sure_of:
            ranks = model.description.task.margins(least_sure_of.predict_proba(texts))
        hidden += sum(row in table.hidden.rows for row in table.row_numbers)
        yield [
            _Candidate(ranks[place], start + place, row, texts[place], digest)
            for place, row in enumerate(table.row_numbers)
            if not (block.empty[place] or row in table.hidden.rows or (digest := digest_of(texts[place])) in learnt)
        ]
        start += len(texts)
    if hidden:
        say(f"Hidden in the workbook, and so not drawn from: {counted(hidden, 'row')}.")


def _first_copies(candidates: Iterable[_Candidate]) -> list[_Candidate]:
    firsts: dict[str, _Candidate] = {}
    for candidate in candidates:
        firsts.setdefault(candidate.digest, candidate)
    return list(firsts.values())


def _at_random(
    blocks: Iterable[list[_Candidate]], size: int, days: DayOrder, generator: np.random.Generator
) -> tuple[list[_Candidate], dict[str, list[str]]]:
    """Draw rows with equal chances, until they have so many different texts. Also return the column of their copies.

    If the table has dates, the sheet is spread evenly over those, and so is any part of it from the top down.
    """
    kept: list[_Candidate] = []
    digests = [np.zeros(0, np.uint64)]
    for block in blocks:
        kept = heapq.nsmallest(max(_CANDIDATES_A_TEXT * size, _FEWEST_TO_SPREAD), kept + block)
        digests.append(as_numbers(candidate.digest for candidate in block))
    if len(ordinals := days.ordinals()):
        kept.sort(key=lambda candidate: ordinals[candidate.place])
        kept = [kept[place] for place in np.argsort((generator.random() + _GOLDEN_RATIO * np.arange(len(kept))) % 1)]
    drawn = _first_copies(kept)[:size]
    every = np.sort(np.concatenate(digests))
    wanted = as_numbers(candidate.digest for candidate in drawn)
    copies = every.searchsorted(wanted, "right") - every.searchsorted(wanted)
    return drawn, {COPIES: [f"{count} of {len(every)}" for count in copies]} if (copies > 1).any() else {}


def _least_sure(blocks: Iterable[list[_Candidate]], size: int) -> list[_Candidate]:
    kept: list[_Candidate] = []
    for block in blocks:
        kept = _first_copies(sorted(kept + block))[: max(_CANDIDATES_A_TEXT * size, _FEWEST_CANDIDATES)]
    return _unlike_each_other(kept, size) if kept else []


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
