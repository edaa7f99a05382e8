"""The topics of the training texts, and the search for new ones in a table.

One text seldom shows that its topic is new, but many together do: their own mean describes them better than any known
topic. All texts here are directions of unit length, with shape [texts, width].
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from llp_lightning._utils.arrays import Mask

# A topic is the mean of this many texts on average, and never of so few that it would stand for one of them.
_TEXTS_A_TOPIC = 10
_FEWEST_IN_A_TOPIC = 5
_MOST_TEXTS_FOR_TOPICS = 8000
# What chance gives is measured on a few tables of other training texts.
_USUAL_TABLES = 6
_TEXTS_A_USUAL_TABLE = 800
# More texts find the ordinary topics more exactly than training did, and so gain by those. A large table is judged by
# a few samples, each this many times as large as the tables that showed what chance gives.
_SAMPLES, _TIMES_THE_USUAL_SIZE = 3, 1.5
_LEAST_GAIN = 1e-3
# The search starts from the neighbourhoods of some texts, and improves the best of those.
_STARTS = 150
_STARTS_KEPT = 15
_SHARE_IN_A_START = 0.03
_STEPS = 5
_MOST_NEW_TOPICS = 4


class Level(NamedTuple):
    """A level of detail.

    Attributes:
        topics: The most topics that the training texts are split into.
        together: How many new topics' gains are added up, to judge a table by.
        beyond_chance: The sum must be this many times the largest that chance gave.
    """

    topics: int
    together: int
    beyond_chance: float


#: A wide new topic shows beside few known ones, and narrow ones beside many.
LEVELS = (Level(12, 1, 1.5), Level(320, 4, 1.15))


@dataclass(frozen=True)
class Topics:
    """The training texts' topics, at one level of detail.

    Attributes:
        centers: Each topic's direction, with shape [topics, width].
        together: How many new topics' gains are added up, to judge a table by.
        limit: Chance does not give so high a sum in a table of ``size`` texts or more.
    """

    centers: np.ndarray
    together: int
    limit: float
    size: int

    @classmethod
    def of(cls, known: np.ndarray, others: np.ndarray, level: Level) -> "Topics":
        """Find the ``known`` texts' topics. The ``others`` show what chance gives, and come group by group."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        known = known[:: math.ceil(len(known) / _MOST_TEXTS_FOR_TOPICS)]
        count = max(1, min(level.topics, len(known) // _TEXTS_A_TOPIC))
        # It warns where texts repeat so much that some topics stay empty.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = KMeans(count, init="random", n_init=1, max_iter=15, random_state=0).fit(known)
        centers = unit(clusters.cluster_centers_[np.bincount(clusters.labels_, minlength=count) >= _FEWEST_IN_A_TOPIC])
        size = min(_TEXTS_A_USUAL_TABLE, len(others) // 2)
        starts = np.linspace(0, len(others) - size, _USUAL_TABLES).astype(int)
        tables = (distinct(others[start : start + size]) for start in starts)
        usual = max(sum(gain for gain, _ in islice(_best_topics(table, centers), level.together)) for table in tables)
        return cls(centers, level.together, level.beyond_chance * max(usual, _LEAST_GAIN), size)

    def new_among(self, texts: np.ndarray) -> list[np.ndarray]:
        """Return the directions of these texts' new topics, if they gain clearly more than chance gives."""
        limit = self.limit * math.sqrt(max(1, self.size / max(1, len(texts))))
        most, generator = round(_TIMES_THE_USUAL_SIZE * self.size), np.random.default_rng(0)
        samples = [generator.permutation(texts)[:most] for _ in range(_SAMPLES)] if len(texts) > most else [texts]
        searches = [list(islice(_best_topics(sample, self.centers), _MOST_NEW_TOPICS)) for sample in samples]
        gains = [sum(gain for gain, _ in found[: self.together]) for found in searches]
        middle = np.argsort(gains)[len(gains) // 2]
        if gains[middle] <= limit:
            return []
        return [center for gain, center in searches[middle] if gain > limit / self.together]

    def is_new(self, text: np.ndarray, share: float) -> bool:
        """Tell whether the copies of one text, which are this share of a table, gain more than chance gives."""
        return bool(share * (1 - (self.centers @ text).max()) > self.limit)

    def belong_to(self, center: np.ndarray, texts: np.ndarray) -> Mask:
        """Tell whether each text is nearer to a new topic than to any known one."""
        return texts @ center > (texts @ self.centers.T).max(1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)).astype(np.float32)


def distinct(texts: np.ndarray) -> np.ndarray:
    """Keep one of each text, as copies make no topic. They are sorted, so the order of the rows has no say."""
    return np.unique(texts, axis=0)


def _best_topics(texts: np.ndarray, known: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Yield new topics one by one, each with its gain: how far it raises the mean cosine of a text to its topic."""
    if len(texts) <= _FEWEST_IN_A_TOPIC:
        return
    nearest = (texts @ known.T).max(1)
    neighbours = max(_FEWEST_IN_A_TOPIC, int(_SHARE_IN_A_START * len(texts)))
    cosines = texts[:: math.ceil(len(texts) / _STARTS)] @ texts.T
    starts = cosines >= np.partition(cosines, -neighbours)[:, [-neighbours]]
    while True:
        members = starts
        for _ in range(_STEPS):
            gains = (_cosines_to_the_others(texts, members) - nearest).clip(min=0)
            gains = gains[np.argsort(-gains.sum(1), kind="stable")[:_STARTS_KEPT]]
            members = gains > 0
        if not members[0].any():
            return
        center = unit(texts[members[0]].sum(0))
        yield float(gains[0].mean()), center
        nearest = np.maximum(nearest, texts @ center)


def _cosines_to_the_others(texts: np.ndarray, members: Mask) -> np.ndarray:
    """Return each text's cosine to the mean of each set of ``members``, with shape [sets, texts].

    A member is left out of that mean, or any few texts would make a topic.
    """
    sums = members.astype(np.float32) @ texts
    products = sums @ texts.T
    squares = np.square(sums).sum(1, keepdims=True) - members * (2 * products - 1)
    return (products - members) / np.sqrt(squares.clip(min=1e-3))
