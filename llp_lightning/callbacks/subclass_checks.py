"""Tell the author of a subclass, as training starts, what a folder would lose and which settings do nothing."""

import tempfile
from pathlib import Path
from typing import Any, Literal

from lightning import Trainer
from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning._utils.errors import InputError, in_prose, option, require
from llp_lightning._utils.messages import warn
from llp_lightning.callbacks.base import ModuleCallback
from llp_lightning.models.storage import save_model
from llp_lightning.models.subclassing import for_inference, is_subclassed, overridden
from llp_lightning.reporting.card import model_card

#: What follows if a folder could not hold a module. None once that is known, or where it does not matter.
IfUnsaveable = Literal["warn", "refuse"] | None


class SubclassChecks(ModuleCallback):
    """Tries to save the module, and watches which of its parts the first step calls."""

    def __init__(self) -> None:
        self._called: set[str] = set()
        self._hooks: list[Any] = []

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        check_saveable(pl_module)
        if overridden(pl_module, "embed", "forward"):
            parts = {"encoder": pl_module.encoder, "head": pl_module.head}
            self._hooks = [
                part.register_forward_hook(lambda *_, name=name: self._called.add(name)) for name, part in parts.items()
            ]
            if pl_module.store:
                pl_module.store.was_read = False

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if not self._hooks:
            return
        while self._hooks:
            self._hooks.pop().remove()
        ignored = ["dropout"] if pl_module.dropout and "head" not in self._called else []
        if "encoder" not in self._called and not (pl_module.store and pl_module.store.was_read):
            ignored += [name for name, value in pl_module.encoder_options.items() if value and name != "windows"]
        if ignored:
            names = in_prose([option(f"model.{name}") for name in ignored])
            warn(
                f"{type(pl_module).__name__} makes no use of {names}, as it does not call the usual embed and head. "
                "Call super().embed(texts) and self.head, or remove what has no effect."
            )
            for logger in trainer.loggers:
                logger.log_hyperparams({"ignored_settings": " ".join(ignored)})


def check_saveable(module: Any) -> None:
    """Try to save a user's subclass, and do as its ``if_unsaveable`` says if that fails."""
    if not (module.if_unsaveable and is_subclassed(module)):
        return
    with tempfile.TemporaryDirectory() as scratch, isolate_rng():
        try:
            save_model(for_inference(module, shares_encoder=True), Path(scratch, "model"), {}, {}, model_card)
        except InputError as error:
            without = f"To train without a folder, pass {option('save_model', False)}."
            require(module.if_unsaveable == "warn", f"{error} {without}")
            warn(f"This model can be trained and used, but not saved as a folder. {error}")
            module.if_unsaveable = None
