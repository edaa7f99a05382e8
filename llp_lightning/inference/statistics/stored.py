"""What a model keeps of its training texts, to judge new ones by: the file ``statistics.json``."""

import base64
import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import Floats, Mask
from llp_lightning._utils.errors import InputError
from llp_lightning.inference.statistics.estimates import UNCHECKED, ShareEstimator
from llp_lightning.inference.statistics.intervals import ShareIntervals, share_variances
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.inference.statistics.signals import Signals
from llp_lightning.inference.statistics.topics import Topics
from llp_lightning.models.description import KnownModel

STATISTICS = "statistics.json"
_ARRAYS = ("center", "shares", "class_vectors", "axes")


@dataclass(frozen=True)
class Statistics:
    """A model has no ``profile`` if it had very few texts, or reads more than their vectors."""

    profile: Profile | None = None
    estimator: ShareEstimator = UNCHECKED

    @classmethod
    def of(cls, model: KnownModel) -> "Statistics":
        """Read a model's statistics. One from a plain Trainer has none, and so gets empty ones."""
        text = model.attachment(STATISTICS)
        try:
            return cls() if text is None else _read_statistics(text)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The model's {STATISTICS} is damaged. Copy the model folder again.") from error

    def as_text(self) -> str:
        """Return the file's text. Its arrays are little-endian float32, in base64."""
        stored = {"estimator": asdict(self.estimator), "profile": self.profile and asdict(self.profile)}
        return json.dumps(stored, indent=2, default=_encoded) + "\n"


@dataclass(frozen=True)
class _IntervalsBySize(ShareIntervals):
    """The intervals that format 2 stored. They know a group's size, and not its topic."""

    floor: float = 0.0

    @property
    def topic_width(self) -> float:
        return ShareIntervals.width

    def hold_for(self, signals: Signals) -> Mask:
        return np.ones(len(signals.sizes), bool)

    def margins(self, signals: Signals, shares: Floats, doubt: Floats) -> Floats:
        spreads = np.sqrt(share_variances(shares) * (1 / signals.sizes[:, None] + self.floor))
        return np.hypot(self.width * spreads, 1.25 * doubt)


def _encoded(array: np.ndarray) -> str:
    return base64.b64encode(array.astype("<f4").tobytes()).decode()


def _decoded(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f4")


# Every file of a lake, and every batch of a labeller, asks for the same ones.
@lru_cache(1)
def _read_statistics(text: str) -> Statistics:
    stored = json.loads(text)
    return Statistics(stored["profile"] and _read_profile(stored["profile"]), _read_estimator(stored["estimator"]))


def _read_profile(stored: dict[str, Any]) -> Profile:
    center, shares, class_vectors, axes = (_decoded(stored[name]) for name in _ARRAYS)
    width = len(center)
    topics = tuple(
        Topics(**level | {"centers": _decoded(level["centers"]).reshape(-1, width)})
        for level in stored.get("topics", ())
    )
    class_vectors = class_vectors.reshape(len(shares), width)
    reach, median = float(stored["reach"]), float(stored.get("median", stored["reach"]))
    return Profile(center, shares, class_vectors, axes.reshape(-1, width), reach, median, topics)


def _read_estimator(stored: dict[str, Any]) -> ShareEstimator:
    intervals = stored["intervals"]
    kind = _IntervalsBySize if intervals and "floor" in intervals else ShareIntervals
    return replace(ShareEstimator(**stored), intervals=intervals and kind(**intervals))
