"""The callbacks that an ``LLPModule`` brings along, so that it works in any Trainer."""

from collections.abc import Sequence
from typing import Any

from lightning import Callback


class ModuleCallback(Callback):
    """Does one of a module's chores. Its hooks run after those of the user's callbacks."""

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        # The Trainer may run another kind of module next.
        trainer.callbacks = [other for other in trainer.callbacks if other is not self]

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, trainer.state.fn)


def attach(trainer: Any, callbacks: Sequence[ModuleCallback]) -> None:
    """Put a module's callbacks into a Trainer from the module's ``setup``. They leave it when that run ends.

    ``configure_callbacks`` would lose them to a subclass that returns callbacks of its own.
    """
    trainer.callbacks = [*trainer.callbacks, *callbacks]
    for callback in callbacks:
        callback.setup(trainer, trainer.lightning_module, trainer.state.fn)
