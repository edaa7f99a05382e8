"""What a model says of a text: one class, several classes, or a rating.

The mathematics that differs between these is in the methods of ``Task``. ``reporting/wording.py`` has their words.
Nothing here imports torch: the methods for training use only those of the tensors that they are given.
"""

from collections.abc import Sequence

from llp_lightning.supervision.tasks.rating import Rating
from llp_lightning.supervision.tasks.several_classes import SeveralClasses
from llp_lightning.supervision.tasks.task import OneClass, Task


def task_of(multi_label: bool = False, scale: Sequence[float] | None = None, thresholds: Sequence[float] = ()) -> Task:
    """Return the task that a user's options ask for, or that :meth:`Task.stored` has described."""
    if scale:
        return Rating(float(scale[0]), float(scale[1]))
    return SeveralClasses(tuple(thresholds)) if multi_label else OneClass()
