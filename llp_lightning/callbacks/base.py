"""The callbacks that an ``LLPModule`` brings along, so that it works in any Trainer."""

from collections.abc import Sequence
from typing import Any

from lightning import Callback


class ModuleCallback(Callback):
    """Does one of a module's chores. Its hooks run after those of the user's callbacks."""


def attach(trainer: Any, callbacks: Sequence[ModuleCallback]) -> None:
    """Put a module's callbacks into a Trainer from the module's ``setup``, in place of any that it had before.

    ``configure_callbacks`` would lose them to a subclass that returns callbacks of its own.
    """
    trainer.callbacks = [*(other for other in trainer.callbacks if not isinstance(other, ModuleCallback)), *callbacks]
    for callback in callbacks:
        callback.setup(trainer, trainer.lightning_module, trainer.state.fn)
