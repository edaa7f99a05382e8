"""A model's vectors and answers, from the cache where it has them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import llp_lightning as llp
from llp_lightning.models.text_model import new_store


def vectors_of(model: llp.TextClassifier, texts: Iterable[str]) -> np.ndarray:
    return new_store(model.model)(list(texts)).numpy()


def centred_vectors(model: llp.TextClassifier, seen: pd.DataFrame, *tables: pd.DataFrame) -> list[np.ndarray]:
    """Return each table's vectors, centred on those of ``seen`` and of unit length."""
    center = vectors_of(model, seen["text"]).mean(0)
    return [normalize(vectors_of(model, table["text"]) - center) for table in tables]


def predicted(model: llp.TextClassifier, texts: Iterable[str]) -> list[str]:
    with model.reading_from(new_store(model.model)):
        return [label or "" for label in model.predict(list(texts))]
