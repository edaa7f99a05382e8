"""A score without labels, in two parts: agreement with held-out keywords, and between neighbouring texts.

The first alone can favour a model that knows only the kind of text that the keywords match.
"""

import numpy as np
from sklearn.metrics import cohen_kappa_score

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.texts import Text, parts_of
from llp_lightning.modules import LLPModule
from llp_lightning.supervision.matching import Matches, without_keywords
from llp_lightning.training.runtime.prediction import predict_probabilities
from llp_lightning.training.self_training.steps import Steps

_NEIGHBOURS = 10


def keyword_agreement(steps: Steps, module: LLPModule, matches: Matches, rows: Integers) -> float:
    """Return how often the module finds the keywords' class in texts that have lost their keywords.

    It is a mean over the classes, so the commonest one gains nothing.
    """
    texts = [_without_keywords(steps.data.corpus.texts[row], matches.keywords_in(row)) for row in rows]
    trainer = steps.trainers.make(title="Held-out texts", logger=False)
    labels = matches.labels[rows]
    agrees = predict_probabilities(trainer, module, texts).argmax(1) == labels
    return float(np.mean([agrees[labels == label].mean() for label in np.unique(labels)]))


def neighbour_agreement(steps: Steps, module: LLPModule) -> float:
    """Return Cohen's kappa between a text's predicted class and its neighbours', or 0 if that is lower."""
    trainer = steps.trainers.make(title="All texts", logger=False)
    predicted = predict_probabilities(trainer, module, steps.texts).argmax(1)
    theirs = predicted[steps.neighbours(_NEIGHBOURS, by_words=False).by_vectors]
    if len(set(predicted)) == 1:
        return 0.0
    if not theirs.size:
        # A corpus this small has no neighbours, and the keywords decide alone.
        return 1.0
    return max(0.0, float(cohen_kappa_score(predicted.repeat(theirs.shape[1]), theirs.ravel())))


def _without_keywords(text: Text, keywords: list[str]) -> Text:
    first, *second = (without_keywords(part, keywords) for part in parts_of(text))
    return (first, second[0]) if second else first
