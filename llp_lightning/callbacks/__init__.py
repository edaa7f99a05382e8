"""Lightning callbacks."""

from llp_lightning.callbacks.lops import LOPSCallback

__all__ = ["LOPSCallback"]
