"""What a model keeps of its training texts, to judge new ones by: the file ``statistics.json``."""

import base64
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from llp_lightning.answers.statistics.estimates import GroupTotals, ShareEstimator
from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.answers.statistics.profile import Profile
from llp_lightning.common.errors import InputError
from llp_lightning.model.description import KnownModel
from llp_lightning.tasks.task import Task

STATISTICS = "statistics.json"
_ARRAYS = ("center", "shares", "class_vectors", "axes")


@dataclass(frozen=True)
class Statistics:
    """A model has no ``profile`` if it had very few texts, or reads more than their vectors."""

    profile: Profile | None = None
    estimator: ShareEstimator = field(default_factory=ShareEstimator)

    @classmethod
    def of(cls, model: KnownModel) -> "Statistics":
        """Read a model's statistics. One from a plain Trainer has none, and so gets empty ones."""
        text = model.attachment(STATISTICS)
        try:
            if text is None:
                # Folders from before this file have their intervals in the record.
                return cls(None, _read_estimator({"intervals": model.record.get("share_intervals")}))
            stored = json.loads(text)
            return cls(stored["profile"] and _read_profile(stored["profile"]), _read_estimator(stored["estimator"]))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The model's {STATISTICS} is damaged. Copy the model folder again.") from error

    def as_text(self) -> str:
        """Return the file's text. Its arrays are little-endian float32, in base64."""
        profile = None
        if self.profile:
            arrays = {name: getattr(self.profile, name).astype("<f4").tobytes() for name in _ARRAYS}
            profile = {"reach": self.profile.reach} | {name: base64.b64encode(a).decode() for name, a in arrays.items()}
        return json.dumps({"estimator": asdict(self.estimator), "profile": profile}, indent=2) + "\n"

    def new_totals(self, task: Task) -> GroupTotals:
        """Start to sum up groups. The profile corrects their shares by EM, which needs one class a text."""
        return GroupTotals(self.profile if task.picks_one_class else None)


def _read_profile(stored: dict[str, Any]) -> Profile:
    center, shares, class_vectors, axes = (np.frombuffer(base64.b64decode(stored[name]), "<f4") for name in _ARRAYS)
    width = len(center)
    return Profile(
        center, shares, class_vectors.reshape(len(shares), width), axes.reshape(-1, width), float(stored["reach"])
    )


def _read_estimator(stored: dict[str, Any]) -> ShareEstimator:
    return replace(ShareEstimator(**stored), intervals=stored["intervals"] and ShareIntervals(**stored["intervals"]))
