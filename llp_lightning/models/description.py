"""What a trained model is, apart from its weights. The folder, the checkpoint and the export all store this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from llp_lightning._utils.precisions import EXACT, INT8
from llp_lightning.supervision.tasks import task_of
from llp_lightning.supervision.tasks.task import Task


@dataclass(frozen=True)
class ModelDescription:
    """All that it takes to give a model's weights their meaning.

    Attributes:
        classes: The class names, in the order of the logits.
        task: What the logits mean.
        pairs: Whether the model reads pairs of texts, if that is known.
        pairs_apart: Whether a pair's texts are encoded each alone, and their vectors compared.
        precision: What the encoder runs in where it is not being trained. None leaves that to the hardware.
        encoder: The ``settings`` of the ``TextEncoder``. A folder and an export add its ``name``.
        standardize: Whether the head centres and scales its vectors.
    """

    classes: list[str]
    task: Task
    pairs: bool | None
    pairs_apart: bool
    precision: str | None
    encoder: Mapping[str, Any]
    standardize: bool

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> "ModelDescription":
        """Read what :meth:`stored` wrote. The fields that older formats lack get the values that they had then."""
        return cls(
            classes=list(stored["classes"]),
            task=task_of(**stored.get("task") or {}),
            pairs=stored.get("pairs"),
            pairs_apart=bool(stored.get("pairs_apart")),
            precision=stored.get("precision"),
            encoder=stored["encoder"],
            standardize=stored["standardize"],
        )

    def stored(self) -> dict[str, Any]:
        """Return the description in the types of JSON."""
        # A half precision is left to the hardware that opens the model: elsewhere it may be very slow.
        precision = self.precision if self.precision in (INT8, EXACT) else None
        return vars(self) | {"task": self.task.stored(), "precision": precision}


class KnownModel(Protocol):
    """What can be known of a model without running it. A ``ModelFolder`` is one, and so is a ``TextClassifier``."""

    @property
    def description(self) -> ModelDescription: ...

    @property
    def record(self) -> Mapping[str, Any]:
        """How the model was trained."""

    def attachment(self, name: str) -> str | None:
        """Return the text of a file that was saved with the model, or None if there is none of that name."""
