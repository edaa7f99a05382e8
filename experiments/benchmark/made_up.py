"""Any number of distinct short texts in groups, pieced together from Rotten Tomatoes."""

import numpy as np
import pandas as pd

from llp_lightning.data import RottenTomatoes

TWO_LAYERS = "google/bert_uncased_L-2_H-128_A-2"
_GROUP_SIZE, _WORDS = 40, 3


def tables(count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The texts, and their groups' counts. A text joins the start of a review to the end of another of its class."""
    data, generator = RottenTomatoes(), np.random.default_rng(0)
    words = [str(text).split() for text in data.corpus.texts]
    of_class = [np.flatnonzero(data.true_labels() == number) for number in (0, 1)]
    labels = generator.integers(2, size=count)
    starts, ends = (np.choose(labels, [generator.choice(rows, count) for rows in of_class]) for _ in range(2))
    texts = [
        " ".join([*words[start][:_WORDS], *words[end][-_WORDS:], str(number % 100)])
        for number, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]
    groups = np.arange(count) // _GROUP_SIZE
    counts = pd.crosstab(groups, labels).set_axis(data.classes, axis=1).rename_axis("group").reset_index()
    return pd.DataFrame({"group": groups, "text": texts}), counts
