"""Every use of what Lightning and jsonargparse do not promise to keep. ``pyproject.toml`` pins their versions."""

from collections.abc import Callable
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher, _SubprocessScriptLauncher


def attached_trainer(module: LightningModule) -> Trainer | None:
    """Return a module's Trainer, if it has one. Its public ``trainer`` raises an error otherwise."""
    return module._trainer


def trains_a_copy(trainer: Trainer) -> bool:
    """Tell whether a Trainer runs the module in new processes and hands back only weights, as ``ddp_spawn`` does."""
    return isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)


def start_ddp(trainer: Trainer) -> bool:
    """Start the other processes and join them, outside any fit. Returns False for a strategy that is not plain DDP."""
    launcher = trainer.strategy.launcher
    if not isinstance(launcher, _SubprocessScriptLauncher):
        return False
    launcher.launch(trainer.strategy.setup_environment, trainer=trainer)
    return True


def replace_predict_source(trainer: Trainer, replacement: Callable[[Any], Any]) -> None:
    """Change what ``Trainer.predict`` was given as its dataloaders. It works only until ``setup`` has ended."""
    source = trainer.predict_loop._data_source
    source.instance = replacement(source.instance)


#: Makes the parser take a config that is not complete yet, and leave out the defaults.
PARTIAL_PARSE: dict[str, Any] = {"defaults": False, "_skip_validation": True}
#: Makes it fill in the defaults of such a config.
UNCHECKED_PARSE: dict[str, Any] = {"_skip_validation": True}
