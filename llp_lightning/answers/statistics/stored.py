"""What a model keeps of its training texts, to judge new ones by: the file ``statistics.json``."""

import base64
import json
from dataclasses import asdict, dataclass

import numpy as np

from llp_lightning.answers.statistics.estimates import ShareEstimator
from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.answers.statistics.profile import Profile
from llp_lightning.common.errors import InputError

STATISTICS = "statistics.json"
_ARRAYS = ("center", "shares", "class_vectors", "axes")


@dataclass(frozen=True)
class Statistics:
    profile: Profile
    estimator: ShareEstimator

    def as_text(self) -> str:
        """Arrays are little-endian float32, in base64."""
        arrays = {name: base64.b64encode(getattr(self.profile, name).astype("<f4").tobytes()) for name in _ARRAYS}
        profile = {"reach": self.profile.reach, **{name: value.decode() for name, value in arrays.items()}}
        return json.dumps({"estimator": asdict(self.estimator), "profile": profile}, indent=2) + "\n"

    @classmethod
    def read(cls, text: str) -> "Statistics":
        try:
            stored = json.loads(text)
            profile, estimator = stored["profile"], stored["estimator"]
            center, shares, *matrices = (np.frombuffer(base64.b64decode(profile[name]), "<f4") for name in _ARRAYS)
            class_vectors, axes = matrices[0].reshape(len(shares), len(center)), matrices[1].reshape(-1, len(center))
            intervals = estimator["intervals"] and ShareIntervals(**estimator["intervals"])
            return cls(
                Profile(center, shares, class_vectors, axes, float(profile["reach"])),
                ShareEstimator(**estimator | {"intervals": intervals}),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The model's {STATISTICS} is damaged. Copy the model folder again.") from error
