"""A score without labels: whether a model finds the keywords' class in held-out texts that have lost those words."""

import numpy as np

from llp_lightning.common.texts import Text, parts_of
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import predict_rows
from llp_lightning.supervision.bags import Integers
from llp_lightning.supervision.matching import Matches, without_keywords


def keyword_agreement(run: Run, module: LLPModule, matches: Matches, rows: Integers) -> float:
    """The mean over the classes, so that always predicting the commonest one gains nothing."""
    texts = [_bare(run.data.corpus.texts[row], matches.keywords_in(row)) for row in rows]
    trainer, labels = run.trainers.make(title="Held-out texts", logger=False), matches.labels[rows]
    agrees = predict_rows(trainer, module, texts, np.arange(len(rows))).argmax(1) == labels
    return float(np.mean([agrees[labels == label].mean() for label in np.unique(labels)]))


def _bare(text: Text, keywords: list[str]) -> Text:
    first, *second = (without_keywords(part, keywords) for part in parts_of(text))
    return (first, second[0]) if second else first
