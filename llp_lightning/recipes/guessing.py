"""First pseudo-labels for a corpus that has little but its classes' names."""

from dataclasses import replace

import numpy as np

from llp_lightning.common.arrays import NO_LABEL, Integers
from llp_lightning.common.texts import filled_rows
from llp_lightning.evidence.class_names import best_words
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.heads.guessing import guessed
from llp_lightning.modules import LLPModule
from llp_lightning.supervision.bags import Bags


def guessed_labels(corpus: Corpus, module: LLPModule, overall: Bags | None = None) -> Integers:
    """``[N]``. Keywords have a say in them, and labels none. ``overall`` is the corpus's only group."""
    rows = overall.rows if overall else filled_rows(corpus.texts)
    texts = [corpus.texts[row] for row in rows]
    module.cache_vectors(texts)
    hints = corpus.matches.labels[rows] if corpus.matches else None
    shares = overall and replace(overall, rows=np.arange(len(rows)))
    labels = np.full(len(corpus.texts), NO_LABEL)
    labels[rows] = guessed(module.embed_frozen, module.embed_frozen(texts), best_words(corpus), hints, shares).argmax(1)
    return labels
