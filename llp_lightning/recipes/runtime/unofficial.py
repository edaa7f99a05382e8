"""Every use of what Lightning does not promise to keep. ``pyproject.toml`` pins the range that it is tested on."""

from lightning import Trainer
from lightning.pytorch.strategies.launchers import _SubprocessScriptLauncher


def start_ddp(trainer: Trainer) -> bool:
    """Start the other processes and join them, outside any fit. False for a strategy that is not plain DDP."""
    launcher = trainer.strategy.launcher
    if not isinstance(launcher, _SubprocessScriptLauncher):
        return False
    launcher.launch(trainer.strategy.setup_environment, trainer=trainer)
    return True
