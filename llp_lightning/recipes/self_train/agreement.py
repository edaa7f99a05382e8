"""A score without labels, in two parts: agreement with held-out keywords, and between neighbouring texts.

The first alone can favour a model that knows only the kind of text that the keywords match.
"""

import numpy as np
from sklearn.metrics import cohen_kappa_score

from llp_lightning.common.arrays import Integers
from llp_lightning.common.texts import Text, filled_rows, parts_of
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import predict_rows
from llp_lightning.recipes.self_train.round_loop import neighbours_of
from llp_lightning.recipes.self_train.rounds import Steps
from llp_lightning.supervision.matching import Matches, without_keywords

_NEIGHBOURS = 10


def keyword_agreement(run: Run, module: LLPModule, matches: Matches, rows: Integers) -> float:
    """On texts that have lost their keywords. It is a mean over the classes, so the commonest one gains nothing."""
    texts = [_bare(run.data.corpus.texts[row], matches.keywords_in(row)) for row in rows]
    trainer, labels = run.trainers.make(title="Held-out texts", logger=False), matches.labels[rows]
    agrees = predict_rows(trainer, module, texts, np.arange(len(rows))).argmax(1) == labels
    return float(np.mean([agrees[labels == label].mean() for label in np.unique(labels)]))


def neighbour_agreement(steps: Steps, module: LLPModule) -> float:
    """Cohen's kappa between a text's predicted class and its neighbours', and at least 0."""
    texts, trainer = steps.data.corpus.texts, steps.trainers.make(title="All texts", logger=False)
    predicted = predict_rows(trainer, module, texts, filled_rows(texts)).argmax(1)
    theirs = predicted[neighbours_of(steps, _NEIGHBOURS, by_words=False)[:, 1:]]
    if len(set(predicted)) == 1:
        return 0.0
    if not theirs.size:
        # A corpus this small has no neighbours, and the keywords decide alone.
        return 1.0
    return max(0.0, float(cohen_kappa_score(predicted.repeat(theirs.shape[1]), theirs.ravel())))


def _bare(text: Text, keywords: list[str]) -> Text:
    first, *second = (without_keywords(part, keywords) for part in parts_of(text))
    return (first, second[0]) if second else first
